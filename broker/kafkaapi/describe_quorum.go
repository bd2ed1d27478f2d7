package kafkaapi

import (
	"net"
	"strconv"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/cluster"
	"firn/meta/controller"
)

func (c *call) describeQuorum(req *kmsg.DescribeQuorumRequest, resp *kmsg.DescribeQuorumResponse) {
	if resp.ErrorCode, resp.ErrorMessage = c.explain(c.onCluster(opDescribe)); resp.ErrorCode != 0 {
		return
	}
	// Kafka refuses every part of a request that names anything but the one log.
	if t := req.Topics; len(t) != 1 || t[0].Topic != controller.MetadataTopic || len(t[0].Partitions) != 1 || t[0].Partitions[0].Partition != 0 {
		resp.Topics = unknownLogs(req.Topics)
		return
	}
	ctx, cancel := c.within(0)
	defer cancel()
	q, err := c.Cluster.Quorum(ctx)
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = c.explain(refuse(kerr.RequestTimedOut, "No controller answers; most voters must be up."))
		return
	}
	resp.Topics = []kmsg.DescribeQuorumResponseTopic{{Topic: controller.MetadataTopic, Partitions: []kmsg.DescribeQuorumResponseTopicPartition{describeRaft(q)}}}
	for _, m := range q.Members {
		host, digits, err := net.SplitHostPort(c.Meta.View().Brokers[m.Node].Address)
		if port, _ := strconv.ParseUint(digits, 10, 16); err == nil && m.Voter {
			listener := kmsg.DescribeQuorumResponseNodeListener{Name: "CONTROLLER", Host: host, Port: uint16(port)}
			resp.Nodes = append(resp.Nodes, kmsg.DescribeQuorumResponseNode{NodeID: m.Node, Listeners: []kmsg.DescribeQuorumResponseNodeListener{listener}})
		}
	}
}

func unknownLogs(asked []kmsg.DescribeQuorumRequestTopic) (topics []kmsg.DescribeQuorumResponseTopic) {
	for _, t := range asked {
		topic := kmsg.DescribeQuorumResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.DescribeQuorumResponseTopicPartition{
				Partition: p.Partition, ErrorCode: kerr.UnknownTopicOrPartition.Code, ErrorMessage: new("Only partition 0 of " + controller.MetadataTopic + " has a quorum; ask for it alone."),
			})
		}
		topics = append(topics, topic)
	}
	return topics
}

func describeRaft(q cluster.Quorum) kmsg.DescribeQuorumResponseTopicPartition {
	reply := kmsg.DescribeQuorumResponseTopicPartition{LeaderID: q.Leader, LeaderEpoch: int32(q.Term), HighWatermark: int64(q.Index)}
	for _, m := range q.Members {
		state := kmsg.NewDescribeQuorumResponseTopicPartitionReplicaState()
		state.ReplicaID, state.LogEndOffset = m.Node, -1
		state.ReplicaDirectoryID, _ = uuid.Parse(m.Directory) // Firn made it
		if !m.Heard.IsZero() {
			state.LogEndOffset, state.LastFetchTimestamp = int64(m.Applied), m.Heard.UnixMilli()
		}
		if !m.CaughtUp.IsZero() {
			state.LastCaughtUpTimestamp = m.CaughtUp.UnixMilli()
		}
		if m.Voter {
			reply.CurrentVoters = append(reply.CurrentVoters, state)
		} else {
			reply.Observers = append(reply.Observers, state)
		}
	}
	return reply
}
