package group

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
)

func topicsOfSizes(sizes ...int32) (list []topic) {
	for i, size := range sizes {
		list = append(list, topic{uuid.UUID{byte(i)}, fmt.Sprint("t", i), size})
	}
	return list
}

// randomClaims have previous targets that overlap, and name partitions that are gone or no longer claimed.
func randomClaims(random *rand.Rand, alike bool) (claims []claim) {
	all := topicsOfSizes(1+random.Int32N(30), 1+random.Int32N(10), 1+random.Int32N(5), 1, 1)
	for i := range 1 + random.IntN(8) {
		c := claim{Identity: Identity{MemberID: fmt.Sprint("m", i)}, previous: partitions{}}
		c.topics = slices.DeleteFunc(slices.Clone(all), func(topic) bool { return !alike && random.IntN(2) == 0 })
		for range random.IntN(15) {
			c.previous[partition{uuid.UUID{byte(random.IntN(6))}, random.Int32N(12)}] = 0
		}
		claims = append(claims, c)
	}
	return claims
}

func (c claim) wants(p partition) bool {
	return slices.ContainsFunc(c.topics, func(t topic) bool { return t.id == p.topic && p.number < t.partitions })
}

// run checks what every assignor promises, and leaves the targets in the claims. It returns how many partitions were taken away.
func run(t *testing.T, assign assignor, claims []claim) (moved int) {
	t.Helper()
	given := partitions{}
	for i, target := range assign(claims) {
		for p := range target {
			require.True(t, claims[i].wants(p))
			require.False(t, given.has(p))
			given[p] = 0
		}
		_, lost := target.count(claims[i].previous.byTopic())
		claims[i].previous, moved = target, moved+lost
	}
	list, _ := demands(claims)
	total := 0
	for _, d := range list {
		total += int(d.partitions)
	}
	require.Len(t, given, total)
	return moved
}

// requireBalanced looks for a chain of moves from any member to one that has two fewer.
func requireBalanced(t *testing.T, claims []claim) {
	t.Helper()
	for donor := range claims {
		reached := []int{donor}
		for i := 0; i < len(reached); i++ {
			require.LessOrEqual(t, len(claims[donor].previous), len(claims[reached[i]].previous)+1)
			held := slices.Collect(maps.Keys(claims[reached[i]].previous))
			for to, c := range claims {
				if !slices.Contains(reached, to) && slices.ContainsFunc(held, c.wants) {
					reached = append(reached, to)
				}
			}
		}
	}
}

func TestUniformIsAsEvenAsSubscriptionsAllowAndThenMovesNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(1000) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			claims := randomClaims(rand.New(rand.NewPCG(seed, 0)), seed%4 == 0)
			run(t, assignUniformly, claims)
			requireBalanced(t, claims)
			require.Zero(t, run(t, assignUniformly, claims))
			run(t, assignRanges, claims)
		})
	}
}

func TestUniformMovesOnlyWhatANewcomerNeeds(t *testing.T) {
	t.Parallel()
	for seed := range uint64(200) {
		claims := randomClaims(rand.New(rand.NewPCG(seed, 0)), true)
		run(t, assignUniformly, claims)
		claims = append(claims, claim{topics: claims[0].topics})
		moved := run(t, assignUniformly, claims)
		require.Len(t, claims[len(claims)-1].previous, moved, "seed %d", seed)
		for _, c := range claims {
			require.LessOrEqual(t, moved, len(c.previous), "seed %d", seed)
		}
		require.Zero(t, run(t, assignUniformly, claims[1:]), "seed %d: those who stay keep all", seed)
	}
}

func TestUniformSpreadsEachTopic(t *testing.T) {
	t.Parallel()
	claims := []claim{{topics: topicsOfSizes(8, 8)}, {topics: topicsOfSizes(8, 8)}}
	run(t, assignUniformly, claims[:1])
	run(t, assignUniformly, claims)
	for _, topic := range claims[1].previous.byTopic() {
		require.Len(t, topic.Partitions, 4)
	}
}

func TestRangeSplitsTopicsAlikeAndOrdersStaticMembersByInstance(t *testing.T) {
	t.Parallel()
	both := topicsOfSizes(5, 5)
	claims := []claim{{Identity: Identity{"a", new("pod-1")}, topics: both}, {Identity: Identity{"b", new("pod-0")}, topics: both}}
	run(t, assignRanges, claims)
	require.Equal(t, []TopicPartitions{{both[0].id, []int32{3, 4}}, {both[1].id, []int32{3, 4}}}, claims[0].previous.byTopic())
}
