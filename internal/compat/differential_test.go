//go:build realparts

package compat

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/internal/config"
	"firn/localstack/launch"
)

var scriptSeed = flag.Uint64("seed", 1, "decides the records and the order of the differential test")

const compatibilityPage = "../../docs/compatibility.md"

// script is all that both sides are asked. A case whose name starts with a row of the
// compatibility page must be answered differently, and any other alike.
func script() []func(*side) {
	return slices.Concat(recordScript(), topicScript(), clusterScript(), groupScript(), transactionScript(), securityScript())
}

func TestFirnAnswersAsKafkaDoes(t *testing.T) {
	t.Parallel()
	common := []string{
		"offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1", "default.replication.factor=3", "min.insync.replicas=2",
		"group.consumer.heartbeat.interval.ms=5000", "group.consumer.assignment.interval.ms=0", "group.consumer.assignor.offload.enable=false",
	}
	nodes, err := launch.StartKafkaCluster(t.Context(), t.TempDir(), 3, append(common,
		"controller.quorum.append.linger.ms=0", "group.coordinator.append.linger.ms=0", "replica.fetch.backoff.ms=10", "replica.fetch.wait.max.ms=20")...)
	require.NoError(t, err)
	var kafkaAddrs []string
	for _, node := range nodes {
		t.Cleanup(node.Kill)
		kafkaAddrs = append(kafkaAddrs, node.Addr)
	}
	cluster := startCluster(t, append(common, "log.segment.bytes=4096", "auto.leader.rebalance.enable=false")...)

	epoch := time.Now().Add(-time.Hour).UnixMilli()
	firn, kafka := newSide(cluster.addrs, epoch), newSide(kafkaAddrs, epoch)
	firn.tier = func(topic string) { cluster.moveToBucket(firn.t, topic) }
	kafka.lags = true
	firn.own, kafka.own = advertisedBy(t, firn.addrs[0]), advertisedBy(t, kafka.addrs[0])
	firn.tried, kafka.tried = firn.own, firn.own
	together(t, map[string]func(*testing.T){"firn": firn.play, "kafka": kafka.play})
	if t.Failed() {
		return
	}

	requireEverySettingKnown(t, kafka)

	untried := map[string]bool{}
	for key, versions := range firn.own {
		for version := versions.MinVersion; version <= versions.MaxVersion; version++ {
			untried[fmt.Sprint(kmsg.NameForKey(key), " v", version)] = true
		}
	}
	require.Len(t, kafka.transcript, len(firn.transcript))
	intended, shown := intendedDifferences(t), map[string]bool{}
	surprises := map[string][]int16{}
	for i, ours := range firn.transcript {
		theirs := kafka.transcript[i]
		delete(untried, fmt.Sprint(ours.request, " v", ours.version))
		row, _, _ := strings.Cut(ours.name, ": ")
		switch cells, listed := intended[row]; {
		case slices.Equal(ours.reply, theirs.reply):
		case listed && fits(ours.reply, cells[0]) && fits(theirs.reply, cells[1]):
			shown[row] = true
		default:
			report := fmt.Sprintf("%s, %s\n firn: %s\nkafka: %s", ours.request, ours.name, onlyIn(ours.reply, theirs.reply), onlyIn(theirs.reply, ours.reply))
			surprises[report] = append(surprises[report], ours.version)
		}
	}
	for _, report := range slices.Sorted(maps.Keys(surprises)) {
		t.Errorf("with -seed %d, in versions %v of %s", *scriptSeed, slices.Sorted(slices.Values(surprises[report])), report)
	}
	assert.Empty(t, untried, "advertised versions that the script leaves out")
	assert.ElementsMatch(t, slices.Collect(maps.Keys(intended)), slices.Collect(maps.Keys(shown)), "listed differences, and those that showed")
	t.Logf("compared %d replies", len(firn.transcript))
}

// requireEverySettingKnown requires that Firn honours, ignores or refuses by name whatever Kafka can be set to.
func requireEverySettingKnown(t *testing.T, kafka *side) {
	kafka.t = t
	defer kafka.hangUp(1)
	of := func(kind kmsg.ConfigResourceType, name string) []kmsg.DescribeConfigsResponseResourceConfig {
		return ask[*kmsg.DescribeConfigsResponse](kafka, 1, describeConfigs(kind, name)).Resources[0].Configs
	}
	for _, setting := range of(ofTopic, kafka.history.name) {
		_, err := config.AlterTopic(nil, []config.Edit{{Name: setting.Name, Value: cmp.Or(setting.Value, new(""))}})
		assert.NoError(t, err)
	}
	for _, setting := range of(ofBroker, "1") {
		_, err := config.Load(config.Sources{Set: []string{setting.Name + "=" + *cmp.Or(setting.Value, new(""))}})
		assert.NotContains(t, fmt.Sprint(err), "unknown setting")
	}
}

// intendedDifferences returns what the page says of Firn and of Kafka, by case.
func intendedDifferences(t *testing.T) map[string][]string {
	rows := map[string][]string{}
	for _, cells := range tableUnder(t, compatibilityPage, "## Differences") {
		rows[cells[0]] = cells[1:]
	}
	return rows
}

// tableUnder returns the rows of the first table after a heading.
func tableUnder(t *testing.T, page, heading string) (rows [][]string) {
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(text), heading+"\n")
	table := regexp.MustCompile(`(?m)^\|-.*\n((?:\|.*\n)+)`).FindStringSubmatch(section)
	require.NotNil(t, table, "%s has no table under %q", page, heading)
	for line := range strings.Lines(table[1]) {
		rows = append(rows, strings.Split(strings.Trim(line, "| \n"), " | "))
	}
	return rows
}

// fits reports whether a reply has the outcome that a cell of the page names, if it names one.
func fits(reply []string, cell string) bool {
	outcome := regexp.MustCompile("`([A-Z_]+)`|^(" + closed + ")|^(Accepted)").FindStringSubmatch(cell)
	switch text := strings.Join(reply, "\n"); {
	case outcome == nil:
		return true
	case outcome[3] != "":
		return !regexp.MustCompile(`ErrorCode=[A-Z]|` + closed).MatchString(text)
	default:
		return strings.Contains(text, outcome[1]+outcome[2])
	}
}

func onlyIn(these, others []string) string {
	lines := slices.DeleteFunc(slices.Clone(these), func(line string) bool { return slices.Contains(others, line) })
	return fmt.Sprintf("%.500s", strings.Join(lines, "; "))
}
