package ingest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"time"

	"firn/ingest/batch"
	"firn/internal/config"
	"firn/internal/vfs"
)

var errNotFollowing = errors.New("the partition has another leader by now")

// Copy appends a leader's batches as they are, and takes note of its high
// watermark. The caller knows that this log is a prefix of that leader's.
func (p *Partition) Copy(epoch int32, batches []byte, watermark int64) error {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	if p.leading || p.epoch != epoch {
		return errNotFollowing
	}
	if err := p.putAll(epoch, batches); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// The watermark says nothing of records that a later leader puts at those offsets.
	p.epochs, p.known = p.state.Epochs, max(p.known, min(watermark, p.end))
	p.advanceLocked()
	return nil
}

// Mirror makes the partition serve as the leader with an epoch, with no records but those that Fill brings.
func (p *Partition) Mirror(epoch int32, cfg config.Topic) {
	p.assume(epoch, cfg, func() { p.leading, p.mirrors, p.epochs = true, true, p.state.Epochs.with(epoch, p.end) })
}

// Fill appends batches from the bucket as they are, to a mirror or to a leader that does not serve yet.
func (p *Partition) Fill(batches []byte) error {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	if p.leading && !p.mirrors {
		return errNotFollowing
	}
	err := p.putAll(p.epoch, batches)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.epochs = p.state.Epochs; p.mirrors {
		p.epochs = p.epochs.with(p.epoch, p.end)
	}
	return err
}

// Sync makes all that was appended durable.
func (p *Partition) Sync() error { return p.checkpoint() }

// putAll adds batches that have their places, and no epoch after the given one.
func (p *Partition) putAll(epoch int32, batches []byte) error {
	for now := time.Now().UnixMilli(); len(batches) > 0; {
		b, err := batch.First(batches)
		switch {
		case err != nil:
			return err
		case b.BaseOffset() < p.End() || b.LeaderEpoch() > epoch:
			return fmt.Errorf("%w: offset %d of epoch %d cannot follow offset %d under epoch %d", batch.ErrCorrupt, b.BaseOffset(), b.LeaderEpoch(), p.End()-1, epoch)
		}
		if err := p.put(b, now, priority(b.Control() || p.config.Internal)); err != nil {
			return err
		}
		batches = batches[len(b):]
	}
	return nil
}

// Held returns the end of what a follower may confirm to the leader with an epoch.
func (p *Partition) Held(epoch int32) (int64, error) {
	if err := p.Err(); err != nil {
		return 0, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leading || p.epoch != epoch {
		return 0, errNotFollowing
	}
	return p.held, nil
}

// Tail returns the leader epoch of the last record, or -1, and the log's end.
func (p *Partition) Tail() (epoch int32, end int64) {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	return p.state.Epochs.At(p.End() - 1), p.End()
}

// Empty reports whether local disk holds no record.
func (p *Partition) Empty() bool { return p.Segments()[0].Info().Base == p.End() }

// Term returns the leader epoch, and whether this replica is that leader.
func (p *Partition) Term() (epoch int32, leading bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.epoch, p.leading
}

// Truncate drops an open partition's records from offset on, and opens it anew.
// The error is segment.ErrCannotCut if it has to be recreated instead.
func (s *Store) Truncate(label Label, offset int64) (*Partition, error) {
	f, _, p := s.lookUp(label.ID)
	s.mu.Lock()
	delete(s.open, label.ID)
	s.mu.Unlock()
	p.writeMu.Lock()
	err := p.log.Cut(offset, func() error {
		// The journal must not write the old records back. A new nonce makes its entries another folder's.
		old, path := f, filepath.Join(s.dir(label), labelName)
		f.Nonce = rand.Uint64()
		if err := labelFormat().WriteJSON(s.opts.FS, path, f); err != nil {
			var stored folder
			if labelFormat().ReadJSON(s.opts.FS, path, &stored) == nil && stored == old {
				return err // as on a full disk, after which the partition can be opened again
			}
			return fmt.Errorf("%w: %w", vfs.ErrSync, err) // nothing may be appended while it is unknown which nonce is stored
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.folders[label.ID] = f
		return nil
	})
	p.writeMu.Unlock()
	if p.close(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrStorage, err)
	}
	return s.Open(label)
}
