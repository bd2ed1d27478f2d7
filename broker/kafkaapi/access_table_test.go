package kafkaapi_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch/batchtest"
)

// scene has one of everything that a request can act on: a topic with a record, an
// empty group with an offset, an open transaction, and an ACL of somebody's.
type scene struct {
	guarded
	topic topic
	group testGroup
	txn   *transactor
	// spare names no topic, no user and no quota yet.
	spare string
}

func (g guarded) newScene() *scene {
	s := &scene{guarded: g, topic: g.topic(1), group: g.newGroup(), spare: newName()}
	s.write(s.topic, 0, oneRecord())
	is(s.t, nil, s.group.commit(9, outsider(), s.topic, 0, 1))
	s.txn = s.transactor(s.topic, newName(), 600_000)
	s.txn.begin("open")
	s.grant(s.spare, allow(opRead, onTopic, s.spare))
	return s
}

func oneRecord() []byte { return batchtest.Spec{Records: batchtest.Records("a")}.Build() }

func (s *scene) snapshot() []any {
	txn := s.txn.state()
	return []any{
		s.named(s.topic.name), s.named(s.spare), s.configs(ofTopic, s.topic.name, "retention.ms"), s.configs(ofBroker, ""),
		s.listOffset(7, s.topic, 0, -2), s.end(s.topic), s.txn.stableOffset(), txn.State, txn.ProducerEpoch, len(txn.Topics),
		s.group.description(5), s.group.consumerDescription().Members, s.group.stableOffset(s.topic),
		ask[kmsg.Response](s.client, aclsRequest(s.spare)), s.codeOf(usersRequest(s.spare)), ask[kmsg.Response](s.client, quotasRequest(s.spare)),
	}
}

// need is an operation on the scene's resource of a kind.
type need struct {
	op   kmsg.ACLOperation
	kind kmsg.ACLResourceType
}

func (s *scene) acls(needs ...need) (acls []acl) {
	names := map[kmsg.ACLResourceType]string{onTopic: s.topic.name, onGroup: s.group.name, onTxn: s.txn.name, onCluster: clusterName}
	for _, n := range needs {
		acls = append(acls, allow(n.op, n.kind, names[n.kind]))
	}
	return acls
}

func (n need) refusal() error {
	return map[kmsg.ACLResourceType]error{
		onTopic: kerr.TopicAuthorizationFailed, onGroup: kerr.GroupAuthorizationFailed,
		onTxn: kerr.TransactionalIDAuthorizationFailed, onCluster: kerr.ClusterAuthorizationFailed,
	}[n.kind]
}

// nearMisses returns the operations on the same resource that do not imply this one.
func (n need) nearMisses() (others []need) {
	implying := map[kmsg.ACLOperation][]kmsg.ACLOperation{opDescribe: {opRead, opWrite, opDelete, opAlter}, opDescribeConfigs: {opAlterConfigs}}
	for _, op := range []kmsg.ACLOperation{opRead, opWrite, opCreate, opDelete, opAlter, opDescribe, opDescribeConfigs, opAlterConfigs} {
		if op != n.op && !slices.Contains(implying[n.op], op) {
			others = append(others, need{op, n.kind})
		}
	}
	return others
}

// accessRow is a request and the least that its sender must hold, in the order in which that is checked.
type accessRow struct {
	key     kmsg.Key
	variant string
	needs   []need
	// allowed is the answer to a sender who holds enough.
	allowed error
	request func(*scene) kmsg.Request
}

func TestEveryRequestNeedsWhatKafkaAsksFor(t *testing.T) {
	onBothGuarded(t, func(t *testing.T, g guarded) {
		for _, row := range accessRows() {
			t.Run(row.key.Name()+row.variant, func(t *testing.T) {
				row.check(t, guarded{dial(t, g.RemoteAddr().String()), g.loginAddr}.newScene())
			})
		}
	})
}

func (row accessRow) check(t *testing.T, s *scene) {
	req := row.request(s)
	require.Equal(t, row.key.Int16(), req.Key())
	var lacking []*client
	for i, missing := range row.needs {
		lacking = append(lacking, s.holding(s.acls(slices.Concat(row.needs[:i], missing.nearMisses(), row.needs[i+1:])...)...))
	}
	nobody, enough := s.holding(), s.holding(s.acls(row.needs...)...)
	before := s.snapshot()
	for i, missing := range row.needs {
		is(t, missing.refusal(), lacking[i].codeOf(req), "without %v on the %v", missing.op, missing.kind)
	}
	if len(row.needs) > 0 {
		is(t, row.needs[0].refusal(), nobody.codeOf(req), "with no ACL")
		require.Equal(t, before, s.snapshot(), "a refused request had an effect")
	}
	is(t, row.allowed, enough.settled(func() int16 { return enough.codeOf(req) }), "with all that it needs")
}

func TestEveryAdvertisedRequestHasAnAccessRow(t *testing.T) {
	t.Parallel()
	advertised := ask[*kmsg.ApiVersionsResponse](startGuarded(t).dial(), &kmsg.ApiVersionsRequest{}).ApiKeys
	require.NotEmpty(t, advertised)
	for _, api := range advertised {
		covered := slices.ContainsFunc(accessRows(), func(row accessRow) bool { return row.key.Int16() == api.ApiKey })
		require.True(t, covered, "check who sends %s, and add it to accessRows", kmsg.NameForKey(api.ApiKey))
	}
}

func accessRows() []accessRow {
	return slices.Concat(openRows(), recordRows(), topicRows(), groupRows(), offsetRows(), transactionRows(), clusterRows())
}

func always(req kmsg.Request) func(*scene) kmsg.Request {
	return func(*scene) kmsg.Request { return req }
}

// openRows need no permission. What the lists among them show is tested on its own.
func openRows() []accessRow {
	return []accessRow{
		{kmsg.ApiVersions, "", nil, nil, always(&kmsg.ApiVersionsRequest{})},
		{kmsg.SASLHandshake, "", nil, kerr.IllegalSaslState, always(&kmsg.SASLHandshakeRequest{Version: 0, Mechanism: "SCRAM-SHA-256"})},
		{kmsg.SASLAuthenticate, "", nil, kerr.IllegalSaslState, always(&kmsg.SASLAuthenticateRequest{Version: 2})},
		{kmsg.DescribeCluster, "", nil, nil, always(&kmsg.DescribeClusterRequest{Version: 2, EndpointType: 1})},
		{kmsg.ListGroups, "", nil, nil, always(&kmsg.ListGroupsRequest{Version: 5})},
		{kmsg.ListTransactions, "", nil, nil, always(&kmsg.ListTransactionsRequest{})},
	}
}

func recordRows() []accessRow {
	write, read, describe := []need{{opWrite, onTopic}}, []need{{opRead, onTopic}}, []need{{opDescribe, onTopic}}
	epochRequest := func(s *scene) kmsg.Request {
		return &kmsg.OffsetForLeaderEpochRequest{Version: 4, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
			{Topic: s.topic.name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1}}},
		}}
	}
	return []accessRow{
		{kmsg.Produce, "", write, nil, func(s *scene) kmsg.Request { return produceRequest(11, s.topic, 0, oneRecord()) }},
		{kmsg.Produce, "ByID", write, nil, func(s *scene) kmsg.Request { return produceRequest(13, s.topic, 0, oneRecord()) }},
		{kmsg.Fetch, "", read, nil, func(s *scene) kmsg.Request { return fetchRequest(12, s.topic, 0) }},
		{kmsg.Fetch, "ByID", read, nil, func(s *scene) kmsg.Request { return fetchRequest(17, s.topic, 0) }},
		{kmsg.ListOffsets, "", describe, nil, func(s *scene) kmsg.Request { return listRequest(7, s.topic, 0, -1) }},
		{kmsg.OffsetForLeaderEpoch, "", describe, nil, epochRequest},
		{kmsg.DeleteRecords, "", []need{{opDelete, onTopic}}, nil, func(s *scene) kmsg.Request {
			return &kmsg.DeleteRecordsRequest{Version: 2, TimeoutMillis: 30000, Topics: []kmsg.DeleteRecordsRequestTopic{
				{Topic: s.topic.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}}},
			}}
		}},
		{kmsg.DescribeProducers, "", read, nil, func(s *scene) kmsg.Request {
			return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: s.topic.name, Partitions: []int32{0}}}}
		}},
		{kmsg.InitProducerID, "", []need{{kmsg.ACLOperationIdempotentWrite, onCluster}}, nil, always(idempotentRequest())},
	}
}

func idempotentRequest() kmsg.Request {
	return &kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1}
}

func topicRows() []accessRow {
	describe, remove := []need{{opDescribe, onTopic}}, []need{{opDelete, onTopic}}
	return []accessRow{
		{kmsg.Metadata, "", describe, nil, func(s *scene) kmsg.Request {
			return &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &s.topic.name}}}
		}},
		{kmsg.Metadata, "ByID", describe, nil, func(s *scene) kmsg.Request {
			return &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: s.topic.id}}}
		}},
		{kmsg.DescribeTopicPartitions, "", describe, nil, func(s *scene) kmsg.Request {
			return &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 9, Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: s.topic.name}}}
		}},
		{kmsg.CreateTopics, "", []need{{opCreate, onTopic}}, nil, func(s *scene) kmsg.Request {
			s.topic.name = s.spare
			return &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 30000, Topics: []kmsg.CreateTopicsRequestTopic{newTopic(s.spare, 1)}}
		}},
		{kmsg.DeleteTopics, "", remove, nil, func(s *scene) kmsg.Request {
			return &kmsg.DeleteTopicsRequest{Version: 5, TimeoutMillis: 30000, TopicNames: []string{s.topic.name}}
		}},
		{kmsg.DeleteTopics, "ByID", remove, nil, func(s *scene) kmsg.Request {
			return &kmsg.DeleteTopicsRequest{Version: 6, TimeoutMillis: 30000, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: s.topic.id}}}
		}},
		{kmsg.CreatePartitions, "", []need{{opAlter, onTopic}}, nil, func(s *scene) kmsg.Request {
			return &kmsg.CreatePartitionsRequest{Version: 3, TimeoutMillis: 30000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: s.topic.name, Count: 2}}}
		}},
		{kmsg.DescribeConfigs, "", []need{{opDescribeConfigs, onTopic}}, nil, func(s *scene) kmsg.Request {
			return &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: ofTopic, ResourceName: s.topic.name}}}
		}},
		{kmsg.AlterConfigs, "", []need{{opAlterConfigs, onTopic}}, nil, func(s *scene) kmsg.Request {
			return &kmsg.AlterConfigsRequest{Version: 2, Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: ofTopic, ResourceName: s.topic.name}}}
		}},
		{kmsg.IncrementalAlterConfigs, "", []need{{opAlterConfigs, onTopic}}, nil, func(s *scene) kmsg.Request {
			return unsetRequest(ofTopic, s.topic.name, "retention.ms")
		}},
	}
}

func unsetRequest(kind kmsg.ConfigResourceType, name, key string) kmsg.Request {
	return &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kind, ResourceName: name, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Op: kmsg.IncrementalAlterConfigOpDelete}},
	}}}
}

func groupRows() []accessRow {
	read, describe := []need{{opRead, onGroup}}, []need{{opDescribe, onGroup}}
	return []accessRow{
		{kmsg.FindCoordinator, "", describe, nil, func(s *scene) kmsg.Request {
			return &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: s.group.name}
		}},
		{kmsg.JoinGroup, "", read, nil, func(s *scene) kmsg.Request { return s.group.classicMember(3, nil).request }},
		{kmsg.SyncGroup, "", read, nil, func(s *scene) kmsg.Request {
			m := s.group.classicMember(5, nil)
			m.join()
			return m.syncRequest(m)
		}},
		{kmsg.Heartbeat, "", read, nil, func(s *scene) kmsg.Request {
			m := s.group.classicMember(5, nil).alone()
			return &kmsg.HeartbeatRequest{Version: 4, Group: m.name, Generation: m.generation, MemberID: m.id}
		}},
		{kmsg.LeaveGroup, "", read, nil, func(s *scene) kmsg.Request {
			m := s.group.classicMember(5, nil).alone()
			return &kmsg.LeaveGroupRequest{Version: 5, Group: m.name, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id}}}
		}},
		{kmsg.DescribeGroups, "", describe, nil, func(s *scene) kmsg.Request {
			return &kmsg.DescribeGroupsRequest{Version: 6, Groups: []string{s.group.name}}
		}},
		{kmsg.DeleteGroups, "", []need{{opDelete, onGroup}}, nil, func(s *scene) kmsg.Request {
			return &kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{s.group.name}}
		}},
		{kmsg.ConsumerGroupHeartbeat, "", []need{{opRead, onGroup}, {opDescribe, onTopic}}, nil, func(s *scene) kmsg.Request {
			return s.group.consumerMember(s.topic.name).beatRequest()
		}},
		{kmsg.ConsumerGroupDescribe, "", []need{{opDescribe, onGroup}, {opDescribe, onTopic}}, nil, func(s *scene) kmsg.Request {
			s.group.consumerMember(s.topic.name).awaitPartitions(1)
			return &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: []string{s.group.name}}
		}},
	}
}

func offsetRows() []accessRow {
	read, describe := []need{{opRead, onGroup}, {opRead, onTopic}}, []need{{opDescribe, onGroup}, {opDescribe, onTopic}}
	return []accessRow{
		{kmsg.OffsetCommit, "", read, nil, func(s *scene) kmsg.Request { return s.group.commitRequest(9, outsider(), s.topic, 0, 2) }},
		{kmsg.OffsetCommit, "ByID", read, nil, func(s *scene) kmsg.Request { return s.group.commitRequest(10, outsider(), s.topic, 0, 2) }},
		{kmsg.OffsetFetch, "V1", describe, nil, func(s *scene) kmsg.Request { return s.group.offsetsRequest(1, s.topic, 0) }},
		{kmsg.OffsetFetch, "", describe, nil, func(s *scene) kmsg.Request { return s.group.offsetsRequest(9, s.topic, 0) }},
		{kmsg.OffsetFetch, "ByID", describe, nil, func(s *scene) kmsg.Request { return s.group.offsetsRequest(10, s.topic, 0) }},
		{kmsg.OffsetDelete, "", []need{{opDelete, onGroup}, {opRead, onTopic}}, nil, func(s *scene) kmsg.Request {
			return &kmsg.OffsetDeleteRequest{Group: s.group.name, Topics: []kmsg.OffsetDeleteRequestTopic{
				{Topic: s.topic.name, Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)},
			}}
		}},
	}
}

func transactionRows() []accessRow {
	write, describe := need{opWrite, onTxn}, []need{{opDescribe, onTxn}}
	commit := func(version int16) func(*scene) kmsg.Request {
		return func(s *scene) kmsg.Request {
			s.txn.addOffsets(s.group)
			return &kmsg.TxnOffsetCommitRequest{
				Version: version, TransactionalID: s.txn.name, Group: s.group.name, ProducerID: s.txn.id, ProducerEpoch: s.txn.epoch, Generation: -1,
				Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: s.topic.name, TopicID: s.topic.id, Partitions: make([]kmsg.TxnOffsetCommitRequestTopicPartition, 1)}},
			}
		}
	}
	return []accessRow{
		{kmsg.FindCoordinator, "OfATransaction", describe, nil, func(s *scene) kmsg.Request {
			return &kmsg.FindCoordinatorRequest{Version: 6, CoordinatorType: 1, CoordinatorKeys: []string{s.txn.name}}
		}},
		{kmsg.InitProducerID, "OfATransaction", []need{write}, nil, func(s *scene) kmsg.Request {
			return &kmsg.InitProducerIDRequest{Version: 4, TransactionalID: &s.txn.name, TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1}
		}},
		{kmsg.Produce, "InATransaction", []need{write, {opWrite, onTopic}}, nil, func(s *scene) kmsg.Request {
			req := produceRequest(11, s.topic, 0, s.txn.batch("b", 0x10))
			req.TransactionID = &s.txn.name
			return req
		}},
		{kmsg.AddPartitionsToTxn, "", []need{write, {opWrite, onTopic}}, nil, func(s *scene) kmsg.Request {
			s.topic = s.client.topic(1)
			req := s.txn.addRequest(3, 0)
			req.Topics[0].Topic = s.topic.name
			return req
		}},
		{kmsg.AddOffsetsToTxn, "", []need{write, {opRead, onGroup}}, nil, func(s *scene) kmsg.Request {
			return &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: s.txn.name, ProducerID: s.txn.id, ProducerEpoch: s.txn.epoch, Group: s.group.name}
		}},
		{kmsg.TxnOffsetCommit, "", []need{write, {opRead, onGroup}, {opRead, onTopic}}, nil, commit(4)},
		{kmsg.TxnOffsetCommit, "ByID", []need{write, {opRead, onGroup}, {opRead, onTopic}}, nil, commit(6)},
		{kmsg.EndTxn, "", []need{write}, nil, func(s *scene) kmsg.Request {
			return &kmsg.EndTxnRequest{Version: 3, TransactionalID: s.txn.name, ProducerID: s.txn.id, ProducerEpoch: s.txn.epoch, Commit: true}
		}},
		{kmsg.DescribeTransactions, "", describe, nil, func(s *scene) kmsg.Request {
			return &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{s.txn.name}}
		}},
		{kmsg.WriteTxnMarkers, "", []need{{opAlter, onCluster}}, nil, func(s *scene) kmsg.Request {
			return &kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
				ProducerID: s.txn.id, ProducerEpoch: s.txn.epoch, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: s.topic.name, Partitions: []int32{0}}},
			}}}
		}},
	}
}

func clusterRows() []accessRow {
	describe, alter := []need{{opDescribe, onCluster}}, []need{{opAlter, onCluster}}
	describeConfigs, alterConfigs := []need{{opDescribeConfigs, onCluster}}, []need{{opAlterConfigs, onCluster}}
	return []accessRow{
		{kmsg.DescribeConfigs, "OfBrokers", describeConfigs, nil, always(&kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: ofBroker}}})},
		{kmsg.AlterConfigs, "OfBrokers", alterConfigs, nil, always(&kmsg.AlterConfigsRequest{Version: 2, Resources: []kmsg.AlterConfigsRequestResource{
			{ResourceType: ofBroker, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "min.insync.replicas", Value: new("1")}}},
		}})},
		{kmsg.IncrementalAlterConfigs, "OfBrokers", alterConfigs, nil, always(unsetRequest(ofBroker, "", "log.retention.ms"))},
		{kmsg.ListConfigResources, "", describeConfigs, nil, always(&kmsg.ListConfigResourcesRequest{Version: 1})},
		{kmsg.DescribeLogDirs, "", describe, nil, always(&kmsg.DescribeLogDirsRequest{Version: 4})},
		{kmsg.DescribeQuorum, "", describe, nil, always(&kmsg.DescribeQuorumRequest{Version: 2, Topics: []kmsg.DescribeQuorumRequestTopic{
			{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)},
		}})},
		{kmsg.UnregisterBroker, "", alter, kerr.BrokerIDNotRegistered, always(&kmsg.UnregisterBrokerRequest{BrokerID: 99})},
		{kmsg.ListPartitionReassignments, "", describe, nil, always(&kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: 30000})},
		{kmsg.AlterPartitionAssignments, "", alter, kerr.NoReassignmentInProgress, func(s *scene) kmsg.Request {
			return &kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: 30000, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{Topic: s.topic.name, Partitions: make([]assignment, 1)}}}
		}},
		{kmsg.ElectLeaders, "", alter, kerr.ElectionNotNeeded, func(s *scene) kmsg.Request {
			return &kmsg.ElectLeadersRequest{Version: 2, TimeoutMillis: 30000, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: s.topic.name, Partitions: []int32{0}}}}
		}},
		{kmsg.DescribeACLs, "", describe, nil, func(s *scene) kmsg.Request { return aclsRequest(s.spare) }},
		{kmsg.CreateACLs, "", alter, nil, func(s *scene) kmsg.Request {
			a := allow(opWrite, onTopic, s.spare)
			a.Principal = "User:" + s.spare
			return &kmsg.CreateACLsRequest{Version: 3, Creations: []acl{a}}
		}},
		{kmsg.DeleteACLs, "", alter, nil, func(s *scene) kmsg.Request { return deletionOf(aclsRequest(s.spare)) }},
		{kmsg.DescribeUserSCRAMCredentials, "", describe, kerr.ResourceNotFound, func(s *scene) kmsg.Request { return usersRequest(s.spare) }},
		{kmsg.AlterUserSCRAMCredentials, "", alter, nil, func(s *scene) kmsg.Request { return upsertRequest(credential(s.spare)) }},
		{kmsg.DescribeClientQuotas, "", describeConfigs, nil, func(s *scene) kmsg.Request { return quotasRequest(s.spare) }},
		{kmsg.AlterClientQuotas, "", alterConfigs, nil, func(s *scene) kmsg.Request {
			return quotaRequest(userEntity(s.spare), quotaOp{Key: "producer_byte_rate", Value: 1000})
		}},
	}
}
