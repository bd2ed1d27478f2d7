package kafkaapi_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type beatRequest = kmsg.ConsumerGroupHeartbeatRequest

func TestConsumerGroupMovesAPartitionOnlyOnceItIsGivenUp(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		g, topic := c.newGroup(), c.topic(2)
		a, b := g.consumerMember(topic.name).awaitPartitions(2), g.consumerMember(topic.name)
		first := a.sender
		require.Zero(t, b.beat())
		a.awaitPartitions(1) // and has yet to say so
		require.Equal(t, first.generation, a.generation)
		require.Zero(t, b.beat())
		require.Equal(t, "Reconciling", g.consumerDescription().State)
		kept := a.owned[0].Partitions[0]
		is(t, nil, g.commit(9, first, topic, 1-kept, 1), "a member commits as it gives a partition up")

		require.Equal(t, 1, a.beat())
		require.Greater(t, a.generation, first.generation)
		require.Equal(t, 1, b.beat())
		require.Equal(t, []int32{1 - kept}, b.owned[0].Partitions)
		require.Equal(t, "Stable", g.listing(nil, []string{"consumer"}).GroupState)

		// KIP-1251: an earlier epoch is good for what has been held since.
		is(t, nil, g.commit(9, first, topic, kept, 2))
		is(t, kerr.StaleMemberEpoch, g.commit(9, first, topic, 1-kept, 2))
		is(t, kerr.StaleMemberEpoch, g.commit(9, sender{id: b.id, generation: first.generation}, topic, 1-kept, 2))
		is(t, kerr.StaleMemberEpoch, g.commit(9, sender{id: a.id, generation: a.generation + 1}, topic, kept, 3))
		is(t, kerr.UnsupportedVersion, g.commit(8, a.sender, topic, kept, 3))
		is(t, kerr.UnknownMemberID, g.commit(9, outsider(), topic, kept, 3))
		require.Equal(t, []int64{2, 1}, []int64{g.offset(topic, kept), g.offset(topic, 1-kept)})

		fetchAs := func(s sender) int16 {
			req := g.offsetsRequest(9, topic, 0)
			req.Groups[0].MemberID, req.Groups[0].MemberEpoch = &s.id, s.generation
			return ask[*kmsg.OffsetFetchResponse](c, req).Groups[0].ErrorCode
		}
		is(t, nil, fetchAs(a.sender))
		is(t, kerr.StaleMemberEpoch, fetchAs(first))
		is(t, kerr.UnknownMemberID, fetchAs(sender{id: "stranger", generation: 1}))

		is(t, kerr.FencedMemberEpoch, a.tryEpoch(a.generation+1))
		is(t, kerr.FencedMemberEpoch, a.try(func(r *beatRequest) { r.MemberEpoch, r.Topics[0].Partitions = first.generation, []int32{0, 1} }).ErrorCode)
		is(t, nil, a.tryEpoch(first.generation), "the reply with the new epoch may have been lost")

		is(t, nil, b.tryEpoch(-1))
		is(t, kerr.UnknownMemberID, b.tryEpoch(b.generation))
		a.awaitPartitions(2)
		quiet := a.try(func(r *beatRequest) { r.RebalanceTimeoutMillis, r.SubscribedTopicNames, r.Topics = -1, nil, nil })
		require.Equal(t, &kmsg.ConsumerGroupHeartbeatResponse{Version: 1, MemberID: &a.id, MemberEpoch: a.generation, HeartbeatIntervalMillis: 5000}, quiet)
	})
}

func TestConsumerGroupRefusesBadHeartbeats(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		m := c.newGroup().consumerMember("x")
		for name, edit := range map[string]func(*beatRequest){
			"no group":             func(r *beatRequest) { r.Group = "" },
			"no member id":         func(r *beatRequest) { r.MemberID = "" },
			"empty instance id":    func(r *beatRequest) { r.InstanceID = new("") },
			"empty rack":           func(r *beatRequest) { r.RackID = new("") },
			"no rebalance timeout": func(r *beatRequest) { r.RebalanceTimeoutMillis = -1 },
			"no subscription":      func(r *beatRequest) { r.SubscribedTopicNames = nil },
			"no partitions":        func(r *beatRequest) { r.Topics = nil },
			"some partitions":      func(r *beatRequest) { r.Topics = make([]kmsg.ConsumerGroupHeartbeatRequestTopic, 1) },
			"away but not static":  func(r *beatRequest) { r.MemberEpoch = -2 },
			"no such epoch":        func(r *beatRequest) { r.MemberEpoch = -3 },
		} {
			is(t, kerr.InvalidRequest, m.try(edit).ErrorCode, name)
		}
		is(t, kerr.UnsupportedAssignor, m.try(func(r *beatRequest) { r.ServerAssignor = new("other") }).ErrorCode)
		is(t, kerr.InvalidRegularExpression, m.try(func(r *beatRequest) { r.SubscribedTopicRegex = new("[") }).ErrorCode)
		is(t, kerr.GroupIDNotFound, m.tryEpoch(1))
		is(t, kerr.GroupIDNotFound, m.tryEpoch(-1))
		is(t, kerr.GroupIDNotFound, m.consumerDescription().ErrorCode)
		is(t, kerr.InvalidGroupID, testGroup{c, ""}.consumerDescription().ErrorCode)

		given := m.try(func(r *beatRequest) { r.Version, r.MemberID = 0, "" })
		is(t, nil, given.ErrorCode)
		require.NotEmpty(t, *given.MemberID)
		is(t, kerr.UnknownMemberID, m.tryEpoch(1))
		is(t, kerr.UnknownMemberID, m.tryEpoch(-1))
	})
}

func TestConsumerGroupFollowsTopicsThatMatchItsExpression(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		g, stem := c.newGroup(), newName()
		c.create(newTopic(stem+"-1", 1), newTopic(stem+"-1x", 8), newTopic("x"+stem+"-1", 8))
		until(t, "the topics exist", func() bool { return c.named("x"+stem+"-1").ErrorCode == 0 })
		m := g.consumerMember(stem + "-named")
		m.regex = new(stem + `-\d`)
		m.awaitPartitions(1)
		c.create(newTopic(stem+"-named", 2))
		m.awaitPartitions(3)
		ask[kmsg.Response](c, &kmsg.CreatePartitionsRequest{Version: 3, TimeoutMillis: 30000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: stem + "-1", Count: 2}}})
		m.awaitPartitions(4)
		is(t, kerr.GroupSubscribedToTopic, g.deleteOffset(topic{name: stem + "-1"}, 0))
		is(t, nil, c.delete(kmsg.DeleteTopicsRequestTopic{Topic: new(stem + "-named")}).ErrorCode)
		m.awaitPartitions(2)
		m.regex = new("")
		m.awaitPartitions(0)
	})
}

func TestConsumerGroupKeepsPartitionsForAStaticMember(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		g, topic := c.newGroup(), c.topic(2)
		old, next := g.consumerMember(topic.name), g.consumerMember(topic.name)
		old.instance, next.instance = new("pod"), new("pod")
		old.awaitPartitions(2)
		is(t, kerr.UnreleasedInstanceID, next.tryEpoch(0))
		is(t, nil, old.tryEpoch(-2))
		require.EqualValues(t, -2, g.consumerDescription().Members[0].MemberEpoch)

		require.Equal(t, 2, next.beat())
		require.Equal(t, old.generation, next.generation)
		is(t, kerr.FencedInstanceID, old.tryEpoch(old.generation))
		is(t, kerr.UnknownMemberID, g.commit(9, old.sender, topic, 0, 1))

		assignment := kmsg.Assignment{TopicPartitions: []kmsg.AssignmentTopicPartition{{TopicID: topic.id, Topic: topic.name, Partitions: []int32{0, 1}}}}
		require.Equal(t, kmsg.ConsumerGroupDescribeResponseGroup{
			Group: g.name, State: "Stable", Epoch: next.generation, AssignmentEpoch: next.generation, AssignorName: "uniform", AuthorizedOperations: 3400,
			Members: []kmsg.ConsumerGroupDescribeResponseGroupMember{{
				MemberID: next.id, InstanceID: next.instance, MemberEpoch: next.generation, ClientID: "test", ClientHost: "/127.0.0.1", MemberType: 1,
				SubscribedTopics: []string{topic.name}, SubscribedTopicRegex: new(""), Assignment: assignment, TargetAssignment: assignment,
			}},
		}, g.consumerDescription())
		is(t, kerr.GroupIDNotFound, g.description(6).ErrorCode)

		is(t, nil, g.leave(5, sender{instance: next.instance}), "as Admin.removeMembersFromConsumerGroup does")
		require.Equal(t, "Empty", g.consumerDescription().State)
	})
}

func TestConsumerGroupAndClassicGroupTakeTurnsAndShareOffsets(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		g, topic := c.newGroup(), c.topic(1)
		is(t, nil, g.commit(9, outsider(), topic, 0, 5))
		for range 2 {
			consumer := g.consumerMember(topic.name).awaitPartitions(1)
			require.Equal(t, "consumer", g.listing(nil, nil).GroupType)
			is(t, kerr.NonEmptyGroup, g.remove())
			is(t, nil, consumer.tryEpoch(-1))

			classic := g.classicMember(9, nil, topic.name).alone()
			require.Equal(t, "classic", g.listing(nil, nil).GroupType)
			is(t, nil, g.leave(5, classic.sender))
		}
		is(t, nil, g.consumerMember(topic.name).awaitPartitions(1).tryEpoch(-1))
		require.EqualValues(t, 5, g.offset(topic, 0))
		is(t, nil, g.commit(2, outsider(), topic, 0, 6))
		is(t, nil, g.remove())
		require.Zero(t, g.listing(nil, nil))
	})
}

// Kafka can mix the protocols. These are its answers with group.consumer.migration.policy=disabled.
func TestConsumerGroupAndClassicGroupDoNotMix(t *testing.T) {
	t.Parallel()
	c := startFirn(t).dial()
	classic, consumer := c.newGroup(), c.newGroup()
	classic.classicMember(9, nil).alone()
	is(t, kerr.GroupIDNotFound, classic.consumerMember("x").tryEpoch(0))
	consumer.consumerMember("x").beat()
	is(t, kerr.InconsistentGroupProtocol, ask[*kmsg.JoinGroupResponse](c, consumer.classicMember(9, nil).request).ErrorCode)
}
