package main

import (
	"context"
	"fmt"
)

// pairsPerRun is high because the effect that is looked for is smaller than the noise of one pair.
const pairsPerRun = 15

// measureTelemetry runs a Firn with its default metrics beside one with none, on the
// work that makes the most requests a second. Each pair of runs gives one ratio.
func (b *bench) measureTelemetry(ctx context.Context) (err error) {
	var sides []*broker
	for _, env := range [][]string{nil, {"OTEL_SDK_DISABLED=true"}} {
		var br *broker
		if br, err = b.startFirn(ctx, env); err != nil {
			return err
		}
		defer b.retire(br, telemetryScenario, &err)
		sides = append(sides, br)
	}
	costs := map[*broker]cost{}
	return alternate(pairsPerRun*b.runs, sides, func(run int, br *broker) error {
		t, err := hotScenario{shape: narrowShape()}.create(ctx, br, fmt.Sprint(telemetryScenario, run), b.size/4)
		if err != nil {
			return err
		}
		if costs[br], err = b.timed(ctx, br, "", func() error { return t.produce(ctx) }); err != nil {
			return err
		}
		if with, without := costs[sides[0]], costs[sides[1]]; len(costs) == len(sides) {
			b.results.add(row{telemetryScenario, rateWithMetrics}, firn, without.elapsed.Seconds()/with.elapsed.Seconds())
			b.results.add(row{telemetryScenario, cpuWithMetrics}, firn, with.brokerCPU.Seconds()/without.brokerCPU.Seconds())
			clear(costs)
		}
		if err := t.consume(ctx); err != nil {
			return err
		}
		return t.remove(ctx)
	})
}
