//go:build realparts

package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
)

// tool returns a function that runs one of Kafka's admin tools against b.
func (b *broker) tool(t *testing.T, class string) func(args ...string) string {
	return func(args ...string) string {
		t.Helper()
		return runTool(t, "", class, append([]string{"--bootstrap-server", b.addr}, args...)...)
	}
}

func TestKafkaTopicsAndConfigsManageATopic(t *testing.T) {
	t.Parallel()
	b := startCluster(t)
	topics, configs := b.tool(t, "TopicCommand"), b.tool(t, "ConfigCommand")

	topics("--create", "--topic", "managed", "--partitions", "2", "--config", "retention.ms=86400000")
	require.Contains(t, strings.Fields(topics("--list")), "managed")

	topics("--alter", "--topic", "managed", "--partitions", "3")
	description := topics("--describe", "--topic", "managed")
	require.Contains(t, description, "PartitionCount: 3")
	require.Contains(t, description, "retention.ms=86400000")
	require.Regexp(t, `Partition: 2\s+Leader: \d\s+Replicas: \d,\d,\d\s+Isr: \d,\d,\d\s+Elr:\s+LastKnownElr:\s`, description)

	configs("--alter", "--topic", "managed", "--add-config", "max.message.bytes=2000000", "--delete-config", "retention.ms")
	overrides := configs("--describe", "--topic", "managed")
	require.Contains(t, overrides, "max.message.bytes=2000000")
	require.NotContains(t, overrides, "retention.ms")
	require.Contains(t, configs("--describe", "--broker", "1", "--all"), "num.partitions=1 ")

	topics("--delete", "--topic", "managed")
	require.NotContains(t, topics("--list"), "managed")
}

func TestKafkasPerfTestsRun(t *testing.T) {
	t.Parallel()
	const topic, count = "measured", "20000"
	b := startCluster(t)
	b.createPartitioned(t, topic, 3)
	require.Contains(t, b.tool(t, "ProducerPerformance")("--topic", topic, "--num-records", count, "--record-size", "100", "--throughput", "-1"), count+" records sent")
	b.moveToBucket(t, topic)
	require.Contains(t, b.tool(t, "ConsumerPerformance")("--topic", topic, "--num-records", count, "--timeout", "60000"), ", "+count+", ")
	require.Regexp(t, `transaction.version\s.*FinalizedVersionLevel: 2`, b.tool(t, "FeatureCommand")("describe"))
}

func TestKafkaGetOffsetsAndDeleteRecordsReachIntoTheBucket(t *testing.T) {
	const topic = "trimmed"
	t.Parallel()
	b := startCluster(t)
	writer := franz{addr: b.addr}
	records := sampleText(t, "origin:ледник")
	firstLocal, cut := len(records)*3/4, 100
	b.createTopic(t, topic)
	writer.write(t, topic, "none", records[:firstLocal])
	b.moveToBucket(t, topic)
	b.alter(t, []string{topic}, kadm.SetConfig, "local.retention.bytes=-1")
	writer.write(t, topic, "none", records[firstLocal:])

	requireOffset := func(time string, want int) {
		t.Helper()
		got := b.tool(t, "GetOffsetShell")("--topic", topic, "--time", time)
		require.Equal(t, fmt.Sprintf("%s:0:%d\n", topic, want), got, "--time %s", time)
	}
	requireOffset("earliest", 0)
	requireOffset("latest", len(records))
	requireOffset("max-timestamp", len(records)-1)
	requireOffset("earliest-local", firstLocal)
	requireOffset(fmt.Sprint(records[cut].Millis), cut)

	plan := filepath.Join(t.TempDir(), "plan.json")
	content := fmt.Appendf(nil, `{"version": 1, "partitions": [{"topic": %q, "partition": 0, "offset": %d}]}`, topic, cut)
	require.NoError(t, os.WriteFile(plan, content, 0o644))
	require.Contains(t, b.tool(t, "DeleteRecordsCommand")("--offset-json-file", plan), fmt.Sprint("low_watermark: ", cut))
	requireOffset("earliest", cut)
	requireRecords(t, records[cut:], kcat{b.addr}.read(t, topic, int64(cut), len(records)-cut))
}
