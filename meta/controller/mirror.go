package controller

import (
	"iter"
	"maps"
	"reflect"

	"github.com/google/uuid"

	"firn/meta"
)

// Catalog yields a partition's segments that end after an offset.
type Catalog func(topic uuid.UUID, partition int32, offset int64) iter.Seq2[meta.Segment, error]

// Mirror returns the edits that give a replay node another cluster's topics, users
// and ACLs: first the segments to add, and then all else. The node leads every
// partition, under the other's epoch. Quotas and the coordinators' topics are not copied.
// If topics must go it returns only that, and is to be asked again.
func Mirror(v *meta.View, catalog Catalog, source *meta.Image, node int32) (added, rest meta.Change, _ error) {
	for t := range v.Topics() {
		// A restore may have taken partitions back.
		if want := source.TopicByID(t.ID); v.Cluster.Mirrors(t) && (want == nil || len(want.Partitions) < len(t.Partitions)) {
			rest.DropTopic(t.ID)
		}
	}
	if len(rest) > 0 {
		return nil, rest, nil
	}
	self := []int32{node}
	for t := range source.Topics() {
		if !v.Cluster.Mirrors(t) {
			continue
		}
		if have := v.TopicByID(t.ID); have == nil || !maps.Equal(have.Configs, t.Configs) {
			rest.PutTopic(meta.Topic{ID: t.ID, Name: t.Name, Configs: t.Configs})
		}
		for i, p := range t.Partitions {
			p.Replication = meta.Replication{Replicas: self, ISR: self, Leader: node, LeaderEpoch: p.LeaderEpoch}
			p.Compaction = meta.Compaction{}
			if have, _ := v.Partition(t.ID, int32(i)); reflect.DeepEqual(have, p) {
				continue
			}
			stale := map[int64]string{}
			for s, err := range catalog(t.ID, int32(i), -1) {
				if err != nil {
					return nil, nil, err
				}
				stale[s.End] = s.Object
			}
			for _, s := range source.Catalog(t.ID, int32(i)) {
				if s.After = 0; stale[s.End] != s.Object {
					added.PutSegment(t.ID, int32(i), s)
				}
				delete(stale, s.End)
			}
			for end := range stale {
				rest.DropSegment(t.ID, int32(i), end)
			}
			rest.PutPartition(t.ID, int32(i), p)
		}
	}
	return added, append(rest, v.Access.ChangeTo(&meta.Access{Users: source.Access.Users, ACLs: source.Access.ACLs})...), nil
}
