package kafkaapi

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch"
	"firn/meta/controller"
)

// writeTxnMarkers is how an operator aborts a transaction that no coordinator
// knows of. Coordinators do not use it, so it neither commits nor raises an epoch.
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
	if m.Committed || c.onCluster(opAlter) != nil && c.onCluster(opClusterAction) != nil {
		return kerr.ClusterAuthorizationFailed
	}
	t, err := controller.Find(c.Meta.View(), topic)
	if err != nil {
		return err
	}
	hot, err := c.hot(t, partition)
	if err != nil {
		return err
	}
	end, err := hot.AbortOpen(batch.Producer{ID: m.ProducerID, Epoch: m.ProducerEpoch})
	if err != nil {
		return err
	}
	return hot.Await(ctx, end)
}
