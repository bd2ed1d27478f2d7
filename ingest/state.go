package ingest

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"firn/ingest/batch"
)

// state is what a partition derives from its batches. It is saved in every
// checkpoint and in the index of every uploaded segment, and so outlives the
// segments that it came from.
type state struct {
	Epochs    Epochs    `json:"epochs"`
	Producers producers `json:"producers"`
	// open holds the producers that are in a transaction.
	open map[int64]bool
	// maxProducers is 0 for no limit.
	maxProducers int
}

func (s *state) Apply(b batch.Batch, now int64) *batch.Abort {
	s.Epochs = s.Epochs.with(b.LeaderEpoch(), b.BaseOffset())
	s.displace(b)
	aborted := s.Producers.apply(b, now)
	if aborted != nil {
		aborted.Stable = b.EndOffset()
		for id := range s.open {
			if since := s.Producers[id].OpenSince; since != nil {
				aborted.Stable = min(aborted.Stable, *since)
			}
		}
	}
	if b.Control() {
		delete(s.open, b.ProducerID())
	} else if b.Transactional() {
		s.open[b.ProducerID()] = true
	}
	return aborted
}

func (s *state) Save() json.RawMessage {
	saved, _ := json.Marshal(s) // it holds only numbers
	return saved
}

func (s *state) Load(saved json.RawMessage) error {
	*s = state{Producers: producers{}, open: map[int64]bool{}, maxProducers: s.maxProducers}
	if saved == nil {
		return nil
	}
	if err := json.Unmarshal(saved, s); err != nil {
		return err
	}
	if s.Producers == nil || slices.Contains(slices.Collect(maps.Values(s.Producers)), nil) {
		return errors.New("the saved state has null in place of a producer")
	}
	for _, u := range unsettledOf(s.Producers) {
		s.open[u.producer] = true
	}
	return nil
}
