package tiering

import (
	"context"
	"encoding/json"
	"math"
	"slices"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/internal/config"
	"firn/meta"
)

// The store's syncMu is held for lead, open and install.

func (l *Log) lead(epoch int32, cfg config.Topic) {
	if r := l.replica.Load(); r != nil && r.err == nil && (epoch != l.epoch || cfg != l.config) {
		r.Lead(epoch, cfg)
	}
	l.epoch, l.config = epoch, cfg
}

// open recovers the local replica. One that ends before offsets which the
// cluster has already used must not give them out again, and one that has lost
// the markers of uploaded transactions needs them back.
func (l *Log) open(p meta.Partition) {
	hot, err := l.store.hot.Open(l.label)
	if err == nil {
		switch _, stable := hot.Stable(); {
		case p.TieredEnd > max(p.Start, stable):
			l.replica.Store(&replica{err: errBehind})
			return
		case hot.End() < max(p.Start, p.TieredEnd):
			hot, err = l.skipTo(p.Start, hot.State())
		}
	}
	l.install(hot, err)
}

func (l *Log) install(hot *ingest.Partition, err error) {
	if err == nil {
		hot.Lead(l.epoch, l.config)
	} else if before := l.replica.Load(); before == nil || before.err.Error() != err.Error() {
		l.store.Logger.Error("the partition is out of service", "partition", l.label, "err", err)
	}
	l.replica.Store(&replica{hot, err})
}

func (l *Log) skipTo(offset int64, state json.RawMessage) (*ingest.Partition, error) {
	l.store.Logger.Warn("the local log has lost its end; it goes on from the last offset that the cluster knows of", "partition", l.label, "offset", offset)
	return l.store.hot.Recreate(l.label, offset, state)
}

// catchUp restarts a replica that is behind the bucket, with the leader epochs
// and producers of the last upload.
func (l *Log) catchUp(ctx context.Context) error {
	p, err := l.State()
	if err != nil {
		return err
	}
	last, err := l.segmentAt(p.TieredEnd - 1)
	if err != nil {
		return err
	}
	if last.After >= l.store.Meta.View().Published.Index {
		return errBehind // the local records may not go before the bucket alone can find them
	}
	index, err := l.store.loadIndex(ctx, last)
	if err != nil {
		return err
	}
	l.store.syncMu.Lock()
	defer l.store.syncMu.Unlock()
	if _, err := l.State(); err != nil {
		return err
	}
	hot, err := l.store.hot.Open(l.label)
	if err == nil && hot.End() < last.End {
		hot, err = l.skipTo(last.End, index.State)
	}
	if err == nil {
		hot.Lead(l.epoch, l.config)
		if err := endUploaded(ctx, hot, index); err != nil {
			return err
		}
	}
	l.install(hot, err)
	return nil
}

// endUploaded writes the markers of the transactions that were open at the end
// of the last upload. They had ended by the time of it, so no coordinator will.
func endUploaded(ctx context.Context, hot *ingest.Partition, last *index) error {
	aborted := last.abortsIn(last.End, math.MaxInt64)
	for _, p := range hot.Producers() {
		if p.OpenSince < 0 || p.OpenSince >= last.End {
			continue
		}
		commit := !slices.ContainsFunc(aborted, func(a batch.Abort) bool { return a.Producer == p.ID })
		if _, err := hot.AppendMarker(batch.Marker{Producer: p.Producer, Commit: commit, CoordinatorEpoch: p.CoordinatorEpoch}, false); err != nil {
			return err
		}
	}
	return hot.Await(ctx, hot.End())
}
