package main

import (
	"context"
	"fmt"
	"time"
)

// measureUpload is 1x1m-sync with uploads on. Kafka has no bucket to compare.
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
	return alternate(b.runs, []*broker{br}, func(run int, br *broker) error { return b.uploadRun(ctx, br, run) })
}

func (b *bench) uploadRun(ctx context.Context, br *broker, run int) error {
	name := fmt.Sprint(uploadScenario, "-run", run)
	t, err := createTopic(ctx, br, name, newWorkload(bulkShape(), b.size), map[string]string{
		"local.retention.bytes": "0",
		// Several segments a run, so that uploads compete with the producer.
		"segment.bytes": fmt.Sprint(min(max(int64(b.size)/4, 2<<20), 1<<30)),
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
	b.results.add(row{uploadScenario, produceRate}, firn, rate)
	b.results.add(row{uploadScenario, uploadCPU}, firn, t.cpuPerGiB(total))
	progress("%s: %s records/s in, all in the bucket after %.1f s", name, number(rate), total.elapsed.Seconds())
	return t.remove(ctx)
}
