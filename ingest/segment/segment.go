package segment

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"firn/ingest/batch"
	"firn/internal/vfs"
)

// ErrClosed means that the segment was removed or its log closed.
var ErrClosed = errors.New("the log is closed")

// Info summarises a segment.
type Info struct {
	// Base is the first offset and End the one after the last.
	Base int64 `json:"base"`
	End  int64 `json:"end"`
	Size int64 `json:"size"`
	// MaxTime is the largest timestamp of a record.
	MaxTime int64 `json:"max_time"`
	// FirstAppend and LastAppend are by the broker's clock, in Unix milliseconds.
	FirstAppend int64 `json:"first_append"`
	LastAppend  int64 `json:"last_append"`
	// Gaps says that the batches were copied from a compacted log, and may skip offsets.
	Gaps bool `json:"gaps,omitempty"`
	// Heads is the checksum of all batches' headers if there may be gaps, and else 0.
	// A batch's own checksum leaves out its offset and leader epoch.
	Heads uint32 `json:"heads,omitempty"`
}

// Segment is one .log file with its indexes. The file is open only while it is
// in use or holds unsynced data, so that quiet segments cost no descriptors.
type Segment struct {
	fs   vfs.FS
	name name
	stem string

	// mu is never held across a sync, so reads and appends do not wait for the disk.
	mu      sync.Mutex
	info    Info
	index   index
	aborts  []batch.Abort
	synced  int64 // bytes known to be durable
	saved   int64 // bytes that the checkpoint covers
	file    vfs.File
	users   int
	touched bool // since the last closeIfIdle
	closed  bool
	// The batches before old are verified when they are read.
	old, ageing  edge
	headsChecked atomic.Bool

	// syncMu makes syncs take turns: the kernel tells only one caller of a failure.
	syncMu  sync.Mutex
	syncErr error

	saveMu  sync.Mutex      // one checkpoint at a time, and none during removal
	opening json.RawMessage // the owner's state at Base, kept until the segment is sealed
}

func newSegment(fs vfs.FS, dir string, n name) *Segment {
	stem := n.in(dir)
	return &Segment{
		fs: fs, name: n, stem: stem,
		info:  Info{Base: n.base, End: n.base, MaxTime: batch.NoTime},
		index: index{fs: fs, stem: stem},
	}
}

// Info describes the segment as it is now.
func (s *Segment) Info() Info {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.info
}

// View is a segment as it was at one moment. It stays readable until Close,
// even if the segment is removed.
type View struct {
	Info
	segment *Segment
	file    vfs.File
	index   index
	old     edge
	onward  []*Segment // this one and the later ones, as Find saw them
}

// View opens the segment for reading.
func (s *Segment) View() (*View, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.acquireLocked(); err != nil {
		return nil, err
	}
	return &View{Info: s.info, segment: s, file: s.file, index: s.index, old: s.old}, nil
}

// Close ends the use of the view and of its spans.
func (v *View) Close() { v.segment.release() }

// Path is the path of the .log file.
func (v *View) Path() string { return v.segment.stem + extLog }

// Rewritten reports whether the batches have been through compaction, so that their offsets may have gaps.
func (v *View) Rewritten() bool { return v.segment.name.rewritten() || v.Gaps }

// Run returns the batches for searching.
func (v *View) Run() batch.Run {
	return batch.Run{File: v.file, Size: v.Size, EndOffset: v.End, Index: &v.index}
}

// Span returns a range of the file. Releasing it closes the view.
func (v *View) Span(pos, size int64) vfs.Span {
	return vfs.Span{File: v.file, Offset: pos, Len: size, Done: v.Close}
}

// ScanTime returns a scanner that starts no later than the first record at or
// after offset from whose timestamp is at least time.
func (v *View) ScanTime(from, time int64) *batch.Scanner {
	return batch.NewScanner(v.file, max(v.index.BeforeOffset(from), v.index.beforeTime(time)), v.Size, batch.Hop)
}

// ReadAt reads from the .log file.
func (s *Segment) ReadAt(p []byte, pos int64) (int, error) {
	v, err := s.View()
	if err != nil {
		return 0, err
	}
	defer v.Close()
	return v.file.ReadAt(p, pos)
}

// Sync makes all that was appended durable. Once it has failed it always fails.
func (s *Segment) Sync() error { return s.sync(false) }

// sync skips the call if no append needs it, unless a user of the file forces it.
func (s *Segment) sync(force bool) error {
	s.syncMu.Lock()
	defer s.syncMu.Unlock()
	s.mu.Lock()
	size, file := s.info.Size, s.file
	if s.syncErr != nil || s.closed || s.synced == size && !force {
		s.mu.Unlock()
		return s.syncErr
	}
	s.users++ // the file is open, as it holds unsynced data or is in use
	s.mu.Unlock()
	defer s.release()

	if s.syncErr = file.Sync(); s.syncErr == nil {
		s.mu.Lock()
		s.synced = size
		s.mu.Unlock()
	}
	return s.syncErr
}

// errTorn means that part of a failed write is stuck in the file.
var errTorn = errors.New("cannot undo a failed write")

// append writes b at the end and gives it to state. After an error other than errTorn the segment is as it was.
func (s *Segment) append(b batch.Batch, state State, now int64) error {
	s.mu.Lock()
	err := s.acquireLocked()
	file, pos := s.file, s.info.Size
	s.mu.Unlock()
	if err != nil {
		return err
	}
	defer s.release()
	if _, err := file.WriteAt(b, pos); err != nil {
		// The undo is synced, or a power cut could bring the stump back into a sealed segment.
		undoErr := file.Truncate(pos)
		if undoErr == nil {
			undoErr = s.sync(true)
		}
		if undoErr != nil {
			return fmt.Errorf("%w: %w, after %w", errTorn, undoErr, err)
		}
		return err
	}
	s.extend(b, state.Apply(b, now), now)
	return nil
}

// extend accounts for a batch that is in the file.
func (s *Segment) extend(b batch.Batch, aborted *batch.Abort, now int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if aborted != nil {
		s.aborts = append(s.aborts, *aborted)
	}
	s.index.add(entry{offset: b.BaseOffset(), timeBefore: s.info.MaxTime, pos: s.info.Size})
	if s.info.Size == 0 {
		s.info.FirstAppend = now
	}
	if s.info.Gaps || s.name.rewritten() {
		s.info.Heads = batch.Checksum(s.info.Heads, b[:batch.HeaderSize])
	}
	s.info.LastAppend = now
	s.info.End = b.EndOffset()
	s.info.Size += b.Size()
	s.info.MaxTime = max(s.info.MaxTime, b.MaxTime())
}

func (s *Segment) acquireLocked() (err error) {
	if s.closed {
		return ErrClosed
	}
	if s.file == nil {
		if s.file, err = s.fs.Edit(s.stem + extLog); err != nil {
			return err
		}
	}
	s.users++
	s.touched = true
	return nil
}

func (s *Segment) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users--; s.closed {
		s.closeFileLocked()
	}
}

func (s *Segment) closeIfIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.touched && s.synced == s.info.Size {
		s.closeFileLocked()
	}
	s.touched = false
}

// close refuses new users, and waits for a checkpoint that is being written.
func (s *Segment) close() {
	s.saveMu.Lock()
	defer s.saveMu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.closeFileLocked()
}

func (s *Segment) closeFileLocked() {
	if s.file != nil && s.users == 0 {
		_ = s.file.Close() // whatever must last was synced before
		s.file = nil
	}
}
