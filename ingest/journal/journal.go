// Package journal makes appends to many partitions durable with one sync.
//
// Records are first written to their segments, unsynced. Each round then copies
// the new bytes of all waiting partitions into a journal file and syncs only
// that. A partition with much new data skips the copy and syncs its segment.
// After a crash the journal is written back over the segments.
//
// Invariants:
//   - A journal file is reused only after every segment that it covers is synced.
//   - After any failure the journal is never written again: its files wait for
//     the next start, and every partition syncs its own segment.
package journal

import (
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"firn/internal/telemetry"
	"firn/internal/vfs"
)

const (
	// directBytes is the size from which a second write costs more than a sync of its own.
	directBytes = 256 << 10
	// bufferBytes bounds the entries that gather in memory before they are written.
	bufferBytes = 2 << 20
	// parallelSyncs bounds the segments that are synced at once, by a round or for reuse.
	parallelSyncs = 16
	// turnTime is how long one file is used, unless it fills sooner. So under light load
	// the files stay short and are soon overwritten in place, which is quicker to sync.
	turnTime = 2 * time.Minute
)

// Target names a segment.
type Target struct {
	Topic     [16]byte
	Partition int32
	// Folder tells a partition from an earlier copy of it that was removed.
	Folder uint64
	Base   int64
}

// Segment is the file behind a Target. Once its Sync has failed, it must always fail.
type Segment interface {
	io.ReaderAt
	Sync() error
}

// Write is a range of a segment that is not yet durable. All before it is.
type Write struct {
	Target   Target
	Segment  Segment
	From, To int64
	// Intact reports whether data, as read back from the range, is what was
	// written. It may not be if a sync of the segment has just failed.
	Intact func(data []byte) bool
	// Done reports that the range is durable, or that it may never be.
	Done func(error)
}

// Source is a partition.
type Source interface {
	// Pending returns what waits for a sync. It is not called again before Done.
	Pending() Write
	// Fail reports that a segment could not be synced after Done had succeeded.
	// Its data is safe in the journal, but the segment cannot be trusted.
	Fail(error)
}

// Journal runs the rounds.
type Journal struct {
	logger *slog.Logger
	syncs  telemetry.Timer

	mu      sync.Mutex
	waiting map[Source]struct{}
	wake    chan struct{}
	stop    chan struct{}
	stopped chan struct{}

	// Only the goroutine that runs rounds uses the rest.
	current, spare *file
	spareFree      chan error // delivers once the spare may be reused
	turnBegan      time.Time
	broken         bool
	buffer         []byte
}

// Options configure a Journal.
type Options struct {
	FS  vfs.FS
	Dir string
	// FileBytes bounds each of the two files. A write that does not fit syncs its segment.
	FileBytes int64
	// Locate returns the path of a segment, or false if its partition is gone.
	Locate func(Target) (path string, ok bool)
	Log    *slog.Logger
	// Syncs times the rounds.
	Syncs telemetry.Timer
}

// Open restores what the journal holds to the segments, and starts it afresh.
func Open(o Options) (*Journal, error) {
	files, err := recoverFiles(o)
	if err != nil {
		return nil, err
	}
	j := &Journal{
		logger: o.Log, syncs: o.Syncs, waiting: map[Source]struct{}{},
		wake: make(chan struct{}, 1), stop: make(chan struct{}), stopped: make(chan struct{}),
		current: files[0], spare: files[1], spareFree: make(chan error, 1), turnBegan: time.Now(),
	}
	j.spareFree <- nil
	go j.run()
	return j, nil
}

// Request asks for source's pending data to be made durable in the next round.
func (j *Journal) Request(source Source) {
	j.mu.Lock()
	j.waiting[source] = struct{}{}
	j.mu.Unlock()
	select {
	case j.wake <- struct{}{}:
	default:
	}
}

// Close stops the rounds. If it can sync the segments it empties the journal,
// and the next start has nothing to restore.
func (j *Journal) Close() error {
	close(j.stop)
	<-j.stopped
	err := <-j.spareFree
	if err == nil && !j.broken {
		err = j.current.retire()
	}
	return errors.Join(err, j.current.Close(), j.spare.Close())
}

func (j *Journal) run() {
	defer close(j.stopped)
	sources := map[Source]struct{}{}
	for {
		select {
		case <-j.stop:
			return
		case <-j.wake:
		}
		j.mu.Lock()
		sources, j.waiting = j.waiting, sources
		j.mu.Unlock()
		j.round(sources)
		clear(sources)
	}
}

func (j *Journal) round(sources map[Source]struct{}) {
	if len(sources) == 0 {
		return
	}
	defer j.syncs.Since(time.Now())
	var direct errgroup.Group
	direct.SetLimit(parallelSyncs)
	syncDirectly := func(w Write) {
		direct.Go(func() error {
			w.Done(w.Segment.Sync())
			return nil
		})
	}

	var copied []Write
	for source := range sources {
		switch w := source.Pending(); {
		case w.From == w.To:
			w.Done(nil)
		case w.To-w.From < directBytes && j.add(source, w):
			copied = append(copied, w)
		case len(sources) == 1:
			w.Done(w.Segment.Sync())
		default:
			syncDirectly(w)
		}
	}
	durable := len(copied) > 0 && j.flush() && j.check(j.current.Sync())
	for _, w := range copied {
		if durable {
			w.Done(nil)
		} else {
			syncDirectly(w)
		}
	}
	_ = direct.Wait() // errors went to Done
}

// add copies a write into the journal, and reports whether it could.
func (j *Journal) add(source Source, w Write) bool {
	size := entryHeaderSize + w.To - w.From
	full := j.current.end+int64(len(j.buffer))+size > j.current.limit
	switch {
	case j.broken, firstEntry+size > j.current.limit:
		return false
	case (full || time.Since(j.turnBegan) > turnTime && len(j.spareFree) > 0) && !j.rotate():
		return false
	case int64(len(j.buffer))+size > bufferBytes && !j.flush():
		return false
	}
	buffer, ok := j.current.appendEntry(j.buffer, w)
	if !ok {
		return false // the segment's trouble, not the journal's
	}
	j.buffer = buffer
	j.current.covers[w.Segment] = source
	return true
}

func (j *Journal) flush() bool {
	entries := j.buffer
	j.buffer = j.buffer[:0]
	return !j.broken && j.check(j.current.write(entries))
}

// rotate goes on in the spare file and frees the full one in the background.
// It waits if the disk has not caught up, which pushes back on producers.
func (j *Journal) rotate() bool {
	if !j.flush() || !j.check(j.current.Sync()) {
		return false
	}
	if err := <-j.spareFree; !j.check(err) {
		j.spareFree <- err
		return false
	}
	full := j.current
	j.current, j.spare, j.turnBegan = j.spare, full, time.Now()
	go func() { j.spareFree <- full.retire() }()
	return true
}

func (j *Journal) check(err error) bool {
	if err != nil && !j.broken {
		j.broken = true
		j.logger.Error("the journal is out of service until a restart, so each partition syncs by itself; check the disk", "err", err)
	}
	return err == nil
}
