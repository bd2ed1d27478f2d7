package tiering

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/meta"
	"firn/tiering/point"
)

var errMovedOn = fmt.Errorf("%w: the partition has changed meanwhile", context.Canceled)

// filling is a local log that is brought up to its mark in a restore point.
type filling struct {
	*Log
	mark  point.Mark
	state meta.Partition
	hot   *ingest.Partition
	// lenient means that it goes on without the records that the bucket has lost.
	lenient bool
	// ahead means that the local log is the better one, and stays as it is.
	ahead bool
	err   error
}

// fill appends to logs what a point has beyond them. Tails returns those to look in, given where each log ends.
func (s *Store) fill(ctx context.Context, p *point.Point, logs []*Log, tails func(from map[ingest.ID]int64) []point.Tail) (map[ingest.ID]*filling, error) {
	fillings := map[ingest.ID]*filling{}
	each := func(step func(*filling) error) {
		var steps errgroup.Group
		steps.SetLimit(parallelOpens)
		for _, f := range fillings {
			if f.err == nil {
				steps.Go(func() error { f.err = step(f); return nil })
			}
		}
		_ = steps.Wait() // each keeps its own error
	}
	for _, l := range logs {
		fillings[l.ID()] = &filling{Log: l, mark: p.Mark(l.ID())}
	}
	each(func(f *filling) error { return f.begin(ctx) })

	from := map[ingest.ID]int64{}
	for id, f := range fillings {
		if f.err == nil && !f.ahead && f.hot.End() < f.mark.End {
			from[id] = f.hot.End()
		}
	}
	err := ReadRest(ctx, s.Bucket, p, tails(from), from, point.Visitor{
		Take: func(id ingest.ID, batches []byte) {
			if f := fillings[id]; f.err == nil {
				f.err = f.take(batches)
			}
		},
		Lose: func(loss point.Loss) {
			fillings[loss.ID].err = cmp.Or(fillings[loss.ID].err, fillings[loss.ID].lose(loss))
		},
	})
	if err != nil {
		return nil, err
	}
	each((*filling).finish)
	return fillings, nil
}

// change runs a step that may replace the local log, unless the partition has another leader by now.
func (f *filling) change(step func() error) error {
	f.reshaping.Lock()
	defer f.reshaping.Unlock()
	f.store.syncMu.RLock()
	defer f.store.syncMu.RUnlock()
	if f.hot == nil {
		f.state, f.lenient = f.assumed, f.mark.GivenUp || f.config.UncleanElection && !f.mirrors
	}
	if f.removed || f.assumed.LeaderEpoch != f.state.LeaderEpoch || !f.mirrors && !errors.Is(f.replica.Load().err, errRefilling) {
		return errMovedOn
	}
	return step()
}

// begin leaves the local log a prefix of the bucket's, or finds that it is ahead.
func (f *filling) begin(ctx context.Context) error {
	err := f.change(func() (err error) {
		if f.hot, err = f.store.hot.Open(f.label); err == nil && f.mirrors && f.hot.End() >= f.state.Covered() {
			f.install(f.hot, nil)
		}
		return err
	})
	if err != nil {
		return err
	}
	if f.mirrors && f.mark.Untiered {
		f.mark.End = f.state.Covered()
	}
	if f.fits() {
		return nil
	}
	var state json.RawMessage
	if f.state.TieredEnd > f.state.Start {
		last, err := f.segmentAt(f.state.TieredEnd - 1)
		if err != nil {
			return err
		} else if !f.hot.Empty() && last.After >= f.store.Meta.View().Published.Index {
			return errBehind // the local records may not go before the bucket alone can find them
		}
		if x, err := downloadIndex(ctx, f.store.Bucket, last); err == nil {
			state = x.State
		} else if !errors.Is(err, point.ErrDamaged) || !f.lenient {
			return fmt.Errorf("offsets %d to %d: %w", last.Base, last.End-1, err)
		}
	}
	return f.restart(f.state.Covered(), state)
}

// fits reports whether the local log can stay.
func (f *filling) fits() bool {
	epoch, end := f.hot.Tail()
	m, covered := f.mark, f.state.Covered()
	switch {
	case end < covered, f.state.TieredEnd > f.state.Start && lacksUploads(f.hot, f.state), f.mirrors && localStart(f.hot) > covered:
		return false
	case end == covered, end <= m.End && m.Epochs.At(end-1) == epoch:
		return true
	case f.mirrors:
		return false
	}
	f.ahead = m.End <= covered || m.Untiered || epoch > m.Epochs.Current() || end > m.End && f.hot.Epochs().At(m.End-1) == m.Epochs.Current()
	return f.ahead
}

func (f *filling) restart(offset int64, state json.RawMessage) error {
	return f.change(func() error {
		hot, err := f.store.hot.Recreate(f.label, offset, state)
		if f.mirrors || err != nil {
			f.install(hot, err)
		} else {
			hot.Follow(f.state.LeaderEpoch, f.config)
		}
		if err == nil {
			f.hot = hot
		}
		return err
	})
}

// take appends those of some batches that are due.
func (f *filling) take(batches []byte) error {
	for len(batches) > 0 {
		b, err := batch.First(batches)
		if err != nil || b.EndOffset() > f.mark.End {
			return err
		}
		if batches = batches[len(b):]; b.EndOffset() <= f.hot.End() {
			continue
		}
		if b.BaseOffset() < f.hot.End() && f.hot.Empty() { // the log starts inside this batch
			if err := f.restart(b.BaseOffset(), nil); err != nil {
				return err
			}
		}
		if err := f.hot.Fill(b); err != nil {
			return err
		}
	}
	return nil
}

func (f *filling) lose(loss point.Loss) error {
	err := errors.New(loss.Describe(f.label.TopicName))
	if !f.lenient {
		return err
	}
	f.store.Logger.Error("records are lost, and the partition goes on without them", "err", err)
	return nil
}

// finish passes over the last offsets if the bucket has no records for them, so that they are not given out again.
func (f *filling) finish() error {
	if end := f.hot.End(); !f.ahead && end < f.mark.End {
		if !f.lenient && !f.mark.Untiered && f.mark.Start < f.mark.End {
			return fmt.Errorf("%w: the bucket's batches of %s end at offset %d, not %d", batch.ErrCorrupt, f.label, end, f.mark.End)
		}
		if err := f.hot.Fill(batch.Empty(f.mark.End, max(f.mark.Epochs.Current(), 0))); err != nil {
			return err
		}
	}
	if f.mirrors {
		return nil
	}
	return f.hot.Sync()
}
