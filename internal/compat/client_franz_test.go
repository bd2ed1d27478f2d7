//go:build realparts

package compat

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
)

// franz is franz-go, speaking the protocol of a Kafka release if one is named.
type franz struct {
	addr     string
	release  string
	versions *kversion.Versions
}

func (f franz) String() string { return "franz-go" + f.release }

func (f franz) connect(t *testing.T, opts ...kgo.Opt) (context.Context, *kgo.Client) {
	t.Helper()
	if f.versions != nil {
		opts = append(opts, kgo.MaxVersions(f.versions))
	}
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(f.addr))...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx, client
}

func (f franz) write(t *testing.T, topic, codec string, records []record) {
	t.Helper()
	compression := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[codec]
	ctx, client := f.connect(t, kgo.ProducerBatchCompression(compression), kgo.ProducerBatchMaxBytes(16<<10))

	var out []*kgo.Record
	for _, r := range records {
		var headers []kgo.RecordHeader
		for header := range strings.SplitSeq(r.Headers, ",") {
			if name, value, ok := strings.Cut(header, ":"); ok {
				headers = append(headers, kgo.RecordHeader{Key: name, Value: toBytes(value)})
			}
		}
		out = append(out, &kgo.Record{
			Topic: topic, Key: toBytes(r.Key), Value: toBytes(r.Value), Headers: headers, Timestamp: time.UnixMilli(r.Millis),
		})
	}
	require.NoError(t, client.ProduceSync(ctx, out...).FirstErr())
}

func (f franz) read(t *testing.T, topic string, offset int64, n int) []record {
	t.Helper()
	ctx, client := f.connect(t, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(offset)}}))
	defer client.Close() // Now, or it would go on fetching.

	var records []record
	for len(records) < n {
		fetches := client.PollRecords(ctx, n-len(records))
		require.NoError(t, fetches.Err(), "after %d of %d records", len(records), n)
		for r := range fetches.RecordsAll() {
			require.Equal(t, offset+int64(len(records)), r.Offset)
			var headers []string
			for _, h := range r.Headers {
				headers = append(headers, h.Key+":"+toText(h.Value))
			}
			records = append(records, record{toText(r.Key), toText(r.Value), strings.Join(headers, ","), r.Timestamp.UnixMilli()})
		}
	}
	return records
}

func (f franz) offsetsAt(t *testing.T, topic string, millis ...int64) []int64 {
	t.Helper()
	ctx, client := f.connect(t)
	var offsets []int64
	for _, at := range millis {
		listed, err := kadm.NewClient(client).ListOffsetsAfterMilli(ctx, at, topic)
		require.NoError(t, err)
		require.NoError(t, listed.Error())
		offsets = append(offsets, listed[topic][0].Offset)
	}
	return offsets
}

func driveFranz(t *testing.T, words ...string) (printed string) {
	verb, f, topic, args := words[0], franz{addr: words[1]}, words[2], words[3:]
	switch verb {
	case "produce":
		for i, codec := range args[1:] {
			var records []record
			for n := i * perCodec; n < (i+1)*perCodec; n++ {
				records = append(records, record{Value: numbered(n), Millis: number(t, args[0]) + 10*int64(n)})
			}
			f.write(t, topic, codec, records)
		}
		return ""
	case "consume":
		ctx, member := f.connect(t, kgo.ConsumerGroup(topic), kgo.ConsumeTopics(topic))
		defer member.Close()
		for range number(t, args[0]) {
			fetches := member.PollRecords(ctx, 1)
			require.NoError(t, fetches.Err())
			printed += string(fetches.Records()[0].Value) + "\n"
		}
		require.NoError(t, member.CommitUncommittedOffsets(ctx))
		return fmt.Sprint(printed, f.offsetsAt(t, topic, number(t, args[1]))[0])
	}
	// Only a member's offsets can go in a transaction, so it reads its own aborted record.
	session, err := kgo.NewGroupTransactSession(kgo.SeedBrokers(f.addr), kgo.TransactionalID(topic),
		kgo.ConsumerGroup(topic), kgo.ConsumeTopics(topic), kgo.DefaultProduceTopic(topic), kgo.FetchMaxWait(100*time.Millisecond))
	require.NoError(t, err)
	defer session.Close()
	ctx, reader := f.connect(t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	for _, value := range []string{"aborted", "committed"} {
		commit := value == "committed"
		if commit {
			require.NoError(t, session.PollRecords(ctx, 1).Err())
		}
		require.NoError(t, session.Begin())
		require.NoError(t, session.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr())
		committed, err := session.End(ctx, kgo.TransactionEndTry(commit))
		require.NoError(t, err)
		require.Equal(t, commit, committed)
	}
	fetches := reader.PollRecords(ctx, 1)
	require.NoError(t, fetches.Err())
	return string(fetches.Records()[0].Value)
}
