package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	tricklePartitions = 1000
	// The busy scenarios run at a fifth of the default lag. At this rate a segment of one
	// second's records then stands for a default segment that fills in five.
	busyLag, busyRate = 12 * time.Second, 32 << 20
	busyIntervals     = 5
)

// measureTrickle counts the PUTs of a broker with default settings, none of whose partitions seals.
func (b *bench) measureTrickle(ctx context.Context) error {
	return b.onMinIO(ctx, trickleScenario, nil, func(s *site) error {
		t, err := createTopic(ctx, s.firn, trickleScenario, newWorkload(shape{partitions: tricklePartitions}, 0), nil)
		if err != nil {
			return err
		}
		progress("%s: a minute of records, and then two of rest", trickleScenario)
		count := func(metric string, work func() error) error {
			before, began := s.proxy.Puts(), time.Now()
			err := work()
			b.results.add(row{trickleScenario, metric}, firn, float64(s.proxy.Puts()-before)/time.Since(began).Minutes())
			return err
		}
		if err := count(putRate, func() error { return t.trickle(ctx, time.Minute) }); err != nil {
			return err
		}
		if err := rest(ctx, time.Minute); err != nil { // in which the last records are shipped
			return err
		}
		if err := count(idlePuts, func() error { return rest(ctx, time.Minute) }); err != nil {
			return err
		}
		return t.consume(ctx)
	})
}

// trickle adds a record a second to each partition of the workload.
func (t *topic) trickle(ctx context.Context, during time.Duration) error {
	client, err := newClient(t.broker, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return err
	}
	defer client.Close()
	for began := time.Now(); time.Since(began) < during; t.perPartition++ {
		records := make([]*kgo.Record, t.partitions)
		for partition := range int32(t.partitions) {
			records[partition] = &kgo.Record{Topic: t.name, Partition: partition, Value: make([]byte, valueBytes)}
			t.fill(records[partition].Value, partition, t.perPartition)
		}
		if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return err
		}
		if err := rest(ctx, time.Duration(t.perPartition+1)*time.Second-time.Since(began)); err != nil {
			return err
		}
	}
	return nil
}

func rest(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// measureBusy counts all that is uploaded, as tail or as segment, for each byte of batches.
func (b *bench) measureBusy(ctx context.Context, scenario string, shape shape, segmentBytes int) error {
	return b.onMinIO(ctx, scenario, []string{fmt.Sprint("bucket.max.lag.ms=", busyLag.Milliseconds())}, func(s *site) (err error) {
		w, h := newWorkload(shape, byteSize(busyRate*busyIntervals*busyLag.Seconds())), &history{site: s}
		w.rate, w.start = busyRate, time.Now()
		h.topic, err = createTopic(ctx, s.firn, scenario, w, map[string]string{"local.retention.bytes": "0", "segment.bytes": fmt.Sprint(segmentBytes)})
		if err != nil {
			return err
		}
		progress("%s: producing for %s", scenario, busyIntervals*busyLag)
		if err := steps(ctx, h.produce, h.moveToBucket, h.listSegments, h.consume); err != nil {
			return err
		}
		b.results.add(row{scenario, uploadRatio}, firn, float64(s.proxy.Uploaded())/float64(h.logBytes))
		return nil
	})
}
