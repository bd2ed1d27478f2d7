package tiering

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/internal/config"
	"firn/meta"
)

// The store's syncMu is held for assume, open, install and giveRole.

// assume follows a change in the metadata, and reports whether the replica has to be opened.
func (l *Log) assume(p meta.Partition, cfg config.Topic) (mustOpen bool) {
	before, r := l.assumed, l.replica.Load()
	changed := cfg != l.config || p.Quorum() != before.Quorum() || !slices.Equal(p.ISR, before.ISR) || !slices.Equal(p.Replicas, before.Replicas)
	l.assumed, l.config = p, cfg
	switch {
	case r == nil:
		return true
	case p.LeaderEpoch != before.LeaderEpoch || p.Refill != before.Refill:
		return r.err == nil || errors.Is(r.err, errBehind) || errors.Is(r.err, errRefilling)
	case r.err == nil && changed:
		l.giveRole(r.Partition)
	}
	return false
}

func (l *Log) giveRole(hot *ingest.Partition) {
	p, self := l.assumed, l.store.Config.NodeID
	if p.Leader != self {
		hot.Follow(p.LeaderEpoch, l.config)
		return
	} else if l.mirrors {
		hot.Mirror(p.LeaderEpoch, l.config)
		return
	}
	others := func(ids []int32) []int32 {
		return slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return id == self })
	}
	hot.LeadTeam(p.LeaderEpoch, l.config, ingest.Team{
		Followers: others(p.Replicas), InSync: others(p.ISR), Committed: p.Covered(),
		// A setting that was just raised holds before the controller has recorded it.
		Quorum: max(p.Quorum(), min(l.config.MinInSync, p.Factor())),
	})
}

// open recovers the local replica, unless it is open, and gives it its role. A
// leader that ends before offsets which the cluster has already used must not give
// them out again, and one that has lost the markers of uploaded transactions needs them back.
func (l *Log) open() {
	p := l.assumed
	hot, err := l.openSound(p)
	if err == nil && p.Leader == l.store.Config.NodeID {
		switch {
		case p.Refill, l.mirrors && hot.End() < p.Covered():
			hot.Follow(p.LeaderEpoch, l.config)
			l.replica.Store(&replica{err: errRefilling})
			return
		case l.mirrors:
		case p.TieredEnd > p.Start && (lacksUploads(hot, p) || len(openBefore(hot, p.TieredEnd)) > 0):
			hot.Follow(p.LeaderEpoch, l.config)
			l.replica.Store(&replica{err: errBehind})
			return
		case hot.End() < p.Covered():
			hot, err = l.skipTo(p.Start, hot.State())
		}
	}
	l.install(hot, err)
}

// lacksUploads reports whether a log ends before the bucket's, or has other records there.
func lacksUploads(hot *ingest.Partition, p meta.Partition) bool {
	last := p.TieredEnd - 1
	if hot.End() <= last {
		return true
	}
	if hot.Epochs().At(last) == p.TieredEpoch {
		return false
	}
	// The history of epochs can have holes, so only the batch itself is proof.
	view, err := hot.Find(last)
	if err != nil {
		return false
	}
	defer view.Close()
	_, b, err := view.Run().Locate(last)
	return err == nil && b.BaseOffset() <= last && b.Count() > 0 && p.TieredEpoch >= 0 && b.LeaderEpoch() != p.TieredEpoch
}

func openBefore(hot *ingest.Partition, offset int64) []ingest.ProducerState {
	return slices.DeleteFunc(hot.Producers(), func(p ingest.ProducerState) bool { return p.OpenSince < 0 || p.OpenSince >= offset })
}

func (l *Log) install(hot *ingest.Partition, err error) {
	if err == nil {
		l.giveRole(hot)
	} else if before := l.replica.Load(); before == nil || before.err == nil || before.err.Error() != err.Error() {
		l.store.Logger.Error("the partition is out of service", "partition", l.label, "err", err)
	}
	l.replica.Store(&replica{hot, err})
}

func (l *Log) skipTo(offset int64, state json.RawMessage) (*ingest.Partition, error) {
	l.store.Logger.Warn("the local log has lost its end; it goes on from the last offset that the cluster knows of", "partition", l.label, "offset", offset)
	return l.store.hot.Recreate(l.label, offset, state)
}

// lastUpload returns the index of the catalog's last segment.
func (l *Log) lastUpload(ctx context.Context) (meta.Segment, *index, error) {
	p, err := l.State()
	if err != nil {
		return meta.Segment{}, nil, err
	}
	last, err := l.segmentAt(p.TieredEnd - 1)
	if err != nil {
		return last, nil, err
	}
	index, err := l.store.loadIndex(ctx, last)
	return last, index, err
}

// catchUp restarts a leader that is behind the bucket, with the leader epochs
// and producers of the last upload.
func (l *Log) catchUp(ctx context.Context) error {
	last, index, err := l.lastUpload(ctx)
	if err != nil {
		return err
	}
	if last.After >= l.store.Meta.View().Published.Index {
		return errBehind // the local records may not go before the bucket alone can find them
	}
	l.store.syncMu.Lock()
	defer l.store.syncMu.Unlock()
	if l.removed || !errors.Is(l.replica.Load().err, errBehind) || l.assumed.TieredEnd != last.End {
		return nil
	}
	hot, err := l.store.hot.Open(l.label)
	if err == nil && lacksUploads(hot, l.assumed) {
		hot, err = l.skipTo(last.End, index.State)
	}
	if err == nil {
		l.giveRole(hot)
		if err := endUploaded(hot, index); err != nil {
			return err
		}
	}
	l.install(hot, err)
	return nil
}

// endUploaded writes the markers of the transactions that were open at the end
// of the last upload. They had ended by the time of it, so no coordinator will.
func endUploaded(hot *ingest.Partition, last *index) error {
	aborted := last.abortsIn(last.End, math.MaxInt64)
	for _, p := range openBefore(hot, last.End) {
		commit := !slices.ContainsFunc(aborted, func(a batch.Abort) bool { return a.Producer == p.ID })
		if _, err := hot.AppendMarker(batch.Marker{Producer: p.Producer, Commit: commit, CoordinatorEpoch: p.CoordinatorEpoch}, false); err != nil {
			return err
		}
	}
	return nil
}
