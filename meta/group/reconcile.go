package group

import (
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"
)

// How far a member is on the way to its target, by Kafka's numbers.
const (
	settled  = 0
	revoking = 1 // it must give partitions up, and stays at its epoch until it has
	awaiting = 2 // others still hold partitions that are meant for it
)

// holding is what a member owns. Its sets are replaced, never changed.
type holding struct {
	epoch, previous int32
	progress        int8
	// The member has been told to keep assigned and to give up revoked. Both are its own until it reports otherwise.
	assigned, revoked partitions
}

func (h holding) equal(other holding) bool {
	return h.epoch == other.epoch && h.previous == other.previous && h.progress == other.progress &&
		maps.Equal(h.assigned, other.assigned) && maps.Equal(h.revoked, other.revoked)
}

// since returns the epoch at which a partition was given, and whether it is held.
func (h holding) since(p partition) (epoch int32, held bool) {
	if epoch, held = h.assigned[p]; !held {
		epoch, held = h.revoked[p]
	}
	return epoch, held
}

// checkEpoch allows for a lost reply: the previous epoch passes if its sender claims nothing that it has lost.
func (h holding) checkEpoch(epoch int32, owned []TopicPartitions) error {
	if epoch == h.epoch {
		return nil
	}
	if _, lost := h.assigned.count(owned); epoch == h.previous && epoch < h.epoch && owned != nil && lost == 0 {
		return nil
	}
	return fmt.Errorf("%w: the member is at epoch %d, not %d, and must give up its partitions and join again", kerr.FencedMemberEpoch, h.epoch, epoch)
}

// away returns what waits for a static member. Its next process has held that from the start.
func (h holding) away() holding {
	next := holding{epoch: epochAway, previous: h.previous, assigned: partitions{}}
	for p := range h.assigned {
		next.assigned[p] = epochJoin
	}
	return next
}

// reconcile returns a member's next holding. Owned is what it reports, or nil if that has not changed.
func (g *consumer) reconcile(m *consumerMember, owned []TopicPartitions) holding {
	mayOwnAny := func(ps partitions) bool {
		in, _ := ps.count(owned)
		return len(ps) > 0 && (owned == nil || in > 0)
	}
	if m.progress == settled && m.epoch == g.targetEpoch || mayOwnAny(m.revoked) {
		return m.holding
	}
	next := holding{epoch: m.epoch, previous: m.previous, assigned: partitions{}, revoked: partitions{}}
	for p, since := range m.assigned {
		if m.target.has(p) {
			next.assigned[p] = since
		} else {
			next.revoked[p] = since
		}
	}
	if mayOwnAny(next.revoked) {
		next.progress = revoking
		return next
	}
	if next.revoked = nil; m.epoch != g.targetEpoch {
		next.epoch, next.previous = g.targetEpoch, m.epoch
	}
	free := maps.Clone(m.target)
	maps.DeleteFunc(free, func(p partition, _ int32) bool { return next.assigned.has(p) })
	for _, other := range g.members {
		if other != m {
			free.subtract(other.assigned)
			free.subtract(other.revoked)
		}
	}
	for p := range free {
		next.assigned[p] = next.epoch
	}
	if len(next.assigned) < len(m.target) {
		next.progress = awaiting
	}
	return next
}

// subtract walks the smaller of the two sets.
func (ps partitions) subtract(other partitions) {
	if len(ps) < len(other) {
		maps.DeleteFunc(ps, func(p partition, _ int32) bool { return other.has(p) })
		return
	}
	for p := range other {
		delete(ps, p)
	}
}
