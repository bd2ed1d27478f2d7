package controller_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/meta"
	"firn/meta/controller"
)

func on(replicas ...int32) meta.Partition {
	return meta.Partition{Replication: meta.Replication{Replicas: replicas, ISR: replicas, Leader: replicas[0]}}
}

// story takes one partition through events. Each says what the partition must look like afterwards.
type story struct {
	t *testing.T
	v *meta.View
}

func tell(t *testing.T, brokers int32, replicas ...int32) *story {
	return &story{t, cluster(t, brokers, on(replicas...))}
}

func (s *story) topic() *meta.Topic        { return s.v.TopicByID(oldID) }
func (s *story) partition() meta.Partition { return s.topic().Partitions[0] }

func (s *story) leader() controller.Leader {
	return controller.Leader{Topic: oldID, Epoch: s.partition().LeaderEpoch}
}

func (s *story) String() string {
	p := s.partition()
	words := []string{fmt.Sprint("leader ", p.Leader, " isr ", p.ISR)}
	for _, part := range []struct {
		name string
		ids  []int32
	}{{"eligible", p.Eligible}, {"doubtful", p.Doubtful}, {"adding", p.Adding}, {"removing", p.Removing}} {
		if len(part.ids) > 0 {
			words = append(words, fmt.Sprint(part.name, " ", part.ids))
		}
	}
	return strings.Replace(strings.Join(words, " "), "leader -1", "no leader", 1)
}

func (s *story) then(change meta.Change, want string) {
	s.t.Helper()
	before := s.partition()
	s.v = after(s.t, s.v, change)
	if want != "" {
		require.Equal(s.t, want, s.String())
	}
	if now := s.partition(); now.Leader != before.Leader {
		require.Greater(s.t, now.LeaderEpoch, before.LeaderEpoch)
	}
}

func (s *story) must(change meta.Change, err error) meta.Change {
	s.t.Helper()
	require.NoError(s.t, err)
	return change
}

func (s *story) fence(id int32) meta.Change {
	return controller.SetFenced(s.v, id, s.v.Brokers[id].Process, true)
}

func (s *story) restart(id int32, intact bool) meta.Change {
	b := meta.Broker{ID: id, Process: fmt.Sprint(s.v.Index)}
	return controller.Register(s.v, b, "", func(*meta.Topic, int32) bool { return intact })
}

func (s *story) catchUp(id int32) meta.Change {
	return controller.AmendISRs(s.v, []controller.Amendment{{Leader: s.leader(), Add: map[int32]string{id: s.v.Brokers[id].Process}}})
}

func (s *story) move(target ...int32) meta.Change {
	s.t.Helper()
	return s.must(controller.Reassign(s.v, s.topic(), 0, target, true))
}

func (s *story) review(steady bool) meta.Change {
	return controller.Review(s.v, controller.Policy{
		MinISR: func(_ *meta.Topic, replicas int) int { return replicas/2 + 1 },
		Steady: func(int32) bool { return steady },
	})
}

func TestALoneReplicaLeadsAgainUnderANewEpoch(t *testing.T) {
	s := tell(t, 1, 1)
	for i, intact := range []bool{true, false} {
		s.then(s.restart(1, intact), "leader 1 isr [1]")
		require.EqualValues(t, i+1, s.partition().LeaderEpoch)
	}
	require.Equal(t, meta.Cluster{ID: "founded", Generation: 1}, s.v.Cluster)
}

func TestLeadershipMovesAwayAndComesBack(t *testing.T) {
	s := tell(t, 3, 1, 2, 3)
	s.then(s.fence(1), "leader 2 isr [2 3]")
	s.then(s.catchUp(1), "leader 2 isr [2 3]")
	s.then(s.restart(1, true), "leader 2 isr [2 3]")
	_, err := controller.Prefer(s.v, s.topic(), 0)
	require.ErrorIs(t, err, controller.ErrNoPreferred)
	s.then(s.catchUp(1), "leader 2 isr [2 3 1]")
	require.Empty(t, s.review(false))
	s.then(s.review(true), "leader 1 isr [2 3 1]")
}

func TestOnlyReplicasThatLeftAFrozenWatermarkAreEligible(t *testing.T) {
	s := tell(t, 3, 1, 2, 3)
	s.then(s.fence(3), "leader 1 isr [1 2]")
	s.then(s.fence(2), "leader 1 isr [1] eligible [2]")
	s.then(s.fence(1), "no leader isr [] eligible [1 2]")
	s.then(s.restart(3, true), "no leader isr [] eligible [1 2]")
	require.False(t, controller.NeedsRecovery(s.v, s.partition().Replication, false))
	s.then(s.restart(1, false), "no leader isr [] eligible [2] doubtful [1]")
	s.then(s.restart(2, true), "no leader isr [] eligible [2] doubtful [1]")
	s.then(s.must(controller.Recover(s.v, s.leader(), map[int32]controller.LogEnd{1: {}, 2: {}, 3: {}}, false)), "leader 2 isr [2] doubtful [1]")
	require.False(t, s.partition().Refill)
	s.then(s.catchUp(3), "leader 2 isr [2 3]")
}

func TestAnEligibleReplicaIsComparedWithAllThatAreUp(t *testing.T) {
	s := tell(t, 3, 1, 2, 3)
	s.then(s.restart(1, true), "leader 2 isr [2 3]")
	s.then(s.restart(2, true), "leader 3 isr [3] eligible [2]")
	s.then(s.restart(3, true), "no leader isr [] eligible [3 2]")
	ends := map[int32]controller.LogEnd{2: {Failed: true}, 3: {Offset: 40}}
	for _, unclean := range []bool{false, true} {
		_, err := controller.Recover(s.v, s.leader(), ends, unclean)
		require.ErrorIs(t, err, controller.ErrNoCandidate)
	}
	alone := *s
	alone.then(alone.fence(1), "no leader isr [] eligible [3 2]")
	alone.then(alone.fence(2), "leader 3 isr [3] eligible [2]")

	ends[1] = controller.LogEnd{Offset: 50}
	s.then(s.must(controller.Recover(s.v, s.leader(), ends, false)), "leader 1 isr [1] eligible [3 2]")
}

func TestAReplicaThatDropsItsLogCannotJoinOnItsOldWord(t *testing.T) {
	s := tell(t, 3, 1, 2, 3)
	_, err := controller.Abandon(s.v, s.leader(), 1)
	require.ErrorIs(t, err, controller.ErrNoCandidate)
	s.then(s.restart(3, true), "leader 1 isr [1 2]")
	late := []controller.Amendment{{Leader: s.leader(), Add: map[int32]string{3: s.v.Brokers[3].Process}}}
	s.then(s.must(controller.Abandon(s.v, s.leader(), 3)), "leader 1 isr [1 2]")
	require.Empty(t, controller.AmendISRs(s.v, late))
}

func TestANewDiskIsNeverTrusted(t *testing.T) {
	s := tell(t, 2, 1, 2)
	s.then(s.fence(2), "leader 1 isr [1] eligible [2]")
	s.then(controller.Register(s.v, meta.Broker{ID: 1, Directory: "new"}, "", nil), "no leader isr [] eligible [2] doubtful [1]")
}

func TestAReplicaThatRestartedCannotJoinOnItsOldProcessWord(t *testing.T) {
	s := tell(t, 3, 1, 2, 3)
	s.then(s.restart(3, true), "leader 1 isr [1 2]")
	late := []controller.Amendment{{Leader: s.leader(), Add: map[int32]string{3: s.v.Brokers[3].Process}}}
	s.then(s.restart(3, false), "leader 1 isr [1 2]")
	require.Empty(t, controller.AmendISRs(s.v, late))

	deposed := []controller.Amendment{{Leader: s.leader(), Drop: []int32{2}}}
	s.then(s.fence(1), "leader 2 isr [2] eligible [1]")
	require.Empty(t, controller.AmendISRs(s.v, deposed))
}

func TestAmongDoubtfulReplicasTheBestLogWins(t *testing.T) {
	s := tell(t, 3, 1, 2, 3)
	s.then(s.restart(1, false), "leader 2 isr [2 3]")
	s.then(s.restart(2, false), "leader 3 isr [3] doubtful [2]")
	s.then(s.restart(3, false), "no leader isr [] doubtful [2 3]")
	require.True(t, controller.NeedsRecovery(s.v, s.partition().Replication, false))

	ends := map[int32]controller.LogEnd{1: {Epoch: 0, Offset: 90}, 2: {Epoch: 1, Offset: 50}}
	_, err := controller.Recover(s.v, s.leader(), ends, false)
	require.ErrorIs(t, err, controller.ErrNoCandidate)
	unclean := *s
	unclean.then(s.must(controller.Recover(s.v, s.leader(), ends, true)), "leader 2 isr [2]")

	ends[3] = controller.LogEnd{Epoch: 1, Offset: 60}
	s.then(s.must(controller.Recover(s.v, s.leader(), ends, false)), "leader 3 isr [3]")
}

func TestAFailedDiskGivesItsPartitionUp(t *testing.T) {
	s := tell(t, 3, 1, 2, 3)
	s.then(controller.AmendISRs(s.v, []controller.Amendment{{Leader: s.leader(), Failed: new(int32(1))}}), "leader 2 isr [2 3]")
}

func TestAMoveEndsOnlyWhenItsNewReplicasAreInSync(t *testing.T) {
	s := tell(t, 5, 1, 2, 3)
	s.then(s.move(4, 5, 3), "leader 1 isr [1 2 3] adding [4 5] removing [1 2]")
	s.then(s.catchUp(4), "leader 1 isr [1 2 3 4] adding [4 5] removing [1 2]")
	cancelled := *s
	cancelled.then(s.move(), "leader 1 isr [1 2 3]")
	s.then(s.catchUp(5), "leader 4 isr [3 4 5]")
	require.Equal(t, []int32{4, 5, 3}, s.partition().Replicas)

	for want, target := range map[error][]int32{
		controller.ErrNotMoving: nil, controller.ErrAssignment: {3, 4, 9}, controller.ErrReplicationFactor: {3, 4},
	} {
		_, err := controller.Reassign(s.v, s.topic(), 0, target, false)
		require.ErrorIs(t, err, want)
	}
}

func TestAReplicaThatWentAndCameBackMustCatchUpAfresh(t *testing.T) {
	s := tell(t, 2, 1)
	s.then(s.move(2), "leader 1 isr [1] adding [2] removing [1]")
	late := []controller.Amendment{{Leader: s.leader(), Add: map[int32]string{2: s.v.Brokers[2].Process}}}
	s.then(s.move(), "leader 1 isr [1]")
	s.then(s.move(2), "leader 1 isr [1] adding [2] removing [1]")
	require.Empty(t, controller.AmendISRs(s.v, late))
}

func TestATopicWithTheDefaultGrowsAsBrokersJoin(t *testing.T) {
	s := &story{t, cluster(t, 1)}
	var drop meta.Change
	drop.DropTopic(oldID)
	s.v = after(t, s.v, drop)
	s.v = after(t, s.v, s.must(controller.CreateTopic(s.v, controller.NewTopic{ID: oldID, Name: "early", Partitions: 1, Replicas: -1})))
	for id := int32(2); id <= 4; id++ {
		s.then(s.restart(id, true), "")
		s.then(s.review(false), "")
		s.then(s.catchUp(id), "")
	}
	require.Equal(t, "leader 1 isr [1 2 3]", s.String())
	s.then(s.move(1), "leader 1 isr [1]")
	require.Empty(t, s.review(false), "a number that the operator chose stays")
}

func TestReplicasSpreadOverRacksAndAvoidFencedBrokers(t *testing.T) {
	v := meta.NewView()
	for i, rack := range []string{"a", "a", "a", "b", "b", "c", "c"} {
		v = after(t, v, controller.Register(v, meta.Broker{ID: int32(i), Rack: rack, Fenced: i == 6}, "founded", nil))
	}
	change, err := controller.CreateTopic(v, controller.NewTopic{ID: newID, Name: "t", Partitions: 60, Replicas: 3})
	require.NoError(t, err)
	leads := map[int32]int{}
	for _, replicas := range replicasOf(t, after(t, v, change).Topic("t")) {
		leads[replicas[0]]++
		require.ElementsMatch(t, []string{"a", "b", "c"}, []string{v.Brokers[replicas[0]].Rack, v.Brokers[replicas[1]].Rack, v.Brokers[replicas[2]].Rack})
		require.NotContains(t, replicas, int32(6))
	}
	require.Equal(t, map[int32]int{0: 10, 1: 10, 2: 10, 3: 10, 4: 10, 5: 10}, leads)
}

func TestOnlyABrokerWithoutReplicasIsUnregistered(t *testing.T) {
	s := tell(t, 12, 2)
	s.then(controller.Register(s.v, meta.Broker{ID: 3, Voter: true}, "", nil), "")
	for id, want := range map[int32]error{2: controller.ErrBrokerInUse, 3: controller.ErrBrokerInUse, 13: controller.ErrUnknownBroker} {
		_, err := controller.Unregister(s.v, id)
		require.ErrorIs(t, err, want)
	}
	s.then(s.must(controller.Unregister(s.v, 1)), "")
	require.Len(t, s.v.Brokers, 11)
}
