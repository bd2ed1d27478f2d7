//go:build realparts

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"firn/internal/clienttest"
	"firn/localstack/launch"
)

const (
	loadPartitions = 3
	// loadKeys is how many keys take turns in each partition.
	loadKeys = 50
	// loadPace leaves the brokers some of the machine.
	loadPace = 20 * time.Millisecond
	// Each group takes several plain commits, so that a late one would show.
	commitsPerGroup = 4
	// Each transaction writes to every partition in each of its rounds.
	transactionRounds = 2

	// tieredTopic leaves the disk as soon as it is uploaded. All offsets are committed for it.
	tieredTopic      = "tiered"
	transactionTopic = "transactions"
)

// numberedTopics are those in which the record at each offset carries that offset, with their settings.
var numberedTopics = map[string][]string{
	tieredTopic:          {"local.retention.bytes=0"},
	"unsynced":           {"sync.before.ack=false"},
	"compacted":          {"cleanup.policy=compact"},
	"compacted-untiered": {"cleanup.policy=compact", "remote.storage.enable=false"},
}

// load is an idempotent producer, a transactional one and a committer of offsets,
// with all that the cluster has told them.
type load struct {
	*cluster
	producer, transactor *kgo.Client
	admin                *kadm.Client

	// sent is the number of records for each numbered partition, and acked that of acknowledgements in all.
	sent  int64
	acked atomic.Int64
	// outcomes are by the number of the transaction. Successes counts those that have committed.
	outcomes  []outcome
	successes atomic.Int64
	commits   atomic.Int64
	// frozen is a node that takes no connections.
	frozen atomic.Pointer[launch.Firn]
}

type outcome int

const (
	aborted outcome = iota
	committed
	// inDoubt is a transaction whose commit got no answer.
	inDoubt
)

func newLoad(c *cluster) *load {
	for name, settings := range numberedTopics {
		require.NoError(c.t, c.create(1, spread(name, loadPartitions), settings...))
	}
	require.NoError(c.t, c.create(1, spread(transactionTopic, loadPartitions), "local.retention.bytes=100000"))
	c.awaitHealth(1, 2, 3)
	l := &load{cluster: c}
	l.producer, l.admin = l.client(kgo.ProducerLinger(0), kgo.Dialer(l.dial)), kadm.NewClient(l.client(kgo.Dialer(l.dial)))
	return l
}

// dial treats a paused process as a paused machine. Here the kernel would go on accepting its
// connections, and franz-go looks for another coordinator only after a failed dial or an error code.
func (l *load) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	if node := l.frozen.Load(); node != nil && node.Addr == addr {
		return nil, &net.OpError{Op: "dial", Net: network, Err: os.ErrDeadlineExceeded}
	}
	return new(net.Dialer).DialContext(ctx, network, addr)
}

// during keeps the load up around a fault, and returns when nothing is in flight.
func (l *load) during(fault func()) {
	ctx, cancel := context.WithCancel(deadline(l.t))
	var workers sync.WaitGroup
	var stopping atomic.Bool
	defer workers.Wait()
	defer cancel()
	for _, step := range []func(context.Context){l.produce, l.transact, l.commit} {
		workers.Go(func() {
			for ; !stopping.Load() && ctx.Err() == nil; time.Sleep(loadPace) {
				step(ctx)
			}
		})
	}
	l.awaitProgress()
	fault()
	l.awaitHealth(1, 2, 3)
	l.awaitProgress()
	stopping.Store(true)
	workers.Wait()
	require.NoError(l.t, l.producer.Flush(ctx))
	require.NoError(l.t, ctx.Err())
}

// awaitProgress returns once every kind of work has succeeded anew, on every partition.
func (l *load) awaitProgress() {
	l.t.Helper()
	records, transactions, commits := l.acked.Load()+maxInFlight+1, l.successes.Load()+3, l.commits.Load()+3*commitsPerGroup
	l.eventually("the load advances", func() error {
		require.False(l.t, l.t.Failed())
		if r, t, c := records-l.acked.Load(), transactions-l.successes.Load(), commits-l.commits.Load(); max(r, t, c) > 0 {
			return fmt.Errorf("%d records, %d transactions and %d commits are to go", r, t, c)
		}
		return nil
	})
}

func padded(n int64) []byte { return fmt.Appendf(nil, "%0400d", n) }

// maxInFlight bounds the records that a stalled cluster is sent.
const maxInFlight = 600

func (l *load) produce(ctx context.Context) {
	for range 3 {
		if l.sent*int64(len(numberedTopics))*loadPartitions-l.acked.Load() > maxInFlight {
			return
		}
		n := l.sent
		l.sent++
		for topic := range numberedTopics {
			for partition := range int32(loadPartitions) {
				record := &kgo.Record{Topic: topic, Partition: partition, Key: strconv.AppendInt(nil, n%loadKeys, 10), Value: padded(n)}
				l.producer.Produce(ctx, record, func(r *kgo.Record, err error) {
					if l.acked.Add(1); ctx.Err() == nil && (err != nil || r.Offset != n) && !l.t.Failed() {
						l.t.Errorf("record %d of %s-%d was acknowledged at offset %d: %v", n, topic, partition, r.Offset, err)
					}
				})
			}
		}
	}
}

func plainGroup(commit int64) string { return fmt.Sprint("plain-", commit/commitsPerGroup) }

func (l *load) commit(ctx context.Context) {
	n := l.commits.Load()
	for ; ctx.Err() == nil; time.Sleep(loadPace) {
		if l.admin.CommitAllOffsets(ctx, plainGroup(n), kadm.Offsets{tieredTopic: {0: {Topic: tieredTopic, At: n, LeaderEpoch: -1}}}) == nil {
			l.commits.Add(1)
			return
		}
	}
}

const transactionalID = "load"

// transactionGroup gets the offset of one transaction, so that no later one can hide its loss.
func transactionGroup(n int) string { return fmt.Sprint("transaction-", n) }

// transact runs transactions until one ends as it was meant to. After a failure it
// does as an application would, and starts a new producer under the same id.
func (l *load) transact(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(loadPace) {
		if l.transactor == nil {
			l.transactor = l.client(kgo.TransactionalID(transactionalID), kgo.TransactionTimeout(10*time.Minute), kgo.ProducerLinger(0), kgo.Dialer(l.dial))
		}
		n, result := len(l.outcomes), aborted
		commit := kgo.TransactionEndTry(n%3 != 2)
		err := l.fillTransaction(ctx, n)
		if err == nil {
			if err = l.transactor.EndTransaction(ctx, commit); commit && err == nil {
				result = committed
				l.successes.Add(1)
			} else if commit {
				result = inDoubt
			}
		}
		if l.outcomes = append(l.outcomes, result); err == nil {
			return
		}
		l.t.Logf("transaction %d failed: %v", n, err)
		if code, ok := errors.AsType[*kerr.Error](err); ok && !code.Retriable {
			l.t.Error("no fault should give a lone producer a fatal error")
		}
		l.transactor.Close()
		l.transactor = nil
	}
}

func (l *load) fillTransaction(ctx context.Context, n int) error {
	if err := l.transactor.BeginTransaction(); err != nil {
		return err
	}
	for round := range transactionRounds {
		var records []*kgo.Record
		for partition := range int32(loadPartitions) {
			records = append(records, &kgo.Record{Topic: transactionTopic, Partition: partition, Value: padded(int64(n*transactionRounds + round))})
		}
		if err := l.transactor.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return err
		}
	}
	return clienttest.SendOffset(ctx, l.transactor, transactionGroup(n), tieredTopic, int64(n))
}
