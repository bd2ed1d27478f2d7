package main

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// transactor commits transactions of one record each. Others may share its partition.
type transactor struct {
	*kgo.Client
	topic     *topic
	id        string
	partition int32
	committed int
}

func newTransactor(_ context.Context, t *topic, id string, partition int32) (repeater, error) {
	client, err := newClient(t.broker, kgo.TransactionalID(id), kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	return &transactor{Client: client, topic: t, id: id, partition: partition}, err
}

func (x *transactor) value(n int) string { return fmt.Sprintf("%0*d", valueBytes, n) }

func (x *transactor) repeat(ctx context.Context) error {
	if err := x.BeginTransaction(); err != nil {
		return err
	}
	record := &kgo.Record{Topic: x.topic.name, Partition: x.partition, Key: []byte(x.id), Value: []byte(x.value(x.committed))}
	if err := x.ProduceSync(ctx, record).FirstErr(); err != nil {
		return fmt.Errorf("produce in transaction %s: %w", x.id, err)
	}
	if err := x.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return fmt.Errorf("commit transaction %s: %w", x.id, err)
	}
	x.committed++
	return nil
}

func (x *transactor) verify(ctx context.Context) error {
	reader, err := newClient(x.topic.broker, kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DisableFetchSessions(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{x.topic.name: {x.partition: kgo.NewOffset().AtStart()}}))
	if err != nil {
		return err
	}
	defer reader.Close()
	for read := 0; read < x.committed; {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read transaction %d of %s: %w", read, x.id, err)
		}
		for r := range fetches.RecordsAll() {
			if string(r.Key) != x.id {
				continue
			}
			if string(r.Value) != x.value(read) {
				return fmt.Errorf("transaction %d of %s has the value %s", read, x.id, r.Value)
			}
			read++
		}
	}
	return nil
}
