package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"firn/ingest/batch"
)

// Why a transactional write is refused.
var (
	ErrNoTransaction     = errors.New("the producer has no open transaction")
	ErrInTransaction     = errors.New("the producer has an open transaction, and the batch is not part of it")
	ErrCoordinatorFenced = errors.New("a later coordinator has written for the producer")
)

// Guard lets a batch into its producer's transaction. It is taken before the
// coordinator is asked, and is void if a marker comes between. So a batch that
// arrives late can neither land in the next transaction nor open one that no
// coordinator will end (KIP-890).
type Guard struct {
	// Open means that the partition is in the transaction already, so the coordinator need not be asked.
	Open bool
	// Refusal turns away any batch but one that is stored already. The zero Guard admits no transactional one.
	Refusal error

	taken     bool
	lastEnded int64
}

// Guard returns the guard for a producer's next transactional batch.
func (p *Partition) Guard(by batch.Producer) Guard {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	known := p.state.Producers[by.ID]
	if known == nil {
		return Guard{taken: true}
	}
	return Guard{Open: known.OpenSince != nil && known.Epoch == by.Epoch, taken: true, lastEnded: known.LastEnded}
}

// Voided reports whether a marker has come since a guard was taken. That may be the
// last transaction's, for which the coordinator waits before it opens the next. Only
// the coordinator can tell, so the caller takes a new guard and asks again.
func (p *Partition) Voided(by batch.Producer, g Guard) bool {
	return p.Guard(by).lastEnded != g.lastEnded
}

func (g Guard) admit(b batch.Batch, known *producer) error {
	switch {
	case g.Refusal != nil:
		return g.Refusal
	case !b.Transactional() && known != nil && known.OpenSince != nil:
		return ErrInTransaction
	case !b.Transactional():
		return nil
	case !g.taken || known != nil && known.LastEnded != g.lastEnded:
		return ErrNoTransaction
	}
	return nil
}

// AppendMarker ends a producer's transaction, and returns the offset for
// Await. With bumped, the marker's epoch is one that no batch of the
// transaction has, which tells a marker that arrives late from one that is due.
func (p *Partition) AppendMarker(m batch.Marker, bumped bool) (end int64, err error) {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	return p.appendMarkerLocked(m, bumped)
}

// Decision identifies what a coordinator's marker is for.
type Decision struct {
	Bumped bool
	// Serial grows with each decision under one coordinator epoch.
	Serial int64
	// LeaderEpoch is the partition's, as the coordinator knows it.
	LeaderEpoch int32
}

// EndTransaction is AppendMarker for a coordinator, which repeats a marker until
// it hears that it is committed. A copy that arrives late must not end the next
// transaction, so each decision is written once under a leader epoch.
func (p *Partition) EndTransaction(m batch.Marker, d Decision) (end int64, err error) {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	if !p.leading || p.epoch != d.LeaderEpoch {
		return 0, ErrNotLeader
	}
	if known := p.state.Producers[m.ID]; known != nil && known.CoordinatorEpoch == m.CoordinatorEpoch && known.nextSerial > d.Serial {
		return known.LastEnded, nil
	}
	if err := p.CanCommit(); err != nil {
		return 0, err
	}
	if end, err = p.appendMarkerLocked(m, d.Bumped); err == nil {
		p.state.Producers[m.ID].nextSerial = d.Serial + 1
	}
	return end, err
}

// AbortOpen is AppendMarker for an operator. It ends the open transaction, if there is one, and fences nobody.
func (p *Partition) AbortOpen(by batch.Producer) (end int64, err error) {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	switch known := p.state.Producers[by.ID]; {
	case known == nil || known.OpenSince == nil:
		return 0, nil
	case known.Epoch != by.Epoch:
		return 0, fmt.Errorf("%w: producer %d is at epoch %d", ErrProducerEpoch, by.ID, known.Epoch)
	default:
		return p.appendMarkerLocked(batch.Marker{Producer: by, CoordinatorEpoch: known.CoordinatorEpoch}, false)
	}
}

func (p *Partition) appendMarkerLocked(m batch.Marker, bumped bool) (end int64, err error) {
	if known := p.state.Producers[m.ID]; known != nil && !known.onlyExpected() {
		if m.Epoch < known.Epoch || bumped && m.Epoch == known.Epoch && known.OpenSince != nil {
			return 0, fmt.Errorf("%w: a marker of epoch %d for producer %d, who is at %d", ErrProducerEpoch, m.Epoch, m.ID, known.Epoch)
		}
		if known.LastEnded > 0 && m.CoordinatorEpoch < known.CoordinatorEpoch {
			return 0, ErrCoordinatorFenced
		}
	}
	now := time.Now().UnixMilli()
	b := m.Build(now)
	if err := p.write(b, now, essential); err != nil {
		return 0, err
	}
	return b.EndOffset(), nil
}

// unsettled is a transaction whose outcome consumers may not rely on yet.
type unsettled struct {
	producer int64
	first    int64
	end      int64 // after its marker, or stillOpen
}

const stillOpen = math.MaxInt64

func unsettledOf(ps producers) (all []unsettled) {
	for id, p := range ps {
		if p.OpenSince != nil {
			all = append(all, unsettled{id, *p.OpenSince, stillOpen})
		}
	}
	slices.SortFunc(all, func(a, b unsettled) int { return cmp.Compare(a.first, b.first) })
	return all
}

// track notes a transactional batch before the high watermark can cover it. It
// returns a function that takes the note back if the batch is not written.
func (p *Partition) track(b batch.Batch) (undo func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	id, base, end := b.ProducerID(), b.BaseOffset(), b.EndOffset()
	switch i := slices.IndexFunc(p.unsettled, func(u unsettled) bool { return u.producer == id && u.end == stillOpen }); {
	case i < 0 && !b.Control():
		p.unsettled = append(p.unsettled, unsettled{id, base, stillOpen})
	case i >= 0 && b.Control():
		p.unsettled[i].end = end
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.unsettled = slices.DeleteFunc(p.unsettled, func(u unsettled) bool { return u.first == base })
		if i := slices.IndexFunc(p.unsettled, func(u unsettled) bool { return u.end == end }); i >= 0 {
			p.unsettled[i].end = stillOpen
		}
	}
}

// Stable returns the high watermark and the last stable offset, before which
// every transaction has a marker that is below the watermark.
func (p *Partition) Stable() (watermark, stable int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.unsettled) > 0 {
		return p.watermark, min(p.watermark, p.unsettled[0].first)
	}
	return p.watermark, p.watermark
}

// OldestOpen returns the producer whose open transaction holds the last stable offset back.
func (p *Partition) OldestOpen() (producer int64, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.unsettled) == 0 || p.unsettled[0].end != stillOpen {
		return 0, false
	}
	return p.unsettled[0].producer, true
}

// ProducerState is what a partition knows of a producer.
type ProducerState struct {
	batch.Producer
	// These are -1 where there is none.
	LastSequence     int32
	CoordinatorEpoch int32
	OpenSince        int64
	// LastSeen is by the broker's clock, in Unix milliseconds.
	LastSeen int64
}

// Producers describes the producers that the partition remembers, by id.
func (p *Partition) Producers() []ProducerState {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	all := make([]ProducerState, 0, len(p.state.Producers))
	for id, known := range p.state.Producers {
		s := ProducerState{batch.Producer{ID: id, Epoch: known.Epoch}, -1, -1, -1, known.LastSeen}
		if len(known.Batches) > 0 {
			s.LastSequence = (known.Next - 1) & math.MaxInt32
		}
		if known.LastEnded > 0 {
			s.CoordinatorEpoch = known.CoordinatorEpoch
		}
		if known.OpenSince != nil {
			s.OpenSince = *known.OpenSince
		}
		all = append(all, s)
	}
	slices.SortFunc(all, func(a, b ProducerState) int { return cmp.Compare(a.ID, b.ID) })
	return all
}
