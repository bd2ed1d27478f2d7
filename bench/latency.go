package main

import (
	"context"
	"fmt"
	"time"
)

// schedule has the workload go at a rate, once its clients have had time to connect.
func (w *workload) schedule(rate float64) {
	w.rate, w.start = rate, time.Now().Add(200*time.Millisecond)
}

// lateness returns a function that notes how long after its time a slab has come, in
// milliseconds. So a stall counts against all that it holds up. The first fifth is a warm-up.
func (w *workload) lateness(into *samples) func(partition int32, offset int64) {
	return func(partition int32, offset int64) {
		if offset-w.first >= (w.perPartition-w.first)/slabRecords/5*slabRecords {
			*into = append(*into, milliseconds(time.Since(w.due(partition, offset))))
		}
	}
}

func latencyName(s shape) string { return latencyScenario + "-" + s.name }

// measureLatency offers each broker, at its default durability, half of what Kafka can take.
func (b *bench) measureLatency(ctx context.Context, brokers []*broker) error {
	if !b.scenarios.MatchString(latencyScenario) {
		return nil
	}
	for _, s := range []shape{narrowShape(), wideShape()} {
		rival := brokers[len(brokers)-1].name // which is Firn only if Kafka is left out
		rate := b.results.of(row{hotScenario{shape: s}.name(), produceRate}, rival).median() / 2 * valueBytes
		err := alternate(b.runs, brokers, func(run int, br *broker) error { return b.latencyRun(ctx, br, s, rate, run) })
		if err != nil {
			return err
		}
	}
	return b.measureSync()
}

func (b *bench) latencyRun(ctx context.Context, br *broker, s shape, rate float64, run int) error {
	name := fmt.Sprint(latencyName(s), "-run", run)
	t, err := createTopic(ctx, br, name, newWorkload(s, byteSize(rate*5*b.duration.Seconds())), localSettings(br.name, br.name == firn))
	if err != nil {
		return err
	}
	var delays samples
	_, err = b.timed(ctx, br, name, func() error {
		t.schedule(rate)
		return together(ctx,
			func(ctx context.Context) error { return t.write(ctx, 0, func(int32, int64) {}) },
			func(ctx context.Context) error { return t.read(ctx, t.lateness(&delays)) })
	})
	if err != nil {
		return err
	}
	b.results.add(row{latencyName(s), latencyP50}, br.name, delays.median())
	b.results.add(row{latencyName(s), latencyP99}, br.name, delays.percentile(0.99))
	progress("%s %s: p99 %s ms at %s records/s", name, br.name, number(delays.percentile(0.99)), number(rate/valueBytes))
	return t.remove(ctx)
}

func together(ctx context.Context, all ...func(context.Context) error) error {
	return each(ctx, all, func(do func(context.Context) error, ctx context.Context) error { return do(ctx) })
}
