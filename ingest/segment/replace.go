package segment

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"firn/ingest/batch"
)

// Replace swaps the sealed segments that span the offsets from base up to end
// for the synced file at path, which it moves into the log's folder. The file
// holds some of their batches, the last of which ends at end, and no aborted
// record from offset cleaned on. A crash leaves the old segments or the new one.
func (l *Log) Replace(path string, base, cleaned, end int64) error {
	old, err := l.spanning(base, end)
	if err != nil {
		return err
	}
	s, c, err := l.describe(path, old, cleaned)
	if err != nil {
		return err
	}
	// Close waits for this lock, so the folder is still this log's while it is held.
	l.dropMu.Lock()
	defer l.dropMu.Unlock()
	if _, err := l.spanning(base, end); err != nil {
		return err
	}
	return l.check(l.swap(old, s, c, path))
}

func (l *Log) spanning(base, end int64) ([]*Segment, error) {
	segments := l.Segments()
	sealed := segments[:len(segments)-1]
	first := slices.IndexFunc(sealed, func(s *Segment) bool { return s.Info().Base == base })
	last := slices.IndexFunc(sealed, func(s *Segment) bool { return s.Info().End == end })
	if first < 0 || last < first {
		return nil, ErrNotLocal
	}
	return sealed[first : last+1], l.Err()
}

// describe indexes the file that is to replace old.
func (l *Log) describe(path string, old []*Segment, cleaned int64) (s *Segment, c checkpoint, err error) {
	first, last := old[0].Info(), old[len(old)-1].Info()
	if c, err = old[len(old)-1].readCheckpoint(); err != nil {
		return nil, c, err
	}
	n := name{base: first.Base, end: last.End}
	var needed []batch.Abort // those whose records may survive, here or in earlier segments
	for _, o := range old {
		n.revision = max(n.revision, o.name.revision+1)
		for _, a := range o.abortList() {
			if a.First < cleaned {
				needed = append(needed, a)
			}
		}
	}
	s = newSegment(l.fs, l.dir, n)
	c = checkpoint{Info: Info{FirstAppend: first.FirstAppend, LastAppend: last.LastAppend}, Closing: c.Closing}
	// An abort goes with its marker, or a client would drop the producer's next transaction.
	err = s.adopt(path, func(header batch.Batch) {
		offset := header.BaseOffset()
		if header.Control() {
			c.Aborts = append(c.Aborts, abortsBetween(needed, offset, offset+1)...)
		}
	})
	return s, c, err
}

// adopt takes in the batches of a rewritten segment from a file.
func (s *Segment) adopt(path string, visit func(batch.Batch)) error {
	file, err := s.fs.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return err
	}
	scanner := batch.NewScanner(file, 0, size, batch.Stream)
	for scanner.Next() {
		b, err := scanner.Batch()
		if err == nil {
			err = b.Follows(s.info.End, true)
		}
		if err != nil {
			return err
		}
		visit(b)
		s.extend(b, nil, 0)
	}
	if scanner.Err() == nil && s.info.End != s.name.end {
		return fmt.Errorf("%w: the batches end at offset %d, not %d", batch.ErrCorrupt, s.info.End, s.name.end)
	}
	return scanner.Err()
}

// vouch writes the indexes and both checkpoints of an adopted segment. It takes
// from c what the batches cannot tell.
func (s *Segment) vouch(c checkpoint) error {
	if err := s.index.write(); err != nil {
		return err
	}
	s.info.FirstAppend, s.info.LastAppend = c.FirstAppend, c.LastAppend
	s.index.stored, s.index.recent = len(s.index.recent), nil
	c.Info, c.IndexRows = s.info, s.index.stored
	s.load(c)
	return s.writeCheckpoints(c)
}

func (s *Segment) writeCheckpoints(c checkpoint) error {
	if err := checkpointFormat().WriteJSON(s.fs, s.stem+extSpare, c); err != nil {
		return err
	}
	return checkpointFormat().WriteJSON(s.fs, s.stem+extCheckpoint, c)
}

// swap commits with the rename. Recovery takes a .log file to replace all of a lower revision in its range.
func (l *Log) swap(old []*Segment, s *Segment, c checkpoint, path string) error {
	if err := l.removeStale(); err != nil {
		return err
	}
	err := s.vouch(c)
	if err == nil {
		err = l.fs.Rename(path, s.stem+extLog)
	}
	if err != nil {
		l.stale = append(l.stale, s)
		return errors.Join(err, l.removeStale())
	}
	if err := l.fs.SyncDir(l.dir); err != nil {
		return err
	}
	l.mu.Lock()
	at := slices.Index(l.segments, old[0])
	l.segments = slices.Concat(l.segments[:at], []*Segment{s}, l.segments[at+len(old):])
	l.mu.Unlock()
	l.stale = append(l.stale, old...)
	return l.removeStale()
}

// removeStale durably removes the segments that are on disk and not in the log.
// Nothing else may go before them, or a restart could bring them back.
func (l *Log) removeStale() error {
	if len(l.stale) == 0 {
		return nil
	}
	for _, s := range l.stale {
		s.close()
	}
	for _, s := range l.stale {
		for _, ext := range []string{extLog, extIndex, extTimeIndex, extCheckpoint, extSpare} {
			if err := l.fs.Remove(s.stem + ext); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	l.stale = nil
	return l.fs.SyncDir(l.dir)
}
