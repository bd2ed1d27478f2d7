//go:build realparts

package compat

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (b *broker) awaitPlacement(t *testing.T, topic string, leader int32, replicas ...int32) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		topics, err := b.admin.ListTopics(t.Context(), topic)
		require.NoError(c, err)
		p := topics[topic].Partitions[0]
		require.Equal(c, replicas, p.Replicas)
		require.ElementsMatch(c, replicas, p.ISR)
		require.Equal(c, leader, p.Leader)
	}, patience, 20*time.Millisecond)
}

func TestKafkaToolsMovePartitionsAndDescribeACluster(t *testing.T) {
	t.Parallel()
	const topic = "moved"
	b := startCluster(t, "auto.leader.rebalance.enable=false", "default.replication.factor=1")
	records := sampleText(t, "origin:ледник")
	b.createTopic(t, topic)
	franz{addr: b.addr}.write(t, topic, "none", records)
	topics, err := b.admin.ListTopics(t.Context(), topic)
	require.NoError(t, err)
	old := topics[topic].Partitions[0].Leader
	replicas := []int32{old%3 + 1, old}

	plan := filepath.Join(t.TempDir(), "plan.json")
	content := fmt.Appendf(nil, `{"version": 1, "partitions": [{"topic": %q, "partition": 0, "replicas": [%d, %d]}]}`, topic, replicas[0], replicas[1])
	require.NoError(t, os.WriteFile(plan, content, 0o644))
	reassign := b.tool(t, "reassign.ReassignPartitionsCommand")
	require.Contains(t, reassign("--execute", "--reassignment-json-file", plan), "Successfully started partition reassignment for moved-0")
	b.awaitPlacement(t, topic, old, replicas...)
	require.Contains(t, reassign("--verify", "--reassignment-json-file", plan), "Reassignment of partition moved-0 is completed")

	elected := b.tool(t, "LeaderElectionCommand")("--election-type", "preferred", "--all-topic-partitions")
	require.Contains(t, elected, "Successfully completed leader election (PREFERRED) for partitions moved-0")
	b.awaitPlacement(t, topic, replicas[0], replicas...)
	requireRecords(t, records, franz{addr: b.addr}.read(t, topic, 0, len(records)))

	quorum := b.tool(t, "MetadataQuorumCommand")
	require.Regexp(t, `(?s)LeaderId: +[123]\n.*CurrentVoters: +\[(\{"id": [123], [^}]*CONTROLLER://127.0.0.1:[^}]*\}(, )?){3}\]\nCurrentObservers: +\[\]`, quorum("describe", "--status"))
	require.Regexp(t, `(?s)Leader\s.*Follower\s.*Follower\s`, quorum("describe", "--replication"))

	lines := strings.Split(strings.TrimSpace(b.tool(t, "LogDirsCommand")("--describe", "--topic-list", topic)), "\n")
	var dirs struct {
		Brokers []struct {
			Broker  int32
			LogDirs []struct{ Partitions []struct{ Size int64 } }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(lines[len(lines)-1]), &dirs))
	require.Len(t, dirs.Brokers, 3)
	sizes := map[int32]int64{}
	for _, broker := range dirs.Brokers {
		for _, p := range broker.LogDirs[0].Partitions {
			sizes[broker.Broker] += p.Size
		}
	}
	require.Positive(t, sizes[old])
	require.Equal(t, map[int32]int64{old: sizes[old], replicas[0]: sizes[old]}, sizes)
}
