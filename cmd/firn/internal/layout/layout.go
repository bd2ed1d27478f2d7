// Package layout plans where replicas go, in pure functions.
//
// A plan keeps each partition's number of replicas, puts none on a broker that is
// down, and is the same for the same input.
package layout

import (
	"cmp"
	"fmt"
	"slices"
)

// A Broker is a place for replicas. Those without a rack count as one rack.
type Broker struct {
	ID   int32
	Rack string
	Down bool
}

// A Partition's first replica is its preferred leader.
type Partition struct {
	Topic     string
	Partition int32
	Replicas  []int32
}

// A Move gives a partition other replicas, or the same in another order.
type Move struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	From      []int32 `json:"from"`
	To        []int32 `json:"to"`
}

// Rebalance evens out the replicas of the brokers that are up, as far as it can
// without narrowing a partition's spread over racks, and then their leaders.
func Rebalance(brokers []Broker, partitions []Partition) []Move {
	p := newPlan(brokers, partitions)
	p.level(p.replicas())
	p.level(p.leaders(func(*draft) bool { return true }))
	return p.moves()
}

// Drain finds a new place for each replica of one broker, and moves nothing else.
// It fills the rack that has the fewest of a partition, and there the emptiest broker.
func Drain(brokers []Broker, partitions []Partition, id int32) ([]Move, error) {
	p := newPlan(brokers, partitions)
	p.up = slices.DeleteFunc(p.up, func(other int32) bool { return other == id })
	replicas := p.replicas()
	for _, d := range p.drafts {
		if !slices.Contains(d.To, id) {
			continue
		}
		free := slices.DeleteFunc(slices.Clone(p.up), func(other int32) bool { return slices.Contains(d.To, other) })
		if len(free) == 0 {
			return nil, fmt.Errorf("too few brokers would remain: topic %q has a replication factor of %d, and without broker %d only %d would be up",
				d.Topic, len(d.To), id, len(p.up))
		}
		replicas.pass(d, id, slices.MinFunc(free, func(a, b int32) int {
			return cmp.Or(p.rackmates(d, a, id)-p.rackmates(d, b, id), replicas.total[a]-replicas.total[b], replicas.byTopic[a][d.topic]-replicas.byTopic[b][d.topic])
		}))
	}
	p.level(p.leaders((*draft).changed))
	return p.moves(), nil
}

// plan is a layout in the making.
type plan struct {
	up     []int32
	racks  map[int32]string
	topics int
	drafts []*draft
}

// draft is a partition in a plan.
type draft struct {
	Move
	topic int // numbered from 0
}

func (d *draft) changed() bool { return !slices.Equal(d.From, d.To) }

func newPlan(brokers []Broker, partitions []Partition) *plan {
	p := &plan{racks: map[int32]string{}}
	for _, b := range brokers {
		if p.racks[b.ID] = b.Rack; !b.Down {
			p.up = append(p.up, b.ID)
		}
	}
	numbers := map[string]int{}
	for _, at := range partitions {
		if _, seen := numbers[at.Topic]; !seen {
			numbers[at.Topic] = p.topics
			p.topics++
		}
		p.drafts = append(p.drafts, &draft{Move{at.Topic, at.Partition, at.Replicas, slices.Clone(at.Replicas)}, numbers[at.Topic]})
	}
	return p
}

func (p *plan) moves() []Move {
	moves := []Move{}
	for _, d := range p.drafts {
		if d.changed() {
			moves = append(moves, d.Move)
		}
	}
	return moves
}

// rackmates counts a partition's replicas in a broker's rack, apart from one that is leaving.
func (p *plan) rackmates(d *draft, broker, leaving int32) (count int) {
	for _, id := range d.To {
		if id != leaving && p.racks[id] == p.racks[broker] {
			count++
		}
	}
	return count
}
