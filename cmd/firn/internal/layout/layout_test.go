package layout

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// world is a cluster's layout.
type world struct {
	brokers    []Broker
	partitions []Partition
}

// forManyWorlds names each test for the seed that replays it.
func forManyWorlds(t *testing.T, maxRacks int, test func(*testing.T, *rand.Rand, world)) {
	for seed := range uint64(500) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			var w world
			racks := 1 + random.IntN(maxRacks)
			for id := range 1 + random.Int32N(9) {
				w.brokers = append(w.brokers, Broker{ID: id + 1, Rack: fmt.Sprint(random.IntN(racks))})
			}
			for topic := range random.IntN(6) {
				// Each topic dates from a time when the cluster may have been smaller.
				then := 1 + random.IntN(len(w.brokers))
				factor := 1 + random.IntN(min(then, 4))
				for partition := range 1 + random.Int32N(12) {
					var replicas []int32
					for _, i := range random.Perm(then)[:factor] {
						replicas = append(replicas, w.brokers[i].ID)
					}
					w.partitions = append(w.partitions, Partition{fmt.Sprint("t", topic), partition, replicas})
				}
			}
			test(t, random, w)
		})
	}
}

// after requires moves to be valid, and returns their outcome and how many replicas they copy.
func (w world) after(t *testing.T, moves []Move) (_ world, copies int) {
	w.partitions = slices.Clone(w.partitions)
	for _, m := range moves {
		p := &w.partitions[slices.IndexFunc(w.partitions, func(p Partition) bool { return p.Topic == m.Topic && p.Partition == m.Partition })]
		require.Equal(t, p.Replicas, m.From)
		require.NotEqual(t, m.From, m.To)
		require.Len(t, m.To, len(m.From))
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(m.To))), len(m.From), "%v names a broker twice", m)
		for _, id := range m.To {
			if !slices.Contains(m.From, id) {
				require.False(t, w.brokers[id-1].Down, m)
				copies++
			}
		}
		p.Replicas = m.To
	}
	return w, copies
}

// shares counts the first few replicas of every partition by broker, in ascending order.
func (w world) shares(first int) []int {
	counts := make([]int, len(w.brokers))
	for _, p := range w.partitions {
		for _, id := range p.Replicas[:min(first, len(p.Replicas))] {
			counts[id-1]++
		}
	}
	return slices.Sorted(slices.Values(counts))
}

// spread is how many racks have a replica, and the most that one has.
func (w world) spread(replicas []int32) (racks, most int) {
	counts := map[string]int{}
	for _, id := range replicas {
		counts[w.brokers[id-1].Rack]++
	}
	return len(counts), slices.Max(slices.Collect(maps.Values(counts)))
}

const everyReplica = 99

func TestRebalanceEvensReplicasWithTheFewestCopies(t *testing.T) {
	forManyWorlds(t, 1, func(t *testing.T, _ *rand.Rand, w world) {
		next, copies := w.after(t, Rebalance(w.brokers, w.partitions))
		before, after := w.shares(everyReplica), next.shares(everyReplica)
		require.LessOrEqual(t, slices.Max(after)-slices.Min(after), 1)
		needed := 0
		for i := range before {
			needed += max(after[i]-before[i], 0)
		}
		require.Equal(t, needed, copies)
	})
}

func TestRebalanceEvensLeadersWhereTopicsHaveOneFactor(t *testing.T) {
	forManyWorlds(t, 1, func(t *testing.T, _ *rand.Rand, w world) {
		w.partitions = slices.DeleteFunc(slices.Clone(w.partitions), func(p Partition) bool { return len(p.Replicas) != len(w.partitions[0].Replicas) })
		next, _ := w.after(t, Rebalance(w.brokers, w.partitions))
		leaders := next.shares(1)
		require.LessOrEqual(t, slices.Max(leaders)-slices.Min(leaders), 1)
	})
}

func TestRebalanceKeepsTheSpreadOverRacksAndThenRests(t *testing.T) {
	forManyWorlds(t, 4, func(t *testing.T, random *rand.Rand, w world) {
		w.brokers[random.IntN(len(w.brokers))].Down = random.IntN(4) == 0
		moves := Rebalance(w.brokers, w.partitions)
		require.Equal(t, moves, Rebalance(w.brokers, w.partitions))
		for _, m := range moves {
			racksBefore, mostBefore := w.spread(m.From)
			racks, most := w.spread(m.To)
			require.GreaterOrEqual(t, racks, racksBefore, m)
			require.LessOrEqual(t, most, mostBefore, m)
		}
		next, _ := w.after(t, moves)
		require.LessOrEqual(t, slices.Max(next.shares(everyReplica)), slices.Max(w.shares(everyReplica)))
		require.Empty(t, Rebalance(next.brokers, next.partitions))
	})
}

func TestDrainMovesOnlyTheBrokersReplicasOrRefuses(t *testing.T) {
	forManyWorlds(t, 4, func(t *testing.T, random *rand.Rand, w world) {
		w.brokers[random.IntN(len(w.brokers))].Down = random.IntN(2) == 0
		id := w.brokers[random.IntN(len(w.brokers))].ID
		held, stuck, widest := 0, false, map[string]int{}
		for _, p := range w.partitions {
			if i, name := slices.Index(p.Replicas, id), fmt.Sprint(p.Topic, p.Partition); i >= 0 {
				for _, b := range w.brokers {
					if !b.Down && !slices.Contains(p.Replicas, b.ID) {
						racks, _ := w.spread(slices.Replace(slices.Clone(p.Replicas), i, i+1, b.ID))
						widest[name] = max(widest[name], racks)
					}
				}
				held, stuck = held+1, stuck || widest[name] == 0
			}
		}
		moves, err := Drain(w.brokers, w.partitions, id)
		if stuck {
			require.ErrorContains(t, err, "too few brokers would remain")
			return
		}
		require.NoError(t, err)
		_, copies := w.after(t, moves)
		require.Len(t, moves, held)
		require.Equal(t, held, copies)
		for _, m := range moves {
			require.NotContains(t, m.To, id)
			racks, _ := w.spread(m.To)
			require.Equal(t, widest[fmt.Sprint(m.Topic, m.Partition)], racks, m)
		}
	})
}

func TestANewBrokerGetsItsShareOfEachTopic(t *testing.T) {
	w := world{brokers: []Broker{{ID: 1}, {ID: 2}, {ID: 3}, {ID: 4}}}
	for _, topic := range []string{"idle", "busy"} {
		for p := range int32(12) {
			w.partitions = append(w.partitions, Partition{topic, p, []int32{p%3 + 1, (p+1)%3 + 1, (p+2)%3 + 1}})
		}
	}
	moves := Rebalance(w.brokers, w.partitions)
	require.Len(t, moves, 18, "leaders change only in partitions that move anyway")
	next, _ := w.after(t, moves)
	next.partitions = next.partitions[12:]
	require.Equal(t, []int{9, 9, 9, 9}, next.shares(everyReplica))
	require.Equal(t, []int{3, 3, 3, 3}, next.shares(1))
}
