package kafkaapi

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/group"
)

func (c *call) consumerGroupHeartbeat(req *kmsg.ConsumerGroupHeartbeatRequest, resp *kmsg.ConsumerGroupHeartbeatResponse) {
	refusal := c.onGroup(opRead, req.Group)
	for _, name := range req.SubscribedTopicNames {
		refusal = cmp.Or(refusal, c.onTopic(opDescribe, name))
	}
	if resp.ErrorCode, resp.ErrorMessage = c.explain(refusal); refusal != nil {
		return
	}
	beat := group.Beat{
		MaySee:   func(topic string) bool { return c.onTopic(opDescribe, topic) == nil },
		Identity: group.Identity{MemberID: req.MemberID, InstanceID: req.InstanceID}, Client: c.client(), Epoch: req.MemberEpoch, OwnID: req.Version >= 1,
		Rack: req.RackID, Regex: req.SubscribedTopicRegex, Assignor: req.ServerAssignor, RebalanceMs: req.RebalanceTimeoutMillis, Topics: req.SubscribedTopicNames,
	}
	if req.Topics != nil {
		beat.Owned = []group.TopicPartitions{}
	}
	for _, t := range req.Topics {
		beat.Owned = append(beat.Owned, group.TopicPartitions{ID: t.TopicID, Partitions: t.Partitions})
	}
	pulse, err := c.Groups.Beat(c.open, req.Group, beat)
	if resp.ErrorCode, resp.ErrorMessage = c.explain(err); err != nil {
		return
	}
	resp.MemberID, resp.MemberEpoch, resp.HeartbeatIntervalMillis = &pulse.MemberID, pulse.Epoch, int32(pulse.Interval.Milliseconds())
	if pulse.Assignment != nil {
		resp.Assignment = &kmsg.ConsumerGroupHeartbeatResponseAssignment{}
	}
	for _, t := range pulse.Assignment {
		resp.Assignment.Topics = append(resp.Assignment.Topics, kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: t.ID, Partitions: t.Partitions})
	}
}
