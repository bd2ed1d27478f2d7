package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"firn/localstack/launch"
)

const (
	restorePartitions = 100
	// segmentRecords make a batch that has a segment to itself.
	segmentRecords = 8
	// restoreLease is the wait for the old cluster, which is taken off the time.
	restoreLease = 30 * time.Second
)

// measureRestore has a broker upload many tiny segments, stops it, and restores from its bucket.
func (b *bench) measureRestore(ctx context.Context) error {
	return b.onMinIO(ctx, restoreScenario, nil, func(s *site) error {
		t, err := createTopic(ctx, s.firn, restoreScenario, newWorkload(shape{partitions: restorePartitions}, 0),
			map[string]string{"local.retention.bytes": "0", "segment.bytes": "1024"})
		if err != nil {
			return err
		}
		if err := t.fillCatalog(ctx, b.segments); err != nil {
			return err
		}
		if err := s.firn.Stop(); err != nil {
			return err
		}
		for run := 1; run <= b.runs; run++ {
			if err := b.restoreRun(ctx, s, *t, run); err != nil {
				return err
			}
		}
		return nil
	})
}

// fillCatalog waits for the uploads now and then, so that few segments are open at once.
func (t *topic) fillCatalog(ctx context.Context, segments int) error {
	client, err := newClient(t.broker, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ManualFlushing())
	if err != nil {
		return err
	}
	defer client.Close()
	for made := t.partitions; made < segments+t.partitions; made += t.partitions {
		outcome := kgo.AbortingFirstErrPromise(client)
		for partition := range int32(t.partitions) {
			for offset := t.perPartition; offset < t.perPartition+segmentRecords; offset++ {
				r := &kgo.Record{Topic: t.name, Partition: partition, Value: make([]byte, valueBytes)}
				t.fill(r.Value, partition, offset)
				client.Produce(ctx, r, outcome.Promise())
			}
		}
		if err := errors.Join(client.Flush(ctx), outcome.Err()); err != nil {
			return err
		}
		if made%(20*t.partitions) == 0 {
			progress("%s: %d segments", restoreScenario, made)
			if err := t.awaitOffsets(ctx, "the uploads", (*kadm.Client).ListLocalLogStartOffsets, t.perPartition); err != nil {
				return err
			}
		}
		t.perPartition += segmentRecords
	}
	return t.moveToBucket(ctx)
}

func (b *bench) restoreRun(ctx context.Context, s *site, t topic, run int) (err error) {
	dir, err := os.MkdirTemp(b.workDir, "restored-")
	if err != nil {
		return err
	}
	node, err := launch.NewFirn(b.firnBinary, dir, b.withFlags([]string{"bucket.url=" + bucketURL, "bucket.endpoint=" + s.minio.Endpoint})...)
	if err != nil {
		return err
	}
	cmd, err := node.Command(ctx, "restore")
	if err != nil {
		return err
	}
	cmd.Stderr = os.Stderr
	syscall.Sync() // Earlier work must not be written back on this one's time.
	began, minioCPU := time.Now(), s.minio.CPU()
	err = cmd.Run()
	restored, minioCPU := time.Now(), s.minio.CPU()-minioCPU
	if err != nil {
		return fmt.Errorf("firn restore: %w", err)
	}
	if err := node.Restart(ctx); err != nil {
		return err
	}
	t.broker = newBroker(firn, dir, firnNode, node)
	defer b.retire(t.broker, restoreScenario, &err)
	if err := t.awaitAllRecords(ctx); err != nil {
		return err
	}
	took := restored.Sub(began) - restoreLease
	b.results.add(row{restoreScenario, restoreTime}, firn, took.Seconds())
	b.results.add(row{restoreScenario, restoreCPU}, firn, (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
	b.results.add(row{restoreScenario, bucketCPU}, firn, minioCPU.Seconds())
	b.results.add(row{restoreScenario, restoreReady}, firn, time.Since(restored).Seconds())
	progress("%s-run%d: %.1f s and the lease", restoreScenario, run, took.Seconds())
	// The restore has found every segment. Reading each would take far longer than making them.
	t.first = max(t.perPartition-10*segmentRecords, 0)
	return errors.Join(t.consume(ctx), node.Stop())
}
