//go:build realparts

package compat

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

func clusterScript() []func(*side) {
	return []func(*side){
		tryAPIVersions, tryDescribeCluster, tryDescribeLogDirs, tryDescribeQuorum, tryUnregisterBroker,
		tryReassignments, tryListReassignments, tryElectLeaders,
	}
}

func tryAPIVersions(s *side) {
	type request = *kmsg.ApiVersionsRequest
	valid := func() request {
		return &kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1", NodeID: -1}
	}
	// The compatibility page lists Firn's own.
	s.omit = `ApiKeys|Features`
	defer func() { s.omit = "" }()
	try(s, 1, valid, cases[request]{
		"an invalid name":          func(r request) { r.ClientSoftwareName = "a b" },
		"no version":               func(r request) { r.ClientSoftwareVersion = "" },
		"another cluster":          func(r request) { r.ClusterID, r.NodeID = new("another"), 1 },
		"a node without a cluster": func(r request) { r.NodeID = 1 },
	})
}

func tryDescribeCluster(s *side) {
	type request = *kmsg.DescribeClusterRequest
	try(s, 1, kmsg.NewPtrDescribeClusterRequest, cases[request]{
		"with operations":     func(r request) { r.IncludeClusterAuthorizedOperations = true },
		"with fenced brokers": func(r request) { r.IncludeFencedBrokers = true },
		"controllers":         func(r request) { r.EndpointType = 2 },
		"an unknown kind":     func(r request) { r.EndpointType = 9 },
	})
}

func tryDescribeLogDirs(s *side) {
	type request = *kmsg.DescribeLogDirsRequest
	t := s.newTopic(2)
	s.write(t, s.batch())
	try(s, 1, func() request {
		return &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: t.name, Partitions: []int32{0, 1}}}}
	}, cases[request]{
		"an unknown partition": func(r request) { r.Topics[0].Partitions = []int32{7} },
		"an unknown topic":     func(r request) { r.Topics[0].Topic = absent().name },
		"no topics":            func(r request) { r.Topics = r.Topics[:0] },
	})
}

func tryDescribeQuorum(s *side) {
	type request = *kmsg.DescribeQuorumRequest
	try(s, 1, func() request {
		return &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)}}}
	}, cases[request]{
		"another topic":     func(r request) { r.Topics[0].Topic = s.history.name },
		"another partition": func(r request) { r.Topics[0].Partitions[0].Partition = 1 },
	})
}

func tryUnregisterBroker(s *side) {
	try(s, 1, func() *kmsg.UnregisterBrokerRequest { return &kmsg.UnregisterBrokerRequest{BrokerID: 9} }, nil)
}

func reassignment(t topic, replicas ...int32) *kmsg.AlterPartitionAssignmentsRequest {
	return &kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: timeoutMs, AllowReplicationFactorChange: true, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
		{Topic: t.name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: replicas}}},
	}}
}

func tryReassignments(s *side) {
	type request = *kmsg.AlterPartitionAssignmentsRequest
	t := s.newTopic(1)
	to := func(replicas ...int32) func(request) { return func(r request) { *r = *reassignment(t, replicas...) } }
	try(s, 2, func() request { return reassignment(t, 1, 3, 2) }, cases[request]{
		"cancelling none":      to(),
		"no replicas":          to([]int32{}...),
		"an unknown broker":    to(1, 2, 9),
		"a negative broker":    to(1, 2, -1),
		"a broker twice":       to(1, 2, 2),
		"an unknown topic":     func(r request) { r.Topics[0].Topic = absent().name },
		"an unknown partition": func(r request) { r.Topics[0].Partitions[0].Partition = 7 },
		"a factor that is to stay": func(r request) {
			*r = *reassignment(s.newTopic(1), 1, 2)
			r.AllowReplicationFactorChange = false
		},
	})
}

func tryListReassignments(s *side) {
	type request = *kmsg.ListPartitionReassignmentsRequest
	try(s, 2, func() request {
		return &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: timeoutMs, Topics: []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: s.history.name, Partitions: []int32{0}}}}
	}, cases[request]{
		"all":              func(r request) { r.Topics = nil },
		"an unknown topic": func(r request) { r.Topics[0].Topic = absent().name },
	})
}

func tryElectLeaders(s *side) {
	type request = *kmsg.ElectLeadersRequest
	try(s, 2, func() request {
		return &kmsg.ElectLeadersRequest{TimeoutMillis: timeoutMs, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: s.history.name, Partitions: []int32{0}}}}
	}, cases[request]{
		"unclean":              func(r request) { r.ElectionType = 1 },
		"an unknown topic":     func(r request) { r.Topics[0].Topic = absent().name },
		"an unknown partition": func(r request) { r.Topics[0].Partitions[0] = 7 },
		"a new leader": func(r request) {
			t := s.newTopic(1)
			ask[kmsg.Response](s, 1, reassignment(t, 2, 1, 3))
			s.await(1, metadata(t), `Replicas=\[2 1 3\]`)
			r.Topics[0].Topic = t.name
			s.omit = "LeaderEpoch" // which Kafka also raises for other reasons
			s.observe(3, metadata(t))
		},
	})
	s.omit = ""
}
