package tiering

import (
	"bytes"
	"context"
	"errors"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/ingest/segment"
	"firn/meta"
	"firn/tiering/bucket"
	"firn/tiering/keys"
)

// FindTime returns the first visible record whose timestamp is at least time, or nil.
func (l *Log) FindTime(ctx context.Context, time int64) (*batch.Stamp, error) {
	bounds, hot, err := l.Bounds()
	if err != nil {
		return nil, err
	}
	for from := bounds.Start; from < bounds.HighWatermark; {
		found, next, err := l.searchHot(hot, from, time)
		if errors.Is(err, segment.ErrNotLocal) {
			found, next, err = l.searchCold(ctx, hot, from, time)
		}
		switch {
		case errors.Is(err, ErrOutOfRange):
			return l.FindTime(ctx, time) // retention has overtaken the search
		case err != nil || found != nil && found.Offset >= bounds.HighWatermark:
			return nil, err
		case found != nil:
			return found, nil
		}
		from = next
	}
	return nil, nil
}

// FindMaxTime returns the first visible record with the largest timestamp, or nil.
func (l *Log) FindMaxTime(ctx context.Context) (*batch.Stamp, error) {
	bounds, hot, err := l.Bounds()
	if err != nil {
		return nil, err
	}
	// Local segments come first: one that is released meanwhile is in the catalog.
	high := batch.NoTime
	for _, s := range hot.Segments() {
		if info := s.Info(); info.End > bounds.LocalStart {
			high = max(high, info.MaxTime)
		}
	}
	for s, err := range l.catalog(bounds.Start) {
		if err != nil {
			return nil, err
		}
		high = max(high, s.MaxTime)
	}
	// The first probe hits unless that timestamp belongs to a record that was
	// deleted or is not yet visible. Then bisect.
	var best *batch.Stamp
	for low, probe := int64(0), high; low <= high; probe = low + (high-low)/2 {
		found, err := l.FindTime(ctx, probe)
		switch {
		case err != nil:
			return nil, err
		case found == nil:
			high = probe - 1
		case found.Time >= high:
			return found, nil
		default:
			best, low = found, found.Time+1
		}
	}
	return best, nil
}

// searchHot searches one local segment, and returns the offset to go on from.
func (l *Log) searchHot(hot *ingest.Partition, from, time int64) (*batch.Stamp, int64, error) {
	view, err := l.findHot(hot, from)
	if err != nil {
		return nil, 0, err
	}
	defer view.Close()
	if view.MaxTime < time {
		return nil, view.End, nil
	}
	found, err := l.store.hot.Decoder().FindTime(view.ScanTime(from, time), from, time)
	if err != nil {
		return nil, 0, l.hotError(hot, view, err)
	}
	return found, view.End, nil
}

// searchCold searches the first segment in the bucket that can hold a match.
func (l *Log) searchCold(ctx context.Context, hot *ingest.Partition, from, time int64) (*batch.Stamp, int64, error) {
	for s, err := range l.catalog(from) {
		switch {
		case err != nil:
			return nil, 0, err
		case s.Base > from:
			return nil, 0, l.missing(from)
		case s.MaxTime >= time:
			found, err := l.store.searchObject(ctx, s, from, time)
			return found, s.End, err
		}
		if from = s.End; from >= l.hotFrom(hot) {
			return nil, from, nil
		}
	}
	return nil, 0, l.missing(from)
}

// searchObject downloads single blocks, which the checksums of their batches verify.
func (s *Store) searchObject(ctx context.Context, segment meta.Segment, from, time int64) (*batch.Stamp, error) {
	index, err := s.loadIndex(ctx, segment)
	if err != nil {
		return nil, err
	}
	select {
	case s.lookups <- struct{}{}:
		defer func() { <-s.lookups }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for n := index.blockAt(from); n < len(index.blocks); n++ {
		if index.blocks[n].MaxTime < time {
			continue
		}
		pos, _ := index.bound(n)
		end, _ := index.bound(n + 1)
		var found *batch.Stamp
		data, err := bucket.ReadAll(ctx, s.Bucket, segment.Object+keys.ExtLog, pos, end-pos)
		if err == nil {
			found, err = s.hot.Decoder().FindTime(batch.NewScanner(bytes.NewReader(data), 0, end-pos, batch.Stream), from, time)
		}
		if err != nil {
			return nil, s.coldError(segment, err)
		}
		if found != nil {
			return found, nil
		}
	}
	return nil, nil
}
