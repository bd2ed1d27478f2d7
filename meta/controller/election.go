package controller

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/google/uuid"

	"firn/meta"
)

// roster is the brokers as they will be after a decision.
type roster map[int32]meta.Broker

func (r roster) live(id int32) bool {
	b, ok := r[id]
	return ok && !b.Fenced
}

func (r roster) with(b meta.Broker) roster {
	next := maps.Clone(r)
	next[b.ID] = b
	return next
}

// without returns the members of list that are not among the others, or nil.
func without(list []int32, others ...int32) (rest []int32) {
	for _, id := range list {
		if !slices.Contains(others, id) {
			rest = append(rest, id)
		}
	}
	return rest
}

func filter(list []int32, keep func(int32) bool) []int32 {
	return without(list, slices.DeleteFunc(slices.Clone(list), keep)...)
}

// leave takes replicas out of the ISR.
func leave(r meta.Replication, leaving ...int32) meta.Replication {
	leaving = without(r.ISR, without(r.ISR, leaving...)...)
	if r.ISR = without(r.ISR, leaving...); len(r.ISR) < r.Quorum() {
		r.Eligible = slices.Concat(leaving, r.Eligible)
	}
	return r
}

// distrust bars a replica from leading until it has caught up, or nobody better is left.
func distrust(r meta.Replication, id int32) meta.Replication {
	if r = leave(r, id); slices.Contains(r.Eligible, id) {
		r.Eligible, r.Doubtful = without(r.Eligible, id), append(without(r.Doubtful, id), id)
	}
	return r
}

// settle draws the consequences of a change: fenced brokers leave the ISR, a move
// that can end ends, and a partition without a leader gets one if that is safe.
func settle(r meta.Replication, brokers roster) meta.Replication {
	r = finishMove(leave(r, without(r.ISR, filter(r.ISR, brokers.live)...)...))
	if !slices.Contains(r.ISR, r.Leader) {
		inSync := func(id int32) bool { return slices.Contains(r.ISR, id) }
		// Outside the ISR, Recover compares the logs first, unless there is no other to compare with.
		var alone []int32
		if up := filter(r.Replicas, brokers.live); len(up) == 1 && (len(r.Replicas) == 1 || slices.Contains(r.Eligible, up[0])) {
			alone = up
		}
		r = elect(r, slices.Concat(filter(r.Replicas, inSync), alone, []int32{meta.NoLeader})[0])
		r.Refill = r.Refill || slices.Contains(r.Doubtful, r.Leader)
	}
	r.Eligible, r.Doubtful = without(r.Eligible, r.ISR...), without(r.Doubtful, r.ISR...)
	if len(r.ISR) >= r.Quorum() {
		r.Eligible, r.Doubtful = nil, nil
	}
	return r
}

func elect(r meta.Replication, leader int32) meta.Replication {
	if leader != r.Leader {
		r.Leader, r.LeaderEpoch = leader, r.LeaderEpoch+1
	}
	if leader != meta.NoLeader && !slices.Contains(r.ISR, leader) {
		r.ISR = []int32{leader}
	}
	return r
}

// put adds a partition to a change if its replication differs.
func put(change *meta.Change, topic uuid.UUID, partition int32, p meta.Partition, r meta.Replication) {
	same := func(a, b []int32) []int32 {
		if slices.Equal(a, b) {
			return a
		}
		return b
	}
	r.ISR, r.Eligible = same(p.ISR, r.ISR), same(p.Eligible, r.Eligible) // nil and empty are alike
	if r.LeaderEpoch == p.LeaderEpoch && len(without(p.Replicas, r.Replicas...)) > 0 {
		r.LeaderEpoch++ // a replica that goes deletes its log, which voids what the leader has heard from it
	}
	if !reflect.DeepEqual(p.Replication, r) {
		p.Replication = r
		change.PutPartition(topic, partition, p)
	}
}

// revise applies a decision to every partition, and settles it.
func revise(v *meta.View, brokers roster, change meta.Change, decide func(t *meta.Topic, partition int32, r meta.Replication) meta.Replication) meta.Change {
	for t := range v.Topics() {
		if v.Cluster.Mirrors(t) {
			continue
		}
		for i, p := range t.Partitions {
			put(&change, t.ID, int32(i), p, settle(decide(t, int32(i), p.Replication), brokers))
		}
	}
	return change
}

// Amendment is what a leader or a replica has to say about a partition's ISR.
type Amendment struct {
	Leader
	// Add holds the followers that have caught up, each with the process that did.
	Add  map[int32]string
	Drop []int32
	// Failed is a replica whose disk cannot be trusted. It needs no leader's word.
	Failed *int32
}

// AmendISRs applies those of the amendments that are not outdated.
func AmendISRs(v *meta.View, amendments []Amendment) (change meta.Change) {
	for _, a := range amendments {
		p, err := a.check(v)
		if err != nil {
			continue
		}
		r := p.Replication
		for _, id := range without(r.Replicas, r.ISR...) {
			if process, ok := a.Add[id]; ok && len(r.ISR) > 0 && v.Brokers[id].Process == process && roster(v.Brokers).live(id) {
				r.ISR = append(slices.Clip(r.ISR), id)
			}
		}
		if r = leave(r, without(a.Drop, r.Leader)...); a.Failed != nil && len(r.Replicas) > 1 {
			r = distrust(r, *a.Failed)
		}
		put(&change, a.Topic, a.Partition, p, settle(r, v.Brokers))
	}
	return change
}

// LogEnd is how far a replica's log reaches.
type LogEnd struct {
	// Epoch is that of the last record, or -1.
	Epoch  int32 `json:"epoch"`
	Offset int64 `json:"offset"`
	// Failed means that the replica is out of service, and has no end to tell.
	Failed bool `json:"failed,omitempty"`
}

// NeedsRecovery reports whether a partition has no leader and should get the
// replica with the best log. Unless unclean, it waits while all eligible ones are down.
func NeedsRecovery(v *meta.View, r meta.Replication, unclean bool) bool {
	return r.Leader == meta.NoLeader && (unclean || len(r.Eligible) == 0 || slices.ContainsFunc(r.Eligible, roster(v.Brokers).live))
}

// Recover elects the replica with the highest epoch, and then the longest log.
// Ends are what the replicas reported under the leader's epoch. With an eligible
// one up it waits for all that are up: the end of a log can be lost without a trace, and
// one that beats an eligible log has all that was committed. Otherwise, unless
// unclean, it waits for all that were last in sync, and for any that can beat an empty log.
func Recover(v *meta.View, l Leader, ends map[int32]LogEnd, unclean bool) (change meta.Change, _ error) {
	p, err := l.check(v)
	if err != nil {
		return nil, err
	}
	r := p.Replication
	if r.Leader != meta.NoLeader {
		return nil, refuse(ErrElectionNotNeeded, "The partition has a leader.")
	}
	up := filter(r.Replicas, roster(v.Brokers).live)
	silent := without(up, slices.Collect(maps.Keys(ends))...)
	heard := filter(without(up, silent...), func(id int32) bool { return !ends[id].Failed })
	if len(heard) == 0 {
		return nil, refuse(ErrNoCandidate, "No replica of the partition is up.")
	}
	trusted := filter(heard, func(id int32) bool { return slices.Contains(r.Eligible, id) })
	best := slices.MaxFunc(slices.Concat(trusted, heard), func(a, b int32) int { // the first of equals
		return cmp.Or(cmp.Compare(ends[a].Epoch, ends[b].Epoch), cmp.Compare(ends[a].Offset, ends[b].Offset))
	})
	if len(trusted) > 0 && len(silent) == 0 {
		put(&change, l.Topic, l.Partition, p, settle(elect(r, best), v.Brokers))
		return change, nil
	} else if len(trusted) > 0 || len(without(r.Eligible, silent...)) < len(r.Eligible) {
		return nil, refuse(ErrNoCandidate, "Brokers %v have yet to say how far their logs reach.", silent)
	}
	awaited := slices.Concat(r.Eligible, r.Doubtful)
	// After a restore all are known to be empty.
	if ends[best].Epoch < 0 && (!r.Refill || len(heard) < r.Quorum()) {
		awaited = r.Replicas
	}
	if missing := without(awaited, heard...); !unclean && len(missing) > 0 {
		return nil, refuse(ErrNoCandidate, "Brokers %v may have records that the others lack.", missing)
	}
	r.Eligible, r.Doubtful = nil, nil // the log that they were measured against is gone
	r.Refill = true
	put(&change, l.Topic, l.Partition, p, settle(elect(r, best), v.Brokers))
	return change, nil
}

// Abandon lets a replica drop its damaged log, once another leads that has every
// committed record. The new epoch voids what the leader has heard from it.
func Abandon(v *meta.View, l Leader, id int32) (change meta.Change, _ error) {
	p, err := l.check(v)
	if err != nil {
		return nil, err
	} else if !p.Spares(id) {
		return nil, refuse(ErrNoCandidate, "No other replica has taken the partition over.")
	}
	r := distrust(p.Replication, id)
	r.LeaderEpoch++
	put(&change, l.Topic, l.Partition, p, settle(r, v.Brokers))
	return change, nil
}

// Refilled lets leaders serve that have taken what the bucket had for them.
func Refilled(v *meta.View, leaders []Leader) (change meta.Change) {
	for _, l := range leaders {
		if p, err := l.check(v); err == nil && p.Refill {
			p.Refill = false
			change.PutPartition(l.Topic, l.Partition, p)
		}
	}
	return change
}

// Prefer gives a partition to its first replica.
func Prefer(v *meta.View, t *meta.Topic, partition int32) (change meta.Change, _ error) {
	p, ok := v.Partition(t.ID, partition)
	switch {
	case !ok:
		return nil, refuse(ErrUnknownTopic, "Topic '%s' has no partition %d.", t.Name, partition)
	case p.Leader == p.Replicas[0]:
		return nil, refuse(ErrElectionNotNeeded, "The preferred replica leads already.")
	case !slices.Contains(p.ISR, p.Replicas[0]):
		return nil, refuse(ErrNoPreferred, "The preferred replica, on broker %d, is not in sync.", p.Replicas[0])
	}
	put(&change, t.ID, partition, p, elect(p.Replication, p.Replicas[0]))
	return change, nil
}

// Policy is what the settings and the clock say to Review.
type Policy struct {
	// MinISR returns a topic's min.insync.replicas if it has a number of replicas.
	MinISR func(t *meta.Topic, replicas int) int
	// Steady reports whether a broker should get back the partitions that prefer it.
	Steady func(broker int32) bool
}

// Review brings partitions in line with their settings, gives topics the
// replicas that they still want, and returns leaderships to steady brokers.
func Review(v *meta.View, policy Policy) meta.Change {
	return revise(v, v.Brokers, nil, func(t *meta.Topic, partition int32, r meta.Replication) meta.Replication {
		if r.MinISR = policy.MinISR(t, r.Factor()); r.MinISR == r.Factor()/2+1 {
			r.MinISR = 0
		}
		if !r.Moving() {
			r = grow(v, t, partition, r)
		}
		if first := r.Replicas[0]; slices.Contains(r.ISR, first) && policy.Steady(first) {
			r = elect(r, first)
		}
		return r
	})
}
