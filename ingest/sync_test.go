package ingest_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"firn/ingest"
	"firn/ingest/batch/batchtest"
	"firn/internal/vfs"
)

// large is a batch that syncs its own segment.
func large() []byte { return batchtest.Of(strings.Repeat("x", 256<<10)) }

func TestOneSyncServesManyPartitions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := start(t, vfs.NewMem())
		var partitions []*ingest.Partition
		for i := range 100 {
			partitions = append(partitions, n.lead(labelOf(1, i)))
		}
		release := n.hold(vfs.OpSync, "")
		write(t, partitions[0], batchtest.Of("keeps the disk busy"))
		synctest.Wait()

		syncs := n.failOnce(vfs.OpSync, "", nil)
		for _, p := range partitions {
			write(t, p, batchtest.Of("a"))
		}
		release()
		for _, p := range partitions {
			require.NoError(t, p.Await(t.Context(), p.End()))
		}
		require.EqualValues(t, 1, syncs.Load())
		after := n.afterPowerCut()
		for i := range partitions {
			require.Contains(t, values(t, after.lead(labelOf(1, i))), "a")
		}
	})
}

func TestAFailedSyncIsNeverRetriedAndTrusted(t *testing.T) {
	n := start(t, vfs.NewMem())
	p, other := n.first(), n.lead(labelOf(1, 1))
	produce(t, p, batchtest.Of("journalled"))
	syncs := n.failOnce(vfs.OpSync, "t-0/00000000000000000000.log", syscall.EIO)
	require.ErrorIs(t, p.Await(t.Context(), write(t, p, large()).End), ingest.ErrStorage)

	refuses(t, p, batchtest.Of("late"), vfs.ErrSync)
	_, err := p.Find(0)
	require.ErrorIs(t, err, vfs.ErrSync)
	require.ErrorIs(t, p.Roll(), vfs.ErrSync)
	produce(t, other, batchtest.Of("unharmed"))
	require.ErrorIs(t, n.stop(), vfs.ErrSync)
	require.EqualValues(t, 1, p.HighWatermark())
	require.EqualValues(t, 1, syncs.Load())

	require.Equal(t, []string{"journalled"}, values(t, n.afterPowerCut().first()))
}

func TestWhatAFailedSyncLostIsNotCopiedToTheJournalAndAcknowledged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := start(t, vfs.NewMem())
		p := n.first()
		release := n.hold(vfs.OpRead, ".log")
		receipt := write(t, p, batchtest.Of("lost"))
		synctest.Wait()

		// This is a checkpoint's sync, at the moment before the partition hears of its failure.
		n.failOnce(vfs.OpSync, ".log", syscall.EIO)
		require.Error(t, p.Segments()[0].Sync())
		release()
		require.ErrorIs(t, p.Await(t.Context(), receipt.End), vfs.ErrSync)
	})
}

func TestWithoutSyncBeforeAckNothingWaitsForTheDisk(t *testing.T) {
	n := start(t, vfs.NewMem())
	p, cfg := n.first(), settings()
	cfg.SyncBeforeAck = false
	p.Lead(0, cfg)
	syncs := n.failOnce(vfs.OpSync, "", nil)
	produce(t, p, batchtest.Of("a"))
	require.Zero(t, syncs.Load())

	p.Lead(0, settings())
	produce(t, p, batchtest.Of("b"))
	require.Equal(t, []string{"a", "b"}, values(t, n.afterPowerCut().first()))
}

func TestAQuietPartitionGetsACheckpointAndGivesUpItsFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := start(t, vfs.NewMem())
		idle := n.disk.OpenFiles()
		p := n.first()
		produce(t, p, batchtest.Of("a"))
		time.Sleep(2 * time.Minute)
		require.Equal(t, idle, n.disk.OpenFiles())

		after := n.afterPowerCut()
		reads := after.failOnce(vfs.OpRead, ".log", nil)
		require.EqualValues(t, 1, after.first().End())
		require.Zero(t, reads.Load())

		produce(t, p, batchtest.Of("b"))
		require.Equal(t, []string{"a", "b"}, values(t, p))
	})
}

func TestAStartAfterACleanCloseTouchesNoRecords(t *testing.T) {
	n := start(t, vfs.NewMem())
	write(t, n.first(), batchtest.Of("a"))
	require.NoError(t, n.stop())

	var touched atomic.Int32
	disk := n.disk.PowerCut(nil)
	disk.SetHook(func(op vfs.Op, path string) error {
		if strings.HasSuffix(path, ".log") && op != vfs.OpOpen && op != vfs.OpSync {
			touched.Add(1)
		}
		return nil
	})
	require.EqualValues(t, 1, start(t, disk).first().End())
	require.Zero(t, touched.Load())
}

func TestConcurrentProducersRollsAndReadersLoseNothingOnTheRealDisk(t *testing.T) {
	const producers, batches = 6, 30
	o := options(vfs.OS{})
	o.Dir, o.JournalBytes = t.TempDir(), 32<<10
	cfg := settings()
	cfg.SegmentBytes = 16 << 10
	session := func(use func(partitions []*ingest.Partition)) {
		store, err := ingest.OpenStore(o)
		require.NoError(t, err)
		defer func() { require.NoError(t, store.Close()) }()
		partitions := make([]*ingest.Partition, 2)
		for i := range partitions {
			partitions[i], err = store.Open(labelOf(1, i))
			require.NoError(t, err)
			partitions[i].Lead(0, cfg)
		}
		use(partitions)
	}
	value := func(producer, i int) string { return fmt.Sprintf("%d %500d", producer, i) }

	var offsets [producers][batches]int64
	session(func(partitions []*ingest.Partition) {
		var clients errgroup.Group
		for producer := range producers {
			p := partitions[producer%len(partitions)]
			clients.Go(func() (err error) {
				for i := 0; i < batches && err == nil; i++ {
					offsets[producer][i], err = roundTrip(t, p, value(producer, i))
				}
				return err
			})
		}
		require.NoError(t, clients.Wait())
	})
	session(func(partitions []*ingest.Partition) {
		for producer := range producers {
			got := values(t, partitions[producer%len(partitions)])
			require.Len(t, got, producers*batches/len(partitions))
			for i, offset := range offsets[producer] {
				require.Equal(t, value(producer, i), got[offset])
			}
		}
	})
}

// roundTrip produces a value and finds its batch again.
func roundTrip(t *testing.T, p *ingest.Partition, value string) (int64, error) {
	receipt, err := p.Append(batchtest.Of(value))
	if err == nil {
		err = p.Await(t.Context(), receipt.End)
	}
	if err != nil {
		return 0, err
	}
	return locate(p, receipt.Base)
}
