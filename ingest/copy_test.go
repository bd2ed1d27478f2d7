package ingest_test

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/internal/vfs"
)

// placed is a batch as a leader has stored it.
func placed(b batch.Batch, offset int64, epoch int32) batch.Batch {
	b.Place(offset, epoch)
	return b
}

func (n *node) follow(epoch int32) *ingest.Partition {
	n.t.Helper()
	p, err := n.Open(labelOf(1, 0))
	require.NoError(n.t, err)
	p.Follow(epoch, settings())
	return p
}

// held returns what a follower would confirm under epoch 1 once nothing more happens by itself.
func held(t *testing.T, p *ingest.Partition) int {
	t.Helper()
	synctest.Wait()
	offset, err := p.Held(1)
	require.NoError(t, err)
	return int(offset)
}

// onEachWrite collects the disk as it is before every operation that changes it.
func (n *node) onEachWrite() <-chan *vfs.Mem {
	disks := make(chan *vfs.Mem, 1000)
	n.disk.SetHook(func(op vfs.Op, _ string) error {
		if op.Mutates() {
			disks <- n.disk.Clone()
		}
		return nil
	})
	return disks
}

func TestAFollowerConfirmsAndShowsOnlyWhatItHasSynced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := start(t, vfs.NewMem())
		p := n.follow(1)
		release := n.hold(vfs.OpSync, "")
		require.NoError(t, p.Copy(1, placed(batchtest.Of("a", "b"), 0, 1), 2))
		require.Zero(t, held(t, p))
		require.Zero(t, p.HighWatermark())
		release()
		require.Equal(t, 2, held(t, p))
		require.EqualValues(t, 2, p.HighWatermark())
		require.Equal(t, []string{"a", "b"}, values(t, n.afterPowerCut().first()))
	})
}

func TestAFollowerSyncsMarkersEvenWithoutSyncBeforeAck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, cfg := start(t, vfs.NewMem()), settings()
		p := n.follow(1)
		cfg.SyncBeforeAck = false
		p.Follow(1, cfg)
		release := n.hold(vfs.OpSync, "")
		require.NoError(t, p.Copy(1, placed(inTransaction(7, 0, 0), 0, 1), 0))
		require.Equal(t, 1, held(t, p))
		require.NoError(t, p.Copy(1, placed(batch.Marker{Producer: batch.Producer{ID: 7}}.Build(1), 1, 1), 0))
		require.NoError(t, p.Copy(1, placed(batchtest.Of("a"), 2, 1), 0))
		require.Equal(t, 1, held(t, p))
		release()
		require.Equal(t, 3, held(t, p))
		require.False(t, n.afterPowerCut().first().Guard(batch.Producer{ID: 7}).Open)
	})
}

func TestCopyRefusesWhatCannotComeFromItsLeader(t *testing.T) {
	p := start(t, vfs.NewMem()).follow(2)
	require.NoError(t, p.Copy(2, placed(batchtest.Of("a"), 0, 1), 0))
	damaged := placed(batchtest.Of("b"), 1, 2)
	damaged[len(damaged)-1]++
	for _, b := range []batch.Batch{damaged, damaged[:20], placed(batchtest.Of("b"), 0, 2), placed(batchtest.Of("b"), 1, 3)} {
		require.ErrorIs(t, p.Copy(2, b, 0), batch.ErrCorrupt)
	}
	require.Error(t, p.Copy(1, placed(batchtest.Of("b"), 1, 1), 0))
	_, err := p.Held(1)
	require.Error(t, err)
	p.Lead(3, settings())
	require.Error(t, p.Copy(3, placed(batchtest.Of("b"), 1, 3), 0))
	require.Equal(t, []string{"a"}, values(t, p))
}

func TestAnEarlierLeadersWatermarkCommitsNoRecordOfALaterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, vfs.NewMem()).follow(1)
		require.NoError(t, p.Copy(1, placed(batchtest.Of("a"), 0, 1), 100))
		p.LeadTeam(2, settings(), ingest.Team{Followers: []int32{2}, InSync: []int32{2}, Quorum: 2}) // an unclean election
		write(t, p, batchtest.Of("b"))
		synctest.Wait()
		require.EqualValues(t, 1, p.HighWatermark())
	})
}

func TestACopyWithGapsSurvivesAPowerCutAtAnyFileOperation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, rng := start(t, vfs.NewMem()), rand.New(rand.NewPCG(1, 0))
		p := n.follow(1)
		disks := n.onEachWrite()
		var confirmed, sent []byte
		for i, offset := range []int64{3, 4, 9, 10, 11, 20, 22, 30} {
			if i == 3 || i == 7 { // before a batch that follows on, and before one that does not
				require.NoError(t, p.Roll())
			}
			b := placed(batchtest.Of("a"), offset, 1)
			require.NoError(t, p.Copy(1, b, 0))
			require.EqualValues(t, offset+1, held(t, p))
			for sent = append(sent, b...); len(disks) > 0; {
				disk := <-disks
				for _, cut := range []*vfs.Mem{disk, disk.PowerCut(nil), disk.PowerCut(rng)} {
					require.Contains(t, [][]byte{confirmed, sent}, stored(t, start(t, cut).first()))
				}
			}
			confirmed = sent
		}
		after := n.afterPowerCut().first()
		require.Equal(t, sent, stored(t, after))
		for offset, want := range map[int64]int64{0: 3, 5: 9, 12: 20, 23: 30} {
			found, err := locate(after, offset)
			require.NoError(t, err)
			require.Equal(t, want, found)
		}
	})
}
