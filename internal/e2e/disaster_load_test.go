//go:build realparts

package e2e

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"firn/internal/clienttest"
)

const (
	tableTopic  = "table"
	readerGroup = "reader"
	clerks      = 3
	// clerkPace is short, so that most cuts fall inside some transaction's commit.
	clerkPace = 3 * time.Millisecond
)

type place struct {
	topic     string
	partition int32
}

// promise is a number that the cluster has confirmed, and when.
type promise struct {
	n  int64
	at time.Time
}

// promised returns the last number that was confirmed before a time, or 0.
func promised(promises []promise, before time.Time) (n int64) {
	for _, p := range promises {
		if p.at.Before(before) {
			n = p.n
		}
	}
	return n
}

type deal struct {
	clerk   int
	outcome outcome
	at      time.Time
}

// business is applications that outlive their clusters, with all that those have told them.
// A producer numbers the records of two topics, clerks run transactions, and a group reads along.
type business struct {
	*cluster

	mu sync.Mutex
	// ends and read are promises about the ends of partitions, and about the group's offsets.
	ends, read map[place][]promise
	// deals are the transactions, by number from 1.
	deals []deal
}

func newBusiness(c *cluster) *business {
	require.NoError(c.t, c.create(1, spread(tieredTopic, loadPartitions), "local.retention.bytes=0"))
	require.NoError(c.t, c.create(1, spread(tableTopic, loadPartitions), "cleanup.policy=compact"))
	require.NoError(c.t, c.create(1, spread(transactionTopic, loadPartitions), "local.retention.bytes=0"))
	return &business{cluster: c, ends: map[place][]promise{}, read: map[place][]promise{}, deals: []deal{{outcome: aborted}}}
}

func (b *business) note(promises map[place][]promise, at place, n int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	promises[at] = append(promises[at], promise{n, time.Now()})
}

func (b *business) last(promises map[place][]promise, at place) int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return promised(promises[at], time.Now())
}

// open starts the applications, and returns once each has made progress. Failures
// are not retried, since a cluster that is well has none.
func (b *business) open() (stop func()) {
	ctx, cancel := context.WithCancel(deadline(b.t))
	var apps sync.WaitGroup
	var clients []*kgo.Client
	begun := make(chan struct{}, 100)
	run := func(app func(context.Context, *kgo.Client, func()) error, opts ...kgo.Opt) {
		client := b.client(append(opts, kgo.ProducerLinger(0))...)
		clients = append(clients, client)
		progress := sync.OnceFunc(func() { begun <- struct{}{} })
		apps.Go(func() {
			if err := app(ctx, client, progress); ctx.Err() == nil {
				b.t.Logf("an application ends: %v", err)
			}
		})
	}
	run(b.number)
	run(b.follow, kgo.ConsumerGroup(readerGroup), kgo.ConsumeTopics(tieredTopic), kgo.DisableAutoCommit(), kgo.InstanceID("only"))
	for clerk := range clerks {
		run(func(ctx context.Context, client *kgo.Client, progress func()) error {
			return b.transact(ctx, client, clerk, progress)
		}, kgo.TransactionalID(clerkName(clerk)), kgo.TransactionTimeout(10*time.Minute))
	}
	stop = sync.OnceFunc(func() {
		cancel()
		for _, client := range clients {
			client.Close()
		}
		apps.Wait()
	})
	b.t.Cleanup(stop)
	for range clients {
		select {
		case <-begun:
		case <-ctx.Done():
			b.t.Fatal("an application makes no progress")
		}
	}
	return stop
}

// number gives each record the offset at which it is due.
func (b *business) number(ctx context.Context, client *kgo.Client, progress func()) error {
	for ; ; time.Sleep(loadPace) {
		var records []*kgo.Record
		for _, topic := range []string{tieredTopic, tableTopic} {
			for partition := range int32(loadPartitions) {
				first := b.last(b.ends, place{topic, partition})
				for n := first; n < first+5; n++ {
					records = append(records, &kgo.Record{Topic: topic, Partition: partition, Key: strconv.AppendInt(nil, n%loadKeys, 10), Value: padded(n)})
				}
			}
		}
		results := client.ProduceSync(ctx, records...)
		if err := results.FirstErr(); err != nil {
			return err
		}
		for _, result := range results {
			r := result.Record
			if string(r.Value) != string(padded(r.Offset)) {
				b.t.Errorf("%s-%d gave offset %d to another record than was due", r.Topic, r.Partition, r.Offset)
			}
			b.note(b.ends, place{r.Topic, r.Partition}, r.Offset+1)
		}
		progress()
	}
}

// follow requires the group to resume just where the audit found its offsets.
func (b *business) follow(ctx context.Context, client *kgo.Client, progress func()) error {
	next := map[int32]int64{}
	for partition := range int32(loadPartitions) {
		next[partition] = b.last(b.read, place{tieredTopic, partition})
	}
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for r := range fetches.RecordsAll() {
			if r.Offset != next[r.Partition] {
				b.t.Errorf("the group gets offset %d of partition %d, where %d was due", r.Offset, r.Partition, next[r.Partition])
			}
			next[r.Partition] = r.Offset + 1
		}
		if err := client.CommitUncommittedOffsets(ctx); err != nil {
			return err
		}
		for partition, n := range next {
			b.note(b.read, place{tieredTopic, partition}, n)
		}
		progress()
	}
}

// clerkName is a transactional id, and the group whose offset is the number of its last transaction.
func clerkName(clerk int) string { return fmt.Sprint("clerk-", clerk) }

func (b *business) transact(ctx context.Context, client *kgo.Client, clerk int, progress func()) error {
	for ; ; time.Sleep(clerkPace) {
		b.mu.Lock()
		n := int64(len(b.deals))
		b.deals = append(b.deals, deal{clerk: clerk, outcome: aborted})
		b.mu.Unlock()
		settle := func(o outcome) {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.deals[n].outcome, b.deals[n].at = o, time.Now()
		}
		if err := client.BeginTransaction(); err != nil {
			return err
		}
		for partition := range int32(loadPartitions) {
			if err := client.ProduceSync(ctx, &kgo.Record{Topic: transactionTopic, Partition: partition, Value: padded(n)}).FirstErr(); err != nil {
				return err
			}
		}
		if err := clienttest.SendOffset(ctx, client, clerkName(clerk), tieredTopic, n); err != nil {
			return err
		}
		commit := n%4 != 0
		if commit {
			settle(inDoubt)
		}
		if err := client.EndTransaction(ctx, kgo.TransactionEndTry(commit)); err != nil {
			return err
		}
		if commit {
			settle(committed)
			progress()
		}
	}
}

// abortOpen ends the transactions that the applications left open, as their next start would.
func (b *business) abortOpen() {
	for clerk := range clerks {
		_, _, err := b.client(kgo.TransactionalID(clerkName(clerk))).ProducerID(deadline(b.t))
		require.NoError(b.t, err)
	}
}
