package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// slabRecords is a little under one 16 KiB batch.
	slabRecords = 128
	// slabCount bounds what is in flight: about 13 MiB, enough for five
	// pipelined requests with a full batch for each of 128 partitions.
	slabCount = 1024
)

// slab is a run of records for one partition, reused once all are acknowledged.
// Allocating each record would make the client the bottleneck.
type slab struct {
	records [slabRecords]kgo.Record
	values  [slabRecords][valueBytes]byte
	pending atomic.Int32
	promise func(*kgo.Record, error)
}

// produce writes the topic's workload, idempotently and with acks=all, and
// returns once all of it is acknowledged.
func (t *topic) produce(ctx context.Context) error {
	return t.write(ctx, 50*time.Millisecond, func(int32, int64) {}) // Long enough for every batch to fill.
}

// write is produce, and tells of each slab that has been acknowledged.
func (t *topic) write(ctx context.Context, linger time.Duration, acked func(partition int32, offset int64)) error {
	client, err := newClient(t.broker,
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(t.batchBytes),
		kgo.ProducerLinger(linger),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MaxBufferedRecords(2*slabCount*slabRecords),
	)
	if err != nil {
		return err
	}
	defer client.Close()

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	free := newSlabs(fail, acked)
	for offset := t.first; offset < t.perPartition; offset += slabRecords {
		for partition := range int32(t.partitions) {
			if t.rate > 0 {
				time.Sleep(time.Until(t.due(partition, offset)))
			}
			select {
			case s := <-free:
				t.send(ctx, client, s, partition, offset)
			case <-ctx.Done():
				return fmt.Errorf("produce to %s: %w", t.name, context.Cause(ctx))
			}
		}
	}
	if err := client.Flush(ctx); err != nil || ctx.Err() != nil {
		return fmt.Errorf("produce to %s: %w", t.name, context.Cause(ctx))
	}
	return nil
}

// newSlabs returns a channel to which each slab comes back when it is free.
func newSlabs(fail func(error), acked func(partition int32, offset int64)) <-chan *slab {
	free := make(chan *slab, slabCount)
	for range slabCount {
		s := new(slab)
		s.promise = func(r *kgo.Record, err error) {
			if err != nil {
				fail(err)
			}
			if s.pending.Add(-1) == 0 {
				acked(r.Partition, r.Offset-slabRecords+1)
				free <- s
			}
		}
		free <- s
	}
	return free
}

func (t *topic) send(ctx context.Context, client *kgo.Client, s *slab, partition int32, offset int64) {
	stamp := t.timeOf(offset)
	s.pending.Store(slabRecords)
	for i := range slabRecords {
		value := s.values[i][:]
		t.fill(value, partition, offset+int64(i))
		s.records[i] = kgo.Record{Topic: t.name, Partition: partition, Value: value, Timestamp: stamp}
		client.Produce(ctx, &s.records[i], s.promise)
	}
}
