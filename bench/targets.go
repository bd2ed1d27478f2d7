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
func targets(r *results, partitions int) []target {
	var all []target
	judge := func(scenario, metric, relation string, bound float64) {
		all = append(all, target{scenario + " " + metric, r.of(row{scenario, metric}, firn).median(), relation, bound})
	}
	ours := func(scenario, metric string) float64 { return r.of(row{scenario, metric}, firn).median() }
	theirs := func(scenario, metric string) float64 { return r.of(row{scenario, metric}, kafka).median() }
	// A bound on pauses or requests holds for every run, not for the usual one.
	judgeWorst := func(scenario, metric string, bound float64) {
		if runs := r.of(row{scenario, metric}, firn); len(runs) > 0 {
			all = append(all, target{scenario + " " + metric + " (worst run)", slices.Max(runs), atMost, bound})
		}
	}

	for _, s := range []shape{narrowShape(), wideShape()} {
		judge(hotScenario{shape: s, sync: true}.name(), produceRate, atLeast, theirs(hotScenario{shape: s}.name(), produceRate))
		judge(latencyName(s), latencyP99, atMost, theirs(latencyName(s), latencyP99)+2*ours(floorScenario, syncTime))
		for _, replicated := range []bool{false, true} {
			name := hotScenario{shape: s, replicated: replicated}.name()
			judge(name, produceCPU, atMost, theirs(name, produceCPU)/2)
			judge(name, produceRate, atLeast, theirs(name, produceRate))
		}
	}
	wide := hotScenario{shape: wideShape(), sync: true}.name()
	judge(wide, produceRate, atLeast, 3*theirs(wide, produceRate))
	// Noise only ever raises a floor, which would flatter Firn.
	if floor := r.of(row{floorScenario, produceCPU}, firn); len(floor) > 0 {
		judge(hotScenario{shape: bulkShape(), sync: true}.name(), produceCPU, atMost, 1.25*slices.Min(floor))
	}
	for _, s := range hotShapes() {
		name := hotScenario{shape: s, sync: true}.name()
		judge(name, consumeRate, atLeast, theirs(hotScenario{shape: s}.name(), consumeRate))
		judge(name, consumeCPU, atMost, 1.5*ours(name, sendfileCPU))
	}
	for _, s := range rateScenarios() {
		judge(s.row(true).scenario, s.metric, atLeast, 1.5*theirs(s.row(true).scenario, s.metric))
	}
	for _, name := range []string{coldScenario, wideColdScenario} {
		judge(name, overPipeline, atLeast, 0.85)
		judge(name, amplification, atMost, 1.1)
	}
	judge(coldScenario, sharedGets, atMost, 1.2)
	judgeWorst(coldScenario, seekGets, 2)
	judge(coldScenario, besideReplay, atMost, 1.2*ours(coldScenario, besideHotRead))
	judge(readyScenario, readyAfterKill, atMost, theirs(readyScenario, readyAfterKill)/10)

	whole, tenth := scaleName(partitions), scaleName(partitions/10)
	judge(whole, peakMemory, under, 1024)
	judge(whole, idleCPU, under, 2)
	judgeWorst(whole, readyAfterKill, 5)
	for _, metric := range []string{scaleCreate, scaleProduce, scaleUpload, scaleConsume, scaleExpire, readyAfterKill, idleCPU, peakMemory} {
		all = append(all, target{whole + " / " + tenth + " " + metric, ours(whole, metric) / ours(tenth, metric), atMost, 10})
	}

	judge(readyScenario, readyFresh, under, 1)
	judge(offsetsScenario, fetchAfterKill, under, 1)
	judge(offsetsScenario, fetchAfterStop, under, 1)
	judge(offsetsScenario, memoryAfterKill, under, 256)
	judge(offsetsScenario, memoryAfterStop, under, 256)
	for _, s := range replicatedScenarios() {
		if s.sync {
			judge(s.name(), produceCPU, atMost, theirs(s.name(), produceCPU))
		}
	}
	judgeWorst(rollingScenario, longestStall, 500)
	judgeWorst(failoverScenario, afterLeader, 3)
	judgeWorst(failoverScenario, afterController, 3)
	judge(moveScenario, moveTime, under, 5)
	judge(moveScenario, moveCopied, atMost, ours(moveScenario, moveLocal))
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
		if at.metric == peakMemory && at.scenario != siegeScenario && at.scenario != whole {
			peaks = append(peaks, r.of(at, firn)...)
		}
	}
	if len(peaks) > 0 {
		all = append(all, target{"highest " + peakMemory, slices.Max(peaks), under, 256})
	}
	return slices.DeleteFunc(all, func(t target) bool { return math.IsNaN(t.got) || math.IsNaN(t.bound) })
}
