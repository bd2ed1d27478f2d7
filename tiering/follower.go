package tiering

import (
	"context"
	"encoding/json"
	"errors"

	"firn/ingest"
	"firn/ingest/segment"
)

// What a follower does to its log when that does not continue into its leader's.
// Each call does nothing unless this node still follows under the given epoch.

// Truncate drops the records from an offset on.
func (l *Log) Truncate(epoch int32, offset int64) error {
	// A cut segment is read afresh, and damage in it would pass for a torn end.
	if hot, err := l.Hot(); err == nil {
		if view, err := hot.Find(offset); err == nil {
			defer view.Close()
			if err := hot.Check(view, view.Base, 0, view.Size); err != nil {
				return l.hotError(hot, view, err)
			}
		}
	}
	return l.reshape(epoch, func(old *ingest.Partition) (*ingest.Partition, error) {
		l.store.Logger.Info("dropping records that the leader does not have", "partition", l.label, "from", offset, "to", old.End())
		if offset < old.HighWatermark() {
			l.store.Logger.Warn("committed records are lost, as the leader was elected without them", "partition", l.label, "from", offset, "to", old.HighWatermark())
		}
		hot, err := l.store.hot.Truncate(l.label, offset)
		if errors.Is(err, segment.ErrCannotCut) {
			return l.store.hot.Recreate(l.label, 0, nil)
		}
		return hot, err
	})
}

// Restart replaces the log with an empty one at an offset, with the state that was saved there.
func (l *Log) Restart(epoch int32, offset int64, state json.RawMessage) error {
	if len(state) == 0 {
		state = nil
	}
	return l.reshape(epoch, func(*ingest.Partition) (*ingest.Partition, error) {
		return l.store.hot.Recreate(l.label, offset, state)
	})
}

// SkipUploaded restarts the log where the bucket's ends, so that only the rest is copied.
func (l *Log) SkipUploaded(ctx context.Context, epoch int32) error {
	last, index, err := l.lastUpload(ctx)
	if err != nil {
		return err
	}
	return l.Restart(epoch, last.End, index.State)
}

func (l *Log) reshape(epoch int32, change func(*ingest.Partition) (*ingest.Partition, error)) error {
	l.reshaping.Lock()
	defer l.reshaping.Unlock()
	// A wiped node restarts all its logs at once, and each waits for several syncs.
	l.store.reshapes <- struct{}{}
	defer func() { <-l.store.reshapes }()
	l.store.syncMu.RLock()
	defer l.store.syncMu.RUnlock()
	if l.removed || l.assumed.LeaderEpoch != epoch || l.assumed.Leader == l.store.Config.NodeID {
		return context.Canceled
	}
	hot, err := l.Hot()
	if err == nil {
		hot, err = change(hot)
		l.install(hot, err)
	}
	return err
}
