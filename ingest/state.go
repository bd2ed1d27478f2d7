package ingest

import (
	"encoding/json"

	"firn/ingest/batch"
)

// state is what a partition derives from its batches. It is saved in every
// checkpoint and in the index of every uploaded segment, and so outlives the
// segments that it came from.
type state struct {
	Epochs    Epochs    `json:"epochs"`
	Producers producers `json:"producers"`
}

func (s *state) Apply(b batch.Batch, now int64) {
	s.Epochs = s.Epochs.with(b.LeaderEpoch(), b.BaseOffset())
	s.Producers.apply(b, now)
}

func (s *state) Save() json.RawMessage {
	saved, _ := json.Marshal(s) // it holds only numbers
	return saved
}

func (s *state) Load(saved json.RawMessage) error {
	*s = state{Producers: producers{}}
	if saved == nil {
		return nil
	}
	return json.Unmarshal(saved, s)
}
