package client

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// settle finishes the partitions of a stalled bounded read that have nothing more
// to give. The consumer skips aborted and compacted records without a sign, so a
// partition that ends in them never shows its last offset.
func (r *reading) settle(ctx context.Context) error {
	// franz-go retries without end. That suits following a topic, but not a script that waits for the result.
	topic, err := r.detail(ctx, r.Topic)
	if err != nil {
		return err
	}
	if r.Group != "" {
		if err := r.leaveToOthers(ctx); err != nil {
			return err
		}
	}
	for partition, s := range r.progress.unfinished() {
		if !r.barren(ctx, topic, partition, s) {
			break // The read has to go on anyway.
		}
		r.progress.seek(partition, s.end)
		r.consumer.PauseFetchPartitions(map[string][]int32{r.Topic: {partition}})
	}
	return nil
}

// barren reports whether a stretch is known to hold nothing that the consumer would return.
// Failures are the consumer's to report, and an empty reply may only be a slow bucket.
func (r *reading) barren(ctx context.Context, topic kadm.TopicDetail, partition int32, s stretch) bool {
	for s.next < s.end {
		answer := r.fetch(ctx, topic, partition, s.next)
		if answer == nil {
			return false
		}
		options := kgo.ProcessFetchPartitionOpts{Offset: s.next, IsolationLevel: r.isolation(), KeepControlRecords: true}
		fetched, next := kgo.ProcessFetchPartition(options, answer, kgo.DefaultDecompressor(), nil)
		if fetched.Err != nil || next == s.next || len(fetched.Records) > 0 && fetched.Records[0].Offset < s.end {
			return false
		}
		s.next = next
	}
	return true
}

// fetch returns nil if the leader does not answer for the partition.
func (r *reading) fetch(ctx context.Context, topic kadm.TopicDetail, partition int32, offset int64) *kmsg.FetchResponseTopicPartition {
	wanted, req := kmsg.NewFetchRequestTopicPartition(), kmsg.NewPtrFetchRequest()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, offset, 1<<20
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic.Topic, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	req.MinBytes, req.MaxWaitMillis = 1, int32(fetchWait.Milliseconds())
	if !r.Uncommitted {
		req.IsolationLevel = 1
	}
	resp, err := req.RequestWith(ctx, r.kafka.Broker(int(topic.Partitions[partition].Leader)))
	if err != nil || len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 {
		return nil
	}
	return &resp.Topics[0].Partitions[0]
}
