package kafkaapi

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch"
)

// writeTxnMarkers is how an operator ends a transaction that no coordinator knows of.
func (c *call) writeTxnMarkers(req *kmsg.WriteTxnMarkersRequest, resp *kmsg.WriteTxnMarkersResponse) {
	ctx, cancel := c.within(0)
	defer cancel()
	for _, m := range req.Markers {
		reply := kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID}
		for _, t := range m.Topics {
			topic := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic}
			for _, partition := range t.Partitions {
				code := c.code(c.writeMarker(ctx, m, t.Topic, partition))
				topic.Partitions = append(topic.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: partition, ErrorCode: code})
			}
			reply.Topics = append(reply.Topics, topic)
		}
		resp.Markers = append(resp.Markers, reply)
	}
}

func (c *call) writeMarker(ctx context.Context, m kmsg.WriteTxnMarkersRequestMarker, topic string, partition int32) error {
	hot, err := c.hot(topicRef{name: topic}, partition)
	if err != nil {
		return err
	}
	marker := batch.Marker{Producer: batch.Producer{ID: m.ProducerID, Epoch: m.ProducerEpoch}, Commit: m.Committed, CoordinatorEpoch: m.CoordinatorEpoch}
	end, err := hot.AppendMarker(marker, m.TransactionVersion >= 2)
	if err != nil {
		return err
	}
	return hot.AwaitDurable(ctx, end)
}
