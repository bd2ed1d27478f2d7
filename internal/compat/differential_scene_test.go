//go:build realparts

package compat

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch/batchtest"
)

const (
	timeoutMs = 60_000
	// A batch of the script has this many records, a millisecond apart.
	batchRecords = 3
	// historyEnd is the end of the history's first partition, markers included.
	historyEnd = 30*batchRecords + 2*(batchRecords+1)
)

type topic struct {
	name string
	id   [16]byte
}

func absent() topic { return topic{"absent", [16]byte{15: 9}} }

// prepare creates the internal topics and a history, which Firn then has only in the bucket.
func (s *side) prepare() {
	s.history = s.newTopic(2)
	s.groupCoordinator = ask[*kmsg.FindCoordinatorResponse](s, 1, &kmsg.FindCoordinatorRequest{Version: 1, CoordinatorKey: "any"}).NodeID
	s.txnCoordinator = ask[*kmsg.FindCoordinatorResponse](s, 1, &kmsg.FindCoordinatorRequest{Version: 1, CoordinatorKey: "any", CoordinatorType: 1}).NodeID
	for n := range 30 {
		if n == 10 || n == 20 {
			p := s.newProducer()
			p.write(s.history)
			p.end(n == 20)
		}
		spec := s.batch()
		for i := range spec.Records {
			spec.Records[i].Time += int64(10 * n)
		}
		spec.Codec = int8(n % 4)
		s.write(s.history, spec)
	}
	s.tier(s.history.name)
}

func newTopicRequest(name string, partitions int32, settings ...string) *kmsg.CreateTopicsRequest {
	t := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for p := range partitions {
		t.ReplicaAssignment = append(t.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: p, Replicas: []int32{1, 2, 3}})
	}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	return &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: timeoutMs, Topics: []kmsg.CreateTopicsRequestTopic{t}}
}

// newTopic creates a topic that node 1 leads.
func (s *side) newTopic(partitions int32, settings ...string) topic {
	created := ask[*kmsg.CreateTopicsResponse](s, 1, newTopicRequest(s.newName(), partitions, settings...)).Topics[0]
	s.aliases[created.TopicID] = created.Topic
	return topic{created.Topic, created.TopicID}
}

func (s *side) batch() (spec batchtest.Spec) {
	for i := range batchRecords {
		value := strings.Repeat(fmt.Sprint(s.random.Uint64()), 1+s.random.IntN(10))
		spec.Records = append(spec.Records, batchtest.Record{Time: s.epoch + int64(i), Key: fmt.Sprint("key", i), Value: value, Header: "h"})
	}
	return spec
}

func produceRequest(t topic, spec batchtest.Spec) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 11, Acks: -1, TimeoutMillis: timeoutMs, Topics: []kmsg.ProduceRequestTopic{
		{Topic: t.name, TopicID: t.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: spec.Build()}}},
	}}
}

func (s *side) write(t topic, spec batchtest.Spec) { ask[kmsg.Response](s, 1, produceRequest(t, spec)) }

func listOffsets(t topic, timestamp int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: -1, TimeoutMillis: timeoutMs, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: t.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: timestamp, MaxNumOffsets: 1}}},
	}}
}

func metadata(t topic) *kmsg.MetadataRequest {
	return &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &t.name}}}
}

func describeConfigs(kind kmsg.ConfigResourceType, name string, keys ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: keys}}}
}

func incrementalAlter(kind kmsg.ConfigResourceType, name, key, value string) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{
		{ResourceType: kind, ResourceName: name, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}}},
	}}
}

// producer is a transactional one that speaks the older protocol, without an epoch for each transaction.
type producer struct {
	s    *side
	name string
	batchtest.Producer
}

func (s *side) newProducer() *producer {
	p := &producer{s: s, name: s.newName()}
	p.init()
	return p
}

func (p *producer) initRequest() *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{Version: 4, TransactionalID: &p.name, TransactionTimeoutMillis: 10 * timeoutMs, ProducerID: -1, ProducerEpoch: -1}
}

func (p *producer) init() {
	resp := ask[*kmsg.InitProducerIDResponse](p.s, p.s.txnCoordinator, p.initRequest())
	p.Producer = batchtest.Producer{ID: resp.ProducerID, Epoch: resp.ProducerEpoch}
}

// fence lets another instance take the id.
func (p *producer) fence() { new(*p).init() }

func (p *producer) addRequest(t topic) *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{Version: 3, TransactionalID: p.name, ProducerID: p.ID, ProducerEpoch: p.Epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: t.name, Partitions: []int32{0}}}}
}

func (p *producer) add(t topic) { ask[kmsg.Response](p.s, p.s.txnCoordinator, p.addRequest(t)) }

func (p *producer) produceRequest(t topic) *kmsg.ProduceRequest {
	spec := p.s.batch()
	spec.Producer, spec.Transactional = &p.Producer, true
	req := produceRequest(t, spec)
	req.TransactionID = &p.name
	p.Sequence += batchRecords
	return req
}

func (p *producer) write(t topic) {
	p.add(t)
	ask[kmsg.Response](p.s, 1, p.produceRequest(t))
}

func (p *producer) addOffsetsRequest(group string) *kmsg.AddOffsetsToTxnRequest {
	return &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: p.name, ProducerID: p.ID, ProducerEpoch: p.Epoch, Group: group}
}

func (p *producer) commitRequest(group string) *kmsg.TxnOffsetCommitRequest {
	ask[kmsg.Response](p.s, p.s.txnCoordinator, p.addOffsetsRequest(group))
	return &kmsg.TxnOffsetCommitRequest{Version: 3, TransactionalID: p.name, Group: group, ProducerID: p.ID, ProducerEpoch: p.Epoch, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: p.s.history.name, TopicID: p.s.history.id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 9, LeaderEpoch: -1}}}}}
}

func (p *producer) endRequest(commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{Version: 3, TransactionalID: p.name, ProducerID: p.ID, ProducerEpoch: p.Epoch, Commit: commit}
}

func (p *producer) end(commit bool) {
	ask[kmsg.Response](p.s, p.s.txnCoordinator, p.endRequest(commit))
	p.awaitRest()
}

func (p *producer) describeRequest() *kmsg.DescribeTransactionsRequest {
	return &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{p.name}}
}

// awaitRest returns once no markers are being written.
func (p *producer) awaitRest() {
	p.s.await(p.s.txnCoordinator, p.describeRequest(), `State=(Empty|Ongoing|Complete)`)
}
