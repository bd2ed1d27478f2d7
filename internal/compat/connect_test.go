//go:build realparts

package compat

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"firn/localstack/launch"
)

// startWorker runs a worker of a Connect cluster, and returns the URL of its API.
func (b *broker) startWorker(t *testing.T) (url string, stop func()) {
	addr, lock, err := launch.ReservePort()
	require.NoError(t, err)
	t.Cleanup(func() { lock.Close() })
	settings := fmt.Sprintf(`bootstrap.servers=%s
listeners=http://%s
group.id=connect
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.storage.StringConverter
plugin.discovery=service_load
exactly.once.source.support=enabled
consumer.isolation.level=read_committed
scheduled.rebalance.max.delay.ms=0
offset.flush.interval.ms=200
offset.storage.partitions=2
status.storage.partitions=2
`, b.addr, addr)
	storage := func(kind string) string {
		return fmt.Sprintf("%s.storage.topic=connect-%[1]s\n%[1]s.storage.replication.factor=-1\n", kind)
	}
	settings += storage("config") + storage("offset") + storage("status")
	return "http://" + addr, daemon(t, "org.apache.kafka.connect.cli.ConnectDistributed", writeFile(t, "worker.properties", settings))
}

// awaitREST repeats a call until it succeeds with some text in its reply.
func awaitREST(t *testing.T, method, url, body, want string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
		require.NoError(c, err)
		req.Header.Set("Content-Type", "application/json")
		resp, err := http.DefaultClient.Do(req)
		require.NoError(c, err)
		defer resp.Body.Close()
		reply, err := io.ReadAll(resp.Body)
		require.NoError(c, err)
		require.Less(c, resp.StatusCode, http.StatusMultipleChoices, "%s", reply)
		require.Contains(c, string(reply), want)
	})
}

func TestConnectWorkersShareConnectorsAndResumeFromTheBucket(t *testing.T) {
	t.Parallel()
	const topic, count = "lines", 1000
	b := startThree(t)
	b.createTopic(t, topic)
	source, sink := writeFile(t, "source.txt", ""), writeFile(t, "sink.txt", "")
	var text strings.Builder
	copyUpTo := func(total int) {
		for n := total - count; n < total; n++ {
			fmt.Fprintln(&text, numbered(n))
		}
		file, err := os.OpenFile(source, os.O_WRONLY, 0)
		require.NoError(t, err)
		_, err = file.WriteString(text.String()) // over what is there, which a reader must not see shrink
		require.NoError(t, err)
		require.NoError(t, file.Close())
		eventually(t, func(c *assert.CollectT) {
			copied, err := os.ReadFile(sink)
			require.NoError(c, err)
			require.True(c, string(copied) == text.String(), "%d of %d bytes", len(copied), text.Len())
		})
	}

	first, stopFirst := b.startWorker(t)
	second, stopSecond := b.startWorker(t)
	awaitREST(t, http.MethodPut, first+"/connectors/in/config", fmt.Sprintf(`{"connector.class": "FileStreamSource", "file": %q, "topic": %q}`, source, topic), "")
	awaitREST(t, http.MethodPut, second+"/connectors/out/config", fmt.Sprintf(`{"connector.class": "FileStreamSink", "file": %q, "topics": %q}`, sink, topic), "")
	copyUpTo(count)
	awaitREST(t, http.MethodGet, second+"/connectors/in/status", "", `"tasks":[{"id":0,"state":"RUNNING"`)

	stopFirst()
	copyUpTo(2 * count)
	stopSecond()

	b.moveToBucket(t, topic, "connect-config", "connect-offset", "connect-status")
	b.startWorker(t)
	copyUpTo(3 * count)
	b.requireNumbered(t, topic, 3*count)
}
