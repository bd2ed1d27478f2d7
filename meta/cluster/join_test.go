package cluster

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/internal/peer"
)

// backing returns the answers of voters by whom they back, where 0 is nobody.
func backing(backs map[int32]int32) map[int32]status {
	answers := map[int32]status{}
	for id, backed := range backs {
		s := status{ID: peer.ID{Node: id}}
		if backed != 0 {
			s.Backs = new(backed)
		}
		answers[id] = s
	}
	return answers
}

func TestWhomAVoterBacksAndWhoFounds(t *testing.T) {
	for _, c := range []struct {
		name            string
		backs           map[int32]int32
		voters          int
		chosen, founder int32
	}{
		{"nobody has chosen", map[int32]int32{2: 0, 3: 0}, 3, 2, 0},
		{"a latecomer follows the others", map[int32]int32{1: 0, 2: 2, 3: 0}, 3, 2, 0},
		{"a majority", map[int32]int32{2: 2, 3: 2}, 3, 2, 2},
		{"a majority beats a lower id", map[int32]int32{1: 1, 2: 2, 3: 2}, 3, 1, 2},
		{"a silent voter may make a majority", map[int32]int32{1: 1, 2: 2}, 3, 1, 0},
		{"half is no majority", map[int32]int32{1: 1, 2: 1, 3: 0}, 4, 1, 0},
		{"no majority can come about", map[int32]int32{1: 2, 2: 2, 3: 3, 4: 3}, 4, 2, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			require.Equal(t, c.chosen, choose(backing(c.backs)))
			founder, ok := founderOf(backing(c.backs), c.voters)
			require.Equal(t, c.founder != 0, ok)
			require.True(t, !ok || founder == c.founder, "%d founds", founder)
		})
	}
}

// No voter here ever learns that another has founded, and answers may be old or lost.
func TestThereIsOneFounderAndNeverASecond(t *testing.T) {
	for seed := range uint64(1000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		voters, backs, founders := 2+rng.Int32N(5), map[int32]int32{}, map[int32]bool{}
		survey := func(self int32, lossy bool) {
			heard := map[int32]int32{self: backs[self]}
			for id := int32(1); id <= voters; id++ {
				if id == self || !lossy || rng.IntN(3) == 0 {
					heard[id] = backs[id]
				} else if rng.IntN(2) == 0 {
					heard[id] = 0
				}
			}
			if len(heard) <= int(voters)/2 {
				return
			}
			if backs[self] == 0 {
				backs[self] = choose(backing(heard))
			}
			if founder, ok := founderOf(backing(heard), int(voters)); ok && founder == self {
				founders[self] = true
			}
		}
		for range 30 {
			survey(1+rng.Int32N(voters), true)
		}
		for turn := range 2 * voters {
			survey(1+turn%voters, false)
		}
		require.Len(t, founders, 1, "seed %d: %v", seed, backs)
	}
}

func TestWhatRulesANodeOut(t *testing.T) {
	voters := map[int32]string{1: "one", 2: "two", 3: "three"}
	node := func(id int32, cluster, bucket string) status {
		return status{ID: peer.ID{Node: id}, Process: voters[id], Cluster: cluster, Bucket: bucket}
	}
	self, twin := node(1, "a", "x"), node(1, "a", "x")
	twin.Process = "twin"
	for _, c := range []struct {
		name    string
		answers map[int32]status
		refusal string
	}{
		{"all agree", map[int32]status{1: self, 2: node(2, "a", "x"), 3: node(3, "a", "x")}, ""},
		{"the others are empty", map[int32]status{2: node(2, "", "x"), 3: node(3, "", "x")}, ""},
		{"one other is wrong", map[int32]status{2: node(2, "b", "x"), 3: node(3, "a", "y")}, ""},
		{"another cluster", map[int32]status{2: node(2, "b", "x"), 3: node(3, "b", "x")}, "belongs to cluster a"},
		{"another bucket", map[int32]status{2: node(2, "a", "y"), 3: node(3, "", "y")}, "bucket.url is x here"},
		{"a duplicate id", map[int32]status{1: twin}, "node.id 1 is in use"},
		{"another voter's address", map[int32]status{2: self}, "has node 2 at this node's address"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if err := checkAnswers(self, c.answers, voters); c.refusal == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.refusal)
			}
		})
	}
}
