package kafkaapi

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta"
	"firn/meta/controller"
)

// maxPartitionsDescribed is the longest page, as in Kafka.
const maxPartitionsDescribed = 2000

func (c *call) describeTopicPartitions(req *kmsg.DescribeTopicPartitionsRequest, resp *kmsg.DescribeTopicPartitionsResponse) {
	v, names := c.Meta.View(), make([]string, len(req.Topics))
	for i, t := range req.Topics {
		names[i] = t.Topic
	}
	var from kmsg.DescribeTopicPartitionsRequestCursor
	if req.Cursor != nil {
		from = *req.Cursor
	}
	if from.Partition < 0 || req.Cursor != nil && len(names) > 0 && !slices.Contains(names, from.Topic) {
		for _, name := range names {
			resp.Topics = append(resp.Topics, c.undescribed(name, kerr.InvalidRequest))
		}
		return
	}
	if len(names) == 0 {
		for _, t := range c.visibleTopics(v) {
			names = append(names, t.Name)
		}
	}
	slices.Sort(names)
	first, _ := slices.BinarySearch(names, from.Topic)
	room := max(min(req.ResponsePartitionLimit, maxPartitionsDescribed), 1)
	for _, name := range slices.Compact(names[first:]) {
		if name != from.Topic {
			from.Partition = 0
		}
		if room == 0 {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
			return
		}
		t, err := c.topic(opDescribe, topicRef{name: name})
		if err != nil {
			resp.Topics = append(resp.Topics, c.undescribed(name, err))
			continue
		}
		page := kmsg.DescribeTopicPartitionsResponseTopic{Topic: &t.Name, TopicID: t.ID, IsInternal: meta.Internal(name), AuthorizedOperations: c.topicOperations(name)}
		for number := from.Partition; int(number) < len(t.Partitions); number++ {
			if room == 0 {
				resp.Topics, resp.NextCursor = append(resp.Topics, page), &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: number}
				return
			}
			p, plain := t.Partitions[number], c.describePartition(v, t, number)
			page.Partitions = append(page.Partitions, kmsg.DescribeTopicPartitionsResponseTopicPartition{
				Partition: number, LeaderID: plain.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR, OfflineReplicas: plain.OfflineReplicas,
				EligibleLeaderReplicas: append([]int32{}, p.Eligible...), LastKnownELR: append([]int32{}, p.Doubtful...),
			})
			room--
		}
		resp.Topics = append(resp.Topics, page)
	}
}

func (c *call) undescribed(name string, err error) kmsg.DescribeTopicPartitionsResponseTopic {
	t := kmsg.NewDescribeTopicPartitionsResponseTopic()
	if t.Topic, t.ErrorCode = &name, c.code(err); t.ErrorCode == kerr.UnknownTopicOrPartition.Code {
		if t.AuthorizedOperations = c.topicOperations(name); controller.CheckName(name) != nil {
			t.ErrorCode = kerr.InvalidTopicException.Code
		}
	}
	return t
}
