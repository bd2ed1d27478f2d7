package main

import (
	"context"
	"fmt"
	"time"
)

// measureUpload is the synced hot scenarios with uploads on. Kafka has no bucket to compare.
func (b *bench) measureUpload(ctx context.Context) (err error) {
	minio, stopMinIO, err := b.startMinIO(ctx)
	if err != nil {
		return err
	}
	defer stopMinIO()
	br, err := b.startBroker(ctx, firn, "bucket.url="+bucketURL, "bucket.endpoint="+minio.Endpoint)
	if err != nil {
		return err
	}
	defer b.retire(br, uploadScenario, &err)
	for _, s := range hotShapes() {
		for run := 1; run <= b.runs && err == nil; run++ {
			err = b.uploadRun(ctx, br, s, run)
		}
	}
	return err
}

func (b *bench) uploadRun(ctx context.Context, br *broker, s shape, run int) error {
	label := uploadScenario + "-" + s.name
	name := fmt.Sprint(label, "-run", run)
	t, err := createTopic(ctx, br, name, newWorkload(s, b.size), map[string]string{
		"local.retention.bytes": "0",
		// Several segments a run, so that uploads compete with the producer.
		"segment.bytes": fmt.Sprint(min(max(int64(b.size)/4/int64(s.partitions), 2*int64(s.batchBytes), 1<<20), 1<<30)),
	})
	if err != nil {
		return err
	}
	var producing time.Duration
	total, err := b.timed(ctx, br, name, func() error {
		began := time.Now()
		if err := t.produce(ctx); err != nil {
			return err
		}
		producing = time.Since(began)
		return t.moveToBucket(ctx)
	})
	if err != nil {
		return err
	}
	if err := t.consume(ctx); err != nil {
		return err
	}
	rate := t.recordRate(cost{elapsed: producing})
	b.results.add(row{label, produceRate}, firn, rate)
	b.results.add(row{label, uploadCPU}, firn, t.cpuPerGiB(total))
	progress("%s: %s records/s in, all in the bucket after %.1f s", name, number(rate), total.elapsed.Seconds())
	return t.remove(ctx)
}
