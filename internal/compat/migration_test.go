//go:build realparts

package compat

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"firn/localstack/launch"
)

const migrationPage = "../../docs/migration.md"

func TestMirrorMakerMovesTopicsAndGroupsAsTheGuideSays(t *testing.T) {
	t.Parallel()
	const topic, group, partitions, count = "orders", "billing", 2, 3000
	old, err := launch.StartKafka(t.Context(), t.TempDir(), "offsets.topic.num.partitions=1")
	require.NoError(t, err)
	t.Cleanup(old.Kill)
	kafka, firn := newBroker(t, old.Addr, ""), startCluster(t)
	kafka.fillBucket(t, topic, partitions, count)
	kafka.alter(t, []string{topic}, kadm.SetConfig, "max.message.bytes=2000000", "compression.type=lz4")
	offsets := kadm.Offsets{}
	offsets.AddOffset(topic, 0, count/partitions, -1)
	offsets.AddOffset(topic, 1, count/partitions, -1)
	require.NoError(t, kafka.admin.CommitAllOffsets(t.Context(), group, offsets))

	page, err := os.ReadFile(migrationPage)
	require.NoError(t, err)
	settings := regexp.MustCompile("(?s)```properties\n(.*?)```").FindStringSubmatch(string(page))[1]
	settings = strings.NewReplacer("kafka1:9092", kafka.addr, "firn1:9092", firn.addr).Replace(settings)
	settings += "firn.plugin.discovery=service_load\noffset.storage.partitions=1\nstatus.storage.partitions=1\n"
	stop := daemon(t, "org.apache.kafka.connect.mirror.MirrorMaker", writeFile(t, "mm2.properties", settings), "--clusters", "firn")

	firn.awaitCommitted(t, topic, count)
	eventually(t, func(c *assert.CollectT) {
		moved, err := firn.admin.FetchOffsets(t.Context(), group)
		require.NoError(c, err)
		require.Len(c, moved[topic], partitions)
		for _, offset := range moved[topic] {
			require.EqualValues(c, count/partitions, offset.At)
		}
	})
	stop()
	firn.moveToBucket(t, topic)
	firn.requireNumbered(t, topic, count)
	require.Contains(t, firn.tool(t, "ConfigCommand")("--describe", "--topic", topic), "max.message.bytes=2000000")
}

func TestTheGuidesCommandsReplaceThoseOfZooKeepersDays(t *testing.T) {
	t.Parallel()
	b := startCluster(t)
	classes := map[string]string{
		"kafka-topics.sh": "TopicCommand", "kafka-configs.sh": "ConfigCommand", "kafka-get-offsets.sh": "GetOffsetShell",
		"kafka-console-producer.sh": "ConsoleProducer", "kafka-console-consumer.sh": "consumer.ConsoleConsumer",
		"kafka-consumer-groups.sh": "consumer.group.ConsumerGroupCommand", "kafka-leader-election.sh": "LeaderElectionCommand",
		"kafka-reassign-partitions.sh": "reassign.ReassignPartitionsCommand", "kafka-broker-api-versions.sh": "BrokerApiVersionsCommand",
	}
	var printed strings.Builder
	for _, row := range tableUnder(t, migrationPage, "## Old commands") {
		require.Regexp(t, `zookeeper|broker-list`, row[0])
		words := strings.Fields(strings.ReplaceAll(strings.Trim(row[1], "`"), "firn1:9092", b.addr))
		require.Contains(t, classes, words[0])
		printed.WriteString(runTool(t, "hello\n", classes[words[0]], words[1:]...))
	}
	for _, want := range []string{
		`Created topic orders`, `Completed updating config for topic orders`, `PartitionCount: 3.*retention.ms=86400000`, `\nhello\n`,
		`orders:\d:1\n`, `billing +orders +\d +1 +1 +0`, `No partition reassignments found`, `\(id: 3 rack: null`,
	} {
		require.Regexp(t, want, printed.String())
	}
}
