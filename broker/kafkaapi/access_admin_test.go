package kafkaapi_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch/batchtest"
)

type aclFilter = kmsg.DescribeACLsRequest

// barrier returns once the broker has applied all earlier changes.
func (g guarded) barrier() { g.enrol(newName()) }

// aclNames returns the resource name of each ACL that passes a filter.
func (c *client) aclNames(f *aclFilter) (names []string) {
	c.t.Helper()
	resp := ask[*kmsg.DescribeACLsResponse](c, f)
	is(c.t, nil, resp.ErrorCode)
	for _, r := range resp.Resources {
		for range r.ACLs {
			names = append(names, r.ResourceName)
		}
	}
	return names
}

func TestACLFiltersSelectWhatIsDescribedAndDeleted(t *testing.T) {
	onBothGuarded(t, func(t *testing.T, g guarded) {
		prefix, denial := allow(opWrite, onTopic, "or"), allow(opRead, onGroup, "readers")
		prefix.ResourcePatternType, denial.PermissionType, denial.Host = prefixed, kmsg.ACLPermissionTypeDeny, "127.0.0.2"
		acls := []acl{allow(opRead, onTopic, "orders"), allow(opRead, onTopic, "orders"), allow(opRead, onTopic, "*"), prefix, denial}
		for name, test := range map[string]struct {
			edit func(*aclFilter)
			want []string
		}{
			"all":        {func(*aclFilter) {}, []string{"orders", "*", "or", "readers"}},
			"kind":       {func(f *aclFilter) { f.ResourceType = onGroup }, []string{"readers"}},
			"name":       {func(f *aclFilter) { f.ResourceName = new("orders") }, []string{"orders"}},
			"star":       {func(f *aclFilter) { f.ResourceName = new("*") }, []string{"*"}},
			"pattern":    {func(f *aclFilter) { f.ResourcePatternType = prefixed }, []string{"or"}},
			"operation":  {func(f *aclFilter) { f.Operation = opWrite }, []string{"or"}},
			"implied":    {func(f *aclFilter) { f.Operation = opDescribe }, nil},
			"permission": {func(f *aclFilter) { f.PermissionType = kmsg.ACLPermissionTypeDeny }, []string{"readers"}},
			"host":       {func(f *aclFilter) { f.Host = new("127.0.0.2") }, []string{"readers"}},
			"match": {func(f *aclFilter) {
				f.ResourcePatternType, f.ResourceName = kmsg.ACLResourcePatternTypeMatch, new("orders")
			}, []string{"orders", "*", "or"}},
		} {
			user := newName()
			g.grant(user, acls...)
			g.barrier()
			f := aclsRequest(user)
			test.edit(f)
			require.ElementsMatch(t, test.want, g.aclNames(f), name)
			deleted := ask[*kmsg.DeleteACLsResponse](g.client, deletionOf(f)).Results[0]
			is(t, nil, deleted.ErrorCode)
			require.ElementsMatch(t, test.want, each(deleted.MatchingACLs, func(a kmsg.DeleteACLsResponseResultMatchingACL) string { return a.ResourceName }), name)
			until(t, "only those are gone", func() bool { return len(g.aclNames(aclsRequest(user))) == 4-len(test.want) })
			require.Empty(t, g.aclNames(f), name)
		}
	})
}

// createBeside sends a changed ACL after a sound one, and returns the code of the changed one.
func (g guarded) createBeside(edit func(*acl)) int16 {
	g.t.Helper()
	sound := allow(opRead, onTopic, "orders")
	sound.Principal = "User:" + newName()
	changed := sound
	edit(&changed)
	results := ask[*kmsg.CreateACLsResponse](g.client, &kmsg.CreateACLsRequest{Version: 3, Creations: []acl{sound, changed}}).Results
	is(g.t, nil, results[0].ErrorCode)
	return results[1].ErrorCode
}

func TestBadACLsAreRefused(t *testing.T) {
	onBothGuarded(t, func(t *testing.T, g guarded) {
		for name, edit := range map[string]func(*acl){
			"no host":            func(a *acl) { a.Host = "" },
			"too long a prefix":  func(a *acl) { a.Host = "127.0.0.0/33" },
			"a mapped range":     func(a *acl) { a.Host = "::ffff:127.0.0.0/104" },
			"no name":            func(a *acl) { a.ResourceName = "" },
			"another cluster":    func(a *acl) { a.ResourceType = onCluster },
			"no principal type":  func(a *acl) { a.Principal = "alice" },
			"an empty principal": func(a *acl) { a.Principal = "" },
		} {
			is(t, kerr.InvalidRequest, g.createBeside(edit), name)
		}
	})
}

func TestWhereAccessRequestsDifferFromKafka(t *testing.T) {
	onBothGuarded(t, func(t *testing.T, g guarded) {
		expect := func(firn, kafka error, code int16, about string) {
			t.Helper()
			if strings.HasSuffix(t.Name(), "/kafka") {
				firn = kafka
			}
			is(t, firn, code, about)
		}
		expect(kerr.InvalidRequest, nil, g.createBeside(func(a *acl) { a.Host = "localhost" }), "a host name")
		expect(kerr.InvalidRequest, nil, g.createBeside(func(a *acl) { a.Principal = "Group:staff" }), "a group")
		to := g.topic(1)
		plain := produceRequest(11, to, 0, oneRecord())
		plain.TransactionID = new(newName())
		expect(kerr.TransactionalIDAuthorizationFailed, nil, g.holding(allow(opWrite, onTopic, to.name)).codeOf(plain), "an unused transactional id")
		short := credential(newName())
		long := short
		long.Mechanism, long.SaltedPassword = 2, make([]byte, 64)
		expect(nil, kerr.DuplicateResource, g.codeOf(upsertRequest(short, long)), "both mechanisms")
		for _, key := range []string{"request_percentage", "controller_mutation_rate"} {
			expect(kerr.InvalidRequest, nil, g.codeOf(quotaRequest(userEntity(newName()), quotaOp{Key: key, Value: 50})), key)
		}
		address := []entity{{Type: "ip", Name: new("127.0.0.2")}}
		expect(kerr.InvalidRequest, nil, g.codeOf(quotaRequest(address, quotaOp{Key: "connection_creation_rate", Value: 50})), "an address")
	})
}

func TestACLsMustNameOneThingOfEachKind(t *testing.T) {
	t.Parallel()
	g := startGuarded(t).guarded()
	for name, edit := range map[string]func(*acl){
		"any resource":   func(a *acl) { a.ResourceType = kmsg.ACLResourceTypeAny },
		"a match":        func(a *acl) { a.ResourcePatternType = kmsg.ACLResourcePatternTypeMatch },
		"any operation":  func(a *acl) { a.Operation = kmsg.ACLOperationAny },
		"any permission": func(a *acl) { a.PermissionType = kmsg.ACLPermissionTypeAny },
	} {
		is(t, kerr.InvalidRequest, g.createBeside(edit), name)
	}
	unknown := aclsRequest("alice")
	unknown.Operation = kmsg.ACLOperationUnknown
	is(t, kerr.InvalidRequest, g.codeOf(unknown))
	is(t, kerr.InvalidRequest, g.codeOf(deletionOf(unknown)))
}

func TestACLsAreNotKeptWhereNothingEnforcesThem(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		a := allow(opRead, onTopic, "orders")
		a.Principal = "User:alice"
		for _, req := range []kmsg.Request{&kmsg.CreateACLsRequest{Version: 3, Creations: []acl{a}}, aclsRequest("alice"), deletionOf(aclsRequest("alice"))} {
			is(t, kerr.SecurityDisabled, c.codeOf(req))
		}
	})
}

func TestUsersAreCreatedDescribedAndDeleted(t *testing.T) {
	onBothGuarded(t, func(t *testing.T, g guarded) {
		type upsertion = kmsg.AlterUserSCRAMCredentialsRequestUpsertion
		user := newName()
		deletion := func(mechanism int8) *kmsg.AlterUserSCRAMCredentialsRequest {
			return &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: user, Mechanism: mechanism}}}
		}
		for name, test := range map[string]struct {
			edit func(*upsertion)
			want error
		}{
			"no name":           {func(u *upsertion) { u.Name = "" }, kerr.UnacceptableCredential},
			"few iterations":    {func(u *upsertion) { u.Iterations = 4095 }, kerr.UnacceptableCredential},
			"many iterations":   {func(u *upsertion) { u.Iterations = 16385 }, kerr.UnacceptableCredential},
			"unknown mechanism": {func(u *upsertion) { u.Mechanism = 3 }, kerr.UnsupportedSaslMechanism},
		} {
			u := credential(user)
			test.edit(&u)
			is(t, test.want, g.codeOf(upsertRequest(u)), name)
		}
		is(t, kerr.DuplicateResource, g.codeOf(upsertRequest(credential(user), credential(user))))
		is(t, kerr.ResourceNotFound, g.codeOf(usersRequest(user)))

		g.enrol(user)
		for _, req := range []kmsg.Request{usersRequest(user), usersRequest()} {
			var infos []kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo
			for _, r := range ask[*kmsg.DescribeUserSCRAMCredentialsResponse](g.client, req).Results {
				if r.User == user {
					infos = r.CredentialInfos
				}
			}
			require.Equal(t, []kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{{Mechanism: 1, Iterations: 4096}}, infos)
		}
		is(t, kerr.DuplicateResource, g.codeOf(usersRequest(user, user)))
		is(t, kerr.ResourceNotFound, g.codeOf(deletion(2)))
		is(t, nil, g.codeOf(deletion(1)))
		g.barrier()
		is(t, kerr.ResourceNotFound, g.codeOf(usersRequest(user)))
		require.ErrorIs(t, dial(t, g.loginAddr).authenticate(1, mechanismsFor(user, usersPassword)[1]), kerr.SaslAuthenticationFailed)
	})
}

// rates returns the settings of every quota that passes a filter.
func (c *client) rates(req *kmsg.DescribeClientQuotasRequest) (rates []string) {
	c.t.Helper()
	resp := ask[*kmsg.DescribeClientQuotasResponse](c, req)
	is(c.t, nil, resp.ErrorCode)
	for _, e := range resp.Entries {
		for _, v := range e.Values {
			rates = append(rates, fmt.Sprint(v.Key, "=", v.Value))
		}
	}
	return rates
}

const produceRate, fetchRate = "producer_byte_rate", "consumer_byte_rate"

func TestQuotasAreSetFilteredAndRemoved(t *testing.T) {
	onBothGuarded(t, func(t *testing.T, g guarded) {
		user := newName()
		with := func(client *string) []entity {
			return append(userEntity(user), entity{Type: "client-id", Name: client})
		}
		is(t, nil, g.codeOf(quotaRequest(userEntity(user), quotaOp{Key: produceRate, Value: 1})))
		is(t, nil, g.codeOf(quotaRequest(userEntity(user), quotaOp{Key: fetchRate, Value: 2})))
		is(t, nil, g.codeOf(quotaRequest(with(new("app")), quotaOp{Key: fetchRate, Value: 3})))
		is(t, nil, g.codeOf(quotaRequest(with(nil), quotaOp{Key: fetchRate, Value: 4})))
		trial := quotaRequest(userEntity(user), quotaOp{Key: fetchRate, Value: 5})
		trial.ValidateOnly = true
		is(t, nil, g.codeOf(trial))
		g.barrier()

		strict := quotasRequest(user)
		strict.Strict = true
		require.ElementsMatch(t, []string{produceRate + "=1", fetchRate + "=2"}, g.rates(strict))
		require.Len(t, g.rates(quotasRequest(user)), 4)
		byClient := func(match kmsg.QuotasMatchType, name *string) []string {
			return g.rates(quotasRequest(user, quotaMatch{EntityType: "client-id", MatchType: match, Match: name}))
		}
		require.Equal(t, []string{fetchRate + "=3"}, byClient(kmsg.QuotasMatchTypeExact, new("app")))
		require.Equal(t, []string{fetchRate + "=4"}, byClient(kmsg.QuotasMatchTypeDefault, nil))
		require.ElementsMatch(t, []string{fetchRate + "=3", fetchRate + "=4"}, byClient(kmsg.QuotasMatchTypeAny, nil))

		is(t, nil, g.codeOf(quotaRequest(userEntity(user), quotaOp{Key: produceRate, Remove: true}, quotaOp{Key: fetchRate, Remove: true})))
		until(t, "the quota is gone", func() bool { return len(ask[*kmsg.DescribeClientQuotasResponse](g.client, strict).Entries) == 0 })
	})
}

func TestBadQuotasAreRefused(t *testing.T) {
	onBothGuarded(t, func(t *testing.T, g guarded) {
		user, sound := newName(), quotaOp{Key: produceRate, Value: 1}
		for name, req := range map[string]kmsg.Request{
			"no entity":                quotaRequest(nil, sound),
			"an unknown kind":          quotaRequest([]entity{{Type: "team", Name: &user}}, sound),
			"an empty name":            quotaRequest(userEntity(""), sound),
			"an unknown key":           quotaRequest(userEntity(user), quotaOp{Key: "speed", Value: 1}),
			"zero":                     quotaRequest(userEntity(user), quotaOp{Key: produceRate}),
			"a fraction":               quotaRequest(userEntity(user), quotaOp{Key: produceRate, Value: 1.5}),
			"a key twice":              quotaRequest(userEntity(user), sound, sound),
			"a kind twice in a filter": quotasRequest(user, quotaMatch{EntityType: "user", Match: &user}),
			"an exact match of none":   quotasRequest(user, quotaMatch{EntityType: "client-id"}),
			"an address with a user":   quotasRequest(user, quotaMatch{EntityType: "ip", MatchType: kmsg.QuotasMatchTypeAny}),
		} {
			is(t, kerr.InvalidRequest, g.codeOf(req), name)
		}
		is(t, kerr.UnsupportedVersion, g.codeOf(quotasRequest(user, quotaMatch{EntityType: "team", Match: &user})))
	})
}

func TestAClientPastItsQuotaIsToldToPause(t *testing.T) {
	onBothGuarded(t, func(t *testing.T, g guarded) {
		to, large := g.topic(1), batchtest.Spec{Records: batchtest.Records(strings.Repeat("x", 100_000))}.Build()
		limited := func(key string) *client {
			user := newName()
			g.grant(user, allow(kmsg.ACLOperationAll, onTopic, to.name))
			is(t, nil, g.codeOf(quotaRequest(userEntity(user), quotaOp{Key: key, Value: 5000})))
			return g.enrol(user)
		}
		produce := func(c *client) int32 {
			resp := ask[*kmsg.ProduceResponse](c, produceRequest(11, to, 0, large))
			is(t, nil, resp.Topics[0].Partitions[0].ErrorCode)
			return resp.ThrottleMillis
		}
		fetch := func(c *client) int32 { return ask[*kmsg.FetchResponse](c, fetchRequest(12, to, 0)).ThrottleMillis }
		producer, consumer := limited(produceRate), limited(fetchRate)
		require.Zero(t, produce(consumer))
		require.Zero(t, fetch(producer))
		require.Positive(t, produce(producer))
		require.Positive(t, fetch(consumer))
	})
}

func TestUsersACLsAndQuotasSurviveARestart(t *testing.T) {
	t.Parallel()
	n := startGuarded(t)
	g := n.guarded()
	kept, revoked := g.topic(1), g.topic(1)
	g.grant("alice", allow(opRead, onTopic, kept.name), allow(opRead, onTopic, revoked.name))
	f := aclsRequest("alice")
	f.ResourceName = &revoked.name
	is(t, nil, g.codeOf(deletionOf(f)))
	is(t, nil, g.codeOf(quotaRequest(userEntity("alice"), quotaOp{Key: produceRate, Value: 1000})))
	g.enrol("alice")

	n.restart()
	g = n.guarded()
	c := g.login("alice")
	is(t, nil, c.named(kept.name).ErrorCode)
	is(t, kerr.TopicAuthorizationFailed, c.named(revoked.name).ErrorCode)
	require.Equal(t, []string{produceRate + "=1000"}, g.rates(quotasRequest("alice")))
}
