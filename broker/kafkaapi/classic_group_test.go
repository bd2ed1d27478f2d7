package kafkaapi_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestGroupRebalancesAsMembersComeAndGoInEveryVersion(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		for version := range int16(10) {
			g := c.newGroup()
			a, b := g.classicMember(version, nil, "x").alone(), g.classicMember(version, nil, "y")
			is(t, nil, a.heartbeat())
			b.beginJoin()
			g.awaitState("PreparingRebalance")
			is(t, kerr.RebalanceInProgress, a.heartbeat())
			is(t, kerr.RebalanceInProgress, ask[*kmsg.SyncGroupResponse](a.client, a.syncRequest()).ErrorCode)

			leader, follower := a.join(), b.endJoin()
			require.Equal(t, []any{int32(2), a.id, "range"}, []any{follower.Generation, follower.LeaderID, *follower.Protocol})
			require.Empty(t, follower.Members)
			require.ElementsMatch(t, []kmsg.JoinGroupResponseMember{
				{MemberID: a.id, ProtocolMetadata: a.request.Protocols[0].Metadata}, {MemberID: b.id, ProtocolMetadata: b.request.Protocols[0].Metadata},
			}, leader.Members)
			is(t, nil, b.heartbeat())
			b.send(b.syncRequest())
			require.Equal(t, a.id, a.sync(a, b))
			require.Equal(t, b.id, string(receive[*kmsg.SyncGroupResponse](b.client, b.syncRequest()).MemberAssignment))
			require.EqualValues(t, 2, b.join().Generation, "a follower that asks again causes no rebalance")

			is(t, nil, g.leave(min(version, 5), a.sender))
			is(t, kerr.UnknownMemberID, g.leave(min(version, 5), a.sender))
			is(t, kerr.RebalanceInProgress, b.heartbeat())
			require.Equal(t, b.id, b.join().LeaderID)
			is(t, nil, g.leave(min(version, 5), b.sender))
			require.Equal(t, "Empty", g.description(5).State)
		}
	})
}

func TestGroupRefusesBadJoinsAndStaysAsItWas(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		g := c.newGroup()
		try := func(edit func(*kmsg.JoinGroupRequest)) int16 {
			m := g.classicMember(9, nil)
			edit(m.request)
			resp := ask[*kmsg.JoinGroupResponse](m.client, m.request)
			require.EqualValues(t, -1, resp.Generation)
			return resp.ErrorCode
		}
		is(t, kerr.InvalidGroupID, try(func(r *kmsg.JoinGroupRequest) { r.Group = "" }))
		is(t, kerr.InvalidSessionTimeout, try(func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 5999 }))
		is(t, kerr.InvalidSessionTimeout, try(func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 1_800_001 }))
		is(t, kerr.UnknownMemberID, try(func(r *kmsg.JoinGroupRequest) { r.MemberID = "stranger" }))
		is(t, kerr.GroupIDNotFound, g.description(6).ErrorCode)
		is(t, kerr.InconsistentGroupProtocol, try(func(r *kmsg.JoinGroupRequest) { r.Protocols = nil }))
		is(t, kerr.InconsistentGroupProtocol, try(func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "" }))

		m := g.classicMember(9, nil).alone()
		is(t, kerr.InconsistentGroupProtocol, try(func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" }))
		is(t, kerr.InconsistentGroupProtocol, try(func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Name = "other" }))
		is(t, kerr.UnknownMemberID, try(func(r *kmsg.JoinGroupRequest) { r.MemberID = "stranger" }))
		is(t, nil, m.heartbeat())
	})
}

func TestGroupRefusesStrangersAndStaleGenerations(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		g, topic := c.newGroup(), c.topic(1)
		m := g.classicMember(9, nil)
		sync := func(edit func(*kmsg.SyncGroupRequest)) int16 {
			req := m.syncRequest()
			edit(req)
			return ask[*kmsg.SyncGroupResponse](c, req).ErrorCode
		}
		stranger := sender{id: "stranger", generation: 1}
		is(t, kerr.UnknownMemberID, m.heartbeatAs(stranger))
		is(t, kerr.UnknownMemberID, g.leave(5, stranger))
		is(t, kerr.UnknownMemberID, sync(func(*kmsg.SyncGroupRequest) {}))
		is(t, kerr.IllegalGeneration, g.commit(8, stranger, topic, 0, 1))
		is(t, kerr.GroupIDNotFound, g.commit(9, stranger, topic, 0, 1))
		is(t, kerr.InvalidGroupID, testGroup{c, ""}.leave(5, stranger))

		m.join()
		is(t, kerr.RebalanceInProgress, g.commit(9, m.sender, topic, 0, 1))
		is(t, kerr.InconsistentGroupProtocol, sync(func(r *kmsg.SyncGroupRequest) { r.Protocol = new("other") }))
		is(t, kerr.InconsistentGroupProtocol, sync(func(r *kmsg.SyncGroupRequest) { r.ProtocolType = new("other") }))
		is(t, kerr.InconsistentGroupProtocol, sync(func(r *kmsg.SyncGroupRequest) { r.ProtocolType = nil }))
		is(t, kerr.IllegalGeneration, sync(func(r *kmsg.SyncGroupRequest) { r.Generation++ }))
		require.Empty(t, m.sync(), "a member that the leader passes over gets nothing")

		stale := sender{id: m.id, generation: m.generation - 1}
		is(t, kerr.IllegalGeneration, m.heartbeatAs(stale))
		is(t, kerr.UnknownMemberID, m.heartbeatAs(stranger))
		is(t, kerr.IllegalGeneration, g.commit(9, stale, topic, 0, 1))
		is(t, kerr.UnknownMemberID, g.commit(9, stranger, topic, 0, 1))
		is(t, kerr.UnknownMemberID, g.commit(9, outsider(), topic, 0, 1))
		require.EqualValues(t, -1, g.offset(topic, 0))

		g.classicMember(9, nil).beginJoin()
		g.awaitState("PreparingRebalance")
		is(t, nil, g.commit(9, m.sender, topic, 0, 2), "a member commits before it gives up its partitions")
	})
}

func TestGroupLetsAStaticMemberRestartWithoutARebalance(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		g, topic, instance := c.newGroup(), c.topic(1), new("pod-0")
		first := g.classicMember(9, instance).alone()

		second := g.classicMember(9, instance)
		joined := second.join()
		require.Equal(t, []any{first.generation, second.id, true}, []any{joined.Generation, joined.LeaderID, joined.SkipAssignment})
		require.Equal(t, instance, joined.Members[0].InstanceID)
		require.Equal(t, first.id, second.sync())
		is(t, kerr.FencedInstanceID, first.heartbeat())
		is(t, kerr.FencedInstanceID, g.commit(9, first.sender, topic, 0, 1))
		is(t, kerr.FencedInstanceID, g.leave(5, first.sender))
		first.beginJoin()
		is(t, kerr.FencedInstanceID, receive[*kmsg.JoinGroupResponse](first.client, first.request).ErrorCode)

		joined = g.classicMember(5, instance).join()
		require.Equal(t, second.id, joined.LeaderID, "an older client is not told that it leads")
		require.Empty(t, joined.Members)

		is(t, kerr.UnknownMemberID, g.leave(5, sender{instance: new("pod-1")}))
		is(t, nil, g.leave(5, sender{instance: instance}))
		require.Equal(t, "Empty", g.description(5).State)
	})
}

func TestGroupGoesOnWithoutAMemberThatDoesNotJoinInTime(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		g := c.newGroup()
		slow, next := g.classicMember(9, nil), g.classicMember(9, nil)
		slow.request.RebalanceTimeoutMillis, next.request.RebalanceTimeoutMillis = 3000, 3000
		slow.alone()
		require.Len(t, next.join().Members, 1)
		is(t, kerr.UnknownMemberID, slow.heartbeat())
		g.awaitState("Empty") // since the other never syncs
	})
}

func TestGroupIsListedDescribedAndDeleted(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		g, read, other := c.newGroup(), c.topic(1), c.topic(1)
		is(t, nil, g.description(5).ErrorCode)
		require.Equal(t, "Dead", g.description(5).State)
		is(t, kerr.GroupIDNotFound, g.description(6).ErrorCode)
		is(t, kerr.GroupIDNotFound, g.remove())
		is(t, kerr.GroupIDNotFound, g.deleteOffset(read, 0))

		m := g.classicMember(9, new("pod"), read.name).alone()
		require.Equal(t, kmsg.DescribeGroupsResponseGroup{
			Group: g.name, State: "Stable", ProtocolType: "consumer", Protocol: "range", AuthorizedOperations: 3400,
			Members: []kmsg.DescribeGroupsResponseGroupMember{{
				MemberID: m.id, InstanceID: m.instance, ClientID: "test", ClientHost: "/127.0.0.1",
				ProtocolMetadata: m.request.Protocols[0].Metadata, MemberAssignment: []byte(m.id),
			}},
		}, g.description(6))
		is(t, kerr.GroupIDNotFound, g.consumerDescription().ErrorCode)
		line := kmsg.ListGroupsResponseGroup{Group: g.name, ProtocolType: "consumer", GroupState: "Stable", GroupType: "classic"}
		require.Equal(t, line, g.listing([]string{"stable", "Empty"}, []string{"CLASSIC"}))
		require.Zero(t, g.listing([]string{"Empty"}, nil))
		require.Zero(t, g.listing(nil, []string{"consumer"}))

		is(t, nil, g.commit(9, m.sender, read, 0, 1))
		is(t, nil, g.commit(9, m.sender, other, 0, 2))
		is(t, kerr.NonEmptyGroup, g.remove())
		is(t, kerr.GroupSubscribedToTopic, g.deleteOffset(read, 0))
		is(t, kerr.UnknownTopicOrPartition, g.deleteOffset(other, 1))
		is(t, kerr.UnknownTopicOrPartition, g.deleteOffset(topic{name: newName()}, 0))
		is(t, nil, g.deleteOffset(other, 0))
		require.Equal(t, []int64{1, -1}, []int64{g.offset(read, 0), g.offset(other, 0)})

		is(t, nil, g.leave(5, m.sender))
		is(t, nil, g.remove())
		require.EqualValues(t, -1, g.offset(read, 0))
		require.Zero(t, g.listing(nil, nil))

		worker := g.classicMember(9, nil)
		worker.request.ProtocolType = "connect"
		worker.alone()
		is(t, kerr.NonEmptyGroup, g.deleteOffset(other, 0))
	})
}

func TestGroupTakesTheLongestNames(t *testing.T) {
	t.Parallel()
	node := startFirn(t)
	c, long := node.dial(), func(letter string) string { return strings.Repeat(letter, 32767) }
	g, topic := c.group(long("g")), c.topic(1)
	m := g.classicMember(9, new(long("i"))).alone()
	is(t, nil, g.commit(9, m.sender, topic, 0, 7))

	consumer := c.group(long("c")).consumerMember(topic.name, long("t"))
	consumer.id = long("m")
	is(t, kerr.InvalidRequest, consumer.tryEpoch(0))
	consumer.id, consumer.instance = consumer.id[:16384], new(long("i"))
	consumer.awaitPartitions(1)

	c = node.restart()
	m.client, g.client, consumer.client = c, c, c
	is(t, nil, m.heartbeat())
	require.EqualValues(t, 7, g.offset(topic, 0))
	require.Equal(t, 1, consumer.beat())
}

func TestGroupAnswersAWaitingJoinWhenTheBrokerStops(t *testing.T) {
	t.Parallel()
	node := startFirn(t)
	g := node.dial().newGroup()
	g.classicMember(9, nil).alone()
	waiting := g.classicMember(9, nil)
	waiting.beginJoin()
	g.awaitState("PreparingRebalance")
	require.NoError(t, node.Close())
	is(t, kerr.NotCoordinator, receive[*kmsg.JoinGroupResponse](waiting.client, waiting.request).ErrorCode)
}
