package kafkaapi

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/broker/auth"
	"firn/meta"
)

// The kinds of entity. Firn keeps no quotas by address.
const (
	entityUser    = "user"
	entityClient  = "client-id"
	entityAddress = "ip"
)

// parts returns an entity's selectors by their kinds.
func parts(e *meta.Entity) map[string]*meta.Selector {
	return map[string]*meta.Selector{entityUser: &e.User, entityClient: &e.Client}
}

func (c *call) describeQuotas(req *kmsg.DescribeClientQuotasRequest, resp *kmsg.DescribeClientQuotasResponse) {
	resp.ErrorCode, resp.ErrorMessage = c.explain(cmp.Or(c.onCluster(opDescribeConfigs), checkQuotaFilter(req.Components)))
	if resp.ErrorCode != 0 {
		return
	}
	quotas := c.freshAccess().Quotas
	resp.Entries = []kmsg.DescribeClientQuotasResponseEntry{}
	for _, key := range slices.Sorted(maps.Keys(quotas)) {
		if q := quotas[key]; passesQuotaFilter(req, q.Entity) {
			resp.Entries = append(resp.Entries, describeQuota(q))
		}
	}
}

func checkQuotaFilter(components []kmsg.DescribeClientQuotasRequestComponent) error {
	twice := repeated(components, func(c kmsg.DescribeClientQuotasRequestComponent) string { return c.EntityType })
	for _, c := range components {
		switch {
		case c.EntityType == "", twice[c.EntityType], c.EntityType == entityAddress && len(components) > 1:
			return refuse(kerr.InvalidRequest, "The filter must name each kind of entity once, and ip alone.")
		case !slices.Contains([]string{entityUser, entityClient, entityAddress}, c.EntityType):
			return refuse(kerr.UnsupportedVersion, "There is no entity of the kind %q.", c.EntityType)
		case c.MatchType < kmsg.QuotasMatchTypeExact, c.MatchType > kmsg.QuotasMatchTypeAny, (c.MatchType == kmsg.QuotasMatchTypeExact) != (c.Match != nil):
			return refuse(kerr.InvalidRequest, "An exact match needs a name, and no other may have one.")
		}
	}
	return nil
}

func passesQuotaFilter(req *kmsg.DescribeClientQuotasRequest, e meta.Entity) bool {
	unasked := parts(&e)
	maps.DeleteFunc(unasked, func(_ string, s *meta.Selector) bool { return *s == meta.Selector{} })
	for _, c := range req.Components {
		s := unasked[c.EntityType]
		if s == nil || c.MatchType == kmsg.QuotasMatchTypeDefault && !s.Default || c.Match != nil && (s.Default || *c.Match != s.Name) {
			return false
		}
		delete(unasked, c.EntityType)
	}
	return !req.Strict || len(unasked) == 0
}

func describeQuota(q meta.Quota) (entry kmsg.DescribeClientQuotasResponseEntry) {
	for _, kind := range []string{entityUser, entityClient} {
		if s := parts(&q.Entity)[kind]; s.Default {
			entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: kind})
		} else if s.Name != "" {
			entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: kind, Name: &s.Name})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(q.Rates)) {
		entry.Values = append(entry.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: name, Value: q.Rates[name]})
	}
	return entry
}

func (c *call) alterQuotas(req *kmsg.AlterClientQuotasRequest, resp *kmsg.AlterClientQuotasResponse) {
	refusals := make([]error, len(req.Entries))
	err := c.alterAccess(c.onCluster(opAlterConfigs), req.ValidateOnly, func(v *meta.View) (change meta.Change) {
		seen := map[meta.Entity]bool{}
		for i, entry := range req.Entries {
			q, err := editQuota(v.Access, entry)
			if _, exists := v.Access.Quotas[q.Key()]; err == nil && !exists {
				err = checkRoom(len(v.Access.Quotas)+len(change), "quotas")
			}
			if err == nil && seen[q.Entity] {
				err = refuse(kerr.InvalidRequest, "The request names this entity twice.")
			}
			if refusals[i] = err; err == nil {
				seen[q.Entity] = true
				change.PutQuota(q)
			}
		}
		return change
	})
	for i, entry := range req.Entries {
		var reply kmsg.AlterClientQuotasResponseEntry
		reply.ErrorCode, reply.ErrorMessage = c.explain(cmp.Or(err, refusals[i]))
		for _, e := range entry.Entity {
			reply.Entity = append(reply.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: e.Type, Name: e.Name})
		}
		resp.Entries = append(resp.Entries, reply)
	}
}

func editQuota(access *meta.Access, entry kmsg.AlterClientQuotasRequestEntry) (q meta.Quota, err error) {
	if q.Entity, err = entityOf(entry.Entity); err != nil {
		return q, err
	}
	q.Rates = map[string]float64{}
	maps.Copy(q.Rates, access.Quotas[q.Key()].Rates)
	twice := repeated(entry.Ops, func(op kmsg.AlterClientQuotasRequestEntryOp) string { return op.Key })
	for _, op := range entry.Ops {
		switch {
		case twice[op.Key]:
			return q, refuse(kerr.InvalidRequest, "The request names %s twice.", op.Key)
		case op.Remove:
			delete(q.Rates, op.Key)
		case op.Key != auth.ProduceRate && op.Key != auth.FetchRate:
			return q, refuse(kerr.InvalidRequest, "Firn has the quotas %s and %s, and not %s.", auth.ProduceRate, auth.FetchRate, op.Key)
		case op.Value < 1 || op.Value > math.MaxInt64 || op.Value != math.Trunc(op.Value):
			return q, refuse(kerr.InvalidRequest, "%s must be a whole number of bytes a second, above 0.", op.Key)
		default:
			q.Rates[op.Key] = op.Value
		}
	}
	return q, nil
}

func entityOf(given []kmsg.AlterClientQuotasRequestEntryEntity) (e meta.Entity, err error) {
	errKinds := refuse(kerr.InvalidRequest, "A quota is for a user, a client-id, or one of each.")
	if len(given) == 0 {
		return e, errKinds
	}
	for _, part := range given {
		switch s := parts(&e)[part.Type]; {
		case s == nil || *s != meta.Selector{}:
			return e, errKinds
		case part.Name == nil:
			s.Default = true
		default:
			s.Name, err = *part.Name, cmp.Or(err, auth.CheckNames(*part.Name))
		}
	}
	return e, err
}
