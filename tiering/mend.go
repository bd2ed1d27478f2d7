package tiering

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"firn/ingest"
	"firn/ingest/segment"
	"firn/meta"
	"firn/meta/controller"
)

// How a replica gets rid of damage on its disk. What the bucket has is read from there
// instead. For anything else the replica gives way to another, and then copies from that one.

func damaged(err error) bool {
	_, ok := errors.AsType[*segment.DamageError](err)
	return ok
}

// openSound opens the replica, if need be without the segments that the bucket has too.
func (l *Log) openSound(p meta.Partition) (*ingest.Partition, error) {
	hot, err := l.store.hot.Open(l.label)
	if damaged(err) {
		dropped, dropErr := l.store.hot.DropStored(l.label, func(first int64) int64 {
			end, _ := l.published(first, p.TieredEnd) // it holds as far as it has come
			return end
		})
		if cause := err; dropped && dropErr == nil {
			if hot, err = l.store.hot.Open(l.label); err == nil {
				l.store.Logger.Warn("a damaged segment has left the disk, and is read from the bucket", "partition", l.label, "cause", cause)
			}
		}
	}
	// No checksum covers the epochs of the batches after the last checkpoint, and a false one would win elections.
	if err == nil && !l.mirrors && len(p.Replicas) > 1 && hot.Epochs().Current() > p.LeaderEpoch {
		hot.GiveUp(&ingest.Damage{Err: &segment.DamageError{Path: l.String(), Err: fmt.Errorf("leader epoch %d has not begun", hot.Epochs().Current())}})
	}
	return hot, err
}

// checkedFrom returns the position of an offset, once the rest of its segment has been verified.
func checkedFrom(hot *ingest.Partition, view *segment.View, offset int64) (int64, error) {
	pos, _, err := view.Run().Locate(offset)
	if err != nil {
		return 0, err
	}
	return pos, hot.Check(view, offset, pos, view.Size-pos)
}

// mend takes the next step with a damaged replica, if this is one.
func (l *Log) mend(ctx context.Context) error {
	p, err := l.State()
	if err != nil || l.mirrors {
		return err
	}
	self := l.store.Config.NodeID
	hot, err := l.Hot()
	if damaged(err) && p.Spares(self) {
		return l.copyAfresh(ctx, p)
	} else if err != nil {
		return nil // it was reported when the log went out of service
	}
	segments := hot.Segments()
	switch d := hot.Damage(); {
	case d == nil && !l.tidied && slices.Contains(p.ISR, self) && len(p.ISR) >= p.Quorum():
		l.tidied = true
		return l.store.hot.DropAside(l.label)
	case d == nil:
	case d.End <= p.TieredEnd && d.Base < segments[len(segments)-1].Info().Base:
		return l.dropDamaged(hot, d)
	case slices.ContainsFunc(slices.Concat(p.ISR, p.Eligible), func(id int32) bool { return id != self }):
		hot.GiveUp(d)
	}
	return nil
}

func (l *Log) dropDamaged(hot *ingest.Partition, d *ingest.Damage) error {
	err := l.release(hot, d.End)
	if err == nil && localStart(hot) > d.Base {
		l.store.Logger.Warn("a damaged segment has left the disk, and is read from the bucket", "partition", l.label, "file", d.Err.Path, "cause", d.Err.Err)
	}
	return err
}

// copyAfresh leaves an empty log, which is then filled as that of a new replica is.
func (l *Log) copyAfresh(ctx context.Context, p meta.Partition) error {
	self := l.store.Config.NodeID
	ctx, cancel := context.WithTimeout(ctx, maintenanceInterval)
	defer cancel()
	if err := l.store.Meta.Update(ctx, func(v *meta.View) (meta.Change, error) {
		return controller.Abandon(v, controller.Leader{Topic: l.label.Topic, Partition: l.label.Partition, Epoch: p.LeaderEpoch}, self)
	}); err != nil {
		return err
	}
	l.store.Sync()
	l.store.syncMu.Lock()
	defer l.store.syncMu.Unlock()
	if _, err := l.Hot(); l.removed || !damaged(err) || l.assumed.LeaderEpoch != p.LeaderEpoch+1 {
		return nil
	}
	l.store.Logger.Warn("a damaged replica is copied afresh from its leader and the bucket", "partition", l.label)
	l.tidied = false
	if err := l.store.hot.SetAside(l.label); err != nil {
		l.install(nil, err)
		return err
	}
	l.open()
	return nil
}
