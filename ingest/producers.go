package ingest

import (
	"errors"
	"fmt"
	"math"

	"firn/ingest/batch"
)

// Why an idempotent producer's batch is refused.
var (
	ErrOutOfOrder    = errors.New("out of order sequence number")
	ErrProducerEpoch = errors.New("stale producer epoch")
)

// remembered is how many batches of a producer can be recognised when they are
// sent again. Clients keep at most as many in flight.
const remembered = 5

// producer is what a partition knows of one idempotent producer.
type producer struct {
	Epoch int16 `json:"epoch"`
	// Next is the sequence number that the next batch must start with.
	Next int32 `json:"next"`
	// LastSeen is by the broker's clock: a backfill of old records must not expire its producer.
	LastSeen int64       `json:"last_seen"`
	Batches  []pastBatch `json:"batches"` // oldest first

	// OpenSince is the first offset of the open transaction, if there is one.
	OpenSince *int64 `json:"open_since,omitempty"`
	// LastEnded is the offset after the last marker, or 0, and CoordinatorEpoch is that marker's.
	LastEnded        int64 `json:"last_ended,omitempty"`
	CoordinatorEpoch int32 `json:"coordinator_epoch,omitempty"`
	// nextSerial follows that of the last decision which this replica wrote as the leader.
	nextSerial int64
}

// onlyExpected reports whether nothing of the producer was ever written. Its
// epoch then comes from a batch that was refused, and must fence nobody.
func (p *producer) onlyExpected() bool {
	return len(p.Batches) == 0 && p.OpenSince == nil && p.LastEnded == 0
}

type pastBatch struct {
	Sequence   int32 `json:"sequence"`
	LastDelta  int32 `json:"last_delta"`
	Offset     int64 `json:"offset"`
	AppendTime int64 `json:"append_time"`
}

type producers map[int64]*producer

// check returns the earlier batch that b repeats, or an error if b may not come
// next. An unknown producer may start anywhere, since its state may have expired.
func (ps producers) check(b batch.Batch) (*pastBatch, error) {
	p := ps[b.ProducerID()]
	if p == nil || p.onlyExpected() && b.ProducerEpoch() < p.Epoch {
		return nil, nil
	}
	due := int32(0)
	switch {
	case b.ProducerEpoch() < p.Epoch:
		return nil, fmt.Errorf("%w: producer %d sent epoch %d after epoch %d", ErrProducerEpoch, b.ProducerID(), b.ProducerEpoch(), p.Epoch)
	case b.BaseSequence() < 0: // the broker's own
		return nil, nil
	case b.ProducerEpoch() == p.Epoch:
		for i, past := range p.Batches {
			if past.Sequence == b.BaseSequence() && past.LastDelta == b.LastDelta() {
				return &p.Batches[i], nil
			}
		}
		due = p.Next
	}
	if b.BaseSequence() != due {
		return nil, fmt.Errorf("%w: producer %d sent %d where %d is due", ErrOutOfOrder, b.ProducerID(), b.BaseSequence(), due)
	}
	return nil, nil
}

// expect notes that b was turned away and will be sent again. Without this, a
// new producer's second batch could be accepted in front of its first.
func (ps producers) expect(b batch.Batch, now int64) {
	switch id := b.ProducerID(); {
	case id < 0 || b.BaseSequence() < 0:
	case ps[id] == nil:
		ps[id] = &producer{Epoch: b.ProducerEpoch(), Next: b.BaseSequence(), LastSeen: now}
	case ps[id].onlyExpected():
		ps[id].LastSeen = now
	}
}

// apply returns the transaction that b aborts, if any.
func (ps producers) apply(b batch.Batch, now int64) (aborted *batch.Abort) {
	id := b.ProducerID()
	if id < 0 {
		return nil
	}
	p := ps[id]
	if p == nil {
		p = &producer{}
		ps[id] = p
	}
	if p.Epoch != b.ProducerEpoch() {
		p.Epoch, p.Next, p.Batches = b.ProducerEpoch(), 0, nil
	}
	p.LastSeen = now
	if b.Control() {
		m, ok := b.Marker()
		if ok && !m.Commit && p.OpenSince != nil {
			aborted = &batch.Abort{Producer: id, First: *p.OpenSince, Last: b.BaseOffset()}
		}
		if p.CoordinatorEpoch != m.CoordinatorEpoch {
			p.nextSerial = 0
		}
		p.OpenSince, p.LastEnded, p.CoordinatorEpoch = nil, b.EndOffset(), m.CoordinatorEpoch
		return aborted
	}
	if b.Transactional() && p.OpenSince == nil {
		p.OpenSince = new(b.BaseOffset())
	}
	if b.BaseSequence() >= 0 {
		if len(p.Batches) == remembered {
			p.Batches = append(p.Batches[:0], p.Batches[1:]...)
		}
		p.Batches = append(p.Batches, pastBatch{b.BaseSequence(), b.LastDelta(), b.BaseOffset(), appendTime(b)})
		p.Next = (b.BaseSequence() + b.LastDelta() + 1) & math.MaxInt32 // sequence numbers wrap to 0
	}
	return nil
}

func (ps producers) expire(before int64) {
	for id, p := range ps {
		if p.LastSeen < before && p.OpenSince == nil {
			delete(ps, id)
		}
	}
}
