package segment_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/ingest/batch/batchtest"
	"firn/ingest/segment"
	"firn/internal/envelope"
	"firn/internal/vfs"
)

// threeSegments returns a disk with checkpointed segments at offsets 0, 3 and 6, of three batches each.
func threeSegments(t *testing.T) *vfs.Mem {
	f := create(t)
	for range 3 {
		require.NoError(t, f.Roll())
		f.add(3)
	}
	require.NoError(t, f.Checkpoint()())
	return f.disk.PowerCut(nil)
}

// meter is a disk that counts the bytes read from .log files, which are opened with Edit.
type meter struct {
	vfs.FS
	bytes int
}

type meteredFile struct {
	vfs.File
	meter *meter
}

func (m *meter) Edit(path string) (vfs.File, error) {
	f, err := m.FS.Edit(path)
	return meteredFile{f, m}, err
}

func (f meteredFile) ReadAt(p []byte, off int64) (int, error) {
	f.meter.bytes += len(p)
	return f.File.ReadAt(p, off)
}

func TestARestartReadsOnlyWhatFollowsTheCheckpointAndOnlyOnce(t *testing.T) {
	f := open(t, threeSegments(t))
	f.add(2)
	killed := f.disk.Clone()
	for _, tail := range []int{2, 0} {
		disk, state := &meter{FS: killed}, &tally{}
		log, err := tryOpen(disk, state)
		require.NoError(t, err)
		log.Close()
		require.Equal(t, tail*len(wide()), disk.bytes)
		require.Equal(t, &tally{Batches: 11, replayed: tail}, state)
		killed = killed.PowerCut(nil)
	}
}

func TestATornEndIsCutOffAtAnyByte(t *testing.T) {
	f := create(t)
	size := len(batchtest.Of("a"))
	for range 3 {
		require.NoError(t, f.tryAppend(batchtest.Of("a")))
	}
	for at := range 3 * size {
		for _, rest := range [][]byte{nil, slices.Repeat([]byte{0xaa}, 3*size-at)} {
			disk := f.disk.Clone()
			edit(t, disk, path(0, ".log"), func(data []byte) []byte { return append(data[:at], rest...) })
			require.EqualValues(t, at/size, open(t, disk).end())
			require.EqualValues(t, at/size*size, list(t, disk.PowerCut(nil))[path(0, ".log")])
		}
	}
}

// harm is a change to a file. With a nil change the file is removed.
type harm struct {
	base   int64
	ext    string
	change func([]byte) []byte
}

func harmed(t *testing.T, harms []harm) *vfs.Mem {
	disk := threeSegments(t)
	for _, h := range harms {
		if h.change == nil {
			require.NoError(t, disk.Remove(path(h.base, h.ext)))
		} else {
			edit(t, disk, path(h.base, h.ext), h.change)
		}
	}
	return disk
}

func TestDamageToSyncedDataIsATypedErrorAndDropsNothing(t *testing.T) {
	for name, harms := range map[string][]harm{
		"a short sealed segment":          {{3, ".log", dropLastByte}},
		"a short active segment":          {{6, ".log", dropLastByte}},
		"a sealed segment that grew":      {{3, ".log", func(data []byte) []byte { return append(data, 0) }}},
		"a missing middle file":           {{3, ".log", nil}},
		"a missing middle segment":        {{3, ".log", nil}, {3, ".checkpoint", nil}},
		"a missing last file":             {{6, ".log", nil}},
		"no records at all":               {{0, ".log", nil}, {3, ".log", nil}, {6, ".log", nil}},
		"rot met by an index rebuild":     {{6, ".log", flipMiddle}, {6, ".index", nil}},
		"rot and no sealed checkpoint":    {{3, ".log", flipMiddle}, {3, ".checkpoint", nil}},
		"rot in records and checkpoint":   {{6, ".log", flipMiddle}, {6, ".checkpoint", flipMiddle}},
		"no file and a rotten checkpoint": {{6, ".log", nil}, {6, ".checkpoint", flipMiddle}},
	} {
		t.Run(name, func(t *testing.T) {
			disk := harmed(t, harms)
			before := list(t, disk)
			for range 2 {
				_, err := tryOpen(disk, &tally{})
				var damage *segment.DamageError
				require.ErrorAs(t, err, &damage)
				require.Contains(t, err.Error(), damage.Path)
				require.Equal(t, before, list(t, disk))
				require.Zero(t, disk.OpenFiles())
			}
		})
	}
}

func TestFilesThatDeriveFromTheRecordsAreRebuilt(t *testing.T) {
	for _, base := range []int64{0, 3, 6} {
		for _, h := range []harm{
			{base, ".checkpoint", nil}, {base, ".checkpoint", flipMiddle},
			{base, ".index", nil}, {base, ".timeindex", dropLastByte},
		} {
			disk := harmed(t, []harm{h})
			require.Equal(t, &tally{Batches: 9, replayed: 3}, open(t, disk).state, "%+v", h)
			require.Equal(t, &tally{Batches: 9}, open(t, disk.PowerCut(nil)).state, "%+v", h)
		}
	}
}

func TestACheckpointOfANewerFormatIsRefusedNotRebuilt(t *testing.T) {
	newer := func([]byte) []byte { return envelope.Format{Magic: "FIRNCKPT", Version: 2}.Wrap(nil) }
	_, err := tryOpen(harmed(t, []harm{{6, ".checkpoint", newer}}), &tally{})
	require.ErrorIs(t, err, envelope.ErrTooNew)
}

func TestLeftoversAreClearedAndForeignFilesAreNot(t *testing.T) {
	disk := harmed(t, []harm{{0, ".log", nil}})
	for _, name := range []string{path(6, ".checkpoint.tmp"), dir + "/notes.txt"} {
		require.NoError(t, vfs.WriteFile(disk, name, nil))
	}
	require.Len(t, open(t, disk).Segments(), 2)
	require.Len(t, list(t, disk), 2*4+1)
	require.Contains(t, list(t, disk), dir+"/notes.txt")
}
