package main

import (
	"context"
	"fmt"
)

func (b *bench) measureReady(ctx context.Context) error {
	return alternate(b.runs, b.brokers, func(run int, name string) error { return b.readyRun(ctx, name, run) })
}

// readyRun times a first start, then a start after kill -9 with one run's
// records on local disk. Each broker has its default durability.
func (b *bench) readyRun(ctx context.Context, name string, run int) (err error) {
	br, err := b.startBroker(ctx, name)
	if err != nil {
		return err
	}
	defer b.retire(br, readyScenario, &err)
	fresh := br.readyIn()

	t, err := createTopic(ctx, br, readyScenario, newWorkload(bulkShape(), b.size), localSettings(name, name == firn))
	if err != nil {
		return err
	}
	if err := t.produce(ctx); err != nil {
		return err
	}
	br.Kill()
	if err := br.restart(ctx); err != nil {
		return err
	}
	if err := t.consume(ctx); err != nil {
		return fmt.Errorf("after kill -9: %w", err)
	}
	b.results.add(row{readyScenario, readyFresh}, name, fresh.Seconds())
	b.results.add(row{readyScenario, readyAfterKill}, name, br.readyIn().Seconds())
	progress("%s-run%d %s: %.2f s fresh, %.2f s after kill -9", readyScenario, run, name, fresh.Seconds(), br.readyIn().Seconds())
	return nil
}
