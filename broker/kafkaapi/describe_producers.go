package kafkaapi

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest"
	"firn/meta/controller"
)

func (c *call) describeProducers(req *kmsg.DescribeProducersRequest, resp *kmsg.DescribeProducersResponse) {
	for _, t := range distinct(req.Topics, func(t kmsg.DescribeProducersRequestTopic) string { return t.Topic }) {
		topic := kmsg.DescribeProducersResponseTopic{Topic: t.Topic}
		for _, partition := range distinct(t.Partitions, itself) {
			topic.Partitions = append(topic.Partitions, c.producersOf(t.Topic, partition))
		}
		resp.Topics = append(resp.Topics, topic)
	}
}

func (c *call) producersOf(topic string, partition int32) kmsg.DescribeProducersResponseTopicPartition {
	var hot *ingest.Partition
	t, err := c.topic(opRead, topicRef{name: topic})
	if errors.Is(err, controller.ErrUnknownTopic) {
		err = cmp.Or(controller.CheckName(topic), err)
	} else if err == nil {
		hot, err = c.hot(t, partition)
	}
	reply := kmsg.DescribeProducersResponseTopicPartition{Partition: partition, ErrorCode: c.code(err), ErrorMessage: message(err)}
	if err != nil {
		return reply
	}
	for _, p := range hot.Producers() {
		reply.ActiveProducers = append(reply.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
			ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastSeen,
			CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: p.OpenSince,
		})
	}
	return reply
}
