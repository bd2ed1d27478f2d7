package kafkaapi

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/broker/auth"
	"firn/meta"
)

// onACLs refuses to keep rules that nothing would enforce.
func (c *call) onACLs(op kmsg.ACLOperation) error {
	if !c.Config.Access.Enforced {
		return refuse(kerr.SecurityDisabled, "ACLs are off, because no listener authenticates.")
	}
	return c.onCluster(op)
}

// freshAccess includes what was changed through another broker a moment ago, unless most voters are down.
func (c *call) freshAccess() *meta.Access {
	const patienceMillis = 1000
	ctx, cancel := c.within(patienceMillis)
	defer cancel()
	_ = c.Meta.CatchUp(ctx) // what this node enforces is still worth telling
	return c.access()
}

func (c *call) describeACLs(req *kmsg.DescribeACLsRequest, resp *kmsg.DescribeACLsResponse) {
	var acls []meta.ACL
	err := c.onACLs(opDescribe)
	if err == nil {
		acls, err = auth.Filter{
			Resource: req.ResourceType, Pattern: req.ResourcePatternType, Name: req.ResourceName,
			Principal: req.Principal, Host: req.Host, Operation: req.Operation, Permission: req.PermissionType,
		}.Select(c.freshAccess())
	}
	resp.ErrorCode, resp.ErrorMessage = c.explain(err)
	for i, a := range acls {
		if i == 0 || a.Resource != acls[i-1].Resource || a.Pattern != acls[i-1].Pattern || a.Name != acls[i-1].Name {
			resp.Resources = append(resp.Resources, kmsg.DescribeACLsResponseResource{ResourceType: a.Resource, ResourceName: a.Name, ResourcePatternType: a.Pattern})
		}
		last := &resp.Resources[len(resp.Resources)-1]
		last.ACLs = append(last.ACLs, kmsg.DescribeACLsResponseResourceACL{Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission})
	}
}

func (c *call) createACLs(req *kmsg.CreateACLsRequest, resp *kmsg.CreateACLsResponse) {
	refusals := make([]error, len(req.Creations))
	err := c.alterAccess(c.onACLs(opAlter), false, func(v *meta.View) (change meta.Change) {
		for i, asked := range req.Creations {
			a := meta.ACL{
				Resource: asked.ResourceType, Pattern: asked.ResourcePatternType, Name: asked.ResourceName,
				Principal: asked.Principal, Host: asked.Host, Operation: asked.Operation, Permission: asked.PermissionType,
			}
			if refusals[i] = cmp.Or(auth.CheckACL(a), checkRoom(len(v.Access.ACLs)+len(change), "ACLs")); refusals[i] == nil {
				change.PutACL(a)
			}
		}
		return change
	})
	for _, refusal := range refusals {
		code, text := c.explain(cmp.Or(err, refusal))
		resp.Results = append(resp.Results, kmsg.CreateACLsResponseResult{ErrorCode: code, ErrorMessage: text})
	}
}

func (c *call) deleteACLs(req *kmsg.DeleteACLsRequest, resp *kmsg.DeleteACLsResponse) {
	matches, refusals := make([][]meta.ACL, len(req.Filters)), make([]error, len(req.Filters))
	err := c.alterAccess(c.onACLs(opAlter), false, func(v *meta.View) (change meta.Change) {
		for i, f := range req.Filters {
			matches[i], refusals[i] = auth.Filter{
				Resource: f.ResourceType, Pattern: f.ResourcePatternType, Name: f.ResourceName,
				Principal: f.Principal, Host: f.Host, Operation: f.Operation, Permission: f.PermissionType,
			}.Select(v.Access)
			if len(change)+len(matches[i]) > maxAccessEdits {
				matches[i], refusals[i] = nil, refuse(kerr.InvalidRequest, "A request may remove %d ACLs; narrow the filter.", maxAccessEdits)
			}
			for _, a := range matches[i] {
				change.DropACL(a)
			}
		}
		return change
	})
	for i, refusal := range refusals {
		var result kmsg.DeleteACLsResponseResult
		if result.ErrorCode, result.ErrorMessage = c.explain(cmp.Or(err, refusal)); err != nil {
			matches[i] = nil
		}
		for _, a := range matches[i] {
			result.MatchingACLs = append(result.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
				ResourceType: a.Resource, ResourceName: a.Name, ResourcePatternType: a.Pattern,
				Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
			})
		}
		resp.Results = append(resp.Results, result)
	}
}

// maxAccessEdits bounds the users, ACLs or quotas that one request changes, as in Kafka.
const maxAccessEdits = 10_000

// alterAccess commits a change of users, ACLs or quotas, unless there is a refusal.
func (c *call) alterAccess(refusal error, validateOnly bool, decide func(*meta.View) meta.Change) error {
	if refusal != nil {
		return refusal
	}
	ctx, cancel := c.within(0)
	defer cancel()
	return c.decide(ctx, validateOnly, func(v *meta.View) (meta.Change, error) {
		change := decide(v)
		if len(change) > maxAccessEdits {
			return nil, refuse(kerr.PolicyViolation, "A request may make %d changes.", maxAccessEdits)
		}
		return change, nil
	})
}

func checkRoom(have int, what string) error {
	if have >= auth.MaxRecords {
		return refuse(kerr.PolicyViolation, "A cluster may have %d %s.", auth.MaxRecords, what)
	}
	return nil
}
