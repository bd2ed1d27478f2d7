package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// hotScenario produces to local disk and reads the records straight back.
type hotScenario struct {
	shape shape
	// sync says whether both brokers sync before they acknowledge, or neither.
	sync bool
}

func hotShapes() []shape {
	return []shape{{"1x16k", 1, 16 << 10}, bulkShape(), {"128x16k", 128, 16 << 10}}
}

func hotScenarios() []hotScenario {
	var scenarios []hotScenario
	for _, s := range hotShapes() {
		scenarios = append(scenarios, hotScenario{s, true}, hotScenario{s, false})
	}
	return scenarios
}

func (s hotScenario) name() string {
	if s.sync {
		return s.shape.name + "-sync"
	}
	return s.shape.name + "-nosync"
}

// localSettings are the settings of a topic that stays on local disk.
func localSettings(brokerName string, sync bool) map[string]string {
	switch {
	case brokerName == kafka && sync:
		return map[string]string{"flush.messages": "1"}
	case brokerName == kafka:
		return nil
	case sync:
		return map[string]string{"remote.storage.enable": "false"}
	default:
		return map[string]string{"remote.storage.enable": "false", "sync.before.ack": "false"}
	}
}

func (b *bench) measureHot(ctx context.Context) (err error) {
	scenarios := slices.DeleteFunc(hotScenarios(), func(s hotScenario) bool { return !b.scenarios.MatchString(s.name()) })
	if len(scenarios) == 0 {
		return nil
	}
	var brokers []*broker
	for _, name := range b.brokers {
		var br *broker
		if br, err = b.startBroker(ctx, name); err != nil {
			return err
		}
		defer b.retire(br, "all hot runs", &err)
		if err := b.warm(ctx, br, scenarios); err != nil {
			return fmt.Errorf("warm %s up: %w", name, err)
		}
		brokers = append(brokers, br)
	}
	for _, s := range scenarios {
		err := alternate(b.runs, brokers, func(run int, br *broker) error { return b.hotRun(ctx, br, s, run) })
		if err != nil {
			return fmt.Errorf("%s: %w", s.name(), err)
		}
	}
	return nil
}

// warm gives a broker each scenario once, and Kafka more of the same for as
// long as its compiler needs.
func (b *bench) warm(ctx context.Context, br *broker, scenarios []hotScenario) error {
	progress("warming %s up", br.name)
	began := time.Now()
	for i := 0; i < len(scenarios) || br.name == kafka && time.Since(began) < b.warmUp; i++ {
		s := scenarios[i%len(scenarios)]
		t, err := createTopic(ctx, br, fmt.Sprint("warm", i), newWorkload(s.shape, b.size/4), localSettings(br.name, s.sync))
		if err != nil {
			return err
		}
		for _, step := range []func(context.Context) error{t.produce, t.consume, t.remove} {
			if err := step(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) hotRun(ctx context.Context, br *broker, s hotScenario, run int) error {
	name := fmt.Sprint(s.name(), "-run", run)
	t, err := createTopic(ctx, br, name, newWorkload(s.shape, b.size), localSettings(br.name, s.sync))
	if err != nil {
		return err
	}
	in, err := b.timed(ctx, br, name+"-produce", func() error { return t.produce(ctx) })
	if err != nil {
		return err
	}
	if err := t.awaitAllRecords(ctx); err != nil {
		return err
	}
	out, err := b.timed(ctx, br, name+"-consume", func() error { return t.consume(ctx) })
	if err != nil {
		return err
	}
	b.results.add(row{s.name(), produceRate}, br.name, t.recordRate(in))
	b.results.add(row{s.name(), produceCPU}, br.name, t.cpuPerGiB(in))
	b.results.add(row{s.name(), consumeRate}, br.name, t.recordRate(out))
	b.results.add(row{s.name(), consumeCPU}, br.name, t.cpuPerGiB(out))
	progress("%s %s: %s records/s in, %s out", name, br.name, number(t.recordRate(in)), number(t.recordRate(out)))
	return t.remove(ctx)
}
