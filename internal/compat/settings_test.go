//go:build realparts

package compat

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/localstack/launch"
)

// fromFile prepares a Firn that has nothing but a settings file, moved to its own ports and folder.
func fromFile(t *testing.T, text string) *launch.Firn {
	binary, err := firnBinary()
	require.NoError(t, err)
	firn, err := launch.NewFirn(binary, t.TempDir())
	require.NoError(t, err)
	t.Cleanup(firn.Kill)
	controller, lock, err := launch.ReservePort()
	require.NoError(t, err)
	t.Cleanup(func() { lock.Close() })
	text = regexp.MustCompile(`(localhost)?:9092`).ReplaceAllString(text, firn.Addr)
	text = regexp.MustCompile(`(localhost)?:9093`).ReplaceAllString(text, controller)
	firn.UseFile(writeFile(t, "server.properties", regexp.MustCompile(`/tmp/[\w-]+`).ReplaceAllString(text, firn.DataDir)))
	return firn
}

func requireServing(t *testing.T, firn *launch.Firn) *broker {
	require.NoError(t, firn.Restart(t.Context()))
	b := newBroker(t, firn.Addr, "")
	b.fillBucket(t, "events", 1, 10)
	b.requireNumbered(t, "events", 10)
	return b
}

func TestKafkasStockSettingsStartFirnHoweverTheyWereSaved(t *testing.T) {
	t.Parallel()
	stock, err := os.ReadFile("../config/testdata/kafka4.properties")
	require.NoError(t, err)
	windows := "\uFEFF" + strings.ReplaceAll(string(stock)+"auto.create.topics.enable=TRUE\n", "\n", "  \r\n")
	for _, text := range []string{string(stock), windows} {
		b := requireServing(t, fromFile(t, text))
		configs, err := b.admin.DescribeTopicConfigs(t.Context(), "events")
		require.NoError(t, err)
		values := map[string]string{}
		for _, config := range configs[0].Configs {
			values[config.Key] = config.MaybeValue()
		}
		require.Equal(t, "604800000", values["retention.ms"])
	}
}

func TestAFileFromZooKeepersDaysIsToldWhichLinesToChange(t *testing.T) {
	t.Parallel()
	lines := strings.Split(`broker.id=0
listeners=PLAINTEXT://:9092
port=9092
num.network.threads=3
log.dirs=/tmp/kafka-logs
log.retention.hours=168
inter.broker.protocol.version=2.8
log.message.format.version=2.8
zookeeper.connect=zk1:2181,zk2:2181/kafka
zookeeper.connection.timeout.ms=18000
group.initial.rebalance.delay.ms=0`, "\n")
	err := fromFile(t, strings.Join(lines, "\n")).Restart(t.Context())
	require.ErrorContains(t, err, "Firn keeps its own metadata")
	var named []string
	for _, match := range regexp.MustCompile(`server\.properties:(\d+): ([\w.]+):`).FindAllStringSubmatch(fmt.Sprint(err), -1) {
		named, lines[number(t, match[1])-1] = append(named, match[2]), ""
	}
	require.Equal(t, []string{"port", "zookeeper.connect", "zookeeper.connection.timeout.ms"}, named)
	requireServing(t, fromFile(t, strings.Join(lines, "\n")))
}

func TestSeveralDataFoldersAreRefusedBeforeAnyIsTouched(t *testing.T) {
	t.Parallel()
	firn := fromFile(t, "listeners=PLAINTEXT://:9092\nlog.dirs=/tmp/first,/tmp/second/more")
	require.ErrorContains(t, firn.Restart(t.Context()), "several data folders are not supported")
	require.NoDirExists(t, firn.DataDir)
}
