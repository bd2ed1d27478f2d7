package controller_test

import (
	"iter"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"firn/meta"
	"firn/meta/controller"
)

func second(brokers ...int32) controller.Successor {
	return controller.Successor{Generation: 2, Brokers: brokers, Voters: brokers}
}

// recoverEmpty elects one of some replicas, none of which has a record.
func (s *story) recoverEmpty(heard ...int32) (meta.Change, error) {
	ends := map[int32]controller.LogEnd{}
	for _, id := range heard {
		ends[id] = controller.LogEnd{Epoch: -1}
	}
	return controller.Recover(s.v, s.leader(), ends, false)
}

func TestARestoredPartitionWaitsForAQuorumAndThenForItsRefill(t *testing.T) {
	s := tell(t, 3, 3, 1, 2)
	old := s.leader()
	s.then(controller.Restore(s.v, second(2, 1, 3)), "no leader isr []")
	require.Equal(t, []int32{3, 1, 2}, s.partition().Replicas)
	require.Greater(t, s.partition().LeaderEpoch, old.Epoch+10_000, "the old cluster may go on electing")
	require.Greater(t, s.v.Cluster.NextProducerID, int64(1)<<32)
	require.Equal(t, "founded", s.v.Cluster.ID)

	s.then(s.restart(1, false), "no leader isr []")
	_, err := s.recoverEmpty(1)
	require.ErrorIs(t, err, controller.ErrNoCandidate)
	s.then(s.restart(2, false), "no leader isr []")
	s.then(s.must(s.recoverEmpty(1, 2)), "leader 1 isr [1]")

	require.Empty(t, controller.Refilled(s.v, []controller.Leader{old}))
	require.True(t, s.partition().Refill)
	s.then(controller.Refilled(s.v, []controller.Leader{s.leader()}), "leader 1 isr [1]")
	require.False(t, s.partition().Refill)
}

func TestATopicRestoredOntoFewerBrokersGrowsBackAsTheyJoin(t *testing.T) {
	s := tell(t, 4, 1, 2, 3, 4)
	s.then(controller.Restore(s.v, second(7)), "no leader isr []")
	require.Len(t, s.v.Brokers, 1)
	require.Equal(t, 4, s.topic().WantedReplicas)
	s.then(s.restart(7, false), "leader 7 isr [7]")
	require.True(t, s.partition().Refill)
	for _, id := range []int32{8, 9, 10} {
		s.then(s.restart(id, false), "")
		s.then(s.review(false), "")
		require.Equal(t, []int32{id}, s.partition().Adding)
		s.then(s.catchUp(id), "")
	}
	s.then(s.restart(11, false), "")
	require.Empty(t, s.review(false))
	require.ElementsMatch(t, []int32{7, 8, 9, 10}, s.partition().Replicas)

	s.then(s.move(7, 8), "")
	require.Empty(t, s.review(false), "an operator's choice stands")
	require.Equal(t, []int32{7, 8}, s.partition().Replicas)
}

func TestARegroupKeepsTheSurvivorsReplicasAndGivesOrphansOne(t *testing.T) {
	s := &story{t, cluster(t, 3, on(1, 2, 3), on(1, 2))}
	require.True(t, controller.Complete(s.partition().Replication, []int32{3}))
	require.False(t, controller.Complete(s.topic().Partitions[1].Replication, []int32{3}))
	s.then(controller.Regroup(s.v, second(3)), "no leader isr [] doubtful [3]")
	require.Empty(t, s.topic().Partitions[1].Doubtful)
	s.then(s.restart(3, true), "leader 3 isr [3]")
	for _, p := range s.topic().Partitions {
		require.Equal(t, []int32{3}, p.Replicas)
		require.EqualValues(t, 3, p.Leader)
		require.True(t, p.Refill, "the bucket may be ahead of a survivor")
	}
}

func TestALeaderThatMayHaveLostRecordsIsRefilled(t *testing.T) {
	for _, intact := range []bool{true, false} {
		s := tell(t, 1, 1)
		s.then(s.restart(1, intact), "leader 1 isr [1]")
		require.Equal(t, !intact, s.partition().Refill)
	}
}

func TestAMirrorFollowsItsSourceAndThenChangesNothing(t *testing.T) {
	source, replay := meta.NewImage(), meta.NewImage()
	apply := func(m *meta.Image, change meta.Change) *meta.Image {
		next, err := m.With(meta.Position{Term: 1, Index: m.Index + 1}, change)
		require.NoError(t, err)
		return next
	}
	catalog := func(topic uuid.UUID, partition int32, _ int64) iter.Seq2[meta.Segment, error] {
		return func(yield func(meta.Segment, error) bool) {
			_ = slices.ContainsFunc(replay.Catalog(topic, partition), func(s meta.Segment) bool { return !yield(s, nil) })
		}
	}
	var founding meta.Change
	founding.PutCluster(meta.Cluster{ID: "replay", Generation: 1, Replays: "founded"})
	replay = apply(replay, founding)
	follow := func(edit func(*meta.Change)) {
		t.Helper()
		var change meta.Change
		edit(&change)
		source = apply(source, change)
		for round := 0; ; round++ {
			added, rest, err := controller.Mirror(replay.View, catalog, source, 9)
			require.NoError(t, err)
			if len(added)+len(rest) == 0 {
				break
			}
			require.Less(t, round, 2)
			replay = apply(apply(replay, added), rest)
		}
		want, got := source.Topic("t"), replay.Topic("t")
		require.Equal(t, want.ID, got.ID)
		require.Equal(t, want.Configs, got.Configs)
		require.Len(t, got.Partitions, len(want.Partitions))
		for i, p := range want.Partitions {
			p.Replication = meta.Replication{Replicas: []int32{9}, ISR: []int32{9}, Leader: 9, LeaderEpoch: p.LeaderEpoch}
			require.Equal(t, p, got.Partitions[i])
			require.Equal(t, source.Catalog(want.ID, int32(i)), replay.Catalog(want.ID, int32(i)))
		}
	}
	p := on(1, 2, 3)
	follow(func(c *meta.Change) {
		c.PutTopic(meta.Topic{ID: uuid.UUID{9}, Name: meta.TransactionsTopic})
		c.PutTopic(meta.Topic{ID: oldID, Name: "t"})
		p.LeaderEpoch, p.TieredEnd = 4, 30
		c.PutPartition(oldID, 0, p)
		for _, end := range []int64{10, 20, 30} {
			c.PutSegment(oldID, 0, meta.Segment{Base: end - 10, End: end, Object: "uploaded"})
		}
	})
	require.Nil(t, replay.Topic(meta.TransactionsTopic))
	s := &story{t, replay.View}
	s.then(s.restart(9, false), "leader 9 isr [9]")
	require.EqualValues(t, 4, s.partition().LeaderEpoch, "a restart elects nobody")
	follow(func(c *meta.Change) { // retention and compaction
		c.PutTopic(meta.Topic{ID: oldID, Name: "t", Configs: map[string]string{"k": "v"}})
		p.Start, p.Rewrites = 10, 1
		c.PutPartition(oldID, 0, p)
		c.DropSegments(oldID, 0, 20)
		c.PutSegment(oldID, 0, meta.Segment{Base: 10, End: 30, Object: "rewritten"})
	})
	follow(func(c *meta.Change) { // a namesake
		c.DropTopic(oldID)
		c.PutTopic(meta.Topic{ID: newID, Name: "t"})
		c.PutPartition(newID, 0, on(1))
	})
	require.Empty(t, replay.Catalog(oldID, 0))
}
