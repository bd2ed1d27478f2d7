//go:build realparts

package compat

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestClientsReadACompactedTopicInEveryCodecFromTheBucket(t *testing.T) {
	t.Parallel()
	const topic, keys = "compacted", 300
	b := startBroker(t)
	_, err := b.admin.CreateTopic(t.Context(), 1, 1, nil, topic)
	require.NoError(t, err)

	// Each batch loses every other record, and what is left fills several blocks of its codec.
	var want []string
	var end int64
	for i, codec := range []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	} {
		ctx, client := franz{addr: b.addr}.connect(t, kgo.ProducerBatchCompression(codec), kgo.ManualFlushing())
		add := func(key string, value []byte) {
			headers := []kgo.RecordHeader{{Key: "codec", Value: []byte(codecs()[i])}}
			client.Produce(ctx, &kgo.Record{Topic: topic, Key: []byte(key), Value: value, Headers: headers}, nil)
			end++
		}
		for k := range keys {
			key, value := fmt.Sprint(codecs()[i], k), strings.Repeat(fmt.Sprint("firn", k), 100)
			add(key, []byte("superseded"))
			want = append(want, fmt.Sprintf("Offset:%d\tcodec:%s\t%s\t%s", end, codecs()[i], key, value))
			add(key, []byte(value))
		}
		require.NoError(t, client.Flush(ctx))
		add("deleted", []byte("value")) // so that the log ends in a gap
		add("deleted", nil)
		require.NoError(t, client.Flush(ctx))
	}
	b.awaitOffset(t, b.admin.ListEndOffsets, topic, end)
	b.moveToBucket(t, topic)
	b.alter(t, []string{topic}, kadm.SetConfig, "cleanup.policy=compact", "delete.retention.ms=0")

	stored := map[string]int{}
	for deadline, total := time.Now().Add(patience), 0; total != len(want); time.Sleep(100 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the topic still has %d records", total)
		clear(stored)
		total = 0
		for _, batch := range b.fetchBatches(t, topic, 0, end) {
			stored[codecs()[batch.Attributes&7]] += int(batch.NumRecords)
			total += int(batch.NumRecords)
		}
	}
	for _, codec := range codecs() {
		require.Equal(t, keys, stored[codec], codec)
	}

	lines := func(out string) []string { return strings.Split(strings.TrimSuffix(out, "\n"), "\n") }
	// With -e kcat ends only when its position has reached the log's end.
	readKcat := func(offset int64) string {
		return run(t, "", "kcat", "-C", "-q", "-e", "-b", b.addr, "-t", topic, "-p", "0", "-o", fmt.Sprint(offset),
			"-X", "check.crcs=true", "-f", `Offset:%o\t%h\t%k\t%s\n`)
	}
	require.Equal(t, want, lines(strings.ReplaceAll(readKcat(0), "codec=", "codec:")))
	require.Empty(t, readKcat(end-2))

	franz{addr: b.addr}.write(t, topic, "none", []record{{Key: "after", Value: "the gap", Headers: "codec:none", Millis: time.Now().UnixMilli()}})
	want = append(want, fmt.Sprintf("Offset:%d\tcodec:none\tafter\tthe gap", end))
	require.Equal(t, want, lines(runTool(t, "", "consumer.ConsoleConsumer", "--bootstrap-server", b.addr, "--topic", topic,
		"--partition", "0", "--offset", "earliest", "--max-messages", fmt.Sprint(len(want)),
		"--formatter-property", "print.offset=true", "--formatter-property", "print.headers=true", "--formatter-property", "print.key=true")))
}
