package controller

import (
	"slices"

	"firn/meta"
)

// Reassign moves a partition to other replicas or, if target is nil, cancels its move.
func Reassign(v *meta.View, t *meta.Topic, partition int32, target []int32, mayResize bool) (change meta.Change, _ error) {
	p, ok := v.Partition(t.ID, partition)
	if !ok {
		return nil, refuse(ErrUnknownTopic, "Topic '%s' has no partition %d.", t.Name, partition)
	}
	r := p.Replication
	resizable := mayResize || target == nil
	switch {
	case target == nil && !r.Moving():
		return nil, refuse(ErrNotMoving, "The partition is not being moved.")
	case target == nil:
		target = without(r.Replicas, r.Adding...)
	case len(target) == 0:
		return nil, refuse(ErrAssignment, "A partition needs at least one replica.")
	}
	if err := checkReplicas(v, int(partition), target); err != nil {
		return nil, err
	}
	if size := len(r.Replicas) - len(r.Removing); len(target) != size && !resizable {
		return nil, refuse(ErrReplicationFactor, "The partition would have %d replicas instead of %d.", len(target), size)
	}
	if len(target) < min(wanted(t), len(v.Brokers)) {
		chosen := *t
		chosen.DefaultReplicas, chosen.WantedReplicas = false, 0 // or Review would undo the move
		change.PutTopic(chosen)
	}
	put(&change, t.ID, partition, p, settle(startMove(r, target), v.Brokers))
	return change, nil
}

// startMove keeps every replica that may be needed until the move ends. One that
// an earlier move was adding, and that holds nothing yet, goes at once.
func startMove(r meta.Replication, target []int32) meta.Replication {
	settled := without(r.Replicas, r.Adding...)
	kept := without(r.Replicas, without(r.Adding, slices.Concat(r.ISR, r.Eligible, r.Doubtful)...)...)
	r.Removing = without(kept, target...)
	r.Replicas = slices.Concat(target, r.Removing)
	r.Adding = without(r.Replicas, settled...)
	return r
}

// finishMove drops the old replicas once all the new ones, and enough in all, are in sync.
func finishMove(r meta.Replication) meta.Replication {
	done := r
	done.Replicas, done.ISR = without(r.Replicas, r.Removing...), without(r.ISR, r.Removing...)
	done.Adding, done.Removing = nil, nil
	// With nothing to copy, a move may end as long as it takes no replica from the ISR.
	enough := len(done.ISR) >= done.Quorum() || len(done.ISR) > 0 && len(done.ISR) == len(r.ISR)
	if !r.Moving() || len(without(r.Adding, slices.Concat(r.ISR, r.Removing)...)) > 0 || !enough {
		return r
	}
	done.Eligible, done.Doubtful = without(r.Eligible, r.Removing...), without(r.Doubtful, r.Removing...)
	return done
}
