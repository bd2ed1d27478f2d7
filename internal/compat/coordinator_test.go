//go:build realparts

package compat

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"firn/localstack/launch"
)

var againstKafka = flag.Bool("kafka", false, "run the tests of groups and transactions against Apache Kafka")

// startCoordinator is startBroker for the tests of groups and transactions, with their waits cut short.
func startCoordinator(t *testing.T, settings ...string) *broker {
	t.Helper()
	settings = append([]string{"group.initial.rebalance.delay.ms=0", "group.consumer.heartbeat.interval.ms=200"}, settings...)
	if !*againstKafka {
		return startBroker(t, settings...)
	}
	kafka, err := launch.StartKafka(t.Context(), t.TempDir(), append(settings,
		"group.consumer.min.heartbeat.interval.ms=1", "group.consumer.min.session.timeout.ms=1000",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms=500",
		"broker.heartbeat.interval.ms=500", "broker.session.timeout.ms=3000")...)
	require.NoError(t, err)
	t.Cleanup(kafka.Kill)
	b := newBroker(t, kafka.Addr, "")
	b.crash = func() {
		kafka.Kill()
		require.NoError(t, kafka.Restart(t.Context()))
	}
	return b
}

// startThree is startCluster for a test that can be checked against Kafka.
func startThree(t *testing.T, settings ...string) *broker {
	if *againstKafka {
		return startCoordinator(t, settings...)
	}
	return startCluster(t, settings...)
}

// together runs subtests all at once. They mostly wait, so the number of cores is no limit.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// numbered is the value of a topic's nth record, here and in Clients.java. Record n is in
// partition n modulo their number, and a few hundred fill a small segment.
func numbered(n int) string { return fmt.Sprintf("%0200d", n) }

// fillBucket creates a topic of numbered records, none of which is on local disk.
func (b *broker) fillBucket(t *testing.T, topic string, partitions, count int) {
	t.Helper()
	b.createPartitioned(t, topic, int32(partitions))
	b.appendNumbered(t, topic, partitions, 0, count)
	b.moveToBucket(t, topic)
}

func (b *broker) appendNumbered(t *testing.T, topic string, partitions, from, to int) {
	t.Helper()
	ctx, client := franz{addr: b.addr}.connect(t, kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(8<<10))
	var records []*kgo.Record
	for n := from; n < to; n++ {
		records = append(records, &kgo.Record{Topic: topic, Partition: int32(n % partitions), Value: []byte(numbered(n))})
	}
	require.NoError(t, client.ProduceSync(ctx, records...).FirstErr())
}

// readCommitted returns the values in each partition of a topic to which nobody is writing.
func (b *broker) readCommitted(t *testing.T, topic string) [][]string {
	t.Helper()
	ends, err := b.admin.ListEndOffsets(t.Context(), topic)
	require.NoError(t, err)
	require.NoError(t, ends.Error())
	var left int64
	for _, end := range ends[topic] {
		left += min(end.Offset, 1)
	}
	ctx, client := franz{addr: b.addr}.connect(t, kgo.ConsumeTopics(topic), kgo.FetchMaxWait(200*time.Millisecond),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer client.Close()
	values := make([][]string, len(ends[topic]))
	for left > 0 {
		fetches := client.PollFetches(ctx)
		require.NoError(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				values[r.Partition] = append(values[r.Partition], string(r.Value))
			}
			if r.Offset == ends[topic][r.Partition].Offset-1 {
				left--
			}
		}
	}
	return values
}

// requireNumbered requires a topic to hold count numbered records, each once and in order.
func (b *broker) requireNumbered(t *testing.T, topic string, count int) {
	t.Helper()
	partitions, total := b.readCommitted(t, topic), 0
	for p, values := range partitions {
		for i, value := range values {
			if want := i*len(partitions) + p; value != numbered(want) {
				t.Fatalf("partition %d of %s has record %q where %d is due", p, topic, strings.TrimLeft(value, "0"), want)
			}
		}
		total += len(values)
	}
	require.Equal(t, count, total, "records in %s", topic)
}

// requireCommitted requires a group's offsets in a topic to be these, in the order of the partitions.
func (b *broker) requireCommitted(t *testing.T, group, topic string, want ...int64) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	fetched, err := b.admin.FetchOffsets(kadm.RequireStable(ctx), group)
	require.NoError(t, err)
	require.NoError(t, fetched.Error())
	got := slices.Repeat([]int64{-1}, len(fetched[topic]))
	for partition, offset := range fetched[topic] {
		got[partition] = offset.At
	}
	require.Equal(t, want, got, "offsets of group %s", group)
}
