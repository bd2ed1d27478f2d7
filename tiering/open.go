package tiering

import (
	"context"
	"encoding/json"

	"firn/ingest"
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
// cluster has already used must not give them out again.
func (l *Log) open(p meta.Partition) {
	hot, err := l.store.hot.Open(l.label)
	switch {
	case err != nil || hot.End() >= max(p.Start, p.TieredEnd):
		l.install(hot, err)
	case p.TieredEnd > p.Start:
		l.replica.Store(&replica{err: errBehind})
	default:
		l.skipTo(p.Start, hot.State())
	}
}

func (l *Log) install(hot *ingest.Partition, err error) {
	if err == nil {
		hot.Lead(l.epoch, l.config)
	} else if before := l.replica.Load(); before == nil || before.err.Error() != err.Error() {
		l.store.Logger.Error("the partition is out of service", "partition", l.label, "err", err)
	}
	l.replica.Store(&replica{hot, err})
}

func (l *Log) skipTo(offset int64, state json.RawMessage) {
	l.store.Logger.Warn("the local log has lost its end; it goes on from the last offset that the cluster knows of", "partition", l.label, "offset", offset)
	l.install(l.store.hot.Recreate(l.label, offset, state))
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
	l.skipTo(last.End, index.State)
	return nil
}
