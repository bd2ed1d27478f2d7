// Package segment keeps one partition's log in a folder on local disk.
//
// Invariants:
//   - Segments are contiguous, and only the last takes appends.
//   - A segment is synced and checkpointed before the next one exists, so a
//     crash can tear only the part of the last that follows its checkpoint.
//   - A segment's last batch ends where the segment does, even if compaction has left gaps before it.
//   - After a failed sync the log refuses all further work.
package segment

import (
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"sort"
	"sync"

	"firn/ingest/batch"
	"firn/internal/vfs"
)

// ErrNotLocal means that an offset lies before the first segment.
var ErrNotLocal = errors.New("the offset is not on local disk")

// State is what the log's owner derives from the batches. The log stores it in
// checkpoints, and after a crash replays only the batches that came later.
type State interface {
	// Apply takes in a batch, and returns the transaction that it aborts, if any.
	Apply(b batch.Batch, now int64) *batch.Abort
	Save() json.RawMessage
	// Load replaces the state with a saved one, or with the empty state if saved is nil.
	Load(saved json.RawMessage) error
}

// Log is a partition's local segments. Append, Roll and Checkpoint use the
// State and must not run beside each other; all else may be called at any time.
type Log struct {
	fs    vfs.FS
	dir   string
	state State
	// rolling is set while a roll is unfinished. The next segment's files may
	// exist already, so the last one must not grow.
	rolling bool

	mu       sync.Mutex
	segments []*Segment // never empty; replaced, not changed
	failure  error

	dropMu sync.Mutex // held while segments leave the log
	stale  []*Segment // that are not in the log, and may still have files
}

// Create prepares an empty log that starts at base with the given saved state.
// It is durable once the caller has synced dir.
func Create(fs vfs.FS, dir string, base int64, state json.RawMessage) error {
	_, err := create(fs, dir, base, state)
	return err
}

func create(fs vfs.FS, dir string, base int64, state json.RawMessage) (*Segment, error) {
	s := newSegment(fs, dir, name{base: base})
	if s.opening = state; state != nil {
		if err := s.save(s.info, state); err != nil {
			return nil, err
		}
	}
	file, err := fs.Create(s.stem + extLog)
	if err != nil {
		return nil, err
	}
	return s, file.Close()
}

// Segments returns the segments, oldest first. The last is the active one.
func (l *Log) Segments() []*Segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.segments
}

// Active returns the segment that takes appends.
func (l *Log) Active() *Segment {
	segments := l.Segments()
	return segments[len(segments)-1]
}

// Err returns the reason why the log is out of service, or nil.
func (l *Log) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}

// Fail takes the log out of service. The first reason stays.
func (l *Log) Fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure == nil {
		l.failure = err
	}
}

// check fails the log on an error after which the disk's contents are unknown.
func (l *Log) check(err error) error {
	if errors.Is(err, vfs.ErrSync) || errors.Is(err, errTorn) {
		l.Fail(err)
	}
	return err
}

// Append adds a batch that begins at the log's end or, if it comes from a
// compacted log, after it. It first starts a new segment if the active one would
// outgrow segmentBytes. It does not sync. After an error the batch is not in the log.
func (l *Log) Append(b batch.Batch, segmentBytes, now int64) error {
	if err := l.Err(); err != nil {
		return err
	}
	info := l.Active().Info()
	gap := b.BaseOffset() > info.End
	if l.rolling || info.Size+b.Size() > segmentBytes || len(l.Active().abortList()) >= maxAborts || gap && !info.Gaps {
		if err := l.Roll(); err != nil {
			return err
		}
	}
	if active := l.Active(); gap && !active.Info().Gaps {
		if err := active.allowGaps(); err != nil {
			return l.check(err)
		}
	}
	return l.check(l.Active().append(b, l.state, now))
}

// Roll seals the active segment, unless it is empty, and starts the next.
func (l *Log) Roll() error {
	active := l.Active()
	if err := l.Err(); err != nil || active.Info().Size == 0 {
		return err
	}
	l.rolling = true
	state := l.state.Save()
	if err := active.seal(state); err != nil {
		return l.check(err)
	}
	next, err := create(l.fs, l.dir, active.Info().End, state)
	if err == nil {
		err = l.fs.SyncDir(l.dir)
	}
	if err != nil {
		return l.check(err)
	}
	l.rolling = false
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = append(slices.Clip(l.segments), next)
	return nil
}

// Unsaved is the number of bytes that a restart would have to read.
func (l *Log) Unsaved() int64 {
	s := l.Active()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.info.Size - s.saved
}

// Checkpoint notes the log's end and returns a function that makes everything
// up to there durable. The function may run beside appends.
func (l *Log) Checkpoint() (write func() error) {
	if err := l.Err(); err != nil || l.Unsaved() == 0 {
		return func() error { return err }
	}
	active := l.Active()
	info, state := active.Info(), l.state.Save()
	return func() error { return l.check(active.save(info, state)) }
}

// Find opens the segment that holds offset, or the active one if none does yet.
func (l *Log) Find(offset int64) (*View, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure != nil {
		return nil, l.failure
	}
	after := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].Info().Base > offset })
	if after == 0 {
		return nil, ErrNotLocal
	}
	view, err := l.segments[after-1].View()
	if err == nil {
		view.onward = l.segments[after-1:]
	}
	return view, err
}

// DropBefore removes the sealed segments that end at or before offset. They go
// oldest first and one at a time, so that a crash leaves no hole.
func (l *Log) DropBefore(offset int64) error {
	l.dropMu.Lock()
	defer l.dropMu.Unlock()
	if err := l.Err(); err != nil {
		return err
	}
	if err := l.removeStale(); err != nil {
		return l.check(err)
	}
	for {
		segments := l.Segments()
		if err := l.Err(); err != nil || len(segments) == 1 || segments[0].Info().End > offset {
			return err
		}
		if err := l.dropOldest(segments[0]); err != nil {
			return l.check(err)
		}
	}
}

func (l *Log) dropOldest(oldest *Segment) error {
	// Hold the file open for readers that find the segment after its name is gone.
	if view, err := oldest.View(); err == nil {
		defer view.Close()
	}
	if err := l.fs.Remove(oldest.stem + extLog); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := l.fs.SyncDir(l.dir); err != nil {
		return err
	}
	l.mu.Lock()
	l.segments = slices.Clone(l.segments[1:])
	l.mu.Unlock()
	oldest.close()
	for _, ext := range []string{extIndex, extTimeIndex, extCheckpoint, extSpare} {
		_ = l.fs.Remove(oldest.stem + ext) // a small segment has no index, and Open clears leftovers
	}
	return nil
}

// CloseIdle closes the files that have not been used since the last call.
func (l *Log) CloseIdle() {
	for _, s := range l.Segments() {
		s.closeIfIdle()
	}
}

// Close ends all use of the files, without syncing them. Open views stay readable.
func (l *Log) Close() {
	l.Fail(ErrClosed)
	l.dropMu.Lock()
	defer l.dropMu.Unlock()
	for _, s := range l.Segments() {
		s.close()
	}
}
