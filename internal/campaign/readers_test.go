//go:build realparts

package campaign

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"firn/internal/campaign/history"
	"firn/internal/clock"
)

// reader notes a consumer's polls. Each partition's first record begins a run, unless seek has.
type reader struct {
	*workload
	name string
	mu   sync.Mutex
	runs map[history.Partition]func(history.ID, int64)
}

func (w *workload) newReader(name string) *reader {
	return &reader{workload: w, name: name, runs: map[history.Partition]func(history.ID, int64){}}
}

// open returns a consumer of partitions from offsets.
func (r *reader) open(from map[history.Partition]int64) *kgo.Client {
	offsets := map[string]map[int32]kgo.Offset{}
	for p, offset := range from {
		if r.runs[p] = r.Seek(r.name, p, offset); offsets[p.Topic] == nil {
			offsets[p.Topic] = map[int32]kgo.Offset{}
		}
		offsets[p.Topic][p.Number] = kgo.NewOffset().At(offset)
	}
	return r.client(kgo.ConsumePartitions(offsets), kgo.ConsumeResetOffset(kgo.NoResetOffset()))
}

// poll reports whether ctx goes on. No fault may take an offset away from a reader, or give it damaged records.
func (r *reader) poll(ctx context.Context, client *kgo.Client, each func(history.Partition, *kgo.Record)) bool {
	fetches := client.PollFetches(ctx)
	fetches.EachError(func(topic string, partition int32, err error) {
		_, truncated := errors.AsType[*kgo.ErrDataLoss](err)
		_, ofGroup := errors.AsType[*kgo.ErrGroupSession](err)
		_, ofConnection := errors.AsType[*kgo.ErrFirstReadEOF](err)
		if truncated || errors.Is(err, kerr.OffsetOutOfRange) {
			r.Witness(history.RewoundPoll, "%s lost its place in %s-%d: %v", r.name, topic, partition, err)
		} else if !ofGroup && !ofConnection && partition >= 0 && ctx.Err() == nil && !kerr.IsRetriable(err) && !kgo.IsRetryableBrokerErr(err) {
			r.Witness(history.BadAnswer, "%s cannot read %s-%d: %v", r.name, topic, partition, err)
		}
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	for record := range fetches.RecordsAll() {
		p := history.Partition{Topic: record.Topic, Number: record.Partition}
		if r.runs[p] == nil {
			r.runs[p] = r.Seek(r.name, p, record.Offset)
		}
		r.runs[p](idOf(record), record.Offset)
		each(p, record)
	}
	return ctx.Err() == nil
}

// tail follows every partition from its start, as closely as it can.
func (w *workload) tail() {
	r, starts := w.newReader("the tailing consumer"), map[history.Partition]int64{}
	for _, p := range ownPartitions() {
		starts[p] = 0
	}
	client := r.open(starts)
	defer client.Close()
	for r.poll(w.ctx, client, func(p history.Partition, _ *kgo.Record) { w.succeed(fmt.Sprint("reads of ", p)) }) {
	}
}

// replay reads all partitions again and again, from places that it has seen before.
func (w *workload) replay() {
	dice, seen := rand.New(rand.NewPCG(w.plan.seed, 2)), map[history.Partition]int64{}
	for n := 0; w.ctx.Err() == nil; n++ {
		r, starts := w.newReader(fmt.Sprint("replay ", n)), map[history.Partition]int64{}
		for _, p := range ownPartitions() {
			starts[p] = dice.Int64N(seen[p] + 1)
		}
		client := r.open(starts)
		ctx, cancel := context.WithTimeout(w.ctx, 2*time.Second)
		for r.poll(ctx, client, func(p history.Partition, record *kgo.Record) {
			seen[p] = max(seen[p], record.Offset)
			w.succeed("replays")
		}) && clock.Sleep(ctx, 2*pace) {
		}
		cancel()
		client.Close()
	}
}

// consumeInGroup is a member that leaves now and then. Even seeds use the newer protocol.
func (w *workload) consumeInGroup() {
	for w.ctx.Err() == nil {
		r := w.newReader("a member of the group")
		forget := func(_ context.Context, _ *kgo.Client, moved map[string][]int32) {
			r.mu.Lock()
			defer r.mu.Unlock()
			for topic, numbers := range moved {
				for _, number := range numbers {
					delete(r.runs, history.Partition{Topic: topic, Number: number})
				}
			}
		}
		opts := []kgo.Opt{
			kgo.ConsumerGroup("group"), kgo.ConsumeTopics(coldTopic, ledgerTopic), kgo.BlockRebalanceOnPoll(),
			kgo.ConsumeStartOffset(kgo.NewOffset().AtStart()), kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.AutoCommitInterval(500 * time.Millisecond),
			kgo.SessionTimeout(3 * time.Second), kgo.RebalanceTimeout(3 * time.Second), kgo.HeartbeatInterval(500 * time.Millisecond),
			kgo.OnPartitionsRevoked(forget), kgo.OnPartitionsLost(forget),
		}
		if w.plan.seed%2 == 0 {
			opts = append(opts, kgo.ServerSideBalancer())
		}
		client := w.client(opts...)
		ctx, cancel := context.WithTimeout(w.ctx, 5*time.Second+rand.N(10*time.Second))
		for r.poll(ctx, client, func(history.Partition, *kgo.Record) { w.succeed("group polls") }) {
			client.AllowRebalance()
			clock.Sleep(ctx, 2*pace)
		}
		cancel()
		client.CloseAllowingRebalance()
	}
}
