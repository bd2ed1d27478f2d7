package ingest_test

import (
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/internal/envelope"
	"firn/internal/vfs"
)

func TestARefusedBatchChangesNothing(t *testing.T) {
	n := start(t, vfs.NewMem())
	p, err := n.Open(labelOf(1, 0))
	require.NoError(t, err)
	refuses(t, p, batchtest.Of("a"), ingest.ErrNotLeader)
	require.Same(t, p, n.first())

	corrupt := batchtest.Of("a")
	corrupt[len(corrupt)-1] ^= 1
	refuses(t, p, corrupt, batch.ErrCorrupt)
	transactional := batchtest.Spec{Records: batchtest.Records("a"), Transactional: true}
	refuses(t, p, transactional.Build(), batch.ErrInvalid)
	transactional.Producer = &batchtest.Producer{ID: 7}
	refuses(t, p, transactional.Build(), ingest.ErrNoTransaction)

	n.SetRoom(int64(len(batchtest.Of("b"))))
	produce(t, p, batchtest.Of("b"))
	refuses(t, p, batchtest.Of("c"), ingest.ErrNoRoom)
	n.SetRoom(1 << 20)
	produce(t, p, batchtest.Of("d"))
	require.Equal(t, []string{"b", "d"}, values(t, p))
}

func TestAnAppendThatSealsASegmentIsAnnounced(t *testing.T) {
	n := start(t, vfs.NewMem())
	p, cfg := n.first(), settings()
	cfg.SegmentBytes = 1
	p.Lead(0, cfg)
	for sealed := range 2 {
		produce(t, p, batchtest.Of("a"))
		require.Len(t, n.Sealed(), sealed)
		require.Len(t, p.Segments(), sealed+1)
	}
}

func TestRemovingAPartitionEndsTheWaitOfItsProducers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := start(t, vfs.NewMem())
		p := n.first()
		n.hold(vfs.OpSync, ".journal")
		receipt, answer := write(t, p, batchtest.Of("a")), make(chan error)
		go func() { answer <- p.Await(t.Context(), receipt.End) }()
		synctest.Wait()

		require.NoError(t, n.Remove(labelOf(1, 0).ID))
		require.ErrorIs(t, <-answer, ingest.ErrNotLeader)
		refuses(t, p, batchtest.Of("b"), ingest.ErrNotLeader)
		require.Empty(t, n.Stored())
	})
}

func TestTheJournalDoesNotWriteARemovedPartitionsRecordsIntoItsSuccessor(t *testing.T) {
	n := start(t, vfs.NewMem())
	produce(t, n.first(), batchtest.Of("old"))
	require.NoError(t, n.Remove(labelOf(1, 0).ID))
	n.first()
	require.Empty(t, values(t, n.afterPowerCut().first()))
}

func TestARemovalThatIsTriedAgainSparesANewTopicOfTheSameName(t *testing.T) {
	for _, op := range []vfs.Op{vfs.OpSyncDir, vfs.OpRemove} {
		n := start(t, vfs.NewMem())
		n.first()
		n.failOnce(op, "", syscall.EIO)
		require.ErrorIs(t, n.Remove(labelOf(1, 0).ID), ingest.ErrStorage)

		produce(t, n.lead(labelOf(2, 0)), batchtest.Of("new"))
		require.NoError(t, n.Remove(labelOf(1, 0).ID))
		require.Equal(t, []string{"new"}, values(t, n.afterPowerCut().lead(labelOf(2, 0))))
	}
}

// closedDisk holds one record in the folder /data/t-0.
func closedDisk(t *testing.T) *vfs.Mem {
	n := start(t, vfs.NewMem())
	produce(t, n.first(), batchtest.Of("a"))
	require.NoError(t, n.stop())
	return n.disk
}

func TestAFolderWithAnotherTopicsRecordsIsNotTakenOver(t *testing.T) {
	disk := closedDisk(t)
	unlabelled := disk.Clone()
	require.NoError(t, unlabelled.Remove("/data/t-0/partition.label"))
	for _, disk := range []*vfs.Mem{disk, unlabelled} {
		_, err := start(t, disk).Open(labelOf(2, 0))
		require.ErrorContains(t, err, "move it away")
		data, err := vfs.ReadFile(disk, "/data/t-0/00000000000000000000.log")
		require.NoError(t, err)
		require.Len(t, batchtest.Read(t, data), 1)
	}
}

func TestADamagedLabelOrARenamedFolderStopsTheStart(t *testing.T) {
	disk := closedDisk(t)
	require.NoError(t, disk.Rename("/data/t-0", "/data/t-1"))
	_, err := ingest.OpenStore(options(disk))
	require.ErrorContains(t, err, "/data/t-1 holds partition t-0")

	require.NoError(t, vfs.WriteFile(disk, "/data/t-1/partition.label", []byte("rot")))
	_, err = ingest.OpenStore(options(disk))
	require.ErrorIs(t, err, envelope.ErrDamaged)
	require.ErrorContains(t, err, "/data/t-1/partition.label")
}
