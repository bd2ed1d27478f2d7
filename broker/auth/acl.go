// Package auth decides who a client is, what it may do and how fast.
//
// Invariants:
//   - No password is stored, and no error or log line holds one.
//   - A refused login says the same whether the user or the password was wrong.
//   - Once ACLs are enforced, whatever none allows is denied.
package auth

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/internal/config"
	"firn/meta"
)

const (
	// Anonymous is the name of whoever has not logged in.
	Anonymous = "ANONYMOUS"
	// ClusterName is the one name that the cluster has as a resource.
	ClusterName = "kafka-cluster"

	userType = "User:"
	wildcard = "*"
)

// Caller is who sends a request.
type Caller struct {
	Name string
	Host netip.Addr
	// Account is the stored user, for a caller who gave a password.
	Account *meta.User
}

// Resource is something that ACLs guard.
type Resource struct {
	Type kmsg.ACLResourceType
	Name string
}

// Authorizer applies the ACLs that are in the metadata at the time of asking.
type Authorizer struct {
	settings config.Access
	access   func() *meta.Access
	index    atomic.Pointer[index]
}

// NewAuthorizer returns an Authorizer that reads the ACLs from access.
func NewAuthorizer(settings config.Access, access func() *meta.Access) *Authorizer {
	return &Authorizer{settings: settings, access: access}
}

// index finds a resource's ACLs without looking at the others.
type index struct {
	of                *meta.Access
	literal, prefixed map[Resource][]meta.ACL
	prefixLengths     []int
}

func (a *Authorizer) current() *index {
	access := a.access()
	if x := a.index.Load(); x != nil && x.of == access {
		return x
	}
	x, lengths := &index{of: access, literal: map[Resource][]meta.ACL{}, prefixed: map[Resource][]meta.ACL{}}, map[int]bool{}
	for _, acl := range access.ACLs {
		table, r := x.literal, Resource{acl.Resource, acl.Name}
		if acl.Pattern == kmsg.ACLResourcePatternTypePrefixed {
			table, lengths[len(acl.Name)] = x.prefixed, true
		}
		table[r] = append(table[r], acl)
	}
	x.prefixLengths = slices.Sorted(maps.Keys(lengths))
	a.index.Store(x)
	return x
}

// covering yields the ACLs whose pattern covers a resource.
func (x *index) covering(r Resource, yield func([]meta.ACL)) {
	yield(x.literal[r])
	yield(x.literal[Resource{r.Type, wildcard}])
	for _, n := range x.prefixLengths {
		if n <= len(r.Name) {
			yield(x.prefixed[Resource{r.Type, r.Name[:n]}])
		}
	}
}

func (a *Authorizer) unbound(who Caller) bool {
	return !a.settings.Enforced || who.Account != nil && who.Account.Super || slices.ContainsFunc(a.settings.SuperUsers, who.is)
}

// Allows reports whether a caller may perform an operation. A denial beats any allowance.
func (a *Authorizer) Allows(who Caller, op kmsg.ACLOperation, r Resource) bool {
	if a.unbound(who) {
		return true
	}
	var guarded, allowed, denied bool
	a.current().covering(r, func(acls []meta.ACL) {
		for _, acl := range acls {
			if guarded = true; who.matches(acl) && concerns(acl, op) {
				allowed = allowed || acl.Permission == kmsg.ACLPermissionTypeAllow
				denied = denied || acl.Permission == kmsg.ACLPermissionTypeDeny
			}
		}
	})
	return allowed && !denied || !guarded && a.settings.AllowIfNoACL
}

// AllowsAny reports whether there is a resource of a type on which Allows.
func (a *Authorizer) AllowsAny(who Caller, op kmsg.ACLOperation, kind kmsg.ACLResourceType) bool {
	// No ACL has this name or suffix, so it stands for all the names that only a pattern covers.
	const unnamed = "\x00"
	if a.Allows(who, op, Resource{kind, unnamed}) {
		return true
	}
	for _, acl := range a.access().ACLs {
		if acl.Pattern == kmsg.ACLResourcePatternTypePrefixed {
			acl.Name += unnamed
		}
		if acl.Resource == kind && who.matches(acl) && a.Allows(who, op, Resource{kind, acl.Name}) {
			return true
		}
	}
	return false
}

func (who Caller) is(principal string) bool {
	name, isUser := strings.CutPrefix(principal, userType)
	return isUser && name == who.Name
}

func (who Caller) matches(acl meta.ACL) bool {
	if !who.is(acl.Principal) && acl.Principal != userType+wildcard {
		return false
	}
	if acl.Host == wildcard {
		return true
	}
	return hostRange(acl.Host).Contains(who.Host.WithZone(""))
}

// hostRange reads an IP address or a CIDR range. Anything else gives an invalid range, which holds no address.
func hostRange(host string) netip.Prefix {
	if addr, err := netip.ParseAddr(host); err == nil {
		return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
	}
	hosts, err := netip.ParsePrefix(host)
	if err != nil || hosts.Addr().Is4In6() { // callers' addresses never have that form
		return netip.Prefix{}
	}
	return hosts
}

// concerns reports whether an ACL speaks of an operation. Whoever may use a resource may see it too.
func concerns(acl meta.ACL, op kmsg.ACLOperation) bool {
	switch acl.Operation {
	case op, kmsg.ACLOperationAll:
		return true
	case kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter:
		return op == kmsg.ACLOperationDescribe && acl.Permission == kmsg.ACLPermissionTypeAllow
	case kmsg.ACLOperationAlterConfigs:
		return op == kmsg.ACLOperationDescribeConfigs && acl.Permission == kmsg.ACLPermissionTypeAllow
	}
	return false
}
