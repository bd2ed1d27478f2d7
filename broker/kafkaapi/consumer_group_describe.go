package kafkaapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/group"
)

// memberOfConsumerProtocol is the type of every member, since Firn's groups do not mix protocols.
const memberOfConsumerProtocol = 1

func (c *call) consumerGroupDescribe(req *kmsg.ConsumerGroupDescribeRequest, resp *kmsg.ConsumerGroupDescribeResponse) {
	for _, id := range req.Groups {
		g, err := c.Groups.DescribeConsumer(c.open, id)
		reply := kmsg.NewConsumerGroupDescribeResponseGroup()
		reply.Group, reply.State, reply.Epoch, reply.AssignmentEpoch, reply.AssignorName = id, g.State, g.Epoch, g.TargetEpoch, g.Assignor
		if reply.ErrorCode, reply.ErrorMessage = c.explain(err); err == nil && req.IncludeAuthorizedOperations {
			reply.AuthorizedOperations = groupOperations
		}
		for _, m := range g.Members {
			reply.Members = append(reply.Members, kmsg.ConsumerGroupDescribeResponseGroupMember{
				MemberID: m.MemberID, InstanceID: m.InstanceID, RackID: m.Rack, MemberEpoch: m.Epoch, ClientID: m.Client.ID, ClientHost: m.Client.Host,
				SubscribedTopics: m.Topics, SubscribedTopicRegex: &m.Regex, MemberType: memberOfConsumerProtocol,
				Assignment: c.namedAssignment(m.Assigned), TargetAssignment: c.namedAssignment(m.Target),
			})
		}
		resp.Groups = append(resp.Groups, reply)
	}
}

// namedAssignment leaves out the topics that have been deleted.
func (c *call) namedAssignment(list []group.TopicPartitions) (a kmsg.Assignment) {
	for _, t := range list {
		if found := c.Meta.View().TopicByID(t.ID); found != nil {
			a.TopicPartitions = append(a.TopicPartitions, kmsg.AssignmentTopicPartition{TopicID: t.ID, Topic: found.Name, Partitions: t.Partitions})
		}
	}
	return a
}
