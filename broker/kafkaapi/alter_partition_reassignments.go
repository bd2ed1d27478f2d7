package kafkaapi

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta"
	"firn/meta/controller"
)

func (c *call) alterPartitionReassignments(req *kmsg.AlterPartitionAssignmentsRequest, resp *kmsg.AlterPartitionAssignmentsResponse) {
	ctx, cancel := c.within(req.TimeoutMillis)
	defer cancel()
	resp.AllowReplicationFactorChange = req.AllowReplicationFactorChange
	err := c.decide(ctx, false, func(v *meta.View) (all meta.Change, _ error) {
		resp.Topics = nil
		seen := map[partitionRef]bool{}
		for _, t := range req.Topics {
			reply := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				var change meta.Change
				ref := partitionRef{topicRef{name: t.Topic}, p.Partition}
				topic, err := ref.topic.find(v)
				if seen[ref] {
					err = refuse(kerr.InvalidRequest, "The request names this partition twice.")
				}
				if seen[ref] = true; err == nil {
					change, err = controller.Reassign(v, topic, p.Partition, p.Replicas, req.AllowReplicationFactorChange)
				}
				all = append(all, change...)
				reply.Partitions = append(reply.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: p.Partition, ErrorCode: c.code(err), ErrorMessage: message(err)})
			}
			resp.Topics = append(resp.Topics, reply)
		}
		return all, nil
	})
	if resp.ErrorCode, resp.ErrorMessage = c.explain(err); err != nil {
		resp.Topics = nil
	}
}
