package kafkaapi_test

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type assignment = kmsg.AlterPartitionAssignmentsRequestTopicPartition

// reassign returns each partition's code.
func (c *client) reassign(topic string, mayResize bool, partitions ...assignment) (codes []error) {
	c.t.Helper()
	resp := ask[*kmsg.AlterPartitionAssignmentsResponse](c, &kmsg.AlterPartitionAssignmentsRequest{
		Version: 1, TimeoutMillis: 30000, AllowReplicationFactorChange: mayResize,
		Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{Topic: topic, Partitions: partitions}},
	})
	is(c.t, nil, resp.ErrorCode)
	require.Equal(c.t, mayResize, resp.AllowReplicationFactorChange)
	for i, p := range resp.Topics[0].Partitions {
		require.Equal(c.t, partitions[i].Partition, p.Partition)
		codes = append(codes, kerr.ErrorForCode(p.ErrorCode))
	}
	return codes
}

func TestAReassignmentIsRefusedPartitionByPartition(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		name, stay := c.topic(2).name, assignment{Partition: 1, Replicas: []int32{1}}
		for about, test := range map[string]struct {
			assignment
			want error
		}{
			"no change":            {assignment{Replicas: []int32{1}}, nil},
			"no such partition":    {assignment{Partition: 2, Replicas: []int32{1}}, kerr.UnknownTopicOrPartition},
			"a negative partition": {assignment{Partition: -1, Replicas: []int32{1}}, kerr.UnknownTopicOrPartition},
			"nothing to cancel":    {assignment{}, kerr.NoReassignmentInProgress},
			"no replicas":          {assignment{Replicas: []int32{}}, kerr.InvalidReplicaAssignment},
			"an unknown broker":    {assignment{Replicas: []int32{7}}, kerr.InvalidReplicaAssignment},
			"a further, unknown":   {assignment{Replicas: []int32{1, 7}}, kerr.InvalidReplicaAssignment},
			"a negative broker":    {assignment{Replicas: []int32{-1}}, kerr.InvalidReplicaAssignment},
			"a broker twice":       {assignment{Replicas: []int32{1, 1}}, kerr.InvalidReplicaAssignment},
		} {
			for _, mayResize := range []bool{true, false} {
				assert.Equal(t, []error{test.want, nil}, c.reassign(name, mayResize, test.assignment, stay), "%s, resizing %t", about, mayResize)
			}
		}
		assert.Equal(t, []error{kerr.UnknownTopicOrPartition}, c.reassign(newName(), true, stay))
		assert.Equal(t, []error{nil, nil}, c.reassign(name, true, stay, stay), "a partition twice")
	})
}

func TestListingMovesPassesOverWhatDoesNotExistOrMove(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		asked := []kmsg.ListPartitionReassignmentsRequestTopic{
			{Topic: c.topic(1).name, Partitions: []int32{0, 5, -1}}, {Topic: newName(), Partitions: []int32{0}}, {Topic: "no/name"},
		}
		for _, topics := range [][]kmsg.ListPartitionReassignmentsRequestTopic{nil, {}, asked} {
			resp := ask[*kmsg.ListPartitionReassignmentsResponse](c, &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: 30000, Topics: topics})
			is(t, nil, resp.ErrorCode)
			require.Empty(t, resp.Topics)
		}
	})
}

// elect returns the reply's code, and the partitions' by topic.
func (c *client) elect(version int16, kind int8, topics []kmsg.ElectLeadersRequestTopic) (int16, map[string][]string) {
	resp := ask[*kmsg.ElectLeadersResponse](c, &kmsg.ElectLeadersRequest{Version: version, ElectionType: kind, TimeoutMillis: 30000, Topics: topics})
	outcomes := map[string][]string{}
	for _, t := range resp.Topics {
		outcomes[t.Topic] = append([]string{}, outcomes[t.Topic]...)
		for _, p := range t.Partitions {
			outcomes[t.Topic] = append(outcomes[t.Topic], fmt.Sprint(p.Partition, " ", cmp.Or(kerr.TypedErrorForCode(p.ErrorCode), &kerr.Error{}).Message))
		}
	}
	return resp.ErrorCode, outcomes
}

func TestAnElectionSaysWhyItIsNotHeld(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		known, unknown, empty := c.topic(2).name, newName(), c.topic(1).name
		asked := []kmsg.ElectLeadersRequestTopic{{Topic: known, Partitions: []int32{1, 2, 0, -1, 0}}, {Topic: unknown, Partitions: []int32{0}}, {Topic: empty}}
		for _, test := range []struct {
			version int16
			kind    int8
		}{{0, 0}, {2, 0}, {2, 1}} {
			code, outcomes := c.elect(test.version, test.kind, asked)
			is(t, nil, code)
			assert.Equal(t, map[string][]string{
				known:   {"1 ELECTION_NOT_NEEDED", "2 UNKNOWN_TOPIC_OR_PARTITION", "0 ELECTION_NOT_NEEDED", "-1 UNKNOWN_TOPIC_OR_PARTITION", "0 ELECTION_NOT_NEEDED"},
				unknown: {"0 UNKNOWN_TOPIC_OR_PARTITION"},
				empty:   {},
			}, outcomes, test)

			code, outcomes = c.elect(test.version, test.kind, nil)
			is(t, nil, code)
			assert.Equal(t, []string{}, outcomes[known], "asked for all, it leaves out the partitions that need none")
			code, outcomes = c.elect(test.version, test.kind, []kmsg.ElectLeadersRequestTopic{})
			is(t, nil, code)
			assert.Empty(t, outcomes)
		}
		code, outcomes := c.elect(2, 7, asked[1:2])
		assert.Equal(t, kerr.InvalidRequest.Code, code)
		assert.Equal(t, map[string][]string{unknown: {"0 INVALID_REQUEST"}}, outcomes)
	})
}

func TestOnlyTheMetadataLogHasAQuorum(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		log := func(name string, partitions ...int32) (topic kmsg.DescribeQuorumRequestTopic) {
			for _, p := range partitions {
				topic.Partitions = append(topic.Partitions, kmsg.DescribeQuorumRequestTopicPartition{Partition: p})
			}
			topic.Topic = name
			return topic
		}
		describe := func(version int16, topics ...kmsg.DescribeQuorumRequestTopic) *kmsg.DescribeQuorumResponse {
			resp := ask[*kmsg.DescribeQuorumResponse](c, &kmsg.DescribeQuorumRequest{Version: version, Topics: topics})
			is(t, nil, resp.ErrorCode)
			require.Len(t, resp.Topics, len(topics))
			return resp
		}
		const metadata = "__cluster_metadata"
		for version := range int16(3) {
			quorum := describe(version, log(metadata, 0)).Topics[0].Partitions[0]
			is(t, nil, quorum.ErrorCode)
			require.EqualValues(t, 1, quorum.LeaderID)
			require.Len(t, quorum.CurrentVoters, 1)
			require.GreaterOrEqual(t, quorum.CurrentVoters[0].LogEndOffset, quorum.HighWatermark)
			require.Empty(t, quorum.Observers)
		}
		for _, topics := range [][]kmsg.DescribeQuorumRequestTopic{
			{}, {log(metadata)}, {log(metadata, 1)}, {log(c.topic(1).name, 0)}, {log(metadata, 0, 1)}, {log(metadata, 0), log("other", 0)},
		} {
			resp := describe(2, topics...)
			assert.Empty(t, resp.Nodes, topics)
			for i, topic := range resp.Topics {
				require.Len(t, topic.Partitions, len(topics[i].Partitions))
				for _, p := range topic.Partitions {
					assert.Equal(t, kerr.UnknownTopicOrPartition.Code, p.ErrorCode, topics)
				}
			}
		}
	})
}
