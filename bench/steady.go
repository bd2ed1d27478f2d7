package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The steady load, as the legend states it.
const (
	steadyProducers = 2 * clusterSize
	steadyTick      = 10 * time.Millisecond
	recordsPerTick  = 10
	// steadyRetry is the Java client's first pause. franz-go's grows from 250 ms
	// to 5 s, which would be measured instead of the brokers.
	steadyRetry = 100 * time.Millisecond
)

// receipt says when the records of one tick were sent and acknowledged.
type receipt struct{ sent, acked time.Time }

// receipts are those of one producer, in order.
type receipts []receipt

// resumed is when the first record that was sent after a moment was acknowledged.
func (r receipts) resumed(after time.Time) (time.Time, bool) {
	i, _ := slices.BinarySearchFunc(r, after, func(r receipt, at time.Time) int { return r.sent.Compare(at) })
	if i == len(r) {
		return time.Time{}, false
	}
	return r[i].acked, true
}

// stall is the longest gap between acknowledgements that ended after a moment.
func (r receipts) stall(after time.Time) (longest time.Duration) {
	for i := 1; i < len(r); i++ {
		if r[i].acked.After(after) {
			longest = max(longest, r[i].acked.Sub(r[i-1].acked))
		}
	}
	return longest
}

// steadyLoad has a producer for each partition, which keeps its pace whatever the brokers do.
type steadyLoad struct {
	*topic
	mu       sync.Mutex
	receipts [steadyProducers]receipts
}

// underLoad calls disturb while a new topic takes a steady load, and then reads
// that back. Each broker has its default durability.
func underLoad(ctx context.Context, br *broker, name string, disturb func(context.Context, *steadyLoad) error) error {
	t, err := createReplicated(ctx, br, name, newWorkload(shape{partitions: steadyProducers}, 0), br.name == firn)
	if err == nil {
		err = (&steadyLoad{topic: t}).during(ctx, disturb)
	}
	if err == nil {
		err = steps(ctx, t.awaitAllRecords, t.consume, t.remove)
	}
	if err != nil {
		return fmt.Errorf("%s on %s: %w", name, br.name, err)
	}
	return nil
}

func (l *steadyLoad) during(ctx context.Context, disturb func(context.Context, *steadyLoad) error) (err error) {
	clients := make([]*kgo.Client, steadyProducers)
	for i := range clients {
		clients[i], err = newClient(l.broker,
			kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerBatchCompression(kgo.NoCompression()),
			kgo.ProducerLinger(0),
			kgo.RetryBackoffFn(func(int) time.Duration { return steadyRetry }),
			kgo.MaxBufferedRecords(1<<20), // One stalled producer must not hold the others up.
		)
		if err != nil {
			return err
		}
		defer clients[i].Close()
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	disturbed := make(chan struct{})
	go func() {
		defer close(disturbed)
		_, err := l.awaitWrites(ctx, time.Now())
		if err == nil {
			err = disturb(ctx, l)
		}
		if err != nil {
			fail(err)
		}
	}()
	for ticks := time.Tick(steadyTick); ; l.perPartition += recordsPerTick {
		select {
		case <-ticks:
			for partition, client := range clients {
				l.send(ctx, client, int32(partition), fail)
			}
		case <-disturbed:
			err := each(ctx, clients, (*kgo.Client).Flush)
			return cmp.Or(context.Cause(ctx), err)
		}
	}
}

func (l *steadyLoad) send(ctx context.Context, client *kgo.Client, partition int32, fail func(error)) {
	sent := time.Now()
	for i := range int64(recordsPerTick) {
		record := &kgo.Record{Topic: l.name, Partition: partition, Value: make([]byte, valueBytes)}
		l.fill(record.Value, partition, l.perPartition+i)
		client.Produce(ctx, record, func(_ *kgo.Record, err error) {
			if err != nil {
				fail(fmt.Errorf("produce to partition %d: %w", partition, err))
			} else if i == 0 {
				l.mu.Lock()
				defer l.mu.Unlock()
				l.receipts[partition] = append(l.receipts[partition], receipt{sent, time.Now()})
			}
		})
	}
}

// awaitWrites returns how long after a moment the last producer had a record acknowledged that it sent since.
func (l *steadyLoad) awaitWrites(ctx context.Context, since time.Time) (took time.Duration, err error) {
	err = await(ctx, "every producer to write", func() (bool, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		for partition, r := range &l.receipts {
			at, ok := r.resumed(since)
			if !ok {
				return false, fmt.Errorf("partition %d acknowledges nothing", partition)
			}
			took = max(took, at.Sub(since))
		}
		return true, nil
	})
	return took, err
}

func (l *steadyLoad) longestStall(since time.Time) (longest time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range &l.receipts {
		longest = max(longest, r.stall(since))
	}
	return longest
}
