//go:build realparts

package compat

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const otherProtocol = "A member of the other protocol joins a group that has members"

func groupScript() []func(*side) {
	return []func(*side){
		tryFindCoordinator, tryJoinGroup, trySyncGroup, tryHeartbeat, tryLeaveGroup, tryConsumerGroupHeartbeat,
		tryDescribeGroups, tryListGroups, tryDeleteGroups, tryOffsetCommit, tryOffsetFetch, tryOffsetDelete,
	}
}

// member is the only one of its group.
type member struct {
	group, id  string
	generation int32
}

// sessionMs outlasts the script.
const sessionMs = 10 * timeoutMs

func (s *side) joinRequest(group string) *kmsg.JoinGroupRequest {
	subscription := (&kmsg.ConsumerMemberMetadata{Topics: []string{s.history.name}}).AppendTo(nil)
	return &kmsg.JoinGroupRequest{Version: 3, Group: group, SessionTimeoutMillis: sessionMs, RebalanceTimeoutMillis: sessionMs,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription}}}
}

// joined returns a member of a new classic group that has yet to assign. With an instance it is static.
func (s *side) joined(instance *string) member {
	req := s.joinRequest(s.newName())
	if req.InstanceID = instance; instance != nil {
		req.Version = 5
	}
	resp := ask[*kmsg.JoinGroupResponse](s, s.groupCoordinator, req)
	return member{req.Group, resp.MemberID, resp.Generation}
}

func (m member) syncRequest() *kmsg.SyncGroupRequest {
	return &kmsg.SyncGroupRequest{Group: m.group, Generation: m.generation, MemberID: m.id, ProtocolType: new("consumer"), Protocol: new("range"),
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: m.id, MemberAssignment: new(kmsg.ConsumerMemberAssignment).AppendTo(nil)}}}
}

func (s *side) stable(instance *string) member {
	m := s.joined(instance)
	ask[kmsg.Response](s, s.groupCoordinator, m.syncRequest())
	return m
}

func (s *side) beatRequest(group string) *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: group, MemberID: s.newName(), RebalanceTimeoutMillis: sessionMs,
		SubscribedTopicNames: []string{s.history.name}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{}}
}

// consumer returns a member of a new group with the consumer protocol.
func (s *side) consumer() member {
	req := s.beatRequest(s.newName())
	return member{req.Group, req.MemberID, ask[*kmsg.ConsumerGroupHeartbeatResponse](s, s.groupCoordinator, req).MemberEpoch}
}

func (s *side) commitRequest(m member) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Version: 9, Group: m.group, MemberID: m.id, Generation: m.generation, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: s.history.name, TopicID: s.history.id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
			{Offset: s.random.Int64N(historyEnd), Timestamp: -1, Metadata: new("note")},
		}}}}
}

// committed returns a new group that has an offset and no members.
func (s *side) committed() string {
	req := s.commitRequest(member{group: s.newName(), generation: -1})
	ask[kmsg.Response](s, s.groupCoordinator, req)
	return req.Group
}

func fetchOffsets(group string, t topic) *kmsg.OffsetFetchRequest {
	return &kmsg.OffsetFetchRequest{Version: 9, Group: group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: t.name, Partitions: []int32{0, 1}}},
		Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: t.name, TopicID: t.id, Partitions: []int32{0, 1}}}}}}
}

func describeGroup(group string) *kmsg.DescribeGroupsRequest {
	return &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{group}}
}

func tryFindCoordinator(s *side) {
	type request = *kmsg.FindCoordinatorRequest
	try(s, 1, func() request {
		return &kmsg.FindCoordinatorRequest{CoordinatorKey: "any", CoordinatorKeys: []string{"any", "other"}}
	}, cases[request]{
		"of a transaction": func(r request) { r.CoordinatorType = 1 },
		"an empty key":     func(r request) { r.CoordinatorKey, r.CoordinatorKeys = "", []string{""} },
		"no keys":          func(r request) { r.CoordinatorKeys = nil },
		"an unknown kind":  func(r request) { r.CoordinatorType = 9 },
	})
}

func tryJoinGroup(s *side) {
	type request = *kmsg.JoinGroupRequest
	try(s, s.groupCoordinator, func() request { return s.joinRequest(s.newName()) }, cases[request]{
		"at another node":   elsewhere[request](s),
		"static":            func(r request) { r.InstanceID = new("static") },
		"again":             func(r request) { m := s.stable(nil); r.Group, r.MemberID = m.group, m.id },
		"before assigning":  func(r request) { m := s.joined(nil); r.Group, r.MemberID = m.group, m.id },
		"no group":          func(r request) { r.Group = "" },
		"a short session":   func(r request) { r.SessionTimeoutMillis = 1 },
		"a long session":    func(r request) { r.SessionTimeoutMillis = 1 << 30 },
		"no protocols":      func(r request) { r.Protocols = nil },
		"no protocol type":  func(r request) { r.ProtocolType = "" },
		"another type":      func(r request) { r.Group, r.ProtocolType = s.stable(nil).group, "connect" },
		"another protocol":  func(r request) { r.Group, r.Protocols[0].Name = s.stable(nil).group, "sticky" },
		"an unknown group":  func(r request) { r.MemberID = "stranger" },
		"an unknown member": func(r request) { r.Group, r.MemberID = s.stable(nil).group, "stranger" },
		"a fenced instance": func(r request) {
			r.Group, r.MemberID, r.InstanceID = s.stable(new("static")).group, "stranger", new("static")
		},
		"a restarted static": func(r request) {
			if s.version >= 5 {
				r.Group, r.InstanceID = s.stable(new("static")).group, new("static")
			}
		},

		otherProtocol: func(r request) { r.Group = s.consumer().group },
	})
}

func trySyncGroup(s *side) {
	type request = *kmsg.SyncGroupRequest
	try(s, s.groupCoordinator, func() request { return s.joined(nil).syncRequest() }, cases[request]{
		"at another node":     elsewhere[request](s),
		"again":               func(r request) { *r = *s.stable(nil).syncRequest() },
		"no assignment":       func(r request) { r.GroupAssignment = nil },
		"no group":            func(r request) { r.Group = "" },
		"an unknown group":    func(r request) { r.Group = absent().name },
		"an unknown member":   func(r request) { r.MemberID = "stranger" },
		"an unknown instance": func(r request) { r.InstanceID = new("static") },
		"another generation":  func(r request) { r.Generation++ },
		"another protocol":    func(r request) { r.Protocol = new("sticky") },
		"an unnamed protocol": func(r request) { r.Protocol = nil },
	})
}

func tryHeartbeat(s *side) {
	type request = *kmsg.HeartbeatRequest
	of := func(m member) request {
		return &kmsg.HeartbeatRequest{Group: m.group, MemberID: m.id, Generation: m.generation}
	}
	try(s, s.groupCoordinator, func() request { return of(s.stable(nil)) }, cases[request]{
		"at another node":    elsewhere[request](s),
		"before assigning":   func(r request) { *r = *of(s.joined(nil)) },
		"no group":           func(r request) { r.Group = "" },
		"an unknown group":   func(r request) { r.Group = absent().name },
		"an empty group":     func(r request) { r.Group = s.committed() },
		"an unknown member":  func(r request) { r.MemberID = "stranger" },
		"another generation": func(r request) { r.Generation++ },
		"a fenced instance":  func(r request) { r.Group, r.InstanceID = s.stable(new("static")).group, new("static") },
	})
}

func tryLeaveGroup(s *side) {
	type request = *kmsg.LeaveGroupRequest
	of := func(m member) request {
		s.observe(s.groupCoordinator, describeGroup(m.group))
		return &kmsg.LeaveGroupRequest{Group: m.group, MemberID: m.id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id}}}
	}
	static := func(id string) func(request) {
		return func(r request) {
			*r = *of(member{group: s.stable(new("static")).group, id: id})
			r.Members[0].InstanceID = new("static")
		}
	}
	try(s, s.groupCoordinator, func() request { return of(s.stable(nil)) }, cases[request]{
		"at another node":   elsewhere[request](s),
		"no group":          func(r request) { r.Group = "" },
		"an unknown group":  func(r request) { r.Group = absent().name },
		"an unknown member": func(r request) { *r = *of(member{group: r.Group, id: "stranger"}) },
		"by instance":       static(""),
		"a fenced instance": static("stranger"),
	})
}

func tryConsumerGroupHeartbeat(s *side) {
	type request = *kmsg.ConsumerGroupHeartbeatRequest
	later := func(edit func(request)) func(request) {
		return func(r request) {
			m := s.consumer()
			*r = kmsg.ConsumerGroupHeartbeatRequest{Group: m.group, MemberID: m.id, MemberEpoch: m.generation, RebalanceTimeoutMillis: -1}
			edit(r)
		}
	}
	try(s, s.groupCoordinator, func() request { return s.beatRequest(s.newName()) }, cases[request]{
		"at another node":      elsewhere[request](s),
		"no group":             func(r request) { r.Group = "" },
		"no member id":         func(r request) { r.MemberID = "" },
		"no subscription":      func(r request) { r.SubscribedTopicNames = nil },
		"no timeout":           func(r request) { r.RebalanceTimeoutMillis = -1 },
		"no list of its own":   func(r request) { r.Topics = nil },
		"an empty instance":    func(r request) { r.InstanceID = new("") },
		"an empty rack":        func(r request) { r.RackID = new("") },
		"an unknown topic":     func(r request) { r.SubscribedTopicNames[0] = absent().name },
		"an unknown assignor":  func(r request) { r.ServerAssignor = new("lottery") },
		"the range assignor":   func(r request) { r.ServerAssignor = new("range") },
		"an invalid pattern":   func(r request) { r.SubscribedTopicRegex = new("(") },
		"an unknown group":     func(r request) { r.MemberEpoch = 3 },
		"an empty classic one": func(r request) { r.Group = s.committed() },
		"a second member":      func(r request) { r.Group = s.consumer().group },
		"a taken instance": func(r request) {
			r.InstanceID = new("static")
			ask[kmsg.Response](s, s.groupCoordinator, r)
			r.MemberID = s.newName()
		},
		"staying":           later(func(request) {}),
		"leaving":           later(func(r request) { r.MemberEpoch = -1 }),
		"pausing unnamed":   later(func(r request) { r.MemberEpoch = -2 }),
		"an invalid epoch":  later(func(r request) { r.MemberEpoch = -3 }),
		"a later epoch":     later(func(r request) { r.MemberEpoch += 5 }),
		"an unknown member": later(func(r request) { r.MemberID = "stranger" }),

		otherProtocol: func(r request) { r.Group = s.stable(nil).group },
	})
}

func tryDescribeGroups(s *side) {
	type (
		classic  = *kmsg.DescribeGroupsRequest
		consumer = *kmsg.ConsumerGroupDescribeRequest
	)
	try(s, s.groupCoordinator, func() classic { return describeGroup(s.stable(new("static")).group) }, cases[classic]{
		"at another node":    elsewhere[classic](s),
		"with operations":    func(r classic) { r.IncludeAuthorizedOperations = true },
		"an empty group":     func(r classic) { r.Groups[0] = s.committed() },
		"an unknown group":   func(r classic) { r.Groups[0] = absent().name },
		"no name":            func(r classic) { r.Groups[0] = "" },
		"the other protocol": func(r classic) { r.Groups[0] = s.consumer().group },
	})
	try(s, s.groupCoordinator, func() consumer { return &kmsg.ConsumerGroupDescribeRequest{Groups: []string{s.consumer().group}} }, cases[consumer]{
		"at another node":    elsewhere[consumer](s),
		"with operations":    func(r consumer) { r.IncludeAuthorizedOperations = true },
		"an unknown group":   func(r consumer) { r.Groups[0] = absent().name },
		"no name":            func(r consumer) { r.Groups[0] = "" },
		"the other protocol": func(r consumer) { r.Groups[0] = s.stable(nil).group },
	})
}

func tryListGroups(s *side) {
	type request = *kmsg.ListGroupsRequest
	s.only = map[string]bool{s.stable(nil).group: true, s.joined(nil).group: true, s.consumer().group: true, s.committed(): true}
	defer func() { s.only = nil }()
	try(s, s.groupCoordinator, kmsg.NewPtrListGroupsRequest, cases[request]{
		"at another node":  elsewhere[request](s),
		"by state":         func(r request) { r.StatesFilter = []string{"stable", "Empty"} },
		"an unknown state": func(r request) { r.StatesFilter = []string{"asleep"} },
		"by type":          func(r request) { r.TypesFilter = []string{"Consumer"} },
		"an unknown type":  func(r request) { r.TypesFilter = []string{"choir"} },
	})
}

func tryDeleteGroups(s *side) {
	type request = *kmsg.DeleteGroupsRequest
	try(s, s.groupCoordinator, func() request {
		group := s.committed()
		s.observe(s.groupCoordinator, fetchOffsets(group, s.history))
		return &kmsg.DeleteGroupsRequest{Groups: []string{group}}
	}, cases[request]{
		"at another node":  elsewhere[request](s),
		"an unknown group": func(r request) { r.Groups[0] = absent().name },
		"with a member":    func(r request) { r.Groups[0] = s.stable(nil).group },
		"with a consumer":  func(r request) { r.Groups[0] = s.consumer().group },
		"a group twice":    func(r request) { r.Groups = append(r.Groups, r.Groups[0]) },
	})
}

func tryOffsetCommit(s *side) {
	type request = *kmsg.OffsetCommitRequest
	by := func(m member) request {
		s.observe(s.groupCoordinator, fetchOffsets(m.group, s.history))
		return s.commitRequest(m)
	}
	as := func(join func() member, edit func(request)) func(request) {
		return func(r request) { *r = *by(join()); edit(r) }
	}
	classic, asIs := func() member { return s.stable(nil) }, func(request) {}
	first := func(r request) *kmsg.OffsetCommitRequestTopicPartition { return &r.Topics[0].Partitions[0] }
	try(s, s.groupCoordinator, func() request { return by(member{group: s.newName(), generation: -1}) }, cases[request]{
		"at another node":       elsewhere[request](s),
		"a member":              as(classic, asIs),
		"before assigning":      as(func() member { return s.joined(nil) }, asIs),
		"another generation":    as(classic, func(r request) { r.Generation++ }),
		"an unknown member":     as(classic, func(r request) { r.MemberID = "stranger" }),
		"an outsider":           as(classic, func(r request) { r.MemberID, r.Generation = "", -1 }),
		"a consumer":            as(s.consumer, asIs),
		"a consumer's next":     as(s.consumer, func(r request) { r.Generation++ }),
		"a consumer's outsider": as(s.consumer, func(r request) { r.MemberID, r.Generation = "", -1 }),
		"an unknown group":      func(r request) { r.MemberID, r.Generation = "stranger", 3 },
		"an unknown topic":      func(r request) { r.Topics[0].Topic, r.Topics[0].TopicID = absent().name, absent().id },
		"an unknown partition":  func(r request) { first(r).Partition = 7 },
		"a negative offset":     func(r request) { first(r).Offset = -5 },
		"no note":               func(r request) { first(r).Metadata = nil },
		"a long note":           func(r request) { first(r).Metadata = new(strings.Repeat("x", 5000)) },
	})
}

func tryOffsetFetch(s *side) {
	type request = *kmsg.OffsetFetchRequest
	staged := func(stable bool) func(request) {
		return func(r request) {
			ask[kmsg.Response](s, s.groupCoordinator, s.newProducer().commitRequest(r.Group))
			r.RequireStable = stable
		}
	}
	asConsumer := func(edit func(*kmsg.OffsetFetchRequestGroup)) func(request) {
		return func(r request) {
			m := s.consumer()
			*r = *fetchOffsets(m.group, s.history)
			r.Groups[0].MemberID, r.Groups[0].MemberEpoch = &m.id, m.generation
			edit(&r.Groups[0])
		}
	}
	try(s, s.groupCoordinator, func() request { return fetchOffsets(s.committed(), s.history) }, cases[request]{
		"at another node":   elsewhere[request](s),
		"all":               func(r request) { r.Topics, r.Groups[0].Topics = nil, nil },
		"an unknown group":  func(r request) { *r = *fetchOffsets(absent().name, s.history) },
		"an unknown topic":  func(r request) { *r = *fetchOffsets(r.Group, absent()) },
		"staged":            staged(false),
		"staged and stable": staged(true),
		"a consumer":        asConsumer(func(*kmsg.OffsetFetchRequestGroup) {}),
		"another epoch":     asConsumer(func(g *kmsg.OffsetFetchRequestGroup) { g.MemberEpoch++ }),
		"an unknown member": asConsumer(func(g *kmsg.OffsetFetchRequestGroup) { g.MemberID = new("stranger") }),
	})
}

func tryOffsetDelete(s *side) {
	type request = *kmsg.OffsetDeleteRequest
	try(s, s.groupCoordinator, func() request {
		group := s.committed()
		s.observe(s.groupCoordinator, fetchOffsets(group, s.history))
		return &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: s.history.name, Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)}}}
	}, cases[request]{
		"at another node":      elsewhere[request](s),
		"no group":             func(r request) { r.Group = "" },
		"an unknown group":     func(r request) { r.Group = absent().name },
		"a subscribed member":  func(r request) { r.Group = s.stable(nil).group },
		"a consumer":           func(r request) { r.Group = s.consumer().group },
		"an unknown topic":     func(r request) { r.Topics[0].Topic = absent().name },
		"an unknown partition": func(r request) { r.Topics[0].Partitions[0].Partition = 7 },
	})
}
