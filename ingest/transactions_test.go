package ingest_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/internal/vfs"
)

func inTransaction(id int64, epoch int16, sequence int32) []byte {
	return batchtest.Spec{Records: batchtest.Records("a"), Producer: &batchtest.Producer{ID: id, Epoch: epoch, Sequence: sequence}, Transactional: true}.Build()
}

func enlist(p *ingest.Partition, b batch.Batch) error {
	_, err := p.AppendGuarded(b, p.Guard(b.Producer()))
	return err
}

func mark(t *testing.T, p *ingest.Partition, m batch.Marker) {
	t.Helper()
	end, err := p.AppendMarker(m, false)
	require.NoError(t, err)
	require.NoError(t, p.Await(t.Context(), end))
}

func abortsIn(t *testing.T, p *ingest.Partition, from, until int64) (found [][3]int64) {
	view, err := p.Find(from)
	require.NoError(t, err)
	defer view.Close()
	for _, a := range view.Aborts(from, until) {
		found = append(found, [3]int64{a.Producer, a.First, a.Last})
	}
	return found
}

// event is a transactional batch of one record, or a marker.
type event struct {
	producer       int64
	marker, commit bool
}

// requireTransactions holds a partition to the events that its log has kept.
func requireTransactions(t *testing.T, p *ingest.Partition, events []event) {
	open := map[int64]int64{}
	var aborts []batch.Abort
	for offset, e := range events[:p.End()] {
		switch first, isOpen := open[e.producer]; {
		case e.marker:
			if delete(open, e.producer); isOpen && !e.commit {
				aborts = append(aborts, batch.Abort{Producer: e.producer, First: first, Last: int64(offset)})
			}
		case !isOpen:
			open[e.producer] = int64(offset)
		}
	}
	want := p.End()
	for producer, first := range open {
		want = min(want, first)
		require.True(t, p.Guard(batch.Producer{ID: producer}).Open)
	}
	_, stable := p.Stable()
	require.Equal(t, want, stable)
	for from := range stable {
		var overlapping [][3]int64
		until := min(from+3, stable)
		for _, a := range aborts {
			if a.Last >= from && a.First < until {
				overlapping = append(overlapping, [3]int64{a.Producer, a.First, a.Last})
			}
		}
		require.Equal(t, overlapping, abortsIn(t, p, from, until), "from offset %d", from)
	}
}

func TestTransactionsSurviveAPowerCutAtAnyFileOperation(t *testing.T) {
	for _, synced := range []bool{true, false} {
		t.Run(fmt.Sprint("sync.before.ack=", synced), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n, cfg, rng := start(t, vfs.NewMem()), settings(), rand.New(rand.NewPCG(1, 0))
				cfg.SyncBeforeAck, cfg.SegmentBytes = synced, 400
				p := n.first()
				p.Lead(0, cfg)
				disks := make(chan *vfs.Mem, 100)
				n.disk.SetHook(func(op vfs.Op, _ string) error {
					if op.Mutates() {
						disks <- n.disk.Clone()
					}
					return nil
				})
				var events []event
				var promised int64
				restartFrom := func(disk *vfs.Mem) {
					after := start(t, disk)
					require.GreaterOrEqual(t, after.first().End(), promised)
					requireTransactions(t, after.first(), events)
					require.NoError(t, after.stop())
				}
				sequences := map[int64]int32{}
				for range 40 {
					e := event{rng.Int64N(3), rng.IntN(5) < 2, rng.IntN(2) == 0}
					if events = append(events, e); e.marker {
						mark(t, p, batch.Marker{Producer: batch.Producer{ID: e.producer}, Commit: e.commit})
					} else {
						require.NoError(t, enlist(p, inTransaction(e.producer, 0, sequences[e.producer])))
						sequences[e.producer]++
					}
					synctest.Wait()
					requireTransactions(t, p, events)
					for len(disks) > 0 {
						restartFrom((<-disks).PowerCut(rng))
					}
					if synced || e.marker {
						promised = p.End()
					}
					restartFrom(n.disk.PowerCut(nil))
				}
			})
		})
	}
}

func TestTheLastStableOffsetWaitsForTheMarkerToBeDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := start(t, vfs.NewMem())
		p := n.first()
		require.NoError(t, enlist(p, inTransaction(7, 0, 0)))
		synctest.Wait()
		release := n.hold(vfs.OpSync, "")
		end, err := p.AppendMarker(batch.Marker{Producer: batch.Producer{ID: 7}}, false)
		require.NoError(t, err)
		synctest.Wait()
		watermark, stable := p.Stable()
		require.Equal(t, []int64{1, 0}, []int64{watermark, stable})
		release()
		require.NoError(t, p.Await(t.Context(), end))
		_, stable = p.Stable()
		require.Equal(t, end, stable)
	})
}

func TestAGuardIsVoidOnceAMarkerHasComeBetween(t *testing.T) {
	n, by := start(t, vfs.NewMem()), batch.Producer{ID: 7}
	p := n.first()
	late := p.Guard(by)
	require.False(t, late.Open)
	mark(t, p, batch.Marker{Producer: by, CoordinatorEpoch: 2})
	_, err := p.AppendGuarded(inTransaction(7, 0, 0), late)
	require.ErrorIs(t, err, ingest.ErrNoTransaction)

	p = n.afterPowerCut().first()
	require.NoError(t, enlist(p, inTransaction(7, 0, 0)))
	refuses(t, p, sent(0, 1), ingest.ErrInTransaction)
	_, err = p.AppendMarker(batch.Marker{Producer: by, CoordinatorEpoch: 1}, false)
	require.ErrorIs(t, err, ingest.ErrCoordinatorFenced)
	_, err = p.AppendMarker(batch.Marker{Producer: by, CoordinatorEpoch: 2}, true)
	require.ErrorIs(t, err, ingest.ErrProducerEpoch, "a marker of the transaction before")

	mark(t, p, batch.Marker{Producer: batch.Producer{ID: 7, Epoch: 1}, CoordinatorEpoch: 2})
	require.ErrorIs(t, enlist(p, inTransaction(7, 0, 1)), ingest.ErrProducerEpoch)
	require.NoError(t, enlist(p, inTransaction(7, 1, 0)))
}

func TestABatchThatTheCoordinatorRefusedFencesNobody(t *testing.T) {
	p, refusal := start(t, vfs.NewMem()).first(), errors.New("no such epoch")
	for id := range int64(2) {
		_, err := p.AppendGuarded(inTransaction(id, 9, 0), ingest.Guard{Refusal: refusal})
		require.ErrorIs(t, err, refusal)
	}
	require.NoError(t, enlist(p, inTransaction(0, 1, 0)))
	mark(t, p, batch.Marker{Producer: batch.Producer{ID: 1, Epoch: 1}})
}

func TestMarkersMayOverdrawAFullDiskAndAFailedOneLeavesItsTransactionOpen(t *testing.T) {
	o := options(vfs.NewMem())
	o.Overdraft = 100
	store, err := ingest.OpenStore(o)
	require.NoError(t, err)
	defer store.Close()
	p := (&node{Store: store, t: t}).first()
	for id := range int64(2) {
		require.NoError(t, enlist(p, inTransaction(id, 0, 0)))
	}
	store.SetRoom(0)
	require.ErrorIs(t, enlist(p, inTransaction(0, 0, 1)), ingest.ErrNoRoom)
	mark(t, p, batch.Marker{Producer: batch.Producer{ID: 0}})
	_, err = p.AppendMarker(batch.Marker{Producer: batch.Producer{ID: 1}}, false)
	require.ErrorIs(t, err, ingest.ErrNoRoom)
	oldest, ok := p.OldestOpen()
	require.True(t, ok)
	require.EqualValues(t, 1, oldest)
}
