package kafkaapi

import (
	"net"
	"strconv"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/cluster"
)

// metadataTopic is the name under which Kafka's tools ask for the Raft log.
const metadataTopic = "__cluster_metadata"

func (c *call) describeQuorum(req *kmsg.DescribeQuorumRequest, resp *kmsg.DescribeQuorumResponse) {
	ctx, cancel := c.within(0)
	defer cancel()
	q, err := c.Cluster.Quorum(ctx)
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = c.explain(refuse(kerr.RequestTimedOut, "No controller answers; most voters must be up."))
		return
	}
	for _, t := range req.Topics {
		topic := kmsg.DescribeQuorumResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			reply := kmsg.DescribeQuorumResponseTopicPartition{Partition: p.Partition, ErrorCode: kerr.UnknownTopicOrPartition.Code}
			if t.Topic == metadataTopic && p.Partition == 0 {
				reply = describeRaft(q)
			}
			topic.Partitions = append(topic.Partitions, reply)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	for _, m := range q.Members {
		host, digits, err := net.SplitHostPort(c.Meta.View().Brokers[m.Node].Address)
		if port, _ := strconv.ParseUint(digits, 10, 16); err == nil && m.Voter {
			listener := kmsg.DescribeQuorumResponseNodeListener{Name: "CONTROLLER", Host: host, Port: uint16(port)}
			resp.Nodes = append(resp.Nodes, kmsg.DescribeQuorumResponseNode{NodeID: m.Node, Listeners: []kmsg.DescribeQuorumResponseNodeListener{listener}})
		}
	}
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
		if m.Applied >= q.Index {
			state.LastCaughtUpTimestamp = state.LastFetchTimestamp
		}
		if m.Voter {
			reply.CurrentVoters = append(reply.CurrentVoters, state)
		} else {
			reply.Observers = append(reply.Observers, state)
		}
	}
	return reply
}
