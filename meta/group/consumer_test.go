package group

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"firn/meta/ledger"
)

func joinBeat(member string, topics ...string) Beat {
	return Beat{Identity: Identity{MemberID: member}, RebalanceMs: int32(rebalance.Milliseconds()), Topics: append([]string{}, topics...), Owned: []TopicPartitions{}}
}

// follow sends a heartbeat, takes up the reply as a client would, and returns the number of partitions.
func (r *rig) follow(b *Beat) (count int) {
	r.t.Helper()
	pulse, err := r.Beat(r.t.Context(), theGroup, *b)
	require.NoError(r.t, err)
	b.Epoch, b.Owned = pulse.Epoch, pulse.Assignment
	_, count = partitions{}.count(b.Owned)
	return count
}

func (r *rig) refuses(b Beat, want error) {
	r.t.Helper()
	_, err := r.Beat(r.t.Context(), theGroup, b)
	require.ErrorIs(r.t, err, want)
}

func TestAMemberThatDoesNotRevokeInTimeIsFenced(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		r.createTopic("t", 2)
		stubborn, waiting := joinBeat("a", "t"), joinBeat("b", "t")
		require.Equal(t, 2, r.follow(&stubborn))
		for range rebalance / time.Second {
			require.Zero(t, r.follow(&waiting))
			r.refuses(stubborn, nil)
			pass(time.Second)
		}
		r.refuses(stubborn, kerr.UnknownMemberID)
		require.Equal(t, 2, r.follow(&waiting))
	})
}

func TestPartitionsWaitOneSessionForAStaticMember(t *testing.T) {
	withRig(t, func(o *Options) { o.Config.ConsumerMaxSize = 2 }, func(t *testing.T, r *rig) {
		r.createTopic("t", 1)
		static, other := joinBeat("a", "t"), joinBeat("b", "t")
		static.InstanceID = new("pod")
		for _, id := range []string{"first", "second"} {
			static.MemberID, static.Epoch, static.Owned = id, epochJoin, []TopicPartitions{}
			require.Equal(t, 1, r.follow(&static))
			static.Epoch = epochAway
			r.follow(&static)
			r.restart()
			pass(session - time.Second)
			require.Zero(t, r.follow(&other))
			r.refuses(joinBeat("c", "t"), kerr.GroupMaxSizeReached)
		}
		pass(time.Second)
		r.requireState(stateAssigning)
		require.Equal(t, 1, r.follow(&other))
		require.Equal(t, map[byte]int{kindEpoch: 1, kindTargetEpoch: 1, kindSubscription: 1, kindTarget: 1, kindAssignment: 1}, r.live())
	})
}

func TestAConsumerGroupIsTheSameAfterARestartAtEveryStep(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		r.createTopic("t1", 2)
		a, b := joinBeat("a", "t1"), joinBeat("b")
		a.InstanceID, a.Rack, a.Client = new("pod"), new("rack"), Client{"app", "/host"}
		b.Regex, b.Assignor = new(`t\d`), new(assignorRange)
		stored := func() (g *consumer) {
			s, err := r.shardOf(t.Context(), theGroup)
			require.NoError(t, err)
			require.NoError(t, s.log.Read(t.Context(), func(snapshot *ledger.Snapshot) (err error) {
				g, err = readConsumer(theGroup, snapshot)
				return err
			}))
			require.NoError(t, s.change(t.Context(), theGroup, func(st *step) error {
				require.Equal(t, st.group.(*consumer).describe(), g.describe())
				for id, m := range st.group.(*consumer).members {
					require.True(t, m.equal(g.members[id].holding))
				}
				return nil
			}))
			return g
		}
		for i, turn := range []struct {
			member     *Beat
			partitions int
			state      string
		}{{&a, 2, stateStable}, {&b, 0, stateReconciling}, {&a, 1, stateReconciling}, {&b, 0, stateReconciling}, {&a, 1, stateReconciling}, {&b, 1, stateStable}} {
			require.Equal(t, turn.partitions, r.follow(turn.member), i)
			require.Equal(t, turn.state, stored().summary().State, i)
			r.restart()
		}
		epoch := b.Epoch
		require.Equal(t, 1, r.follow(&b))
		require.Equal(t, epoch, b.Epoch)

		r.Close()
		r.createTopic("t2", 4)
		r.restart()
		require.Equal(t, 5, r.follow(&b))
		require.Equal(t, assignorRange, stored().assignor())
	})
}

// simulation runs clients that stall, lose replies, restart and change their minds against the bare state machine.
type simulation struct {
	t       *testing.T
	random  *rand.Rand
	st      step
	clients []*Beat
	// told is the last assignment that a client has heard of. It acts on it later.
	told map[*Beat][]TopicPartitions
	next int
}

func (s *simulation) changeTopics() {
	next := &topics{byName: map[string]topic{}}
	for _, name := range []string{"t0", "t1", "t2"} {
		t, exists := s.st.topics.byName[name]
		if !exists {
			s.next++
			t = topic{uuid.UUID{byte(s.next), byte(s.next >> 8)}, name, 1}
		}
		if t.partitions += s.random.Int32N(3); s.random.IntN(6) > 0 {
			next.byName[name] = t
		}
	}
	s.st.topics = next
}

func (s *simulation) restart(c *Beat) {
	s.next++
	c.MemberID, c.Epoch, c.Owned, s.told[c] = fmt.Sprint("m", s.next), epochJoin, []TopicPartitions{}, nil
}

func (s *simulation) beat(c *Beat, replyArrives bool) {
	pulse, err := heartbeat(&s.st, c, "")
	switch {
	case !replyArrives:
	case err != nil:
		c.Epoch, c.Owned, s.told[c] = epochJoin, []TopicPartitions{}, nil
	default:
		c.Epoch, s.told[c] = pulse.Epoch, pulse.Assignment
		// It takes up new partitions at once, which is the worst case, and gives up old ones when it gets round to it.
		owned := setOf(slices.Concat(c.Owned, pulse.Assignment))
		c.Owned = owned.byTopic()
	}
}

func (s *simulation) revoke(c *Beat) { c.Owned = setOf(s.told[c]).byTopic() }

func setOf(list []TopicPartitions) partitions {
	set := partitions{}
	for _, t := range list {
		for _, number := range t.Partitions {
			set[partition{t.ID, number}] = 0
		}
	}
	return set
}

func (s *simulation) step() {
	switch c := s.clients[s.random.IntN(len(s.clients))]; s.random.IntN(24) {
	case 0:
		s.changeTopics()
	case 1:
		c.Topics = []string{"t0", "t1", "t2"}[s.random.IntN(2) : 2+s.random.IntN(2)]
		c.Assignor = new([]string{assignorUniform, assignorRange}[s.random.IntN(2)])
	case 2:
		if c.Epoch = epochLeave; c.InstanceID != nil {
			c.Epoch = epochAway
		}
		s.beat(c, false)
		s.restart(c)
	case 3:
		s.restart(c) // after a crash
	case 4, 5:
		s.wait(time.Second)
	case 6, 7, 8:
		s.beat(c, false)
	case 9, 10, 11, 12, 13:
		s.revoke(c)
	default:
		s.beat(c, true)
	}
}

func (s *simulation) wait(d time.Duration) {
	if s.st.now = s.st.now.Add(d); s.st.group != nil {
		s.st.group.expire(&s.st)
	}
}

// owners fails if a partition has two. A client that has timed out does not count, as its commits are refused.
func (s *simulation) owners() map[partition]string {
	g, _ := s.st.group.(*consumer)
	owners := map[partition]string{}
	for _, c := range s.clients {
		if g == nil || g.members[c.MemberID] == nil {
			continue
		}
		for p := range setOf(c.Owned) {
			require.NotContains(s.t, owners, p, "%s has it too", c.MemberID)
			owners[p] = c.MemberID
		}
	}
	return owners
}

func TestNoPartitionEverHasTwoOwnersAndAllGetOne(t *testing.T) {
	t.Parallel()
	for seed := range uint64(100) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := simulation{
				t: t, random: rand.New(rand.NewPCG(seed, 0)), told: map[*Beat][]TopicPartitions{},
				st: step{id: theGroup, now: time.Unix(1, 0), config: new(testConfig()), topics: &topics{}, room: boundless{}},
			}
			s.changeTopics()
			for i := range 5 {
				c := joinBeat(fmt.Sprint("first", i), "t0", "t1", "t2")
				if i < 2 {
					c.InstanceID = new(fmt.Sprint("pod", i))
				}
				s.clients = append(s.clients, &c)
			}
			for range 500 {
				s.step()
				s.owners()
			}
			s.clients[0].Topics = []string{"t0", "t1", "t2"}
			for range 2 * session / time.Second {
				for _, c := range s.clients {
					s.beat(c, true)
					s.revoke(c)
				}
				s.wait(time.Second)
			}
			total := 0
			for _, topic := range s.st.topics.byName {
				total += int(topic.partitions)
			}
			require.Len(t, s.owners(), total)
			require.Equal(t, stateStable, s.st.group.summary().State)
		})
	}
}
