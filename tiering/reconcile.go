package tiering

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"firn/ingest"
	"firn/internal/config"
	"firn/internal/vfs"
	"firn/meta"
	"firn/meta/controller"
)

const (
	// parallelOpens bounds the partitions that are created or recovered at once.
	parallelOpens = 16
	// reopenInterval is how often a folder that could not be made or removed is tried again.
	reopenInterval = 5 * time.Second
)

// checkFolders refuses partitions that the metadata has never heard of. They
// would otherwise pass for those of deleted topics, and be removed.
func checkFolders(v *meta.View, labels []ingest.Label, dir string) error {
	for _, l := range labels {
		if l.Cluster != v.Cluster.ID || l.Created > v.Index {
			return fmt.Errorf("%s was written by cluster %s, and the metadata in %s is lost, older or another cluster's; restore the metadata or move the partition away",
				filepath.Join(dir, l.String()), l.Cluster, filepath.Join(dir, "meta"))
		}
	}
	return nil
}

// Log returns a partition of which this node has a replica.
func (s *Store) Log(topic uuid.UUID, partition int32) (*Log, error) {
	id := ingest.ID{Topic: topic, Partition: partition}
	for synced := false; ; synced = true {
		p, ok := s.Meta.View().Partition(topic, partition)
		if !ok {
			return nil, controller.ErrUnknownTopic
		}
		s.mu.RLock()
		l := s.logs[id]
		s.mu.RUnlock()
		switch {
		case !s.holds(p), l == nil && synced:
			return nil, ingest.ErrNotLeader
		case l != nil:
			return l, nil
		}
		s.Sync()
	}
}

func (s *Store) holds(p meta.Partition) bool { return slices.Contains(p.Replicas, s.Config.NodeID) }

// All returns the partitions of which this node has a replica.
func (s *Store) All() []*Log {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.logs))
}

// Stretch lengthens the pause between two looks at all partitions, up to tenfold, on a
// node that has very many. So they cost an idle node no more than a few would.
func (s *Store) Stretch(pause time.Duration) time.Duration {
	const unstretched, longest = 500, 10
	s.mu.RLock()
	defer s.mu.RUnlock()
	return pause * time.Duration(min(len(s.logs)/unstretched+1, longest))
}

func (s *Store) settings(v *meta.View, t *meta.Topic) config.Topic {
	cfg := s.Config.Topic(s.Dynamic(v), t.Configs, 1) // a MinInSync that is not set is then no bound
	cfg.Internal = meta.Internal(t.Name)
	if v.Cluster.Mirrors(t) {
		cfg.Tiered, cfg.Compact, cfg.SyncBeforeAck = true, false, false // local files only repeat the bucket
	} else if s.Config.Bucket.ReadOnly {
		cfg.Tiered = false
	}
	return cfg
}

// Dynamic returns the broker settings that were changed at run time.
func (s *Store) Dynamic(v *meta.View) config.Dynamic {
	return config.Dynamic{Cluster: v.Defaults[""], Broker: v.Defaults[strconv.Itoa(int(s.Config.NodeID))]}
}

// Sync returns once the partitions reflect the metadata as it is now.
func (s *Store) Sync() { s.reconcile(false) }

func (s *Store) follow(ctx context.Context) {
	reopen := time.NewTicker(reopenInterval)
	defer reopen.Stop()
	for {
		_, outdated := s.Meta.Watch()
		s.Sync()
		s.askForMaintenance()
		select {
		case <-ctx.Done():
			return
		case <-outdated:
		case <-reopen.C:
			s.reconcile(true)
			reopen.Reset(s.Stretch(reopenInterval))
		}
	}
}

// reconcile opens, configures and removes partitions. Unless it is thorough it
// looks only at what has changed in the metadata.
func (s *Store) reconcile(thorough bool) {
	s.syncMu.Lock()
	defer s.syncMu.Unlock()
	v, before := s.Meta.View(), s.synced
	if v == before && !thorough {
		return
	}
	s.synced = v
	s.removeDeleted(v, thorough) // first, since a new topic may have an old one's name

	thorough = thorough || !maps.EqualFunc(v.Defaults, before.Defaults, maps.Equal)
	var opens errgroup.Group
	opens.SetLimit(parallelOpens)
	added := map[ingest.ID]*Log{}
	for t := range v.Topics() {
		if !thorough && t == before.TopicByID(t.ID) {
			continue
		}
		cfg := s.settings(v, t)
		if !cfg.SyncBeforeAck && !v.Cluster.Mirrors(t) && slices.ContainsFunc(t.Partitions, s.holds) {
			cfg.SyncBeforeAck = !s.markUnsynced(t)
		}
		for i, p := range t.Partitions {
			if !s.holds(p) {
				continue
			}
			id := ingest.ID{Topic: t.ID, Partition: int32(i)}
			l := s.logs[id] // only this function changes the map
			if l == nil {
				l = &Log{store: s, mirrors: v.Cluster.Mirrors(t), label: ingest.Label{ID: id, TopicName: t.Name, Cluster: v.Cluster.ID, Created: v.Index}}
				added[id] = l
			}
			if l.assume(p, cfg) || thorough && mayHeal(l.replica.Load().err) {
				opens.Go(func() error {
					l.open()
					return nil
				})
			}
		}
	}
	_ = opens.Wait() // each log keeps its own error
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.logs, added)
}

// removeDeleted drops the replicas that were deleted or have moved away.
func (s *Store) removeDeleted(v *meta.View, thorough bool) {
	gone := func(id ingest.ID) bool {
		p, _ := v.Partition(id.Topic, id.Partition)
		return !s.holds(p)
	}
	s.mu.Lock()
	count := len(s.logs)
	maps.DeleteFunc(s.logs, func(id ingest.ID, l *Log) bool {
		l.removed = gone(id)
		return l.removed
	})
	deleted := len(s.logs) < count
	s.mu.Unlock()
	if !deleted && !thorough {
		return
	}
	for _, label := range s.hot.Stored() {
		if gone(label.ID) {
			s.warn.of(errors.Join(s.hot.DropAside(label), s.hot.Remove(label.ID)), "cannot remove the folder of a replica that is no longer here", "partition", label)
		}
	}
}

// mayHeal reports whether a partition that failed to open is worth another try.
func mayHeal(err error) bool {
	return errors.Is(err, ingest.ErrStorage) && !errors.Is(err, vfs.ErrSync) && !damaged(err)
}
