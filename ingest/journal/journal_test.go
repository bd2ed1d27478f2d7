package journal_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"firn/ingest/journal"
	"firn/internal/envelope"
	"firn/internal/vfs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	firstFile = "/journal/0.journal"
	// tight is a file size that holds four entries of 1,000 bytes.
	tight = 4096 + 4*1100
	roomy = 8 << 20
)

func pathOf(partition int32) string { return fmt.Sprint("/segment-", partition) }

func options(disk vfs.FS, fileBytes int64) journal.Options {
	return journal.Options{
		FS: disk, Dir: "/journal", FileBytes: fileBytes, Log: slog.New(slog.DiscardHandler),
		Locate: func(t journal.Target) (string, bool) { return pathOf(t.Partition), true },
	}
}

// source is a partition with one segment.
type source struct {
	vfs.File
	partition int32
	data      []byte
	durable   int64
	done      chan error
	syncs     atomic.Int32
	failed    atomic.Bool
}

func (s *source) Sync() error {
	s.syncs.Add(1)
	return s.File.Sync()
}

func (s *source) Fail(error) { s.failed.Store(true) }

func (s *source) Pending() journal.Write {
	from, to := s.durable, int64(len(s.data))
	return journal.Write{
		Target: journal.Target{Partition: s.partition}, Segment: s, From: from, To: to,
		Intact: func(data []byte) bool { return bytes.Equal(data, s.data[from:to]) },
		Done: func(err error) {
			s.durable = to
			s.done <- err
		},
	}
}

type rig struct {
	*journal.Journal
	t       *testing.T
	disk    *vfs.Mem
	sources []*source
	stop    func() error
}

func newRig(t *testing.T, sources int, fileBytes int64) *rig {
	r := &rig{t: t, disk: vfs.NewMem()}
	for i := range int32(sources) {
		file, err := r.disk.Create(pathOf(i))
		require.NoError(t, err)
		r.sources = append(r.sources, &source{File: file, partition: i, done: make(chan error, 1)})
	}
	var err error
	r.Journal, err = journal.Open(options(r.disk, fileBytes)) // it syncs the segments' folder
	require.NoError(t, err)
	r.stop = sync.OnceValue(r.Close)
	t.Cleanup(func() {
		_ = r.stop()
		require.Equal(t, sources, r.disk.OpenFiles(), "only the segments stay open")
	})
	return r
}

func (r *rig) request(s *source, size int) {
	at := len(s.data)
	s.data = append(s.data, bytes.Repeat([]byte{byte(1 + at%251)}, size)...)
	_, err := s.WriteAt(s.data[at:], int64(at))
	require.NoError(r.t, err)
	r.Request(s)
}

func (r *rig) write(s *source, size int) {
	r.t.Helper()
	r.request(s, size)
	require.NoError(r.t, <-s.done)
}

// gate makes the syncs of the paths that start with prefix wait for release.
func (r *rig) gate(prefix string) (release func()) {
	gate := make(chan struct{})
	r.on(vfs.OpSync, prefix, func() error {
		<-gate
		return nil
	})
	return func() { close(gate) }
}

func (r *rig) on(op vfs.Op, prefix string, do func() error) {
	r.disk.SetHook(func(called vfs.Op, path string) error {
		if called == op && strings.HasPrefix(path, prefix) {
			return do()
		}
		return nil
	})
}

// replay opens the journal on disk and returns the disk as a power cut then leaves it.
func replay(t *testing.T, disk *vfs.Mem) *vfs.Mem {
	t.Helper()
	j, err := journal.Open(options(disk, roomy))
	require.NoError(t, err)
	defer func() {
		require.NoError(t, j.Close())
		require.Zero(t, disk.OpenFiles())
	}()
	return disk.PowerCut(nil)
}

func read(t *testing.T, disk vfs.FS, path string) []byte {
	t.Helper()
	data, err := vfs.ReadFile(disk, path)
	require.NoError(t, err)
	return data
}

func (r *rig) survivesAPowerCut() {
	r.t.Helper()
	disk := replay(r.t, r.disk.PowerCut(nil))
	for _, s := range r.sources {
		require.True(r.t, bytes.Equal(s.data, read(r.t, disk, pathOf(s.partition))), "partition %d", s.partition)
	}
}

func TestSmallWritesAreCopiedAndLargeOnesSyncTheirSegment(t *testing.T) {
	r := newRig(t, 1, roomy)
	s := r.sources[0]
	for _, c := range []struct{ size, syncs int }{{0, 0}, {1, 0}, {256<<10 - 1, 0}, {256 << 10, 1}, {1, 1}} {
		r.write(s, c.size)
		require.EqualValues(t, c.syncs, s.syncs.Load(), "%+v", c)
		r.survivesAPowerCut()
	}
}

func TestARoundLargerThanTheBufferAndTheFileIsDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 20, 3<<20)
		release := r.gate("/journal")
		r.request(r.sources[0], 1)
		synctest.Wait()
		for i, s := range r.sources[1:] {
			r.request(s, (222+2*i)<<10) // the last two sync directly
		}
		release()
		for _, s := range r.sources {
			require.NoError(t, <-s.done)
		}
		r.survivesAPowerCut()
	})
}

func TestAReplayRestoresMoreSegmentsThanItKeepsOpen(t *testing.T) {
	r := newRig(t, 2100, roomy)
	for _, s := range r.sources {
		r.request(s, 1)
	}
	for _, s := range r.sources {
		require.NoError(t, <-s.done)
	}
	r.survivesAPowerCut()
}

func TestAFileIsReusedOnlyOnceItsSegmentsAreSynced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 2, tight)
		release := r.gate("/segment")
		for range 8 {
			r.write(r.sources[0], 1000)
		}
		r.survivesAPowerCut()
		r.request(r.sources[1], 1000)
		synctest.Wait()
		require.Empty(t, r.sources[1].done, "both files are full")

		release()
		require.NoError(t, <-r.sources[1].done)
		for i := range 30 {
			r.write(r.sources[i%2], 1000)
			r.survivesAPowerCut()
		}
		require.LessOrEqual(t, len(read(t, r.disk, firstFile)), tight)
	})
}

func TestEntriesOfAnEarlierUseAreNotReplayed(t *testing.T) {
	r := newRig(t, 1, roomy)
	r.write(r.sources[0], 10)
	require.NoError(t, r.stop())
	disk := r.disk.PowerCut(nil)
	require.NoError(t, vfs.WriteFile(disk, pathOf(0), nil))
	require.Empty(t, read(t, replay(t, disk), pathOf(0)))
}

func TestAReplayStopsAtATornEntryAndPassesOverSegmentsThatAreGone(t *testing.T) {
	r := newRig(t, 2, roomy)
	r.write(r.sources[1], 10)
	r.write(r.sources[0], 10)
	intact := len(read(t, r.disk, firstFile))
	r.write(r.sources[0], 10)
	data := read(t, r.disk, firstFile)
	for at := intact; at < len(data); at++ {
		flipped := bytes.Clone(data)
		flipped[at] ^= 0x40
		for _, torn := range [][]byte{flipped, data[:at]} {
			disk := r.disk.PowerCut(nil)
			require.NoError(t, disk.Remove(pathOf(1)))
			require.NoError(t, vfs.WriteFile(disk, firstFile, torn))
			require.Equal(t, r.sources[0].data[:10], read(t, replay(t, disk), pathOf(0)))
		}
	}
}

func TestAFileWithAnUnreadableHeaderStopsTheStartAndIsKept(t *testing.T) {
	r := newRig(t, 1, roomy)
	r.write(r.sources[0], 10)
	for want, header := range map[error][]byte{
		envelope.ErrDamaged: []byte("rot"),
		envelope.ErrTooNew:  envelope.Format{Magic: "FIRNJRNL", Version: 2}.Wrap(make([]byte, 8)),
	} {
		disk := r.disk.PowerCut(nil)
		data := read(t, disk, firstFile)
		copy(data, header)
		require.NoError(t, vfs.WriteFile(disk, firstFile, data))
		_, err := journal.Open(options(disk, roomy))
		require.ErrorIs(t, err, want)
		require.ErrorContains(t, err, firstFile)
		require.Equal(t, data, read(t, disk, firstFile))
		require.Zero(t, disk.OpenFiles())
	}
}

func TestAfterAFailureTheJournalIsLeftAloneAndSegmentsSyncThemselves(t *testing.T) {
	for _, op := range []vfs.Op{vfs.OpWrite, vfs.OpSync} {
		r := newRig(t, 2, roomy)
		r.write(r.sources[0], 10)
		var calls atomic.Int32
		r.on(op, "/journal", func() error {
			calls.Add(1)
			return syscall.EIO
		})
		r.write(r.sources[1], 10)
		r.write(r.sources[1], 10)
		require.NoError(t, r.stop())
		require.EqualValues(t, 1, calls.Load())
		r.survivesAPowerCut()
	}
}

func TestAFileWhoseSegmentCannotBeSyncedIsKeptForTheNextStart(t *testing.T) {
	r := newRig(t, 2, tight)
	r.write(r.sources[0], 1000)
	r.on(vfs.OpSync, pathOf(0), func() error { return syscall.EIO })
	for range 20 {
		r.write(r.sources[1], 1000)
	}
	require.True(t, r.sources[0].failed.Load())
	require.ErrorIs(t, r.stop(), vfs.ErrSync)
	require.EqualValues(t, 1, r.sources[0].syncs.Load())
	r.survivesAPowerCut()
}

func TestUnderLightLoadTheFilesStopGrowing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 1, roomy)
		for range 100 {
			r.write(r.sources[0], 1000)
			r.survivesAPowerCut()
			time.Sleep(time.Minute)
		}
		require.Less(t, len(read(t, r.disk, firstFile)), tight)
	})
}
