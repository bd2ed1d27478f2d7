package kafkaapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/group"
)

func (c *call) offsetDelete(req *kmsg.OffsetDeleteRequest, resp *kmsg.OffsetDeleteResponse) {
	var asked []group.Partition
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			asked = append(asked, group.Partition{Topic: t.Topic, Number: p.Partition})
		}
	}
	refusals, err := c.Groups.DeleteOffsets(c.open, req.Group, asked)
	if resp.ErrorCode = c.code(err); err != nil {
		return
	}
	for _, t := range req.Topics {
		reply := kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			code := c.code(refusals[group.Partition{Topic: t.Topic, Number: p.Partition}])
			reply.Partitions = append(reply.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: code})
		}
		resp.Topics = append(resp.Topics, reply)
	}
}
