package kafkaapi_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func each[Item, Part any](items []Item, part func(Item) Part) (parts []Part) {
	for _, item := range items {
		parts = append(parts, part(item))
	}
	return parts
}

func TestListsShowOnlyWhatTheCallerMayDescribe(t *testing.T) {
	onBothGuarded(t, func(t *testing.T, g guarded) {
		own, other := g.newScene(), g.newScene()
		is(t, nil, own.group.commit(9, outsider(), other.topic, 0, 1))
		own.txn.to = other.topic
		is(t, nil, own.txn.add(3))
		c := g.holding(own.acls(need{opDescribe, onTopic}, need{opDescribe, onGroup}, need{opDescribe, onTxn})...)

		topics := ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 12}).Topics
		require.Equal(t, []string{own.topic.name}, each(topics, func(t kmsg.MetadataResponseTopic) string { return *t.Topic }))
		groupsOf := func(c *client) []string {
			groups := ask[*kmsg.ListGroupsResponse](c, &kmsg.ListGroupsRequest{Version: 5}).Groups
			return each(groups, func(g kmsg.ListGroupsResponseGroup) string { return g.Group })
		}
		require.Equal(t, []string{own.group.name}, groupsOf(c))
		require.Subset(t, groupsOf(g.holding(allow(opDescribe, onCluster, clusterName))), []string{own.group.name, other.group.name})
		listed := ask[*kmsg.ListTransactionsResponse](c, &kmsg.ListTransactionsRequest{}).TransactionStates
		require.Len(t, listed, 1)
		require.Equal(t, own.txn.name, listed[0].TransactionalID)
		enlisted := (&transactor{client: c, name: own.txn.name}).state().Topics
		require.Equal(t, []kmsg.DescribeTransactionsResponseTransactionStateTopic{{Topic: own.topic.name, Partitions: []int32{0}}}, enlisted)
		for _, version := range []int16{7, 9, 10} {
			all := own.group.offsetsRequest(version, topic{})
			require.Len(t, own.group.offsets(all), 2)
			require.Len(t, testGroup{c, own.group.name}.offsets(all), 1)
		}
	})
}

func TestARefusalTellsNothingOfATopic(t *testing.T) {
	onBothGuarded(t, func(t *testing.T, g guarded) {
		hidden, c := g.topic(1), g.holding()
		for _, name := range []string{hidden.name, newName()} {
			described := c.named(name)
			is(t, kerr.TopicAuthorizationFailed, described.ErrorCode)
			require.Zero(t, described.TopicID)
			require.Empty(t, described.Partitions)
			deleted := c.delete(kmsg.DeleteTopicsRequestTopic{Topic: &name})
			is(t, kerr.TopicAuthorizationFailed, deleted.ErrorCode)
			require.Zero(t, deleted.TopicID)
			is(t, kerr.TopicAuthorizationFailed, c.create(newTopic(name, 1))[0].ErrorCode)
			is(t, kerr.TopicAuthorizationFailed, c.configs(ofTopic, name).ErrorCode)
			is(t, kerr.TopicAuthorizationFailed, c.codeOf(produceRequest(11, topic{name: name}, 7, oneRecord())))
			is(t, kerr.TopicAuthorizationFailed, c.codeOf(fetchRequest(12, topic{name: name}, 0)))
			is(t, kerr.TopicAuthorizationFailed, c.listOffset(7, topic{name: name}, 7, -1).ErrorCode)
		}
		require.Nil(t, c.describe(12, kmsg.MetadataRequestTopic{TopicID: hidden.id}, false).Topic)
		require.Nil(t, c.delete(kmsg.DeleteTopicsRequestTopic{TopicID: hidden.id}).Topic)
	})
}

func TestOneRefusedTopicLeavesTheOthersServed(t *testing.T) {
	onBothGuarded(t, func(t *testing.T, g guarded) {
		own, other := g.topic(1), g.topic(1)
		c := g.holding(allow(opWrite, onTopic, own.name))
		req := produceRequest(11, other, 0, oneRecord())
		req.Topics = append(req.Topics, produceRequest(11, own, 0, oneRecord()).Topics...)
		is(t, kerr.TopicAuthorizationFailed, c.codeOf(req))
		require.Equal(t, []int64{1, 0}, []int64{g.end(own), g.end(other)})
		is(t, nil, c.settled(func() int16 { return c.codeOf(idempotentRequest()) }), "whoever may write somewhere gets a producer id")
	})
}

func TestMetadataCreatesATopicOnlyForWhoMay(t *testing.T) {
	onBothGuarded(t, func(t *testing.T, g guarded) {
		for _, kind := range []kmsg.ACLResourceType{onTopic, onCluster} {
			name := newName()
			asked, describe, create := kmsg.MetadataRequestTopic{Topic: &name}, allow(opDescribe, onTopic, name), allow(opCreate, onTopic, name)
			if kind == onCluster {
				create = allow(opCreate, onCluster, clusterName)
			}
			is(t, kerr.TopicAuthorizationFailed, g.holding(describe).describe(12, asked, true).ErrorCode)
			is(t, kerr.TopicAuthorizationFailed, g.holding(create).describe(12, asked, true).ErrorCode)
			c := g.holding(describe, create)
			is(t, kerr.UnknownTopicOrPartition, c.named(name).ErrorCode)
			until(t, "the topic is created", func() bool { return c.describe(12, asked, true).ErrorCode == 0 })
		}
	})
}

func TestAnACLOnTheClusterCoversEveryTopic(t *testing.T) {
	onBothGuarded(t, func(t *testing.T, g guarded) {
		created := g.holding(allow(opCreate, onCluster, clusterName)).create(newTopic(newName(), 1))[0]
		is(t, nil, created.ErrorCode)
		is(t, kerr.TopicAuthorizationFailed, created.ConfigErrorCode)
		require.Empty(t, created.Configs)
		is(t, nil, g.holding(allow(opDelete, onCluster, clusterName)).delete(kmsg.DeleteTopicsRequestTopic{Topic: &created.Topic}).ErrorCode)
		replica := g.holding(allow(kmsg.ACLOperationClusterAction, onCluster, clusterName))
		is(t, nil, replica.endOfEpoch(g.topic(1), -1, 0).ErrorCode)
	})
}

func TestADenialBeatsAnyAllowance(t *testing.T) {
	onBothGuarded(t, func(t *testing.T, g guarded) {
		open, closed, user := g.topic(1), g.topic(1), newName()
		denial, elsewhere := allow(opWrite, onTopic, closed.name[:10]), allow(opWrite, onTopic, open.name)
		denial.ResourcePatternType, denial.PermissionType = prefixed, kmsg.ACLPermissionTypeDeny
		elsewhere.Host, elsewhere.PermissionType = "127.0.0.2", kmsg.ACLPermissionTypeDeny
		everything := allow(kmsg.ACLOperationAll, onTopic, "*")
		everything.Host = "127.0.0.1"
		g.grant(user, everything, denial, elsewhere)
		c := g.enrol(user)
		c.write(open, 0, oneRecord())
		is(t, kerr.TopicAuthorizationFailed, c.codeOf(produceRequest(11, closed, 0, oneRecord())))
		is(t, nil, c.codeOf(fetchRequest(12, closed, 0)))

		s := openSession(c, fetchRequest(12, open, 0))
		is(t, nil, g.codeOf(deletionOf(aclsRequest(user))))
		until(t, "the open fetch session loses its topic", func() bool {
			return c.codeOf(s.next(fetchRequest(12, open, 0))) == kerr.TopicAuthorizationFailed.Code
		})
	})
}

func TestAnACLMayNameARangeOfHosts(t *testing.T) {
	onBothGuarded(t, func(t *testing.T, g guarded) {
		name := g.topic(1).name
		for hosts, want := range map[string]error{
			"127.0.0.0/8": nil, "127.0.0.9/24": nil, "0.0.0.0/0": nil,
			"127.1.0.0/16": kerr.TopicAuthorizationFailed, "::/0": kerr.TopicAuthorizationFailed,
		} {
			a := allow(opDescribe, onTopic, name)
			a.Host = hosts
			is(t, want, g.holding(a).named(name).ErrorCode, hosts)
		}
	})
}

func TestARefusalComesBeforeOtherFaults(t *testing.T) {
	onBothGuarded(t, func(t *testing.T, g guarded) {
		hidden, c := g.topic(1), g.holding()
		badAcks := produceRequest(11, hidden, 0, oneRecord())
		badAcks.Acks = 5
		is(t, kerr.TopicAuthorizationFailed, c.codeOf(badAcks))
		is(t, kerr.TopicAuthorizationFailed, c.listOffset(7, hidden, 0, -9).ErrorCode)
		is(t, kerr.TopicAuthorizationFailed, c.named("no such name").ErrorCode)
		is(t, kerr.ClusterAuthorizationFailed, c.codeOf(unsetRequest(ofBroker, "99", "log.retention.ms")))
		is(t, kerr.GroupAuthorizationFailed, c.configs(kmsg.ConfigResourceTypeGroupConfig, newName()).ErrorCode)
	})
}

func TestRepliesTellWhatTheCallerMayDo(t *testing.T) {
	onBothGuarded(t, func(t *testing.T, g guarded) {
		s := g.newScene()
		c := g.holding(s.acls(need{opWrite, onTopic}, need{opAlterConfigs, onTopic}, need{opRead, onGroup}, need{opAlter, onCluster})...)
		require.EqualValues(t, 1<<opWrite|1<<opDescribe|1<<opAlterConfigs|1<<opDescribeConfigs, c.named(s.topic.name).AuthorizedOperations)
		group := testGroup{c, s.group.name}
		require.EqualValues(t, 1<<opRead|1<<opDescribe, group.description(5).AuthorizedOperations)
		group.consumerMember(s.topic.name).awaitPartitions(1)
		require.EqualValues(t, 1<<opRead|1<<opDescribe, group.consumerDescription().AuthorizedOperations)
		for c, want := range map[*client]int32{c: 1<<opAlter | 1<<opDescribe, g.holding(allow(opCreate, onCluster, clusterName)): 0} {
			cluster := ask[*kmsg.DescribeClusterResponse](c, &kmsg.DescribeClusterRequest{IncludeClusterAuthorizedOperations: true})
			require.Equal(t, want, cluster.ClusterAuthorizedOperations)
			require.Equal(t, want, ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 10, IncludeClusterAuthorizedOperations: true}).AuthorizedOperations)
		}
	})
}

func TestARegexMatchesOnlyTopicsThatTheMemberMayDescribe(t *testing.T) {
	onBothGuarded(t, func(t *testing.T, g guarded) {
		own, other, group := g.topic(1), g.topic(2), g.newGroup()
		group.client = g.holding(allow(opRead, onGroup, group.name), allow(opDescribe, onTopic, own.name))
		m := group.consumerMember()
		m.regex = new(own.name + "|" + other.name)
		until(t, "the member has partitions", func() bool { return m.beat() > 0 })
		require.Equal(t, []kmsg.ConsumerGroupHeartbeatRequestTopic{{TopicID: own.id, Partitions: []int32{0}}}, m.owned)
	})
}

// Kafka resolves a regular expression once for the whole group, as one of its members.
func TestMembersWithOneRegexEachGetTheirOwnTopics(t *testing.T) {
	t.Parallel()
	g := startGuarded(t).guarded()
	open, hidden, group, user := g.topic(2), g.topic(4), g.newGroup(), newName()
	g.grant(user, allow(opRead, onGroup, group.name), allow(opDescribe, onTopic, open.name))
	super, bound := group.consumerMember(), testGroup{g.enrol(user), group.name}.consumerMember()
	super.regex, bound.regex = new("t.*"), new("t.*")
	super.awaitPartitions(6)
	until(t, "the group is shared", func() bool {
		total := super.beat() + bound.beat()
		for _, owned := range bound.owned {
			require.NotEqual(t, hidden.id, owned.TopicID)
		}
		return total == 6 && len(bound.owned) > 0
	})

	revoked := aclsRequest(user)
	revoked.ResourceType = onTopic
	is(t, nil, g.codeOf(deletionOf(revoked)))
	bound.awaitPartitions(0).beat()
	super.awaitPartitions(6)
}
