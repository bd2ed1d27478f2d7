package main

import (
	"context"
	"time"
)

// measureReady times a first start, and starts after kill -9 in the midst of a
// well filled disk. Each broker has its default durability.
func (b *bench) measureReady(ctx context.Context) error {
	for _, name := range b.brokers {
		if err := b.readyRuns(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) readyRuns(ctx context.Context, name string) (err error) {
	br, err := b.startBroker(ctx, name)
	if err != nil {
		return err
	}
	defer b.retire(br, readyScenario, &err)
	b.results.add(row{readyScenario, readyFresh}, name, br.readyIn().Seconds())

	progress("%s: giving %s %s", readyScenario, name, &b.readySize)
	w := newWorkload(shape{partitions: 8, batchBytes: bulkShape().batchBytes}, b.readySize)
	t, err := createTopic(ctx, br, readyScenario, w, localSettings(name, name == firn))
	if err != nil {
		return err
	}
	// Each kill follows new records, since a start may have dealt with the old ones for good.
	fresh := t.with(w)
	for run := 1; run <= b.runs; run++ {
		if err := fresh.produce(ctx); err != nil {
			return err
		}
		t.perPartition = fresh.perPartition
		took, err := t.killAndRestart(ctx)
		if err != nil {
			return err
		}
		b.results.add(row{readyScenario, readyAfterKill}, name, took.Seconds())
		progress("%s-run%d %s: %.2f s after kill -9", readyScenario, run, name, took.Seconds())
		fresh.first, fresh.perPartition = t.perPartition, t.perPartition+newWorkload(w.shape, b.size).perPartition
	}
	return t.consume(ctx)
}

// killAndRestart returns how long it takes until every partition answers again.
func (t *topic) killAndRestart(ctx context.Context) (time.Duration, error) {
	t.broker.Kill()
	began := time.Now()
	err := steps(ctx, t.broker.restart, t.awaitAllRecords)
	return time.Since(began), err
}
