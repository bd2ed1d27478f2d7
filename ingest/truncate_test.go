package ingest_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/ingest/segment"
	"firn/internal/vfs"
)

const (
	// A past has segments of pastSegment batches, and a new epoch after every pastEpoch.
	pastBatches, pastSegment, pastEpoch = 15, 6, 4
	laterEpoch                          = 9
)

// cuts lie at the log's start, inside and at the start of a sealed segment, and before, at and after the active one's checkpoint.
var cuts = []int64{0, 3, 6, 12, 13, 14}

// past is a follower's log of transactions, a record to a batch.
type past struct {
	events  []event
	batches []batch.Batch
}

func (h *past) add(e event, epoch int32) batch.Batch {
	b := batch.Marker{Producer: batch.Producer{ID: e.producer}, Commit: e.commit}.Build(1)
	if !e.marker {
		b = inTransaction(e.producer, 0, h.sequence(e.producer))
	}
	h.events, h.batches = append(h.events, e), append(h.batches, placed(b, int64(len(h.batches)), epoch))
	return b
}

// sequence is the number that is due from a producer.
func (h *past) sequence(producer int64) (next int32) {
	for _, e := range h.events {
		if e.producer == producer && !e.marker {
			next++
		}
	}
	return next
}

func (h *past) before(offset int64) *past {
	return &past{slices.Clone(h.events[:offset]), slices.Clone(h.batches[:offset])}
}

// newPast leaves the last batches in the journal alone.
func newPast(t *testing.T) (*node, *past) {
	n, h := start(t, vfs.NewMem()), &past{}
	for i := range pastBatches {
		if i == pastBatches-2 {
			require.NoError(t, n.stop())
			n = start(t, n.disk)
		}
		p := n.follow(laterEpoch)
		if i > 0 && i%pastSegment == 0 {
			require.NoError(t, p.Roll())
		}
		e := event{producer: int64(i % 2), marker: i%5 == 4 || i%7 == 5, commit: i%3 == 0}
		require.NoError(t, p.Copy(laterEpoch, h.add(e, int32(i/pastEpoch)), 0))
		synctest.Wait()
	}
	return n, h
}

// require holds a partition, and all that it derives from its records, to the past.
func (h *past) require(t *testing.T, p *ingest.Partition) {
	t.Helper()
	var data []byte
	var epochs ingest.Epochs
	for _, b := range h.batches {
		if data = append(data, b...); b.LeaderEpoch() != epochs.Current() {
			epochs = append(epochs, ingest.Epoch{Epoch: b.LeaderEpoch(), Start: b.BaseOffset()})
		}
	}
	require.EqualValues(t, len(h.batches), p.End())
	require.True(t, bytes.Equal(data, stored(t, p)), "the log has other batches")
	require.Equal(t, epochs, p.Epochs())
	for _, known := range p.Producers() {
		require.Equal(t, h.sequence(known.ID)-1, known.LastSequence)
	}
	require.NoError(t, p.Copy(laterEpoch, nil, p.End()))
	requireTransactions(t, p, h.events)
}

// goOn does what a follower does after a truncation that may not have finished,
// and checks that no power cut then brings back what was cut off.
func (h *past) goOn(t *testing.T, n *node, cut int64, rng *rand.Rand) {
	t.Helper()
	p := n.follow(laterEpoch)
	require.GreaterOrEqual(t, p.End(), cut)
	h.before(p.End()).require(t, p)
	if p.End() > cut {
		_, err := n.Truncate(labelOf(1, 0), cut)
		require.NoError(t, err)
		p = n.follow(laterEpoch)
	}
	// The new batch is as long as the old one, so the batch after that would pass for its successor.
	next := h.before(cut)
	require.NoError(t, p.Copy(laterEpoch, next.add(h.events[cut], laterEpoch), 0))
	synctest.Wait()
	next.require(t, p)
	for _, luck := range []*rand.Rand{nil, rng} {
		next.require(t, start(t, n.disk.PowerCut(luck)).follow(laterEpoch))
	}
}

func TestATruncationSurvivesAKillOrAPowerCutAtAnyFileOperation(t *testing.T) {
	for _, cut := range cuts {
		t.Run(fmt.Sprint("at ", cut), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n, h := newPast(t)
				disks, rng := n.onEachWrite(), rand.New(rand.NewPCG(uint64(cut), 0))
				p, err := n.Truncate(labelOf(1, 0), cut)
				require.NoError(t, err)
				require.Equal(t, cut, p.End())
				n.disk.SetHook(nil)
				require.Equal(t, cut, n.afterPowerCut().first().End())
				for h.goOn(t, n, cut, rng); len(disks) > 0; {
					disk := <-disks
					for _, left := range []*vfs.Mem{disk.PowerCut(nil), disk.PowerCut(rng), disk} {
						h.goOn(t, start(t, left), cut, rng)
					}
				}
			})
		})
	}
}

func TestATruncationSurvivesTheFailureOfAnyFileOperation(t *testing.T) {
	for _, cut := range []int64{3, 12, 14} {
		for nth, reached := int64(1), true; reached && !t.Failed(); nth++ {
			synctest.Test(t, func(t *testing.T) {
				n, h := newPast(t)
				var calls atomic.Int64
				n.disk.SetHook(func(vfs.Op, string) error {
					if calls.Add(1) == nth {
						return syscall.EIO
					}
					return nil
				})
				_, err := n.Truncate(labelOf(1, 0), cut)
				n.disk.SetHook(nil)
				reached = calls.Load() >= nth
				rng := rand.New(rand.NewPCG(uint64(cut), uint64(nth)))
				if errors.Is(err, vfs.ErrSync) { // the partition stays shut until a restart
					n = start(t, n.disk.PowerCut(rng))
				}
				h.goOn(t, n, cut, rng)
			})
		}
	}
}

func TestAFullDiskDuringATruncationDoesNotShutThePartitionUntilARestart(t *testing.T) {
	for _, op := range []vfs.Op{vfs.OpCreate, vfs.OpWrite} {
		synctest.Test(t, func(t *testing.T) {
			n, h := newPast(t)
			n.failOnce(op, "partition.label"+vfs.TempSuffix, syscall.ENOSPC)
			_, err := n.Truncate(labelOf(1, 0), 13)
			require.ErrorIs(t, err, syscall.ENOSPC)
			require.NotErrorIs(t, err, vfs.ErrSync)
			h.goOn(t, n, 13, nil)
		})
	}
}

func TestWhoeverWaitsForATruncatedRecordIsNotToldThatItIsCommitted(t *testing.T) {
	inTeam(t, func(t *testing.T, l *team) {
		l.add(1)
		waited := make(chan error)
		go func() { waited <- l.Await(t.Context(), 1) }()
		l.Follow(2, settings())
		_, err := l.n.Truncate(labelOf(1, 0), 0)
		require.NoError(t, err)
		p := l.n.follow(2)
		require.NoError(t, p.Copy(2, placed(batchtest.Of("other"), 0, 2), 1))
		require.NoError(t, p.Await(t.Context(), 1))
		require.ErrorIs(t, <-waited, ingest.ErrNotLeader)
	})
}

func TestALogCannotBeCutBeforeItsFirstSegment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, _ := newPast(t)
		require.NoError(t, n.follow(laterEpoch).DropBefore(pastSegment))
		_, err := n.Truncate(labelOf(1, 0), pastSegment-1)
		require.ErrorIs(t, err, segment.ErrCannotCut)
		require.EqualValues(t, pastBatches, n.afterPowerCut().first().End())
	})
}
