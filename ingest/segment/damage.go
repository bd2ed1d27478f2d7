package segment

import (
	"cmp"
	"fmt"

	"firn/ingest/batch"
	"firn/internal/vfs"
)

// DamageError reports synced data that is missing or wrong. No crash causes
// that, so the log itself repairs and drops nothing.
type DamageError struct {
	Path string
	Err  error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged: %v; if no other replica has it, restore the file from a copy, or move the partition's folder away to go on from the bucket", e.Path, e.Err)
}

func (e *DamageError) Unwrap() error { return e.Err }

var errHeads = fmt.Errorf("%w: a batch's header has changed", batch.ErrCorrupt)

// edge lies between two batches.
type edge struct{ offset, pos int64 }

// Age is called now and then. What was appended before the last call but one
// counts as old: it may have left memory, and have come back from the disk changed.
func (l *Log) Age() {
	for _, s := range l.Segments() {
		s.mu.Lock()
		s.old, s.ageing = s.ageing, edge{s.info.End, s.info.Size}
		s.mu.Unlock()
		s.headsChecked.Store(false)
	}
}

// Check verifies the batches that a lookup of an offset has led to, as far as they
// are old. It reads at least one. EpochAt gives an offset's leader epoch, or -1.
func (v *View) Check(offset, pos, size int64, epochAt func(int64) int32) error {
	if offset >= v.old.offset && pos >= v.old.pos {
		return nil
	}
	if err := v.checkHeads(); err != nil {
		return err
	}
	// A wrong offset shows against the next batch, so the walk ends on the header of that.
	s, end := batch.NewScanner(v.file, pos, v.Size, min(size+batch.Hop, batch.Stream)), int64(-1)
	for s.Next() {
		if base := s.Header().BaseOffset(); !v.Rewritten() && (end < 0 && base > offset || end >= 0 && base != end) {
			return fmt.Errorf("%w at byte %d: offset %d is out of place", batch.ErrCorrupt, s.Pos(), base)
		} else if end >= 0 && s.Pos() >= min(pos+size, v.old.pos) {
			return nil
		}
		b, err := s.Batch()
		if err != nil {
			return err
		}
		if want := epochAt(b.BaseOffset()); !v.Rewritten() && want >= 0 && b.LeaderEpoch() != want {
			return fmt.Errorf("%w at byte %d: leader epoch %d where %d was due", batch.ErrCorrupt, s.Pos(), b.LeaderEpoch(), want)
		}
		end = b.EndOffset()
	}
	if s.Err() == nil && end != v.End {
		return fmt.Errorf("%w: the batches end at offset %d, not %d", batch.ErrCorrupt, end, v.End)
	}
	return s.Err()
}

// checkHeads is for a segment with gaps, where a batch's neighbours say little about it.
func (v *View) checkHeads() error {
	if !v.Rewritten() || v.segment.headsChecked.Load() {
		return nil
	}
	var sum uint32
	s := batch.NewScanner(v.file, 0, v.Size, batch.Hop)
	for s.Next() {
		sum = batch.Checksum(sum, s.Header())
	}
	if s.Err() != nil || sum != v.Heads {
		return cmp.Or(s.Err(), errHeads)
	}
	v.segment.headsChecked.Store(true)
	return nil
}

// DropStored is DropBefore for a log that cannot be opened. Given its first
// offset, limit returns the one before which nothing is needed.
func DropStored(fsys vfs.FS, dir string, limit func(first int64) int64) (dropped bool, _ error) {
	files, err := fsys.List(dir)
	live := inForce(logNames(files))
	if err != nil || len(live) == 0 {
		return false, err
	}
	keep, before := live[0].base, limit(live[0].base)
	for _, n := range live {
		if n.base <= before {
			keep = n.base
		}
	}
	// After a crash in between, what is left looks damaged, and this is done again.
	for _, n := range logNames(files) {
		if n.base < keep {
			if err := fsys.Remove(n.in(dir) + extLog); err != nil {
				return false, err
			}
		}
	}
	return keep > live[0].base, fsys.SyncDir(dir)
}

func logNames(files []vfs.Info) (names []name) {
	for _, file := range files {
		if n, ext, ok := parseName(file.Name); ok && ext == extLog {
			names = append(names, n)
		}
	}
	return names
}
