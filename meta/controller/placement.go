package controller

import (
	"maps"
	"slices"

	"github.com/google/uuid"

	"firn/meta"
)

// defaultReplicas is the replication factor where there are enough brokers.
const defaultReplicas = 3

// ring returns the brokers that are up, or the others, with racks taking turns.
func ring(v *meta.View, live bool) (order []int32) {
	racks := map[string][]int32{}
	for _, id := range slices.Sorted(maps.Keys(v.Brokers)) {
		if b := v.Brokers[id]; b.Fenced != live {
			racks[b.Rack] = append(racks[b.Rack], id)
		}
	}
	for turn := range len(v.Brokers) {
		for _, rack := range slices.Sorted(maps.Keys(racks)) {
			if turn < len(racks[rack]) {
				order = append(order, racks[rack][turn])
			}
		}
	}
	return order
}

// placer deals replicas out in turn, from a broker that the topic's id selects.
type placer struct {
	brokers      roster
	live, fenced []int32
	start        int
}

func newPlacer(v *meta.View, topic uuid.UUID) placer {
	return placer{v.Brokers, ring(v, true), ring(v, false), int(topic[0])}
}

// extend adds brokers to a partition's replicas until there are count. Each is
// from the rack that has the fewest so far. Fenced brokers are the last resort.
func (p placer) extend(replicas []int32, partition, count int) []int32 {
	replicas = slices.Clone(replicas)
	for _, order := range [][]int32{p.live, p.fenced} {
		at := (p.start + partition) % max(len(order), 1)
		for candidates := without(slices.Concat(order[at:], order[:at]), replicas...); len(candidates) > 0 && len(replicas) < count; {
			inRack := func(id int32) int {
				return len(filter(replicas, func(other int32) bool { return p.brokers[other].Rack == p.brokers[id].Rack }))
			}
			next := slices.MinFunc(candidates, func(a, b int32) int { return inRack(a) - inRack(b) })
			replicas, candidates = append(replicas, next), without(candidates, next)
		}
	}
	return replicas
}

func place(v *meta.View, topic uuid.UUID, first, count, replicas int) ([][]int32, error) {
	switch {
	case replicas <= 0:
		return nil, refuse(ErrReplicationFactor, "The replication factor must be at least 1, or -1 for the default.")
	case count <= 0:
		return nil, refuse(ErrPartitions, "The number of partitions must be at least 1, or -1 for the default.")
	case replicas > len(v.Brokers):
		return nil, refuse(ErrReplicationFactor, "A replication factor of %d needs that many brokers, and the cluster has %d.", replicas, len(v.Brokers))
	}
	if err := checkCount(first, count); err != nil {
		return nil, err
	}
	assignment, p := make([][]int32, count), newPlacer(v, topic)
	for i := range assignment {
		assignment[i] = p.extend(nil, first+i, replicas)
	}
	return assignment, nil
}

// wanted is the number of replicas that a topic grows to as brokers join, or 0.
func wanted(t *meta.Topic) int {
	if t.DefaultReplicas {
		return defaultReplicas
	}
	return t.WantedReplicas
}

// grow starts a move to that number, as far as brokers are up for it.
func grow(v *meta.View, t *meta.Topic, partition int32, r meta.Replication) meta.Replication {
	if len(r.Replicas) >= min(wanted(t), len(v.Brokers)) {
		return r
	}
	p := newPlacer(v, t.ID)
	p.fenced = nil
	// A fresh placement spreads the leaders too, if it keeps the replicas that there are.
	target := p.extend(nil, int(partition), wanted(t))
	if len(without(r.Replicas, target...)) > 0 {
		target = p.extend(r.Replicas, int(partition), wanted(t))
	}
	if len(target) == len(r.Replicas) {
		return r
	}
	return startMove(r, target)
}

func checkReplicas(v *meta.View, partition int, replicas []int32) error {
	for i, id := range replicas {
		if _, ok := v.Brokers[id]; !ok || slices.Contains(replicas[:i], id) {
			return refuse(ErrAssignment, "Partition %d is assigned to broker %d, which is unknown or named twice.", partition, id)
		}
	}
	return nil
}
