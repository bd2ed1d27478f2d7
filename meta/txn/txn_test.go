package txn_test

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/internal/config"
	"firn/meta/ledger"
	"firn/meta/ledger/ledgertest"
	"firn/meta/txn"
)

const (
	id        = "app"
	timeoutMs = 60_000
	maxIDs    = 20
	idExpiry  = 5 * time.Minute
)

var (
	nobody     = txn.Producer{ID: -1, Epoch: -1}
	partitions = []txn.Partition{{Topic: "t", Number: 0}, {Topic: "u", Number: 3}}
)

// rig is a coordinator on a simulated clock.
type rig struct {
	*txn.Coordinator
	t   *testing.T
	log *ledgertest.Topic
	ids atomic.Int64

	mu      sync.Mutex
	down    bool
	written []txn.Marker
}

func simulate(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		logger := slog.New(slog.NewTextHandler(t.Output(), nil))
		db, err := ledger.Open(t.TempDir(), logger)
		require.NoError(t, err)
		defer db.Close()
		r := &rig{t: t, log: ledgertest.NewTopic()}
		r.Coordinator = txn.Start(txn.Options{
			Config: config.Transactions{MaxTimeout: time.Hour, IDExpiry: idExpiry, CleanupInterval: time.Minute},
			MaxIDs: maxIDs, DB: db, Topic: r.log, Log: logger, WriteMarkers: r.write,
			NewProducerID: func(context.Context) (int64, error) { return r.ids.Add(1), nil },
		})
		defer func() { r.Close() }() // a test may replace it
		test(t, r)
	})
}

func (r *rig) write(_ context.Context, m txn.Marker, to []txn.Partition) ([]txn.Partition, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.down {
		return to, errors.New("the partitions are offline")
	}
	if len(to) > 0 {
		m.Serial = 0
		r.written = append(r.written, m)
	}
	return nil, nil
}

func (r *rig) setDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = down
}

// markers returns those that have been written after some time.
func (r *rig) markers(after time.Duration) []txn.Marker {
	time.Sleep(after)
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.written
}

func (r *rig) init(holder txn.Producer) txn.Producer {
	r.t.Helper()
	p, err := r.Init(r.t.Context(), new(id), holder, timeoutMs)
	require.NoError(r.t, err)
	return p
}

func (r *rig) add(p txn.Producer) error {
	return r.Enlist(r.t.Context(), id, p, partitions, true)[partitions[0]]
}

func (r *rig) begin() txn.Producer {
	r.t.Helper()
	p := r.init(nobody)
	require.NoError(r.t, r.add(p))
	return p
}

func (r *rig) phase() kmsg.TransactionState {
	r.t.Helper()
	s, err := r.Describe(r.t.Context(), id)
	require.NoError(r.t, err)
	return s.Phase
}

func TestACrashAtAnyStepOfACommitLeavesItWholeOrOpen(t *testing.T) {
	const begun, decided, complete = 2, 3, 4 // records in the log
	for _, kept := range []int64{begun, decided, complete} {
		t.Run("", func(t *testing.T) {
			simulate(t, func(t *testing.T, r *rig) {
				p := r.begin()
				_, err := r.End(t.Context(), id, p, true, false)
				require.NoError(t, err)
				require.Len(t, r.log.Entries(), complete)
				r.written = nil
				r.log.Elect(kept)

				// Nobody asks for the id: the new leader finds what is left by itself.
				switch markers := r.markers(time.Second); kept {
				case decided:
					require.Equal(t, []txn.Marker{{Producer: p, Commit: true, CoordinatorEpoch: 1}}, markers)
				default:
					require.Empty(t, markers)
				}
				_, err = r.End(t.Context(), id, p, true, false)
				require.NoError(t, err)
				require.Equal(t, kmsg.TransactionStateCompleteCommit, r.phase())
			})
		})
	}
}

func TestNoMarkerPrecedesItsDecision(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		p := r.begin()
		r.log.Hold(true)
		_, err := r.End(t.Context(), id, p, true, false)
		require.ErrorIs(t, err, kerr.CoordinatorNotAvailable)
		require.Empty(t, r.markers(time.Minute))
		r.log.Hold(false)
		require.Len(t, r.markers(time.Second), 1)
	})
}

func TestAnOpenTransactionIsDurableBeforeItsProducerHearsOfIt(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		p := r.init(nobody)
		r.log.Fail(errors.New("disk full"))
		require.ErrorIs(t, r.add(p), kerr.CoordinatorNotAvailable)
		r.log.Fail(nil)
		require.Equal(t, kmsg.TransactionStateEmpty, r.phase())

		r.log.Hold(true)
		require.ErrorIs(t, r.add(p), kerr.CoordinatorNotAvailable)
		require.ErrorIs(t, r.add(p), kerr.CoordinatorNotAvailable, "a retry changes nothing, and must wait all the same")
		r.log.Hold(false)
		require.NoError(t, r.add(p))
	})
}

func TestSlowMarkersKeepTheNextTransactionWaiting(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		p := r.begin()
		r.setDown(true)
		next, err := r.End(t.Context(), id, p, true, true)
		require.NoError(t, err)
		require.ErrorIs(t, r.add(next), kerr.ConcurrentTransactions)
		for _, asker := range []txn.Producer{p, next} {
			_, err = r.End(t.Context(), id, asker, true, true)
			require.ErrorIs(t, err, kerr.ConcurrentTransactions)
		}
		_, err = r.Init(t.Context(), new(id), nobody, timeoutMs)
		require.ErrorIs(t, err, kerr.ConcurrentTransactions)
		require.Empty(t, r.markers(2*idExpiry))

		r.setDown(false)
		require.NoError(t, r.add(next))
		require.Equal(t, []txn.Marker{{Producer: next, Commit: true, Bumped: true}}, r.markers(0))
	})
}

func TestATimeoutOutlivesItsLeaderAndLetsTheProducerResume(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		p := r.begin()
		require.Empty(t, r.markers(40*time.Second))
		r.log.Elect(math.MaxInt64)
		require.Empty(t, r.markers(19*time.Second))
		bumped := txn.Producer{ID: p.ID, Epoch: 1}
		require.Equal(t, []txn.Marker{{Producer: bumped, Bumped: true, CoordinatorEpoch: 1}}, r.markers(2*time.Second))
		r.log.Elect(math.MaxInt64)
		require.Equal(t, bumped, r.init(p))
	})
}

func TestAZombieCannotAbortItsSuccessorsTransaction(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		zombie := r.init(nobody)
		r.begin()
		_, err := r.Init(t.Context(), new(id), zombie, timeoutMs)
		require.ErrorIs(t, err, kerr.ProducerFenced)
		require.Equal(t, kmsg.TransactionStateOngoing, r.phase())
	})
}

func TestOnlyAnOldTransactionIsAbortedForAShortDisk(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		p := r.begin()
		r.AbortBlocker(p.ID)
		require.Empty(t, r.markers(20*time.Second))
		r.AbortBlocker(p.ID)
		require.Len(t, r.markers(time.Second), 1)
		require.Equal(t, kmsg.TransactionStateCompleteAbort, r.phase())
	})
}

func TestAnUnusedIDExpires(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		p := r.init(nobody)
		time.Sleep(idExpiry - time.Second)
		require.Equal(t, kmsg.TransactionStateEmpty, r.phase())
		time.Sleep(2 * time.Minute)
		require.ErrorIs(t, r.add(p), kerr.InvalidProducerIDMapping)
		require.Nil(t, r.log.Entries()[1].Value)
		require.Equal(t, txn.Producer{ID: p.ID + 1}, r.init(nobody))
	})
}

// seedLastEpoch stores a producer that has no epoch left.
func (r *rig) seedLastEpoch() txn.Producer {
	p, value := txn.Producer{ID: 100, Epoch: math.MaxInt16 - 1}, kmsg.NewTxnMetadataValue()
	value.ProducerID, value.ProducerEpoch, value.TimeoutMillis, value.LastUpdateTimestamp = p.ID, p.Epoch, timeoutMs, time.Now().UnixMilli()
	_, err := r.log.Append(0, []ledger.Record{{Key: (&kmsg.TxnMetadataKey{TransactionalID: id}).AppendTo(nil), Value: value.AppendTo(nil)}})
	require.NoError(r.t, err)
	return p
}

func TestTheLastEpochLeadsToANewProducerID(t *testing.T) {
	fresh := txn.Producer{ID: 1}
	t.Run("at the end of a transaction", func(t *testing.T) {
		simulate(t, func(t *testing.T, r *rig) {
			p := r.seedLastEpoch()
			require.NoError(t, r.add(p))
			for range 2 {
				next, err := r.End(t.Context(), id, p, true, true)
				require.NoError(t, err)
				require.Equal(t, fresh, next)
				r.log.Elect(math.MaxInt64)
			}
			require.Equal(t, []txn.Marker{{Producer: txn.Producer{ID: p.ID, Epoch: math.MaxInt16}, Commit: true, Bumped: true}}, r.markers(0))
		})
	})
	t.Run("on request", func(t *testing.T) {
		simulate(t, func(t *testing.T, r *rig) {
			p := r.seedLastEpoch()
			require.Equal(t, fresh, r.init(p))
			require.Equal(t, fresh, r.init(p))
		})
	})
	t.Run("when it is fenced", func(t *testing.T) {
		simulate(t, func(t *testing.T, r *rig) {
			p := r.seedLastEpoch()
			require.NoError(t, r.add(p))
			require.Equal(t, fresh.ID, r.init(nobody).ID)
			_, err := r.Init(t.Context(), new(id), p, timeoutMs)
			require.ErrorIs(t, err, kerr.ProducerFenced)
		})
	})
}

func TestNoRefusalRestsOnARecordThatTheNextLeaderMayLack(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		p := r.begin()
		committed := int64(len(r.log.Entries()))
		r.log.Hold(true)
		_, err := r.End(t.Context(), id, p, false, false)
		require.ErrorIs(t, err, kerr.CoordinatorNotAvailable)
		_, err = r.End(t.Context(), id, p, true, false)
		require.ErrorIs(t, err, kerr.CoordinatorNotAvailable, "the abort has not happened yet")

		r.log.Elect(committed)
		_, err = r.End(t.Context(), id, p, true, false)
		require.NoError(t, err)
	})
}
