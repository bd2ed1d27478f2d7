package cleaner

import (
	"math"

	"firn/ingest/batch"
)

// recordOverhead is about what a record takes beside its key and value.
const recordOverhead = 8

// tally is what a sieve has seen. Its sizes are estimates.
type tally struct {
	removed int64
	// lingering are the tombstones and markers that have only just become useless, and must wait.
	lingering int64
	// cause is the first offset that the next key map would need in order to find the removed records again.
	cause int64
	// horizon lies after the expired tombstones and markers.
	horizon int64
}

func newTally() tally { return tally{cause: math.MaxInt64} }

func (t tally) plus(u tally) tally {
	return tally{t.removed + u.removed, t.lingering + u.lingering, min(t.cause, u.cause), max(t.horizon, u.horizon)}
}

// sieve judges the batches of a log in order. No verdict assumes that another
// was carried out, so any segment can be rewritten or left without the others.
type sieve struct {
	keys *keyMap
	// clean and expired are as in meta.Compaction.
	clean, expired int64
	// open holds the producers whose current transaction has records in the log, and whether any will stay.
	open map[int64]bool
	tally
}

// keepsControl judges a control batch.
func (s *sieve) keepsControl(b batch.Batch) bool {
	if _, ok := b.Marker(); !ok {
		return true
	}
	survivors, hasRecords := s.open[b.ProducerID()]
	delete(s.open, b.ProducerID())
	switch {
	case !hasRecords && b.EndOffset() <= s.expired:
		s.removed, s.horizon = s.removed+b.Size(), b.EndOffset()
		return false
	case !survivors && (hasRecords || b.EndOffset() > s.clean):
		s.lingering += b.Size()
	}
	return true
}

// keeps judges a record that was not aborted.
func (s *sieve) keeps(r *batch.Record) bool {
	if r.Key == nil {
		return true // from before the topic was compacted; nothing can supersede it
	}
	switch latest := s.keys.latest(r.Key); {
	case latest > r.Offset:
		s.cause = min(s.cause, latest)
		return false
	case r.Value == nil && r.Offset < s.expired:
		s.horizon = r.Offset + 1
		return false
	}
	return true
}

// note accounts for a batch of records, of which a share stays.
func (s *sieve) note(b batch.Batch, kept, all int64) {
	if kept < all {
		s.removed += max(b.Size()*(all-kept)/all, 1)
	}
	if b.Transactional() {
		s.open[b.ProducerID()] = s.open[b.ProducerID()] || kept > 0
	}
}

// weigh judges a batch without changing it.
func (s *sieve) weigh(d *batch.Decoder, b batch.Batch, aborted bool) error {
	switch {
	case b.Control():
		s.keepsControl(b)
		return nil
	case aborted:
		s.cause = min(s.cause, b.BaseOffset())
		s.note(b, 0, 1)
		return nil
	}
	var kept, all int64
	err := d.Records(b, func(r *batch.Record) bool {
		size := int64(len(r.Key) + len(r.Value) + recordOverhead)
		if all += size; s.keeps(r) {
			if kept += size; r.Key != nil && r.Value == nil && r.Offset >= s.clean {
				s.lingering += size
			}
		}
		return true
	})
	s.note(b, kept, all)
	return err
}

// sift returns what stays of a batch, or nil.
func (s *sieve) sift(f *batch.Filter, b batch.Batch, aborted bool) (batch.Batch, error) {
	if b.Control() {
		if s.keepsControl(b) {
			return b, nil
		}
		return nil, nil
	}
	if b.Transactional() {
		s.open[b.ProducerID()] = true
	}
	if aborted {
		return nil, nil
	}
	return f.Apply(b, s.keeps)
}

// aborts tells which batches of a piece were aborted, as they come in order.
type aborts map[int64][]batch.Abort

func abortsByProducer(list []batch.Abort) aborts {
	as := aborts{}
	for _, a := range list {
		as[a.Producer] = append(as[a.Producer], a)
	}
	return as
}

func (as aborts) cover(b batch.Batch) bool {
	if !b.Transactional() || b.Control() {
		return false
	}
	list := as[b.ProducerID()]
	for len(list) > 0 && list[0].Last < b.BaseOffset() {
		list = list[1:]
		as[b.ProducerID()] = list
	}
	return len(list) > 0 && list[0].First <= b.BaseOffset()
}
