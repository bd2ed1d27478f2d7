package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
)

const (
	demoTopic, demoPartitions = "orders", 6
	// demoEvents are in each partition, and span demoHistory.
	demoEvents  = 40_000
	demoHistory = 30 * 24 * time.Hour
	// Segments and caches are small, so that they can be watched.
	demoCache = "cache.bytes=4MiB"
)

// demo loads a month of events, and replays it while more come in.
type demo struct {
	brokers []string
	console string
	out     io.Writer
	began   time.Time
}

func newDemo(brokers []string, console string, out io.Writer) demo {
	return demo{brokers, console, out, time.Now()}
}

// event depends on nothing but its place, so that a reader can tell what it must get.
func (d demo) event(partition int32, offset int64) *kgo.Record {
	random := rand.New(rand.NewPCG(uint64(partition), uint64(offset)))
	items := []string{"crampons", "ice axe", "rope", "goggles", "tent", "stove", "mittens"}
	customer := random.IntN(10_000)*demoPartitions + int(partition)
	r := &kgo.Record{Topic: demoTopic, Partition: partition, Key: fmt.Append(nil, "customer-", customer)}
	r.Value = fmt.Appendf(nil, `{"order": "%016x", "customer": %d, "item": %q, "quantity": %d, "cents": %d, "currency": "EUR", "status": "paid"}`,
		random.Uint64(), customer, items[random.IntN(len(items))], 1+random.IntN(4), 500+random.IntN(30_000))
	if offset < demoEvents {
		r.Timestamp = d.began.Add(-demoHistory / demoEvents * time.Duration(demoEvents-offset))
	}
	return r
}

func (d demo) connect(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, kgo.SeedBrokers(d.brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(32<<10))...)
}

func (d demo) run(ctx context.Context, replay time.Duration) error {
	producer, err := d.connect()
	if err != nil {
		return err
	}
	defer producer.Close()
	fmt.Fprintf(d.out, "\nWatch http://%s/topics/%s?axis=time\nLoading a month of orders...\n", d.console, demoTopic)
	if err := d.load(ctx, producer); err != nil {
		return fmt.Errorf("load the sample events: %w", err)
	}
	fmt.Fprintln(d.out, "All but the last days are now only in the bucket. The group backfill replays them, and billing keeps up with new orders.")
	work, ctx := errgroup.WithContext(ctx)
	work.Go(func() (err error) {
		pace := rate.NewLimiter(20, 1)
		for offset := int64(demoEvents); err == nil && pace.Wait(ctx) == nil; offset++ {
			err = producer.ProduceSync(ctx, d.across(offset)...).FirstErr()
		}
		return err
	})
	work.Go(func() error { return d.read(ctx, "billing", kgo.NewOffset().AtEnd(), rate.Inf) })
	work.Go(func() error {
		return d.read(ctx, "backfill", kgo.NewOffset().AtStart(), rate.Limit(demoEvents*demoPartitions/replay.Seconds()))
	})
	return work.Wait()
}

func (d demo) across(offset int64) (events []*kgo.Record) {
	for partition := range int32(demoPartitions) {
		events = append(events, d.event(partition, offset))
	}
	return events
}

// load returns once the old events have left the disks.
func (d demo) load(ctx context.Context, producer *kgo.Client) error {
	const localDays = 5
	admin := kadm.NewClient(producer)
	settings := map[string]*string{"segment.bytes": new("256KiB"), "local.retention.ms": new(fmt.Sprint(localDays * 24 * time.Hour.Milliseconds()))}
	if _, err := admin.CreateTopic(ctx, demoPartitions, -1, settings, demoTopic); err != nil {
		return err
	}
	outcome := kgo.AbortingFirstErrPromise(producer)
	for offset := range int64(demoEvents) {
		for _, event := range d.across(offset) {
			producer.Produce(ctx, event, outcome.Promise())
		}
	}
	if err := outcome.Err(); err != nil {
		return err
	}
	for released := false; !released && ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		local, err := admin.ListLocalLogStartOffsets(ctx, demoTopic)
		released = err == nil
		local.Each(func(o kadm.ListedOffset) { released = released && o.Offset > demoEvents*3/4 })
	}
	return ctx.Err()
}

// read checks what a group gets, at some events a second, until ctx ends. After the history, a user may have written too.
func (d demo) read(ctx context.Context, group string, from kgo.Offset, pace rate.Limit) error {
	const atOnce = 500
	consumer, err := d.connect(kgo.ConsumerGroup(group), kgo.ConsumeTopics(demoTopic), kgo.ConsumeStartOffset(from),
		kgo.AutoCommitInterval(500*time.Millisecond), kgo.FetchMaxPartitionBytes(32<<10), kgo.FetchMaxWait(200*time.Millisecond))
	if err != nil {
		return err
	}
	defer consumer.Close()
	limiter, next, history := rate.NewLimiter(pace, atOnce), map[int32]int64{}, 0
	for {
		fetches := consumer.PollRecords(ctx, atOnce)
		if err := cmp.Or(fetches.Err(), limiter.WaitN(ctx, fetches.NumRecords())); err != nil {
			return fmt.Errorf("the group %s: %w", group, err)
		}
		for r := range fetches.RecordsAll() {
			due, began := next[r.Partition]
			want := d.event(r.Partition, r.Offset)
			if began && r.Offset != due || r.Offset < demoEvents && (!bytes.Equal(r.Key, want.Key) || !bytes.Equal(r.Value, want.Value)) {
				return fmt.Errorf("the group %s got a wrong event at offset %d of partition %d", group, r.Offset, r.Partition)
			}
			if next[r.Partition] = r.Offset + 1; r.Offset >= demoEvents {
				continue
			}
			if history++; history == demoEvents*demoPartitions {
				fmt.Fprintf(d.out, "The replay has read all %d events, each as it was written. New orders go on.\n", history)
			}
		}
	}
}
