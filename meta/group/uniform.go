package group

import (
	"cmp"
	"maps"
	"slices"
)

// assignUniformly makes the members' loads as even as their subscriptions allow.
// It starts from the previous target, and moves a partition only to even them further.
func assignUniformly(claims []claim) []partitions {
	list, index := demands(claims)
	b := balancer{demands: list, members: make([]share, len(claims))}
	kept := partitions{}
	for member, c := range claims {
		s := &b.members[member]
		s.held = map[int][]int32{}
		for _, t := range c.topics {
			s.topics = append(s.topics, index[t.id])
		}
		for _, p := range slices.SortedFunc(maps.Keys(c.previous), comparePartitions) {
			t, ok := index[p.topic]
			if !ok || p.number >= list[t].partitions || kept.has(p) {
				continue
			}
			if _, claimed := slices.BinarySearch(list[t].claimants, member); claimed {
				kept[p] = 0
				s.give(t, p.number)
			}
		}
	}
	// Topics with few takers go first, while those still have room.
	for _, d := range slices.SortedStableFunc(slices.Values(list), func(a, b demand) int { return cmp.Compare(len(a.claimants), len(b.claimants)) }) {
		for number := range d.partitions {
			if !kept.has(partition{d.id, number}) {
				b.members[b.lightest(d.claimants)].give(index[d.id], number)
			}
		}
	}
	b.balance()

	targets := emptyTargets(len(claims))
	for member, s := range b.members {
		for t, numbers := range s.held {
			for _, number := range numbers {
				targets[member][partition{list[t].id, number}] = 0
			}
		}
	}
	return targets
}

// balancer names members and topics by their index.
type balancer struct {
	demands []demand
	members []share
}

// share is what one member has so far.
type share struct {
	topics []int
	held   map[int][]int32
	load   int
	// next is where in topics the search for a partition to pass on begins. It
	// goes round, so that a newcomer gets some of each topic and not all of one.
	next int
	// final means that no move can make this member or any that it could pass to more even.
	final bool
}

func (s *share) give(topic int, number int32) {
	s.held[topic] = append(s.held[topic], number)
	s.load++
}

// take removes the partition that came last, which the member is least likely to have had before.
func (s *share) take(topic int) int32 {
	numbers := s.held[topic]
	s.held[topic], s.load = numbers[:len(numbers)-1], s.load-1
	return numbers[len(numbers)-1]
}

func (b *balancer) lightest(members []int) int {
	return slices.MinFunc(members, func(x, y int) int { return cmp.Compare(b.members[x].load, b.members[y].load) })
}

// balance ends, because each move lowers the sum of the squared loads.
func (b *balancer) balance() {
	for {
		heaviest := -1
		for member := range b.members {
			if s := &b.members[member]; !s.final && (heaviest < 0 || s.load > b.members[heaviest].load) {
				heaviest = member
			}
		}
		if heaviest < 0 {
			return
		}
		b.relieve(heaviest)
	}
}

// relieve passes one of a member's partitions to one that has at least two fewer.
// Where subscriptions differ that may take a chain, in which each member in the
// middle takes one partition and passes on another. The search finds a shortest.
func (b *balancer) relieve(donor int) {
	type link struct{ from, topic int }
	reached, searched := map[int]link{donor: {}}, map[int]bool{}
	for queue := []int{donor}; len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		s := &b.members[from]
		for range s.topics {
			topic := s.topics[s.next]
			if s.next = (s.next + 1) % len(s.topics); len(s.held[topic]) == 0 || searched[topic] {
				continue
			}
			searched[topic] = true
			claimants := b.demands[topic].claimants
			if to := b.lightest(claimants); b.members[to].load < b.members[donor].load-1 {
				for reached[to] = (link{from, topic}); to != donor; to = reached[to].from {
					via := reached[to]
					b.members[to].give(via.topic, b.members[via.from].take(via.topic))
				}
				return
			}
			for _, member := range claimants {
				if _, seen := reached[member]; !seen && !b.members[member].final {
					reached[member], queue = link{from, topic}, append(queue, member)
				}
			}
		}
	}
	for member := range reached {
		b.members[member].final = true
	}
}
