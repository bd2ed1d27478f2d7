package txn_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"firn/meta/txn"
)

const firstRestoredID = 1000

// restore starts the coordinator of the next generation on the first records of the log.
func (r *rig) restore(kept int64) {
	r.Close()
	r.written = nil
	r.log.Elect(kept)
	r.ids.Store(firstRestoredID - 1)
	options := r.Options
	options.FirstProducerID = firstRestoredID
	r.Coordinator = txn.Start(options)
}

func (r *rig) cleared() bool {
	partitions, err := r.Cleared(r.t.Context())
	require.NoError(r.t, err)
	return len(partitions) > 0
}

func TestARestoreEndsTransactionsAsDecidedAndFencesTheirProducers(t *testing.T) {
	for name, c := range map[string]struct {
		kept    int64 // records in the log
		commits []bool
	}{"idle": {1, nil}, "open": {2, []bool{false}}, "decided": {3, []bool{true}}, "complete": {4, nil}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r *rig) {
				old := r.begin()
				_, err := r.End(t.Context(), id, old, true, false)
				require.NoError(t, err)
				r.setDown(true)
				r.restore(c.kept)
				require.Empty(t, r.markers(time.Second))
				require.Equal(t, c.commits == nil, r.cleared())

				r.setDown(false)
				var commits []bool
				for _, m := range r.markers(timeoutMs * time.Millisecond / 2) {
					require.Equal(t, old.ID, m.ID)
					commits = append(commits, m.Commit)
				}
				require.Equal(t, c.commits, commits)
				require.True(t, r.cleared())

				require.ErrorIs(t, r.add(old), kerr.ProducerFenced)
				_, err = r.End(t.Context(), id, old, true, false)
				require.ErrorIs(t, err, kerr.ProducerFenced)
				_, err = r.Init(t.Context(), new(id), old, timeoutMs)
				require.ErrorIs(t, err, kerr.ProducerFenced)

				fresh := r.begin()
				require.Equal(t, txn.Producer{ID: firstRestoredID}, fresh)
				r.markers(timeoutMs * time.Millisecond / 2)
				require.True(t, r.cleared(), "this generation's transactions do not count")
				_, err = r.End(t.Context(), id, fresh, true, false)
				require.NoError(t, err)
			})
		})
	}
}

func TestAProducerThatStartsRightAfterARestoreGetsANewIDOnceTheOldTransactionIsAborted(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		old := r.begin()
		r.restore(2)
		require.Equal(t, txn.Producer{ID: firstRestoredID}, r.init(nobody))
		markers := r.markers(0)
		require.Len(t, markers, 1)
		require.Equal(t, old.ID, markers[0].ID)
		require.False(t, markers[0].Commit)
	})
}
