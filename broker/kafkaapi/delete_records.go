package kafkaapi

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// upToHighWatermark is the offset that deletes every record.
const upToHighWatermark = -1

func (c *call) deleteRecords(req *kmsg.DeleteRecordsRequest, resp *kmsg.DeleteRecordsResponse) {
	ctx, cancel := c.within(req.TimeoutMillis)
	defer cancel()
	for _, t := range req.Topics {
		topic := kmsg.DeleteRecordsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			start, err := c.deleteBefore(ctx, t.Topic, p.Partition, p.Offset)
			topic.Partitions = append(topic.Partitions, kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, LowWatermark: start, ErrorCode: c.code(err)})
		}
		resp.Topics = append(resp.Topics, topic)
	}
}

// deleteBefore returns the log's new start, or -1 with an error.
func (c *call) deleteBefore(ctx context.Context, topic string, partition int32, offset int64) (int64, error) {
	log, err := c.log(opDelete, topicRef{name: topic}, partition, noEpoch)
	if err != nil {
		return -1, err
	}
	bounds, hot, err := log.Bounds()
	if err == nil {
		err = refuseInternal(topic, "delete records of")
	}
	if err != nil {
		return -1, err
	}
	if cfg := hot.Config(); cfg.Compact && !cfg.Deletes {
		return -1, kerr.PolicyViolation
	}
	if offset == upToHighWatermark {
		offset = bounds.HighWatermark
	}
	if err := log.DeleteBefore(ctx, offset); err != nil {
		return -1, err
	}
	return max(bounds.Start, offset), nil
}
