package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"firn/localstack/launch"
	"firn/tiering/bucket"
)

// One connection to S3 from inside its region, roughly.
const (
	firstByte      = 40 * time.Millisecond
	bytesPerSecond = 85_000_000
)

// history is a topic that lies wholly in a slow bucket.
type history struct {
	*topic
	*site
	// logBytes is the size of all its segments, which is what a replay serves.
	logBytes int64
	largest  bucket.Object
}

// measureCold replays one partition from the bucket with an empty cache.
func (b *bench) measureCold(ctx context.Context) error {
	return b.onMinIO(ctx, coldScenario, nil, func(s *site) error { return b.replayCold(ctx, &history{site: s}) })
}

func (b *bench) replayCold(ctx context.Context, h *history) (err error) {
	progress("%s: putting %s in the bucket", coldScenario, &b.coldSize)
	h.topic, err = createTopic(ctx, h.firn, coldScenario, newWorkload(bulkShape(), b.coldSize), map[string]string{"local.retention.bytes": "0"})
	if err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{h.produce, h.moveToBucket, h.listSegments} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	h.proxy.Throttle(launch.Link{FirstByte: firstByte, BytesPerSecond: bytesPerSecond})
	for run := 1; run <= b.runs; run++ {
		if err := b.coldRun(ctx, h, run); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) coldRun(ctx context.Context, h *history, run int) error {
	br := h.broker
	if err := br.Stop(); err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(br.dataDir, "cache")); err != nil {
		return err
	}
	connection, err := h.oneConnectionRate(ctx)
	if err != nil {
		return fmt.Errorf("measure one connection: %w", err)
	}
	before := h.proxy.Downloaded()
	if err := br.restart(ctx); err != nil {
		return err
	}
	if err := h.awaitAllRecords(ctx); err != nil {
		return err
	}
	name := fmt.Sprint(coldScenario, "-run", run)
	c, err := b.timed(ctx, br, name, func() error { return h.consume(ctx) })
	if err != nil {
		return err
	}
	replay := float64(h.logBytes) / c.elapsed.Seconds()
	add := func(metric string, value float64) { b.results.add(row{coldScenario, metric}, firn, value) }
	add(consumeRate, h.recordRate(c))
	add(consumeCPU, h.cpuPerGiB(c))
	add(replayRate, replay/1e6)
	add(connectionRate, connection/1e6)
	add(overMeasured, replay/connection)
	add(overNominal, replay/bytesPerSecond)
	add(amplification, float64(h.proxy.Downloaded()-before)/float64(h.logBytes))
	progress("%s: %s MB/s, against %s on one connection", name, number(replay/1e6), number(connection/1e6))
	return nil
}

func (h *history) listSegments(ctx context.Context) error {
	for object, err := range h.bucket.List(ctx, "") {
		if err != nil {
			return err
		}
		if strings.Contains(object.Key, "segments/") && strings.HasSuffix(object.Key, ".log") {
			h.logBytes += object.Size
			if object.Size > h.largest.Size {
				h.largest = object
			}
		}
	}
	if h.logBytes == 0 {
		return errors.New("the bucket has no .log object under segments/")
	}
	return nil
}

// oneConnectionRate is the bytes a second that a reader with no read-ahead gets.
func (h *history) oneConnectionRate(ctx context.Context) (float64, error) {
	const chunk, chunks = 8 << 20, 12
	size := min(h.largest.Size, chunk*chunks)
	began := time.Now()
	for off := int64(0); off < size; off += chunk {
		body, err := h.bucket.Get(ctx, h.largest.Key, off, min(chunk, size-off))
		if err != nil {
			return 0, err
		}
		_, err = io.Copy(io.Discard, body)
		if err := errors.Join(err, body.Close()); err != nil {
			return 0, err
		}
	}
	return float64(size) / time.Since(began).Seconds(), nil
}
