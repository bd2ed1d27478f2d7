package client

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// An ACL is one rule. As a filter, an empty text or Any in an enumeration selects all.
type ACL struct {
	Principal  string                      `json:"principal"`
	Permission kmsg.ACLPermissionType      `json:"permission"`
	Operation  kmsg.ACLOperation           `json:"operation"`
	Resource   kmsg.ACLResourceType        `json:"resource"`
	Name       string                      `json:"name"`
	Pattern    kmsg.ACLResourcePatternType `json:"pattern"`
	Host       string                      `json:"host"`
}

// EveryACL selects all the rules of a principal, or of everyone if that is empty.
func EveryACL(principal string) ACL {
	return ACL{
		Principal: principal, Permission: kmsg.ACLPermissionTypeAny, Operation: kmsg.ACLOperationAny,
		Resource: kmsg.ACLResourceTypeAny, Pattern: kmsg.ACLResourcePatternTypeAny,
	}
}

// AddACLs returns the rules that now exist, also beside an error about the others.
func (c *Client) AddACLs(ctx context.Context, acls []ACL) (added []ACL, _ error) {
	req := kmsg.NewPtrCreateACLsRequest()
	for _, a := range acls {
		req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: a.Resource, ResourceName: a.Name, ResourcePatternType: a.Pattern,
			Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
		})
	}
	resp, err := req.RequestWith(ctx, c.kafka)
	if err == nil && len(resp.Results) != len(acls) {
		err = errors.New("the broker did not answer for each")
	}
	if err != nil {
		return nil, accessError("add ACLs", err, "")
	}
	for i, result := range resp.Results {
		if err = cmp.Or(err, aclError("add ACLs", result.ErrorCode, result.ErrorMessage)); result.ErrorCode == 0 {
			added = append(added, acls[i])
		}
	}
	return sortedACLs(added), err
}

// ListACLs returns the rules that a filter selects.
func (c *Client) ListACLs(ctx context.Context, f ACL) ([]ACL, error) {
	req := kmsg.DescribeACLsRequest{
		ResourceType: f.Resource, ResourceName: unlessEmpty(f.Name), ResourcePatternType: f.Pattern,
		Principal: unlessEmpty(f.Principal), Host: unlessEmpty(f.Host), Operation: f.Operation, PermissionType: f.Permission,
	}
	resp, err := req.RequestWith(ctx, c.kafka)
	if err != nil {
		return nil, accessError("list ACLs", err, "")
	}
	acls := []ACL{}
	for _, r := range resp.Resources {
		for _, a := range r.ACLs {
			acls = append(acls, ACL{a.Principal, a.PermissionType, a.Operation, r.ResourceType, r.ResourceName, r.ResourcePatternType, a.Host})
		}
	}
	return sortedACLs(acls), aclError("list ACLs", resp.ErrorCode, resp.ErrorMessage)
}

// RemoveACLs returns the rules that it removed, also beside an error. To find none is an error.
func (c *Client) RemoveACLs(ctx context.Context, filters []ACL) (removed []ACL, _ error) {
	req := kmsg.NewPtrDeleteACLsRequest()
	for _, f := range filters {
		req.Filters = append(req.Filters, kmsg.DeleteACLsRequestFilter{
			ResourceType: f.Resource, ResourceName: unlessEmpty(f.Name), ResourcePatternType: f.Pattern,
			Principal: unlessEmpty(f.Principal), Host: unlessEmpty(f.Host), Operation: f.Operation, PermissionType: f.Permission,
		})
	}
	resp, err := req.RequestWith(ctx, c.kafka)
	if err != nil {
		return nil, accessError("remove ACLs", err, "")
	}
	for _, result := range resp.Results {
		err = cmp.Or(err, aclError("remove ACLs", result.ErrorCode, result.ErrorMessage))
		for _, a := range result.MatchingACLs {
			if err = cmp.Or(err, aclError("remove ACLs", a.ErrorCode, a.ErrorMessage)); a.ErrorCode == 0 {
				removed = append(removed, ACL{a.Principal, a.PermissionType, a.Operation, a.ResourceType, a.ResourceName, a.ResourcePatternType, a.Host})
			}
		}
	}
	if err == nil && len(removed) == 0 {
		err = errors.New("no such ACL exists, so nothing has changed; see `firn acl list`")
	}
	return sortedACLs(removed), err
}

func aclError(action string, code int16, message *string) error {
	return accessError(action, kerr.ErrorForCode(code), *cmp.Or(message, new("")))
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func sortedACLs(acls []ACL) []ACL {
	slices.SortFunc(acls, func(a, b ACL) int {
		return cmp.Or(cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Pattern, b.Pattern), cmp.Compare(a.Permission, b.Permission), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Host, b.Host))
	})
	return slices.Compact(acls)
}
