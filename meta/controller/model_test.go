package controller_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/meta"
	"firn/meta/controller"
)

// world is a partition's logs beside its metadata. A record is the epoch that wrote it.
type world struct {
	*story
	rng       *rand.Rand
	logs      map[int32][]int32
	committed []int32
}

func (w *world) complete(id int32) bool {
	return len(w.logs[id]) >= len(w.committed) && slices.Equal(w.logs[id][:len(w.committed)], w.committed)
}

func (w *world) up(id int32) bool { return !w.v.Brokers[id].Fenced }

func (w *world) copy(id int32) {
	if p := w.partition(); p.Leader != meta.NoLeader && w.up(id) && slices.Contains(p.Replicas, id) {
		w.logs[id] = slices.Clone(w.logs[p.Leader])
		w.then(w.catchUp(id), "")
	}
}

func (w *world) produce() {
	p := w.partition()
	if p.Leader == meta.NoLeader {
		return
	}
	w.logs[p.Leader] = append(slices.Clone(w.logs[p.Leader]), p.LeaderEpoch)
	if len(p.ISR) >= p.Quorum() && w.rng.IntN(3) > 0 {
		w.committed = w.logs[p.Leader]
		for _, id := range p.ISR {
			w.logs[id] = w.committed
		}
	}
}

// recover elects among doubtful replicas. Records can be lost only if none that was heard has them.
func (w *world) recover() {
	if !controller.NeedsRecovery(w.v, w.partition().Replication, false) {
		return
	}
	ends := map[int32]controller.LogEnd{}
	for _, id := range w.partition().Replicas {
		if log := w.logs[id]; w.up(id) {
			ends[id] = controller.LogEnd{Epoch: slices.Max(append([]int32{-1}, log...)), Offset: int64(len(log))}
		}
	}
	change, _ := controller.Recover(w.v, w.leader(), ends, false)
	w.then(change, "")
	if leader := w.partition().Leader; leader != meta.NoLeader && !w.complete(leader) {
		for id := range maps.Keys(ends) {
			require.False(w.t, w.complete(id) && ends[id].Epoch >= ends[leader].Epoch, "%d has more than %d", id, leader)
		}
		w.committed = nil
	}
}

func (w *world) step() {
	id := 1 + w.rng.Int32N(5)
	switch n := w.rng.IntN(20); {
	case n < 5:
		w.produce()
	case n < 10:
		w.copy(id)
	case n < 12:
		w.then(w.fence(id), "")
	case n < 15:
		w.then(w.restart(id, true), "")
	case n == 15:
		if w.logs[id] = w.logs[id][:w.rng.IntN(len(w.logs[id])+1)]; slices.Equal(w.partition().Replicas, []int32{id}) {
			w.committed = nil
		}
		w.then(w.restart(id, false), "")
	case n == 16:
		w.then(controller.AmendISRs(w.v, []controller.Amendment{{Leader: w.leader(), Drop: []int32{id}}}), "")
	case n == 17:
		var target []int32
		for _, i := range w.rng.Perm(5)[:w.rng.IntN(4)] {
			target = append(target, int32(i+1))
		}
		change, _ := controller.Reassign(w.v, w.topic(), 0, target, true)
		doubtful := w.partition().Doubtful
		if w.then(change, ""); len(doubtful) == 1 && slices.Equal(w.partition().Replicas, doubtful) {
			w.committed = nil // the only copy there ever was has lost them
		}
	case n == 18:
		w.then(w.review(true), "")
	default:
		w.recover()
	}
}

func TestWhoeverMayLeadHasEveryCommittedRecord(t *testing.T) {
	for seed := range uint64(300) {
		w := &world{story: tell(t, 5, 1, 2, 3), rng: rand.New(rand.NewPCG(seed, 0)), logs: map[int32][]int32{}}
		for step := range 300 {
			before := w.String()
			w.step()
			p := w.partition()
			for _, id := range slices.Concat(p.ISR, p.Eligible) {
				if !w.complete(id) || !slices.Contains(p.Replicas, id) {
					t.Fatalf("seed %d, step %d: %d lacks records or is no replica of %v, going from %s to %s", seed, step, id, p.Replicas, before, w)
				}
			}
		}
		for id := range int32(5) {
			w.then(controller.SetFenced(w.v, id+1, w.v.Brokers[id+1].Process, false), "")
		}
		w.recover()
		for id := range int32(5) {
			w.copy(id + 1)
		}
		require.ElementsMatch(t, w.partition().Replicas, w.partition().ISR, "seed %d does not heal: %s", seed, w)
		require.False(t, w.partition().Moving(), "seed %d", seed)
	}
}
