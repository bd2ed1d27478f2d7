package segment_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/ingest/batch/batchtest"
	"firn/ingest/segment"
	"firn/internal/vfs"
)

func (f *fixture) fail(op vfs.Op, suffix string) {
	f.disk.SetHook(func(called vfs.Op, path string) error {
		if called == op && strings.HasSuffix(path, suffix) {
			return syscall.EIO
		}
		return nil
	})
}

// fill leaves room for only a part of the next batch.
func (f *fixture) fill() {
	space, err := f.disk.Space(dir)
	require.NoError(f.t, err)
	f.disk.SetCapacity(space.Total - space.Free + 1000)
}

func TestAHalfWrittenBatchLeavesNoStumpInASealedSegment(t *testing.T) {
	f := create(t)
	f.add(1)
	f.fill()
	f.disk.SetHook(func(op vfs.Op, _ string) error {
		if op == vfs.OpTruncate {
			return f.Active().Sync() // as the journal may at any moment
		}
		return nil
	})
	require.ErrorIs(t, f.tryAppend(wide()), syscall.ENOSPC)
	f.disk.SetCapacity(unlimited)
	require.NoError(t, f.Roll())
	require.EqualValues(t, 1, open(t, f.disk.PowerCut(nil)).end())
}

func TestAWriteThatCannotBeUndoneTakesTheLogOutOfService(t *testing.T) {
	f := create(t)
	f.add(1)
	f.fill()
	f.fail(vfs.OpTruncate, "")
	require.ErrorIs(t, f.tryAppend(wide()), syscall.ENOSPC)
	require.ErrorIs(t, f.Err(), syscall.EIO)
	require.EqualValues(t, 1, open(t, f.disk.Clone()).end())
}

func TestASegmentDoesNotGrowAfterItsRollHasFailed(t *testing.T) {
	f := create(t)
	f.add(1)
	f.fail(vfs.OpCreate, ".log")
	require.ErrorIs(t, f.Roll(), syscall.EIO)
	require.ErrorIs(t, f.tryAppend(wide()), syscall.EIO)
	f.disk.SetHook(nil)
	f.add(1)
	require.EqualValues(t, 1, f.Active().Info().Base)
}

func TestASlowCheckpointDoesNotReplaceALaterOne(t *testing.T) {
	f := create(t)
	f.add(2)
	first := f.Checkpoint()
	f.add(2)
	second := f.Checkpoint()
	f.add(2)
	require.NoError(t, first())
	require.Equal(t, 6, open(t, f.disk.PowerCut(nil)).state.Batches)
	require.NoError(t, f.Roll())
	require.NoError(t, second())
	require.Zero(t, open(t, f.disk.PowerCut(nil)).state.replayed)
}

func TestDroppingRemovesWholeSealedSegmentsAndSparesTheirReaders(t *testing.T) {
	f := create(t)
	for range 2 {
		f.add(2)
		require.NoError(t, f.Roll())
	}
	view, err := f.Find(1)
	require.NoError(t, err)
	defer view.Close()
	closing, err := view.Closing()
	require.NoError(t, err)
	require.JSONEq(t, "2", string(closing))

	require.NoError(t, f.DropBefore(3))
	require.Len(t, f.Segments(), 2)
	_, err = f.Find(1)
	require.ErrorIs(t, err, segment.ErrNotLocal)
	require.NoError(t, f.DropBefore(99))
	require.Len(t, list(t, f.disk), 2, "the active segment's .log and .checkpoint")

	pos, size, _, err := view.Run().Cut(wantOne(1))
	require.NoError(t, err)
	data, err := view.Span(pos, size).Bytes()
	require.NoError(t, err)
	require.EqualValues(t, 1, batchtest.Read(t, data)[0].Offset)
}

func TestOnlyFilesInUseOrWithUnsyncedDataStayOpen(t *testing.T) {
	f := create(t)
	for range 5 {
		require.NoError(t, f.Roll())
		f.add(1)
	}
	view, err := f.Find(0)
	require.NoError(t, err)
	defer view.Close()
	f.CloseIdle()
	f.CloseIdle()
	require.Equal(t, 2, f.disk.OpenFiles())
}
