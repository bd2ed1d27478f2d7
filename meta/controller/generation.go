package controller

import (
	"maps"
	"slices"

	"firn/meta"
)

// epochsPerGeneration is how many leaders a partition may go through in a generation
// that runs on unaware, before one of them could have an epoch of the next.
const epochsPerGeneration = 100_000

// A Successor is the generation that a restore or a recovery starts.
type Successor struct {
	Generation int64
	// Brokers are those that hold replicas from the start, and Voters the ids that will ask for a vote.
	Brokers, Voters []int32
}

// Position is that of the generation's first metadata.
func (s Successor) Position() meta.Position {
	return meta.Position{Term: 1, Index: uint64(meta.Cluster{Generation: s.Generation}.Floor())}
}

// Restore starts a generation on brokers that are all empty. Replicas stay where
// they were if the brokers are the same.
func Restore(v *meta.View, s Successor) meta.Change {
	same := slices.Equal(slices.Sorted(maps.Keys(v.Brokers)), slices.Sorted(slices.Values(s.Brokers)))
	return s.begin(v, func(fresh []int32, old meta.Replication) (replicas, holders []int32) {
		if same {
			return without(old.Replicas, old.Adding...), nil
		}
		return fresh, nil
	})
}

// Regroup starts a generation on the brokers that have survived with their logs.
// A partition that had no replica among them gets one.
func Regroup(v *meta.View, s Successor) meta.Change {
	return s.begin(v, func(fresh []int32, old meta.Replication) (replicas, holders []int32) {
		if holders = filter(old.Replicas, func(id int32) bool { return slices.Contains(s.Brokers, id) }); holders != nil {
			return holders, holders
		}
		return fresh[:1], nil
	})
}

// Complete reports whether one of some brokers is known to have every committed record of a partition.
func Complete(r meta.Replication, brokers []int32) bool {
	return slices.ContainsFunc(slices.Concat(r.ISR, r.Eligible), func(id int32) bool { return slices.Contains(brokers, id) })
}

// begin leaves every broker fenced until it registers, and every partition to be refilled
// from the bucket. Choose is given a fresh placement, and returns the replicas and those that have a log.
func (s Successor) begin(v *meta.View, choose func(fresh []int32, old meta.Replication) (replicas, holders []int32)) (change meta.Change) {
	cluster := meta.Cluster{ID: v.Cluster.ID, Generation: s.Generation, UploadFence: s.Position().Index}
	cluster.NextProducerID = cluster.Floor()
	change.PutCluster(cluster)

	next := &meta.View{Brokers: map[int32]meta.Broker{}}
	for id := range v.Brokers {
		change.DropBroker(id)
	}
	for _, id := range s.Brokers {
		next.Brokers[id] = meta.Broker{ID: id, Rack: v.Brokers[id].Rack, Voter: slices.Contains(s.Voters, id), Fenced: true}
		change.PutBroker(next.Brokers[id])
	}
	for t := range v.Topics() {
		topic, placer := *t, newPlacer(next, t.ID)
		for i, p := range t.Partitions {
			r := meta.Replication{Leader: meta.NoLeader, Refill: true, MinISR: p.MinISR}
			r.Replicas, r.Doubtful = choose(placer.extend(nil, i, p.Factor()), p.Replication)
			r.LeaderEpoch = p.LeaderEpoch + int32(s.Generation-v.Cluster.Generation)*epochsPerGeneration
			if len(r.Replicas) < p.Factor() && !t.DefaultReplicas {
				topic.WantedReplicas = max(topic.WantedReplicas, p.Factor())
			}
			p.Replication = r
			change.PutPartition(t.ID, int32(i), p)
		}
		change.PutTopic(topic)
	}
	return change
}
