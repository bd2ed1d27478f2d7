package segment

import (
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"firn/ingest/batch"
	"firn/internal/envelope"
)

// checkpoint vouches for the first Size bytes of a segment: they are synced and
// indexed, so recovery need not read them.
type checkpoint struct {
	Info
	IndexRows int `json:"index_rows"`
	// Aborts are the transactions whose abort markers those bytes hold.
	Aborts []batch.Abort `json:"aborts,omitempty"`
	// Opening is the owner's state at Base, and Closing its state at End.
	Opening json.RawMessage `json:"opening"`
	Closing json.RawMessage `json:"closing"`
}

func checkpointFormat() envelope.Format { return envelope.Format{Magic: "FIRNCKPT", Version: 1} }

func (s *Segment) readCheckpoint() (c checkpoint, err error) {
	err = checkpointFormat().ReadJSON(s.fs, s.stem+extCheckpoint, &c)
	return c, err
}

// load takes over what a checkpoint vouches for.
func (s *Segment) load(c checkpoint) {
	s.info, s.synced, s.saved, s.index.stored, s.aborts = c.Info, c.Size, c.Size, c.IndexRows, c.Aborts
}

// Closing returns the owner's state at the end of a sealed segment.
func (v *View) Closing() (json.RawMessage, error) {
	c, err := v.segment.readCheckpoint()
	return c.Closing, err
}

// Opening returns the owner's state at the start of the segment, or nil if none was kept.
func (v *View) Opening() (json.RawMessage, error) {
	c, err := v.segment.readCheckpoint()
	if errors.Is(err, fs.ErrNotExist) || string(c.Opening) == "null" {
		return nil, nil
	}
	return c.Opening, err
}

// allowGaps makes recovery expect gaps in an empty segment.
func (s *Segment) allowGaps() error {
	info := s.Info()
	info.Gaps = true
	if err := s.save(info, s.opening); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.info.Gaps = true
	return nil
}

// save writes a checkpoint of info, which is the segment now or at an earlier
// moment, with closing as the owner's state at that moment.
func (s *Segment) save(info Info, closing json.RawMessage) error {
	s.saveMu.Lock()
	defer s.saveMu.Unlock()
	s.mu.Lock()
	index, needless := s.index, s.closed || s.saved > info.Size || s.saved == info.Size && info.Size > 0
	s.mu.Unlock()
	if needless {
		return nil
	}
	if later := slices.IndexFunc(index.recent, func(e entry) bool { return e.pos >= info.Size }); later >= 0 {
		index.recent = index.recent[:later]
	}
	if err := s.Sync(); err != nil {
		return err
	}
	if err := index.write(); err != nil {
		return err
	}
	c := checkpoint{Info: info, IndexRows: index.stored + len(index.recent), Opening: s.opening, Closing: closing}
	c.Aborts = abortsBetween(s.abortList(), info.Base, info.End)
	if err := checkpointFormat().WriteJSON(s.fs, s.stem+extCheckpoint, c); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.saved = info.Size
	s.index.stored, s.index.recent = c.IndexRows, slices.Clone(s.index.recent[len(index.recent):])
	return nil
}

// seal saves the segment for the last time.
func (s *Segment) seal(closing json.RawMessage) error {
	if err := s.save(s.Info(), closing); err != nil {
		return err
	}
	s.saveMu.Lock()
	defer s.saveMu.Unlock()
	s.opening = nil
	return nil
}
