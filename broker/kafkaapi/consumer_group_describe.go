package kafkaapi

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/group"
)

// memberOfConsumerProtocol is the type of every member, since Firn's groups do not mix protocols.
const memberOfConsumerProtocol = 1

func (c *call) consumerGroupDescribe(req *kmsg.ConsumerGroupDescribeRequest, resp *kmsg.ConsumerGroupDescribeResponse) {
	for _, id := range distinct(req.Groups, itself) {
		g, err := c.visibleConsumer(id)
		reply := kmsg.NewConsumerGroupDescribeResponseGroup()
		reply.Group, reply.State, reply.Epoch, reply.AssignmentEpoch, reply.AssignorName = id, g.State, g.Epoch, g.TargetEpoch, g.Assignor
		if reply.ErrorCode, reply.ErrorMessage = c.explain(err); err == nil && req.IncludeAuthorizedOperations {
			reply.AuthorizedOperations = c.groupOperations(id)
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

// visibleConsumer refuses a group whose assignments would give away the name of a topic.
func (c *call) visibleConsumer(id string) (group.Consumer, error) {
	if err := c.onGroup(opDescribe, id); err != nil {
		return group.Consumer{}, err
	}
	g, err := c.Groups.DescribeConsumer(c.open, id)
	for _, m := range g.Members {
		for _, t := range c.namedAssignment(slices.Concat(m.Assigned, m.Target)).TopicPartitions {
			if refusal := c.onTopic(opDescribe, t.Topic); refusal != nil {
				return group.Consumer{}, refusal
			}
		}
	}
	return g, err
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
