package kafkaapi_test

import (
	"slices"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// sender is who a commit claims to come from.
type sender struct {
	id         string
	instance   *string
	generation int32
}

func outsider() sender { return sender{generation: -1} }

// testGroup is a group as an operator's tool sees it.
type testGroup struct {
	*client
	name string
}

func (c *client) group(name string) testGroup {
	c.t.Helper()
	is(c.t, nil, c.settled(func() int16 {
		return ask[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: name}).ErrorCode
	}))
	g := testGroup{c, name}
	is(c.t, nil, c.settled(func() int16 { return g.description(5).ErrorCode }))
	return g
}

func (c *client) newGroup() testGroup { return c.group(newName()) }

func (g testGroup) description(version int16) kmsg.DescribeGroupsResponseGroup {
	req := &kmsg.DescribeGroupsRequest{Version: version, Groups: []string{g.name}, IncludeAuthorizedOperations: true}
	return ask[*kmsg.DescribeGroupsResponse](g.client, req).Groups[0]
}

func (g testGroup) awaitState(want string) {
	g.t.Helper()
	until(g.t, "the group is "+want, func() bool { return g.description(5).State == want })
}

// listing returns the group's line in a listing, which is blank if it has none.
func (g testGroup) listing(states, types []string) (line kmsg.ListGroupsResponseGroup) {
	g.t.Helper()
	is(g.t, nil, g.settled(func() int16 {
		resp := ask[*kmsg.ListGroupsResponse](g.client, &kmsg.ListGroupsRequest{Version: 5, StatesFilter: states, TypesFilter: types})
		if i := slices.IndexFunc(resp.Groups, func(l kmsg.ListGroupsResponseGroup) bool { return l.Group == g.name }); i >= 0 {
			line = resp.Groups[i]
		}
		return resp.ErrorCode
	}))
	return line
}

func (g testGroup) remove() int16 {
	return ask[*kmsg.DeleteGroupsResponse](g.client, &kmsg.DeleteGroupsRequest{Version: 3, Groups: []string{g.name}}).Groups[0].ErrorCode
}

func (g testGroup) commitRequest(version int16, from sender, t topic, partition int32, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{
		Version: version, Group: g.name, Generation: from.generation, MemberID: from.id, InstanceID: from.instance, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
			{Partition: partition, Offset: offset, LeaderEpoch: 3, Metadata: new("note")},
		}}},
	}
}

func (g testGroup) commit(version int16, from sender, t topic, partition int32, offset int64) int16 {
	return ask[*kmsg.OffsetCommitResponse](g.client, g.commitRequest(version, from, t, partition, offset)).Topics[0].Partitions[0].ErrorCode
}

func (g testGroup) offsetsRequest(version int16, t topic, partitions ...int32) *kmsg.OffsetFetchRequest {
	req := &kmsg.OffsetFetchRequest{Version: version, Group: g.name, Groups: []kmsg.OffsetFetchRequestGroup{{Group: g.name, MemberEpoch: -1}}}
	if partitions != nil {
		req.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: t.name, Partitions: partitions}}
		req.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: t.name, TopicID: t.id, Partitions: partitions}}
	}
	return req
}

// offsets returns a reply's partitions, whatever its version.
func (g testGroup) offsets(req *kmsg.OffsetFetchRequest) (partitions []kmsg.OffsetFetchResponseTopicPartition) {
	g.t.Helper()
	resp := ask[*kmsg.OffsetFetchResponse](g.client, req)
	is(g.t, nil, resp.ErrorCode)
	for _, t := range resp.Topics {
		partitions = append(partitions, t.Partitions...)
	}
	for _, group := range resp.Groups {
		is(g.t, nil, group.ErrorCode)
		for _, t := range group.Topics {
			for _, p := range t.Partitions {
				partitions = append(partitions, kmsg.OffsetFetchResponseTopicPartition(p))
			}
		}
	}
	return partitions
}

func (g testGroup) offset(t topic, partition int32) int64 {
	g.t.Helper()
	p := g.offsets(g.offsetsRequest(9, t, partition))[0]
	is(g.t, nil, p.ErrorCode)
	return p.Offset
}

// deleteOffset returns the request's error or else the partition's.
func (g testGroup) deleteOffset(t topic, partition int32) int16 {
	resp := ask[*kmsg.OffsetDeleteResponse](g.client, &kmsg.OffsetDeleteRequest{Group: g.name, Topics: []kmsg.OffsetDeleteRequestTopic{
		{Topic: t.name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: partition}}},
	}})
	if resp.ErrorCode != 0 {
		return resp.ErrorCode
	}
	return resp.Topics[0].Partitions[0].ErrorCode
}

// classicMember speaks the classic protocol on a connection of its own.
type classicMember struct {
	testGroup
	sender
	request *kmsg.JoinGroupRequest
}

func (g testGroup) classicMember(version int16, instance *string, topics ...string) *classicMember {
	subscription := (&kmsg.ConsumerMemberMetadata{Topics: topics}).AppendTo(nil)
	return &classicMember{testGroup{g.another(), g.name}, sender{instance: instance}, &kmsg.JoinGroupRequest{
		Version: version, Group: g.name, SessionTimeoutMillis: 120_000, RebalanceTimeoutMillis: 120_000, InstanceID: instance,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription}},
	}}
}

// beginJoin gets a member id if it must, and sends a join without waiting for the reply.
func (m *classicMember) beginJoin() {
	m.t.Helper()
	if m.id == "" && m.instance == nil && m.request.Version >= 4 {
		resp := ask[*kmsg.JoinGroupResponse](m.client, m.request)
		is(m.t, kerr.MemberIDRequired, resp.ErrorCode)
		m.id = resp.MemberID
	}
	m.request.MemberID = m.id
	m.send(m.request)
}

func (m *classicMember) endJoin() *kmsg.JoinGroupResponse {
	m.t.Helper()
	resp := receive[*kmsg.JoinGroupResponse](m.client, m.request)
	is(m.t, nil, resp.ErrorCode)
	m.id, m.generation = resp.MemberID, resp.Generation
	return resp
}

func (m *classicMember) join() *kmsg.JoinGroupResponse {
	m.t.Helper()
	m.beginJoin()
	return m.endJoin()
}

// syncRequest assigns to each of some members its own id.
func (m *classicMember) syncRequest(members ...*classicMember) *kmsg.SyncGroupRequest {
	req := &kmsg.SyncGroupRequest{Version: min(m.request.Version, 5), Group: m.name, Generation: m.generation, MemberID: m.id, InstanceID: m.instance}
	req.ProtocolType, req.Protocol = &m.request.ProtocolType, &m.request.Protocols[0].Name
	for _, other := range members {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: other.id, MemberAssignment: []byte(other.id)})
	}
	return req
}

func (m *classicMember) sync(members ...*classicMember) string {
	m.t.Helper()
	resp := ask[*kmsg.SyncGroupResponse](m.client, m.syncRequest(members...))
	is(m.t, nil, resp.ErrorCode)
	return string(resp.MemberAssignment)
}

// alone makes the member the only one of a stable group.
func (m *classicMember) alone() *classicMember {
	m.t.Helper()
	m.join()
	require.Equal(m.t, m.id, m.sync(m))
	return m
}

func (m *classicMember) heartbeatAs(s sender) int16 {
	req := &kmsg.HeartbeatRequest{Version: min(m.request.Version, 4), Group: m.name, Generation: s.generation, MemberID: s.id, InstanceID: s.instance}
	return ask[*kmsg.HeartbeatResponse](m.client, req).ErrorCode
}

func (m *classicMember) heartbeat() int16 { return m.heartbeatAs(m.sender) }

// leave returns the request's error or else the member's.
func (g testGroup) leave(version int16, s sender) int16 {
	resp := ask[*kmsg.LeaveGroupResponse](g.client, &kmsg.LeaveGroupRequest{
		Version: version, Group: g.name, MemberID: s.id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: s.id, InstanceID: s.instance}},
	})
	if resp.ErrorCode != 0 || version < 3 {
		return resp.ErrorCode
	}
	return resp.Members[0].ErrorCode
}

// consumerMember speaks the consumer protocol. It takes up and gives up partitions as soon as it is told.
type consumerMember struct {
	testGroup
	sender
	topics []string
	regex  *string
	owned  []kmsg.ConsumerGroupHeartbeatRequestTopic
}

func (g testGroup) consumerMember(topics ...string) *consumerMember {
	return &consumerMember{testGroup: g, sender: sender{id: newName()}, topics: topics}
}

func (m *consumerMember) beatRequest() *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: m.name, MemberID: m.id, MemberEpoch: m.generation, InstanceID: m.instance, RebalanceTimeoutMillis: 120_000,
		SubscribedTopicNames: append([]string{}, m.topics...), SubscribedTopicRegex: m.regex, Topics: append([]kmsg.ConsumerGroupHeartbeatRequestTopic{}, m.owned...),
	}
}

// try sends a heartbeat with a change, and takes no notice of the reply.
func (m *consumerMember) try(edit func(*kmsg.ConsumerGroupHeartbeatRequest)) *kmsg.ConsumerGroupHeartbeatResponse {
	req := m.beatRequest()
	edit(req)
	return ask[*kmsg.ConsumerGroupHeartbeatResponse](m.client, req)
}

func (m *consumerMember) tryEpoch(epoch int32) int16 {
	return m.try(func(r *kmsg.ConsumerGroupHeartbeatRequest) { r.MemberEpoch = epoch }).ErrorCode
}

// beat returns how many partitions the member has afterwards.
func (m *consumerMember) beat() (count int) {
	m.t.Helper()
	resp := ask[*kmsg.ConsumerGroupHeartbeatResponse](m.client, m.beatRequest())
	is(m.t, nil, resp.ErrorCode)
	m.generation, m.owned = resp.MemberEpoch, nil
	for _, t := range resp.Assignment.Topics {
		m.owned = append(m.owned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: t.TopicID, Partitions: slices.Sorted(slices.Values(t.Partitions))})
		count += len(t.Partitions)
	}
	return count
}

func (m *consumerMember) awaitPartitions(count int) *consumerMember {
	m.t.Helper()
	until(m.t, "the member has its partitions", func() bool { return m.beat() == count })
	return m
}

func (g testGroup) consumerDescription() kmsg.ConsumerGroupDescribeResponseGroup {
	req := &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: []string{g.name}, IncludeAuthorizedOperations: true}
	return ask[*kmsg.ConsumerGroupDescribeResponse](g.client, req).Groups[0]
}
