package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"firn/localstack/launch"
	"firn/tiering/bucket"
	"firn/tiering/keys"
)

const (
	// One connection to S3 from inside its region, roughly.
	firstByte      = 40 * time.Millisecond
	bytesPerSecond = 85_000_000

	sharingConsumers = 8
	// A producer's latency is measured at besideRate, while another topic is read at readRate.
	besideRate, readRate = 10 << 20, 100 << 20
)

// history is a topic that lies wholly in a slow bucket.
type history struct {
	*topic
	*site
	segments []bucket.Object
	// logBytes is the size of all segments, which is what a replay serves.
	logBytes int64
}

// measureCold reads from the bucket, through a cache of half the data's size that is empty each time.
func (b *bench) measureCold(ctx context.Context, scenario string, partitions int) error {
	return b.onMinIO(ctx, scenario, []string{fmt.Sprint("cache.bytes=", int64(b.coldSize)/2)}, func(s *site) error {
		progress("%s: putting %s in the bucket", scenario, &b.coldSize)
		w := newWorkload(shape{partitions: partitions, batchBytes: bulkShape().batchBytes}, b.coldSize)
		t, err := createTopic(ctx, s.firn, scenario, w, map[string]string{"local.retention.bytes": "0"})
		if err != nil {
			return err
		}
		h := &history{topic: t, site: s}
		if err := steps(ctx, h.produce, h.moveToBucket, h.listSegments); err != nil {
			return err
		}
		h.proxy.Throttle(launch.Link{FirstByte: firstByte, BytesPerSecond: bytesPerSecond})
		for run := 1; run <= b.runs && err == nil; run++ {
			err = b.replayRun(ctx, h, run)
		}
		if err != nil || partitions > 1 {
			return err
		}
		for run := 1; run <= b.runs && err == nil; run++ {
			if err = b.sharedRun(ctx, h); err == nil {
				err = b.seekRun(ctx, h)
			}
		}
		if err != nil {
			return err
		}
		return b.measureIsolation(ctx, h)
	})
}

func (h *history) listSegments(ctx context.Context) error {
	for object, err := range h.bucket.List(ctx, keys.Segments) {
		if err != nil {
			return err
		}
		if strings.HasSuffix(object.Key, keys.ExtLog) {
			h.segments, h.logBytes = append(h.segments, object), h.logBytes+object.Size
		}
	}
	return nil
}

// forget restarts the broker with an empty cache.
func (h *history) forget(ctx context.Context) error {
	if err := h.firn.Stop(); err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(h.firn.dataDir, "cache")); err != nil {
		return err
	}
	return steps(ctx, h.firn.restart, h.awaitAllRecords)
}

func (b *bench) replayRun(ctx context.Context, h *history, run int) error {
	if err := h.forget(ctx); err != nil {
		return err
	}
	bare, err := h.barePipeline(ctx, b.workDir)
	if err != nil {
		return fmt.Errorf("the bare pipeline: %w", err)
	}
	name, before := fmt.Sprint(h.name, "-run", run), h.proxy.Downloaded()
	c, err := b.timed(ctx, h.firn, name, func() error { return h.consume(ctx) })
	if err != nil {
		return err
	}
	replay, floor := float64(h.logBytes)/c.elapsed.Seconds()/1e6, float64(h.logBytes)/bare.Seconds()/1e6
	add := func(metric string, value float64) { b.results.add(row{h.name, metric}, firn, value) }
	add(consumeCPU, h.cpuPerGiB(c))
	add(replayRate, replay)
	add(pipelineRate, floor)
	add(overPipeline, replay/floor)
	add(amplification, float64(h.proxy.Downloaded()-before)/float64(h.logBytes))
	progress("%s: %s MB/s, against %s of the bare pipeline", name, number(replay), number(floor))
	return nil
}

// gets counts the GETs of some work, from an empty cache.
func (h *history) gets(ctx context.Context, work func(context.Context) error) (float64, error) {
	if err := h.forget(ctx); err != nil {
		return 0, err
	}
	before := h.proxy.SegmentGets()
	err := work(ctx)
	return float64(h.proxy.SegmentGets() - before), err
}

func (b *bench) sharedRun(ctx context.Context, h *history) error {
	part := h.with(h.last(b.coldSize / 8))
	one, err := h.gets(ctx, part.consume)
	if err != nil {
		return err
	}
	all, err := h.gets(ctx, func(ctx context.Context) error {
		return each(ctx, slices.Repeat([]*topic{part}, sharingConsumers), (*topic).consume)
	})
	b.results.add(row{h.name, sharedGets}, firn, all/one)
	return err
}

// seekRun looks a time up near the start, the middle and the end of the log.
func (b *bench) seekRun(ctx context.Context, h *history) error {
	for _, percent := range []int64{1, 55, 99} {
		want := h.perPartition / slabRecords * percent / 100 * slabRecords
		gets, err := h.gets(ctx, func(ctx context.Context) error {
			return h.awaitOffsets(ctx, "a seek to a time", func(admin *kadm.Client, ctx context.Context, names ...string) (kadm.ListedOffsets, error) {
				return admin.ListOffsetsAfterMilli(ctx, h.timeOf(want).UnixMilli(), names...)
			}, want)
		})
		if err != nil {
			return err
		}
		b.results.add(row{h.name, seekGets}, firn, gets)
	}
	return nil
}

// measureIsolation times a producer beside a replay, and beside the same read from local disk.
func (b *bench) measureIsolation(ctx context.Context, h *history) error {
	cold := h.with(h.last(b.coldSize / 4))
	hot, err := createTopic(ctx, h.firn, "local", newWorkload(bulkShape(), b.coldSize/4), localSettings(firn, true))
	if err == nil {
		err = hot.produce(ctx)
	}
	if err != nil {
		return err
	}
	metrics := map[*topic]string{cold: besideReplay, hot: besideHotRead}
	return alternate(b.runs, []*topic{cold, hot}, func(run int, read *topic) error {
		if err := h.forget(ctx); err != nil {
			return err
		}
		name := fmt.Sprint("beside-", read.name, "-run", run)
		t, err := createTopic(ctx, h.firn, name, newWorkload(narrowShape(), b.coldSize/4*besideRate/readRate), localSettings(firn, true))
		if err != nil {
			return err
		}
		var acks samples
		_, err = b.timed(ctx, h.firn, name, func() error {
			t.schedule(besideRate)
			read.schedule(readRate)
			return together(ctx,
				func(ctx context.Context) error { return t.write(ctx, 0, t.lateness(&acks)) },
				func(ctx context.Context) error {
					return read.read(ctx, func(partition int32, offset int64) { time.Sleep(time.Until(read.due(partition, offset))) })
				})
		})
		if err != nil {
			return err
		}
		b.results.add(row{h.name, metrics[read]}, firn, acks.percentile(0.99))
		return steps(ctx, t.consume, t.remove)
	})
}
