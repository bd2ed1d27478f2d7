package main

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
)

// What is measured, named as in the report.
const (
	produceRate     = "produce, records/s"
	produceCPU      = "produce, CPU s/GiB"
	consumeRate     = "consume, records/s"
	consumeCPU      = "consume, CPU s/GiB"
	sendfileCPU     = "bare sendfile, CPU s/GiB"
	uploadCPU       = "produce and upload, CPU s/GiB"
	replayRate      = "replay, MB/s"
	pipelineRate    = "bare pipeline, MB/s"
	overPipeline    = "replay / bare pipeline"
	sharedGets      = "GETs of eight consumers / of one"
	seekGets        = "GETs of a seek to a time"
	besideReplay    = "producer p99 beside a replay, ms"
	besideHotRead   = "producer p99 beside a hot read, ms"
	latencyP50      = "end to end p50, ms"
	latencyP99      = "end to end p99, ms"
	syncTime        = "a sync of 16 KiB, ms"
	scaleCreate     = "create, CPU s"
	scaleProduce    = "produce to all, CPU s"
	scaleUpload     = "upload a segment of each, CPU s"
	scaleConsume    = "replay all, CPU s"
	scaleExpire     = "expire a segment of each, CPU s"
	idleCPU         = "idle, % of a core"
	amplification   = "bytes downloaded / served"
	readyFresh      = "fresh, s"
	readyAfterKill  = "after kill -9, s"
	commitRate      = "offset commits/s"
	transactionRate = "transactions/s"
	fetchAfterKill  = "first OffsetFetch after kill -9, s"
	fetchAfterStop  = "first OffsetFetch after a clean stop, s"
	memoryAfterKill = "peak resident after kill -9, MiB"
	memoryAfterStop = "peak resident after a clean stop, MiB"
	afterLeader     = "writes resume after kill -9 of a leader, s"
	afterController = "writes resume after kill -9 of leader and controller, s"
	longestStall    = "longest stall, ms"
	moveTime        = "move, s"
	moveLocal       = "on the leader's disk, MiB"
	moveCopied      = "copied from the leader, MiB"
	moveDownloaded  = "downloaded from the bucket, MiB"
	putRate         = "PUTs a minute"
	idlePuts        = "PUTs in an idle minute"
	uploadRatio     = "bytes uploaded / produced"
	restoreTime     = "restore, less the lease, s"
	restoreCPU      = "the restore's CPU, s"
	bucketCPU       = "MinIO's CPU meanwhile, s"
	restoreReady    = "then start until all is served, s"
	rateWithMetrics = "produce rate, with metrics / without"
	cpuWithMetrics  = "produce CPU, with metrics / without"
	peakMemory      = "peak resident, MiB"
)

// row is one line of the report.
type row struct{ scenario, metric string }

// results holds every sample, with rows in the order first measured.
type results struct {
	rows    []row
	samples map[row]map[string]samples
}

func (r *results) add(at row, brokerName string, value float64) {
	if r.samples == nil {
		r.samples = map[row]map[string]samples{}
	}
	if r.samples[at] == nil {
		r.samples[at] = map[string]samples{}
		r.rows = append(r.rows, at)
	}
	r.samples[at][brokerName] = append(r.samples[at][brokerName], value)
}

func (r *results) of(at row, brokerName string) samples { return r.samples[at][brokerName] }

// samples are the runs of one measurement.
type samples []float64

// median is NaN if nothing was measured, and so is any ratio made from it.
func (s samples) median() float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// percentile is the sample that a share of them do not exceed.
func (s samples) percentile(share float64) float64 {
	return slices.Sorted(slices.Values(s))[int(share*float64(len(s)-1))]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func (s samples) String() string {
	if len(s) < 2 {
		return number(s.median())
	}
	return fmt.Sprintf("%s (%s to %s)", number(s.median()), number(slices.Min(s)), number(slices.Max(s)))
}

// number shows no more digits than runs can agree on.
func number(v float64) string {
	switch {
	case math.IsNaN(v):
		return "-"
	case v >= 100_000:
		return humanize.Comma(int64(math.Round(v/1000)) * 1000)
	case v >= 100:
		return humanize.Comma(int64(math.Round(v)))
	case v >= 1:
		return fmt.Sprintf("%.2f", v)
	default:
		return fmt.Sprintf("%.3f", v)
	}
}
