package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch"
)

// Requests that go to one node once, where a client would retry or go elsewhere.

// offer asks a node to commit a record to a topic's first partition.
func (c *cluster) offer(via int32, topic string, value []byte) error {
	c.t.Helper()
	records := batch.Build(time.Now().UnixMilli(), nil, func(yield func(key, value []byte) bool) { yield(nil, value) })
	req := kmsg.NewPtrProduceRequest()
	req.Topics = []kmsg.ProduceRequestTopic{{Topic: topic, TopicID: c.topic(via, topic).TopicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}}}
	client := connect(c.t, c.node(via), kgo.RequiredAcks(kgo.AllISRAcks())) // it overrides the request's
	defer client.Close()
	resp, err := req.RequestWith(deadline(c.t), client.SeedBrokers()[0])
	require.NoError(c.t, err)
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

// fetch reads committed records as a consumer in a rack, or in none.
func (c *cluster) fetch(via int32, topic kmsg.MetadataResponseTopic, partition int32, offset int64, rack string) (*kmsg.FetchResponseTopicPartition, error) {
	req, p := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, 8<<20
	req.IsolationLevel, req.Rack, req.MinBytes, req.MaxWaitMillis = 1, rack, 1, 100
	req.Topics = []kmsg.FetchRequestTopic{{Topic: *topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	resp, err := req.RequestWith(c.t.Context(), c.line(via))
	if err != nil {
		return nil, err
	}
	got := &resp.Topics[0].Partitions[0]
	return got, kerr.ErrorForCode(got.ErrorCode)
}

// readReplica returns the committed records that one replica serves before an offset.
func (c *cluster) readReplica(via int32, topic kmsg.MetadataResponseTopic, partition int32, end int64) (records []*kgo.Record) {
	c.t.Helper()
	var next int64
	c.eventually(fmt.Sprintf("node %d serves %s-%d up to %d", via, *topic.Topic, partition, end), func() error {
		for next < end {
			got, err := c.fetch(via, topic, partition, next, "")
			require.NotErrorIs(c.t, err, kerr.OffsetOutOfRange, "node %d, %s-%d, offset %d", via, *topic.Topic, partition, next)
			if err != nil || len(got.RecordBatches) == 0 {
				return cmp.Or(err, fmt.Errorf("it has nothing at %d: %+v", next, got))
			}
			var read kgo.FetchPartition
			read, next = kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: next, IsolationLevel: kgo.ReadCommitted()}, got, kgo.DefaultDecompressor(), nil)
			require.NoError(c.t, read.Err)
			records = append(records, read.Records...)
		}
		return nil
	})
	return slices.DeleteFunc(records, func(r *kgo.Record) bool { return r.Offset >= end })
}

// verifyOn requires that each of some replicas serves the whole stream.
func (c *cluster) verifyOn(s *stream, replicas ...int32) {
	c.t.Helper()
	for _, id := range replicas {
		c.await(id, s.topic, "the node knows the topic", func(partitionState) bool { return true })
		records := c.readReplica(id, c.topic(id, s.topic), 0, s.end)
		require.Len(c.t, records, int(s.end), "on node %d", id)
		for i, r := range records {
			require.True(c.t, slices.Equal(valueAt(int64(i)), r.Value), "node %d has another record at offset %d", id, i)
		}
	}
}

// move reassigns a topic's first partition, and waits for the end of it.
func (c *cluster) move(via int32, topic string, replicas ...int32) {
	c.t.Helper()
	req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	req.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{Topic: topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: replicas}}}}
	resp, err := req.RequestWith(deadline(c.t), c.line(via))
	require.NoError(c.t, err)
	require.NoError(c.t, kerr.ErrorForCode(resp.ErrorCode))
	require.NoError(c.t, kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode))
	c.await(via, topic, "the move has ended", func(p partitionState) bool { return slices.Equal(p.Replicas, replicas) })
}

// The kinds of election.
const (
	preferred int8 = iota
	unclean
)

func (c *cluster) elect(via int32, kind int8, topic string) error {
	c.t.Helper()
	req := kmsg.NewPtrElectLeadersRequest()
	req.ElectionType, req.Topics = kind, []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: []int32{0}}}
	resp, err := req.RequestWith(deadline(c.t), c.line(via))
	require.NoError(c.t, err)
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}
