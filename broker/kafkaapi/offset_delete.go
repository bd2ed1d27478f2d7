package kafkaapi

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/group"
)

func (c *call) offsetDelete(req *kmsg.OffsetDeleteRequest, resp *kmsg.OffsetDeleteResponse) {
	if resp.ErrorCode = c.code(c.onGroup(opDelete, req.Group)); resp.ErrorCode != 0 {
		return
	}
	var asked []group.Partition
	denials := map[string]error{}
	for _, t := range req.Topics {
		if denials[t.Topic] = c.onTopic(opRead, t.Topic); denials[t.Topic] != nil {
			continue
		}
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
			code := c.code(cmp.Or(denials[t.Topic], refusals[group.Partition{Topic: t.Topic, Number: p.Partition}]))
			reply.Partitions = append(reply.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: code})
		}
		resp.Topics = append(resp.Topics, reply)
	}
}
