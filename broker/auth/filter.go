package auth

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta"
)

const (
	// MaxRecords bounds the users, the ACLs and the quotas, each on their own.
	MaxRecords = 100_000
	// maxNameBytes bounds each name in one of them.
	maxNameBytes = 1000
)

// CheckNames refuses names that cannot be stored as they are.
func CheckNames(names ...string) error {
	for _, name := range names {
		if name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) || strings.Contains(name, "\x00") {
			return fmt.Errorf("%w: a name must be 1 to %d bytes of UTF-8, without NUL", kerr.InvalidRequest, maxNameBytes)
		}
	}
	return nil
}

// CheckACL refuses an ACL that could never apply, since a denial that does nothing misleads.
func CheckACL(a meta.ACL) error {
	var fault string
	switch {
	case a.Resource < kmsg.ACLResourceTypeTopic || a.Resource > kmsg.ACLResourceTypeUser:
		fault = "it needs a resource type"
	case a.Pattern != kmsg.ACLResourcePatternTypeLiteral && a.Pattern != kmsg.ACLResourcePatternTypePrefixed:
		fault = "its pattern must be literal or prefixed"
	case a.Operation < kmsg.ACLOperationAll || a.Operation > kmsg.ACLOperationDescribeTokens:
		fault = "it needs an operation that Firn knows"
	case a.Permission != kmsg.ACLPermissionTypeAllow && a.Permission != kmsg.ACLPermissionTypeDeny:
		fault = "it must allow or deny"
	case a.Resource == kmsg.ACLResourceTypeCluster && a.Name != ClusterName:
		fault = "the cluster's name is " + ClusterName
	case !strings.HasPrefix(a.Principal, userType):
		fault = "its principal must have the form User:name"
	case a.Host != wildcard && !hostRange(a.Host).IsValid():
		fault = "its host must be *, an IP address or a CIDR range"
	default:
		return CheckNames(a.Name, a.Principal, a.Host)
	}
	return fmt.Errorf("%w: the ACL is refused: %s", kerr.InvalidRequest, fault)
}

// Filter selects ACLs. A nil text, like Any in an enumeration, selects all.
type Filter struct {
	Resource              kmsg.ACLResourceType
	Pattern               kmsg.ACLResourcePatternType
	Name, Principal, Host *string
	Operation             kmsg.ACLOperation
	Permission            kmsg.ACLPermissionType
}

// Select returns the ACLs that pass, with those of one resource pattern together.
func (f Filter) Select(access *meta.Access) (selected []meta.ACL, _ error) {
	if f.Resource == kmsg.ACLResourceTypeUnknown || f.Pattern == kmsg.ACLResourcePatternTypeUnknown ||
		f.Operation == kmsg.ACLOperationUnknown || f.Permission == kmsg.ACLPermissionTypeUnknown {
		return nil, fmt.Errorf("%w: the filter has an unknown part", kerr.InvalidRequest)
	}
	passing := map[string]meta.ACL{}
	for key, a := range access.ACLs {
		if (f.Resource == kmsg.ACLResourceTypeAny || f.Resource == a.Resource) && f.passesName(a) &&
			passes(f.Principal, a.Principal) && passes(f.Host, a.Host) &&
			(f.Operation == kmsg.ACLOperationAny || f.Operation == a.Operation) &&
			(f.Permission == kmsg.ACLPermissionTypeAny || f.Permission == a.Permission) {
			passing[key] = a
		}
	}
	for _, key := range slices.Sorted(maps.Keys(passing)) {
		selected = append(selected, passing[key])
	}
	return selected, nil
}

func (f Filter) passesName(a meta.ACL) bool {
	switch {
	case f.Pattern != kmsg.ACLResourcePatternTypeMatch:
		return (f.Pattern == kmsg.ACLResourcePatternTypeAny || f.Pattern == a.Pattern) && passes(f.Name, a.Name)
	case a.Pattern == kmsg.ACLResourcePatternTypePrefixed:
		return f.Name == nil || strings.HasPrefix(*f.Name, a.Name)
	}
	return passes(f.Name, a.Name) || a.Name == wildcard
}

func passes(filter *string, text string) bool { return filter == nil || *filter == text }
