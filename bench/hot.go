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
	// replicated is for a cluster, in which every node holds every partition.
	replicated bool
}

func hotShapes() []shape {
	return []shape{narrowShape(), bulkShape(), wideShape()}
}

func narrowShape() shape { return shape{"1x16k", 1, 16 << 10} }
func wideShape() shape   { return shape{"128x16k", 128, 16 << 10} }

func hotScenarios() []hotScenario {
	var scenarios []hotScenario
	for _, s := range hotShapes() {
		scenarios = append(scenarios, hotScenario{shape: s, sync: true}, hotScenario{shape: s})
	}
	return scenarios
}

func (s hotScenario) name() string {
	name := s.shape.name
	if s.replicated {
		name = "cluster-" + name
	}
	if s.sync {
		return name + "-sync"
	}
	return name + "-nosync"
}

// create makes a topic for size bytes, counting every replica.
func (s hotScenario) create(ctx context.Context, br *broker, name string, size byteSize) (*topic, error) {
	if s.replicated {
		return createReplicated(ctx, br, name, newWorkload(s.shape, size/clusterSize), s.sync)
	}
	return createTopic(ctx, br, name, newWorkload(s.shape, size), localSettings(br.name, s.sync))
}

// chosen keeps the scenarios that -scenarios asks for.
func (b *bench) chosen(scenarios []hotScenario) []hotScenario {
	return slices.DeleteFunc(scenarios, func(s hotScenario) bool { return !b.scenarios.MatchString(s.name()) })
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
	scenarios := b.chosen(hotScenarios())
	if b.scenarios.MatchString(latencyScenario) || b.scenarios.MatchString(toolsScenario) {
		scenarios = slices.DeleteFunc(hotScenarios(), func(s hotScenario) bool { return s.sync && !slices.Contains(scenarios, s) })
	}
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
		brokers = append(brokers, br)
	}
	if err := b.compareHot(ctx, brokers, scenarios); err != nil {
		return err
	}
	// These two need the brokers warm, and the first needs Kafka's peak rate.
	if err := b.measureLatency(ctx, brokers); err != nil {
		return fmt.Errorf("%s: %w", latencyScenario, err)
	}
	return b.measureTools(ctx, brokers)
}

func (b *bench) compareHot(ctx context.Context, brokers []*broker, scenarios []hotScenario) error {
	for _, br := range brokers {
		if err := b.warm(ctx, br, scenarios); err != nil {
			return fmt.Errorf("warm %s up: %w", br.name, err)
		}
	}
	for _, s := range scenarios {
		err := alternate(b.runs, brokers, func(run int, br *broker) error { return b.hotRun(ctx, br, s, s.name(), run) })
		if err == nil && s.shape == bulkShape() && s.sync && !s.replicated {
			err = b.measureProduceFloor()
		}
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
	began, length := time.Now(), b.warmUp
	if len(scenarios) > 0 && scenarios[0].replicated {
		length *= 2 // each node compiles for itself, on the same cores
	}
	for i := 0; i < len(scenarios) || br.name == kafka && time.Since(began) < length; i++ {
		s := scenarios[i%len(scenarios)]
		t, err := s.create(ctx, br, fmt.Sprint("warm", i), b.size/4)
		if err != nil {
			return err
		}
		if err := steps(ctx, t.produce, t.consume, t.remove); err != nil {
			return err
		}
	}
	return nil
}

// hotRun reports its results under label.
func (b *bench) hotRun(ctx context.Context, br *broker, s hotScenario, label string, run int) error {
	name := fmt.Sprint(label, "-run", run)
	t, err := s.create(ctx, br, name, b.size)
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
	b.results.add(row{label, produceRate}, br.name, t.recordRate(in))
	b.results.add(row{label, produceCPU}, br.name, t.cpuPerGiB(in))
	if !s.replicated { // Replicas play no part in reading.
		b.results.add(row{label, consumeRate}, br.name, t.recordRate(out))
		b.results.add(row{label, consumeCPU}, br.name, t.cpuPerGiB(out))
	}
	if br.name == firn && s.sync && !s.replicated {
		floor, err := t.sendfileFloor()
		if err != nil {
			return fmt.Errorf("the floor of a consume: %w", err)
		}
		b.results.add(row{label, sendfileCPU}, firn, t.cpuPerGiB(floor))
	}
	progress("%s %s: %s records/s in, %s out", name, br.name, number(t.recordRate(in)), number(t.recordRate(out)))
	return t.remove(ctx)
}
