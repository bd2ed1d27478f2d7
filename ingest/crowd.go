package ingest

import (
	"errors"
	"fmt"
	"time"

	"firn/ingest/batch"
)

// ErrTooManyProducers refuses a new producer while none that the partition knows can be forgotten.
var ErrTooManyProducers = errors.New("the partition has too many active producers")

// retryWindow is the silence after which a producer may lose its place to a new
// one. It is three times the longest default for which Java and librdkafka repeat a batch.
const retryWindow = 15 * time.Minute

// crowd sums up one kind of a partition's producers.
type crowd struct {
	count int
	// idlest is the first that would be forgotten, or nil if none can be.
	idlest   *producer
	id, rank int64
}

func (c *crowd) add(id int64, p *producer, rank int64) {
	if c.count++; p.OpenSince == nil && (c.idlest == nil || rank < c.rank) {
		c.idlest, c.id, c.rank = p, id, rank
	}
}

func (c *crowd) canSpareOne(now int64) bool {
	return c.idlest != nil && now-c.idlest.LastSeen >= retryWindow.Milliseconds()
}

// crowds counts apart the producers that are only expected, which no other replica
// knows. The rest are ranked by offset and not by time, so that all replicas agree.
func (ps producers) crowds() (written, expected crowd) {
	for id, p := range ps {
		switch {
		case p.onlyExpected():
			expected.add(id, p, p.LastSeen)
		case len(p.Batches) == 0:
			written.add(id, p, p.LastEnded-1)
		default:
			written.add(id, p, max(p.LastEnded-1, p.Batches[len(p.Batches)-1].Offset))
		}
	}
	return written, expected
}

// crowdedBy reports whether b brings a producer for which there may be no room. What
// coordinators write cannot be refused, so it displaces nobody; their own limits bound it.
func (s *state) crowdedBy(b batch.Batch) bool {
	if s.maxProducers == 0 || len(s.Producers) < s.maxProducers || b.ProducerID() < 0 || b.Control() || b.BaseSequence() < 0 {
		return false
	}
	known := s.Producers[b.ProducerID()]
	return known == nil || known.onlyExpected()
}

// roomFor is the leader's check that b would displace no active producer.
func (s *state) roomFor(b batch.Batch, now int64) error {
	if !s.crowdedBy(b) {
		return nil
	}
	written, expected := s.Producers.crowds()
	// The write may yet fail, and its producer must then be expected.
	crowdedOut := expected.count >= s.maxProducers && s.Producers[b.ProducerID()] == nil
	if written.count >= s.maxProducers && !written.canSpareOne(now) || crowdedOut && !expected.canSpareOne(now) {
		return fmt.Errorf("%w: max.producers.per.partition is %d; reuse producers, or raise it", ErrTooManyProducers, s.maxProducers)
	}
	if crowdedOut {
		delete(s.Producers, expected.id)
	}
	return nil
}

// displace makes room for the producer of a batch that is in the log. It needs no
// clock, since the leader has checked, so followers and recovery forget the same one.
func (s *state) displace(b batch.Batch) {
	if !s.crowdedBy(b) {
		return
	}
	if written, _ := s.Producers.crowds(); written.count >= s.maxProducers && written.idlest != nil {
		delete(s.Producers, written.id)
	}
}
