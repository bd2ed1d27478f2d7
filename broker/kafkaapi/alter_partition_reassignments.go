package kafkaapi

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta"
	"firn/meta/controller"
)

func (c *call) alterPartitionReassignments(req *kmsg.AlterPartitionAssignmentsRequest, resp *kmsg.AlterPartitionAssignmentsResponse) {
	ctx, cancel := c.within(req.TimeoutMillis)
	defer cancel()
	resp.AllowReplicationFactorChange = req.AllowReplicationFactorChange
	if resp.ErrorCode, resp.ErrorMessage = c.explain(c.onCluster(opAlter)); resp.ErrorCode != 0 {
		return
	}
	err := c.decide(ctx, false, func(v *meta.View) (meta.Change, error) {
		resp.Topics = nil
		var changes []meta.Change
		latest := map[partitionRef]int{}
		for _, t := range req.Topics {
			reply := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				var change meta.Change
				ref := partitionRef{topicRef{name: t.Topic}, p.Partition}
				topic, err := ref.topic.find(v)
				if err == nil {
					change, err = controller.Reassign(v, topic, p.Partition, p.Replicas, req.AllowReplicationFactorChange)
				}
				if err == nil {
					// Of two assignments for one partition the later counts, as in Kafka.
					if earlier, ok := latest[ref]; ok {
						changes[earlier] = nil
					}
					latest[ref], changes = len(changes), append(changes, change)
				}
				reply.Partitions = append(reply.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: p.Partition, ErrorCode: c.code(err), ErrorMessage: message(err)})
			}
			resp.Topics = append(resp.Topics, reply)
		}
		return slices.Concat(changes...), nil
	})
	if resp.ErrorCode, resp.ErrorMessage = c.explain(err); err != nil {
		resp.Topics = nil
	}
}
