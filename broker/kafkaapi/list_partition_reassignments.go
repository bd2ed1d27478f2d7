package kafkaapi

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *call) listPartitionReassignments(req *kmsg.ListPartitionReassignmentsRequest, resp *kmsg.ListPartitionReassignmentsResponse) {
	ctx, cancel := c.within(req.TimeoutMillis)
	defer cancel()
	// A move that was begun through another broker must not pass for one that is over.
	if err := unless(c.onCluster(opDescribe), func() error { return c.Meta.CatchUp(ctx) }); err != nil {
		resp.ErrorCode, resp.ErrorMessage = c.explain(err)
		return
	}
	asked := map[string][]int32{}
	for _, t := range req.Topics {
		asked[t.Topic] = append(asked[t.Topic], t.Partitions...)
	}
	for t := range c.Meta.View().Topics() {
		var moving []kmsg.ListPartitionReassignmentsResponseTopicPartition
		for i, p := range t.Partitions {
			if p.Moving() && (req.Topics == nil || slices.Contains(asked[t.Name], int32(i))) {
				moving = append(moving, kmsg.ListPartitionReassignmentsResponseTopicPartition{
					Partition: int32(i), Replicas: p.Replicas, AddingReplicas: p.Adding, RemovingReplicas: p.Removing,
				})
			}
		}
		if moving != nil {
			resp.Topics = append(resp.Topics, kmsg.ListPartitionReassignmentsResponseTopic{Topic: t.Name, Partitions: moving})
		}
	}
}
