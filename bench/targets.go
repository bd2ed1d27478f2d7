package main

import (
	"math"
	"slices"
)

const (
	atLeast = "at least"
	atMost  = "at most"
	under   = "under"
)

// target is a promise about Firn's speed or size, beside what was measured.
type target struct {
	what     string
	got      float64
	relation string
	bound    float64
}

func (t target) verdict() string {
	if t.relation == atLeast && t.got >= t.bound || t.relation == atMost && t.got <= t.bound || t.relation == under && t.got < t.bound {
		return "met"
	}
	return "MISSED"
}

// targets lists those that this run has measured.
func targets(r *results) []target {
	var all []target
	judge := func(scenario, metric, relation string, bound float64) {
		all = append(all, target{scenario + " " + metric, r.of(row{scenario, metric}, firn).median(), relation, bound})
	}
	for _, s := range hotScenarios() {
		if s.sync { // Rates are promised for Firn's defaults.
			judge(s.name(), produceRate, atLeast, 1_000_000)
			judge(s.name(), consumeRate, atLeast, 1_000_000)
		}
	}
	for _, s := range hotScenarios() {
		for _, metric := range []string{produceCPU, consumeCPU} {
			judge(s.name(), metric, atMost, r.of(row{s.name(), metric}, kafka).median())
		}
	}
	judge(coldScenario, overMeasured, atLeast, 4)
	// The nominal rate is the stricter base: a real connection also waits for each first byte.
	judge(coldScenario, overNominal, atLeast, 4)
	judge(readyScenario, readyFresh, under, 1)
	judge(readyScenario, readyAfterKill, under, 1)
	judge(offsetsScenario, fetchAfterKill, under, 1)
	judge(offsetsScenario, fetchAfterStop, under, 1)
	judge(offsetsScenario, memoryAfterKill, under, 300)
	judge(offsetsScenario, memoryAfterStop, under, 300)
	for _, s := range replicatedScenarios() {
		judge(s.name(), produceCPU, atMost, r.of(row{s.name(), produceCPU}, kafka).median())
	}
	// A bound on pauses holds for every run, not for the usual one.
	judgeWorst := func(scenario, metric string, bound float64) {
		if runs := r.of(row{scenario, metric}, firn); len(runs) > 0 {
			all = append(all, target{scenario + " " + metric + " (worst run)", slices.Max(runs), atMost, bound})
		}
	}
	judgeWorst(rollingScenario, longestStall, 500)
	judgeWorst(failoverScenario, afterLeader, 3)
	judgeWorst(failoverScenario, afterController, 3)
	judge(moveScenario, moveTime, under, 5)
	judge(moveScenario, moveCopied, atMost, r.of(row{moveScenario, moveLocal}, firn).median())
	// The new replica reads the last segment's index. One chunk of history would be 8 MiB.
	judge(moveScenario, moveDownloaded, under, 8)
	judge(trickleScenario, putRate, atMost, 15)
	judge(trickleScenario, idlePuts, atMost, 0)
	judge(wideScenario, uploadRatio, atMost, 2.1)
	judge(hotTailScenario, uploadRatio, atMost, 1.1)
	// A real restore is a first run, which finds the store's own caches cold.
	judgeWorst(restoreScenario, restoreTime, 30)
	judge(telemetryScenario, rateWithMetrics, atLeast, 0.97)
	judge(siegeScenario, peakMemory, under, 1024)

	var peaks samples
	for _, at := range r.rows {
		if at.metric == peakMemory && at.scenario != siegeScenario {
			peaks = append(peaks, r.of(at, firn)...)
		}
	}
	if len(peaks) > 0 {
		all = append(all, target{"highest " + peakMemory, slices.Max(peaks), under, 300})
	}
	return slices.DeleteFunc(all, func(t target) bool { return math.IsNaN(t.got) || math.IsNaN(t.bound) })
}
