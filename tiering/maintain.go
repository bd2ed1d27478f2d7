package tiering

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"firn/ingest"
	"firn/internal/clock"
	"firn/meta"
	"firn/meta/controller"
)

const (
	// maintenanceInterval is the longest time between rounds, and maintenancePause the shortest.
	maintenanceInterval = time.Second
	maintenancePause    = 10 * time.Millisecond
	// expiriesAtOnce bounds one change, as each may drop a partition's whole catalog.
	expiriesAtOnce = 256
)

func (s *Store) askForMaintenance() {
	select {
	case s.due <- struct{}{}:
	default:
	}
}

// maintain rolls, expires and releases segments, and queues uploads. It never
// waits for the bucket, so all of that goes on while the bucket is down.
func (s *Store) maintain(ctx context.Context) {
	for looked := time.Now(); ; {
		started := time.Now()
		var expiries []proposal
		for _, l := range s.All() {
			if ctx.Err() != nil {
				return
			} else if expiry := l.maintain(ctx, looked); expiry != nil {
				expiries = append(expiries, proposal{expiry, l.endExpiry})
			}
		}
		for some := range slices.Chunk(expiries, expiriesAtOnce) {
			s.commitTogether(ctx, some)
		}
		looked = started
		s.relieveDisk()
		if !clock.Sleep(ctx, max(s.Stretch(maintenancePause), min(s.Stretch(time.Since(started)), maintenanceInterval))) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.Stretch(maintenanceInterval) - time.Since(started)):
		case <-s.due:
		case <-s.hot.Sealed():
		}
	}
}

// report warns of an error, unless the log has merely been deleted or handed over.
func (l *Log) report(err error, message string) {
	if err != nil && !errors.Is(err, controller.ErrUnknownTopic) && !errors.Is(err, ingest.ErrNotLeader) && !errors.Is(err, controller.ErrStaleLeader) {
		l.store.warn.of(err, message, "partition", l.label)
	}
}

func (l *Log) status() (status, *ingest.Partition, error) {
	hot, err := l.Hot()
	if err != nil {
		return status{}, nil, err
	}
	s := status{Topic: hot.Config(), now: time.Now().UnixMilli()}
	s.highWatermark, s.stable = hot.Stable()
	_, s.leading = hot.Term()
	s.leading = s.leading && !l.mirrors && !errors.Is(hot.CanCommit(), ingest.ErrNotLeader) // cut off, it would only wait for the metadata
	for _, segment := range hot.Segments() {
		s.local = append(s.local, segment.Info())
	}
	s.Partition, err = l.State()
	return s, hot, err
}

// maintain returns what moves the log's start, if retention asks for that. The other steps then wait for endExpiry.
func (l *Log) maintain(ctx context.Context, looked time.Time) decision {
	l.report(l.mend(ctx), "cannot mend a partition yet")
	s, hot, err := l.status()
	if errors.Is(err, errBehind) {
		l.queue()
	}
	if err != nil {
		return nil // it was reported when the log went out of service
	}
	l.noteCommits(s, looked)
	start, err := s.retainFrom(l.oldestFirst(s.Partition))
	if l.report(err, "cannot apply retention"); start > s.Start {
		return l.expiry(hot, s.Start, s.Rewrites, start)
	}
	l.moveSegments(hot, s)
	return nil
}

func (l *Log) expiry(hot *ingest.Partition, oldStart, rewrites, start int64) decision {
	return func(v *meta.View) (meta.Change, error) {
		// DeleteBefore or compaction may have shrunk the log since it was measured.
		if p, _ := v.Partition(l.label.Topic, l.label.Partition); p.Start != oldStart || p.Rewrites != rewrites {
			return nil, nil
		}
		return controller.AdvanceStart(v, l.leader(hot), start, l.catalog(0))
	}
}

func (l *Log) endExpiry(err error) {
	l.report(err, "cannot apply retention")
	if s, hot, err := l.status(); err == nil {
		l.moveSegments(hot, s)
	}
}

// moveSegments releases, rolls and queues. The steps do not depend on each other's
// success: on a full disk a roll fails until something has been released.
func (l *Log) moveSegments(hot *ingest.Partition, s status) {
	l.report(errors.Join(hot.DropBefore(s.Start), l.release(hot, max(s.releaseBefore(), s.Rewritten))), "cannot release a segment")
	if s.shouldRoll() {
		err := hot.Roll()
		if l.report(err, "cannot seal a segment"); err == nil {
			l.store.askForMaintenance()
		}
	}
	if _, ok := s.nextUpload(); ok {
		l.queue()
	}
}

// oldestFirst yields the catalog. It remembers the first segment, which is all
// that retention reads in a round when nothing expires.
func (l *Log) oldestFirst(p meta.Partition) iter.Seq2[meta.Segment, error] {
	return func(yield func(meta.Segment, error) bool) {
		if p.TieredEnd <= p.Start {
			return
		}
		if l.oldest.End <= p.Start || l.rewrites != p.Rewrites {
			first, err := l.segmentAt(p.Start)
			if err != nil {
				yield(first, err)
				return
			}
			l.oldest, l.rewrites = first, p.Rewrites
		}
		if !yield(l.oldest, nil) {
			return
		}
		for segment, err := range l.catalog(l.oldest.End) {
			if segment.End > p.TieredEnd || !yield(segment, err) {
				return
			}
		}
	}
}

// release drops the local segments before end, as far as the bucket alone can find them.
func (l *Log) release(hot *ingest.Partition, end int64) error {
	if localStart(hot) >= end {
		return nil
	}
	safe, err := l.published(localStart(hot), end)
	if err != nil {
		return err
	}
	return hot.DropBefore(safe)
}

// published returns how far the bucket alone can find the records from an offset up to end.
func (l *Log) published(from, end int64) (int64, error) {
	index := l.store.Meta.View().Published.Index
	for segment, err := range l.catalog(from) {
		if err != nil || from >= end || segment.After >= index {
			return min(from, end), err
		}
		from = segment.End
	}
	return min(from, end), nil
}
