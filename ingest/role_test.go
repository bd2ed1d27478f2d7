package ingest_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/internal/vfs"
)

const (
	process = "process"
	maxLag  = 10 * time.Second
)

// team is a leader whose followers, 2 and 3, are played by the test.
type team struct {
	*ingest.Partition
	n     *node
	t     *testing.T
	epoch int32
}

func inTeam(t *testing.T, test func(*testing.T, *team)) {
	synctest.Test(t, func(t *testing.T) {
		n := start(t, vfs.NewMem())
		l := &team{Partition: n.first(), n: n, t: t, epoch: 1}
		l.inSync(2, 3)
		test(t, l)
	})
}

func (l *team) inSync(ids ...int32) {
	l.LeadTeam(l.epoch, settings(), ingest.Team{Followers: []int32{2, 3}, InSync: ids, Quorum: 2})
}

// add appends records, and waits for the leader's own sync.
func (l *team) add(records int) {
	for range records {
		write(l.t, l.Partition, batchtest.Of("a"))
	}
	synctest.Wait()
}

// confirm returns the high watermark afterwards.
func (l *team) confirm(id int32, offset int64) int {
	l.Confirm(l.epoch, id, process, offset)
	return int(l.HighWatermark())
}

func (l *team) requireReview(wantAdd map[int32]string, wantDrop ...int32) {
	l.t.Helper()
	add, drop := l.ReviewISR(l.epoch, time.Now(), maxLag, func(_ int32, p string) bool { return p == process })
	require.Equal(l.t, wantAdd, add)
	require.ElementsMatch(l.t, wantDrop, drop)
}

func TestTheWatermarkWaitsForEveryReplicaInSync(t *testing.T) {
	inTeam(t, func(t *testing.T, l *team) {
		l.add(3)
		require.Equal(t, 0, l.confirm(2, 3))
		require.Equal(t, 1, l.confirm(3, 1))
		l.Confirm(l.epoch-1, 3, process, 3)
		require.Equal(t, 1, l.confirm(9, 3), "neither an earlier epoch nor a stranger counts")

		release := l.n.hold(vfs.OpSync, "")
		l.add(1)
		l.confirm(2, 4)
		require.Equal(t, 3, l.confirm(3, 4), "the leader has yet to sync")
		release()
		require.NoError(t, l.Await(t.Context(), 4))

		l.add(1)
		l.confirm(2, 5)
		l.inSync(2)
		require.EqualValues(t, 5, l.HighWatermark())
	})
}

// The change that admits a follower can end a move, make that follower the leader and remove this replica.
func TestAReplicaThatWasRemovedAcknowledgesNothingMore(t *testing.T) {
	inTeam(t, func(t *testing.T, l *team) {
		l.inSync(2)
		l.confirm(2, 0)
		l.confirm(3, 0)
		l.requireReview(map[int32]string{3: process})
		l.add(1)
		require.Zero(t, l.confirm(2, 1))
		for _, label := range l.n.Stored() {
			require.NoError(t, l.n.Remove(label.ID))
		}
		l.Amended()
		require.ErrorIs(t, l.Await(t.Context(), 1), ingest.ErrNotLeader)
	})
}

func TestTheWatermarkStandsStillBelowTheQuorum(t *testing.T) {
	inTeam(t, func(t *testing.T, l *team) {
		l.add(1)
		waited := make(chan error)
		go func() { waited <- l.Await(t.Context(), 1) }()
		synctest.Wait()
		l.inSync()
		require.ErrorIs(t, <-waited, ingest.ErrTooFewReplicas)
		_, err := l.AppendOwn(batchtest.Of("a"), ingest.Guard{}, l.epoch)
		require.ErrorIs(t, err, ingest.ErrTooFewReplicas)

		l.confirm(2, 1)
		l.requireReview(map[int32]string{2: process})
		require.Zero(t, l.HighWatermark(), "a follower that is only proposed cannot be elected")
		l.inSync(2)
		require.EqualValues(t, 1, l.HighWatermark())
	})
}

func TestTheWatermarkWaitsForAJoiningFollowerUntilTheOutcomeIsKnown(t *testing.T) {
	inTeam(t, func(t *testing.T, l *team) {
		l.inSync(2)
		l.add(2)
		l.confirm(2, 2)
		l.confirm(3, 1)
		l.requireReview(nil)
		l.Confirm(l.epoch, 3, "earlier process", 2)
		l.requireReview(nil)
		l.confirm(3, 2)
		require.Len(t, l.n.CaughtUp(), 1)
		l.requireReview(map[int32]string{3: process})

		l.add(1)
		l.inSync(2) // some other change
		require.Equal(t, 2, l.confirm(2, 3))
		l.requireReview(map[int32]string{3: process})
		l.Amended() // and refused
		require.EqualValues(t, 3, l.HighWatermark())
		l.requireReview(nil)
	})
}

func TestANewLeaderTrustsNothingThatWasConfirmedBefore(t *testing.T) {
	inTeam(t, func(t *testing.T, l *team) {
		l.add(3)
		l.confirm(2, 3)
		l.confirm(3, 1)
		l.epoch++
		l.inSync(2)
		require.False(t, l.Settled())
		require.Equal(t, 1, l.confirm(3, 2))
		l.requireReview(nil) // 3 has reached the watermark, but another leader may have committed more
		require.Equal(t, 3, l.confirm(2, 3))
		require.True(t, l.Settled())
	})
}

func TestOnlyAFollowerThatStaysBehindIsDropped(t *testing.T) {
	inTeam(t, func(t *testing.T, l *team) {
		l.confirm(2, 0)
		l.confirm(3, 0)
		time.Sleep(2 * maxLag)
		l.requireReview(nil) // an idle partition

		for behind := time.Second; behind <= 2*maxLag; behind += time.Second {
			l.add(1)
			l.confirm(2, l.End()-1) // always a step behind, and keeping pace
			if time.Sleep(time.Second); behind <= maxLag {
				l.requireReview(nil)
			} else {
				l.requireReview(nil, 3)
			}
		}
	})
}

func TestAFollowerThatLeftMustBeHeardAgain(t *testing.T) {
	inTeam(t, func(t *testing.T, l *team) {
		l.confirm(3, 0)
		require.True(t, l.Heard(3, process))
		require.False(t, l.Heard(3, "later process"))
		l.inSync(2)
		require.False(t, l.Heard(3, process))
		l.requireReview(nil)
		l.confirm(3, 0)
		l.requireReview(map[int32]string{3: process})
	})
}

func TestAnIsolatedLeaderTakesNoWritesAndKeepsNobodyWaiting(t *testing.T) {
	inTeam(t, func(t *testing.T, l *team) {
		l.add(1)
		waited := make(chan error)
		go func() { waited <- l.Await(t.Context(), 1) }()
		synctest.Wait()
		l.n.SetIsolated(true)
		require.ErrorIs(t, <-waited, ingest.ErrNotLeader)
		_, err := l.Append(batchtest.Of("b"))
		require.ErrorIs(t, err, ingest.ErrNotLeader)
		_, err = l.EndTransaction(batch.Marker{}, ingest.Decision{LeaderEpoch: l.epoch})
		require.ErrorIs(t, err, ingest.ErrNotLeader)

		l.n.SetIsolated(false)
		require.EqualValues(t, 1, write(t, l.Partition, batchtest.Of("c")).Base)
	})
}

func TestALateCopyOfAMarkerDoesNotEndTheNextTransaction(t *testing.T) {
	inTeam(t, func(t *testing.T, l *team) {
		by := batch.Producer{ID: 7}
		end := func(coordinator int32, serial int64, leader int32) (int64, error) {
			return l.EndTransaction(batch.Marker{Producer: by, CoordinatorEpoch: coordinator}, ingest.Decision{Serial: serial, LeaderEpoch: leader})
		}
		requireEnd := func(want int64, coordinator int32, serial int64) {
			t.Helper()
			got, err := end(coordinator, serial, l.epoch)
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
		require.NoError(t, enlist(l.Partition, inTransaction(7, 0, 0)))
		requireEnd(2, 0, 50)
		require.NoError(t, enlist(l.Partition, inTransaction(7, 0, 1)))
		requireEnd(2, 0, 50)
		require.True(t, l.Guard(by).Open)

		requireEnd(4, 1, 10) // a new coordinator's serials may be lower
		require.NoError(t, enlist(l.Partition, inTransaction(7, 0, 2)))
		_, err := end(0, 60, l.epoch)
		require.ErrorIs(t, err, ingest.ErrCoordinatorFenced)
		l.epoch++
		l.inSync(2, 3)
		_, err = end(1, 20, l.epoch-1)
		require.ErrorIs(t, err, ingest.ErrNotLeader)
		require.True(t, l.Guard(by).Open)
	})
}
