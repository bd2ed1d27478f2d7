package kafkaapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/controller"
)

func (c *call) offsetForLeaderEpoch(req *kmsg.OffsetForLeaderEpochRequest, resp *kmsg.OffsetForLeaderEpochResponse) {
	for _, t := range req.Topics {
		topic := kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			epoch, end, err := c.endOfEpoch(t.Topic, p)
			topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: p.Partition, ErrorCode: c.code(err), LeaderEpoch: epoch, EndOffset: end,
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
}

func (c *call) endOfEpoch(topic string, p kmsg.OffsetForLeaderEpochRequestTopicPartition) (epoch int32, end int64, err error) {
	t, err := c.topic(opDescribe, topicRef{name: topic})
	if err != nil && c.onCluster(opClusterAction) == nil { // what Kafka's replicas hold
		t, err = controller.Find(c.Meta.View(), topic)
	}
	if err != nil {
		return noEpoch, -1, err
	}
	log, _, err := c.replicaOf(t, p.Partition, p.CurrentLeaderEpoch)
	if err == nil {
		_, err = log.Leading()
	}
	if err != nil {
		return noEpoch, -1, err
	}
	bounds, hot, err := log.Bounds()
	if err != nil {
		return noEpoch, -1, err
	}
	epoch, end = hot.Epochs().End(p.LeaderEpoch, bounds.Start, bounds.End)
	return epoch, end, nil
}
