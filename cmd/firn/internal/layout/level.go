package layout

import "slices"

// burden is what brokers should have equal shares of: replicas, or leaderships.
type burden struct {
	total   map[int32]int
	byTopic map[int32][]int

	// may says whether a partition's burden can go from one broker to another, and shift makes it so.
	may   func(d *draft, from, to int32) bool
	shift func(d *draft, from, to int32)
	// cheap marks the partitions in which a shift disturbs the least.
	cheap func(d *draft, from int32) bool
}

func (p *plan) replicas() *burden {
	b := p.count(func(d *draft) []int32 { return d.To })
	b.may = func(d *draft, from, to int32) bool {
		return slices.Contains(d.To, from) && !slices.Contains(d.To, to) &&
			(p.racks[from] == p.racks[to] || p.rackmates(d, to, from) <= p.rackmates(d, from, from))
	}
	b.shift = func(d *draft, from, to int32) { d.To[slices.Index(d.To, from)] = to }
	b.cheap = func(d *draft, from int32) bool { return d.To[0] != from }
	return b
}

func (p *plan) leaders(movable func(*draft) bool) *burden {
	b := p.count(func(d *draft) []int32 { return d.To[:1] })
	b.may = func(d *draft, from, to int32) bool { return d.To[0] == from && slices.Contains(d.To, to) && movable(d) }
	b.shift = func(d *draft, from, to int32) { d.To[slices.Index(d.To, to)], d.To[0] = from, to }
	b.cheap = func(d *draft, _ int32) bool { return d.changed() }
	return b
}

func (p *plan) count(bearers func(*draft) []int32) *burden {
	b := &burden{total: map[int32]int{}, byTopic: map[int32][]int{}}
	for id := range p.racks {
		b.byTopic[id] = make([]int, p.topics)
	}
	for _, d := range p.drafts {
		for _, id := range bearers(d) {
			if b.byTopic[id] == nil { // Kafka lets a broker be unregistered while it has replicas.
				b.byTopic[id] = make([]int, p.topics)
			}
			b.add(d, id, 1)
		}
	}
	return b
}

func (b *burden) add(d *draft, broker int32, n int) {
	b.total[broker] += n
	b.byTopic[broker][d.topic] += n
}

func (b *burden) pass(d *draft, from, to int32) {
	b.shift(d, from, to)
	b.add(d, from, -1)
	b.add(d, to, 1)
}

// level passes one unit at a time from a heavy broker to one that has at least two
// fewer, until there is no way to. Each round lowers the sum of the totals' squares.
func (p *plan) level(b *burden) {
	for route := p.nextRoute(b); route != nil; route = p.nextRoute(b) {
		for i := 1; i < len(route); i++ {
			b.pass(p.pick(b, route[i-1], route[i]), route[i-1], route[i])
		}
	}
}

// nextRoute returns the shortest chain of brokers from the heaviest that can be
// relieved to the lightest in its reach, or nil. Those in between pass on as much as they get.
func (p *plan) nextRoute(b *burden) []int32 {
	lightestFirst := slices.SortedStableFunc(slices.Values(p.up), func(x, y int32) int { return b.total[x] - b.total[y] })
	for _, heavy := range slices.Backward(lightestFirst) {
		least := b.total[lightestFirst[0]]
		if b.total[heavy]-least < 2 {
			break
		}
		routes, best := map[int32][]int32{heavy: {heavy}}, heavy
		for queue := []int32{heavy}; len(queue) > 0 && b.total[best] > least; queue = queue[1:] {
			from := queue[0]
			for _, to := range lightestFirst {
				if routes[to] != nil || b.total[best] == least || !slices.ContainsFunc(p.drafts, func(d *draft) bool { return b.may(d, from, to) }) {
					continue
				}
				routes[to], queue = append(slices.Clip(routes[from]), to), append(queue, to)
				if b.total[to] < b.total[best] {
					best = to
				}
			}
		}
		if b.total[heavy]-b.total[best] >= 2 {
			return routes[best]
		}
	}
	return nil
}

// pick takes from the topic that is most lopsided between two brokers, since
// topics differ in traffic far more than the partitions of one do.
func (p *plan) pick(b *burden, from, to int32) (best *draft) {
	giver, taker, bestScore := b.byTopic[from], b.byTopic[to], 0
	for _, d := range p.drafts {
		score := 2 * (giver[d.topic] - taker[d.topic])
		if b.cheap(d, from) {
			score++
		}
		if (best == nil || score > bestScore) && b.may(d, from, to) {
			best, bestScore = d, score
		}
	}
	return best
}
