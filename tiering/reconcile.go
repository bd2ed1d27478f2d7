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
	"firn/ingest/segment"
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

// Log returns one of this node's partitions.
func (s *Store) Log(topic uuid.UUID, partition int32) (*Log, error) {
	if _, ok := s.Meta.View().Partition(topic, partition); !ok {
		return nil, controller.ErrUnknownTopic
	}
	logs := s.logsOf(topic)
	if int(partition) >= len(logs) {
		s.Sync()
		if logs = s.logsOf(topic); int(partition) >= len(logs) {
			return nil, controller.ErrUnknownTopic
		}
	}
	return logs[partition], nil
}

func (s *Store) logsOf(topic uuid.UUID) []*Log {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.logs[topic]
}

func (s *Store) allLogs() []*Log {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Concat(slices.Collect(maps.Values(s.logs))...)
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

	dynamic := s.Dynamic(v)
	thorough = thorough || !maps.EqualFunc(v.Defaults, before.Defaults, maps.Equal)
	var opens errgroup.Group
	opens.SetLimit(parallelOpens)
	grown := map[uuid.UUID][]*Log{}
	for t := range v.Topics() {
		if !thorough && t == before.TopicByID(t.ID) {
			continue
		}
		cfg := s.Config.Topic(dynamic, t.Configs, len(t.Partitions[0].Replicas))
		logs := slices.Clip(s.logsOf(t.ID))
		for i, p := range t.Partitions {
			if i == len(logs) {
				id := ingest.ID{Topic: t.ID, Partition: int32(i)}
				logs = append(logs, &Log{store: s, label: ingest.Label{ID: id, TopicName: t.Name, Cluster: v.Cluster.ID, Created: v.Index}})
				grown[t.ID] = logs
			}
			l := logs[i]
			l.lead(p.LeaderEpoch, cfg)
			if r := l.replica.Load(); r == nil || thorough && mayHeal(r.err) {
				opens.Go(func() error {
					l.open(p)
					return nil
				})
			}
		}
	}
	_ = opens.Wait() // each log keeps its own error
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.logs, grown)
}

func (s *Store) removeDeleted(v *meta.View, thorough bool) {
	s.mu.Lock()
	count := len(s.logs)
	maps.DeleteFunc(s.logs, func(id uuid.UUID, _ []*Log) bool { return v.TopicByID(id) == nil })
	deleted := len(s.logs) < count
	s.mu.Unlock()
	if !deleted && !thorough {
		return
	}
	for _, label := range s.hot.Stored() {
		if v.TopicByID(label.Topic) == nil {
			s.warn.of(s.hot.Remove(label.ID), "cannot remove the folder of a deleted topic", "partition", label)
		}
	}
}

// mayHeal reports whether a partition that failed to open is worth another try.
func mayHeal(err error) bool {
	var damage *segment.DamageError
	return errors.Is(err, ingest.ErrStorage) && !errors.Is(err, vfs.ErrSync) && !errors.As(err, &damage)
}
