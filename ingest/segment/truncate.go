package segment

import (
	"errors"
	"io/fs"
	"slices"
	"sort"
)

// ErrCannotCut means that a log cannot be cut back to an offset, only begun afresh.
var ErrCannotCut = errors.New("the offset is not on disk, or has been compacted")

// Cut closes the log and removes the batches from offset on, so that Open finds
// it shorter. Before it changes a file it calls disown, once all is synced. A
// crash leaves the log ending somewhere between the offset and its old end.
func (l *Log) Cut(offset int64, disown func() error) error {
	// No segment may leave between the choice of the cut and the log's end of service.
	l.dropMu.Lock()
	pos, doomed, err := l.findCut(offset)
	if err == nil {
		err = l.Active().Sync()
	}
	l.Fail(ErrClosed)
	l.dropMu.Unlock()
	if l.Close(); err == nil {
		err = disown()
	}
	if err != nil {
		return err
	}
	for _, s := range slices.Backward(doomed[1:]) {
		// A checkpoint without its segment would look like damage.
		for _, ext := range []string{extCheckpoint, extLog} {
			if err := l.fs.Remove(s.stem + ext); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			if err := l.fs.SyncDir(l.dir); err != nil {
				return err
			}
		}
	}
	return doomed[0].cut(pos)
}

// findCut returns the segments from the one that holds offset on, and the position in that.
func (l *Log) findCut(offset int64) (pos int64, doomed []*Segment, err error) {
	segments := l.Segments()
	after := sort.Search(len(segments), func(i int) bool { return segments[i].Info().Base > offset })
	if after == 0 || slices.ContainsFunc(segments[after-1:], func(s *Segment) bool { return s.name.rewritten() }) {
		return 0, nil, ErrCannotCut
	}
	view, err := l.Find(offset)
	if err != nil {
		return 0, nil, err
	}
	defer view.Close()
	if pos = view.Size; offset < view.End {
		pos, _, err = view.Run().Locate(offset)
	}
	return pos, segments[after-1:], err
}

func (s *Segment) cut(pos int64) error {
	if s.saved > pos {
		c, err := s.readCheckpoint()
		if err != nil {
			return err
		}
		// Open works the state out again from the segment's start.
		empty := newSegment(s.fs, "", s.name).info
		empty.Gaps = c.Gaps
		if err := checkpointFormat().WriteJSON(s.fs, s.stem+extCheckpoint, checkpoint{Info: empty, Opening: c.Opening, Closing: c.Opening}); err != nil {
			return err
		}
	}
	file, err := s.fs.Edit(s.stem + extLog)
	if err != nil {
		return err
	}
	if err = file.Truncate(pos); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
