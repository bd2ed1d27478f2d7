package segment_test

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/ingest/segment"
	"firn/internal/vfs"
)

// watched is a disk that tells of each read from a .log file.
type watched struct {
	vfs.FS
	onRead func()
}

type watchedFile struct {
	vfs.File
	disk *watched
}

func (w *watched) Edit(path string) (vfs.File, error) {
	f, err := w.FS.Edit(path)
	return watchedFile{f, w}, err
}

func (f watchedFile) ReadAt(p []byte, off int64) (int, error) {
	f.disk.onRead()
	return f.File.ReadAt(p, off)
}

// A deposed leader learns at one moment that it must cut its log, and that it may release it.
func TestAReleaseDoesNotTakeTheSegmentThatACutKeeps(t *testing.T) {
	mem := threeSegments(t)
	disk := &watched{mem, func() {}}
	log, err := tryOpen(disk, &tally{})
	require.NoError(t, err)
	released := make(chan error, 1)
	disk.onRead = sync.OnceFunc(func() {
		go func() { released <- log.DropBefore(6) }()
		time.Sleep(50 * time.Millisecond) // its chance to overtake
	})
	cutErr := log.Cut(4, func() error { return nil })
	if err := <-released; !errors.Is(err, segment.ErrClosed) {
		require.NoError(t, err)
	}
	require.EqualValues(t, 4, open(t, mem).end())
	require.NoError(t, cutErr)
}
