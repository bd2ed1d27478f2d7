package kafkaapi

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta"
	"firn/meta/controller"
)

func (c *call) createPartitions(req *kmsg.CreatePartitionsRequest, resp *kmsg.CreatePartitionsResponse) {
	ctx, cancel := c.within(req.TimeoutMillis)
	defer cancel()
	name := func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic }
	twice := repeated(req.Topics, name)
	for _, t := range distinct(req.Topics, name) {
		var assignment [][]int32
		for _, a := range t.Assignment {
			assignment = append(assignment, a.Replicas)
		}
		err := cmp.Or(c.onTopic(opAlter, t.Topic), refuseInternal(t.Topic, "add partitions to"))
		if twice[t.Topic] {
			err = refuse(kerr.InvalidRequest, "The request names this topic twice.")
		}
		if err == nil {
			err = c.decide(ctx, req.ValidateOnly, func(v *meta.View) (meta.Change, error) {
				change, err := controller.GrowTopic(v, t.Topic, t.Count, assignment)
				if err == nil {
					err = c.checkPartitions(v, t.Count-int32(len(v.Topic(t.Topic).Partitions)))
				}
				return change, err
			})
		}
		resp.Topics = append(resp.Topics, kmsg.CreatePartitionsResponseTopic{Topic: t.Topic, ErrorCode: c.code(err), ErrorMessage: message(err)})
	}
}
