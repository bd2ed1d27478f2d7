package controller_test

import (
	"errors"
	"iter"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"firn/meta"
	"firn/meta/controller"
)

var oldID, newID = uuid.UUID{0, 1}, uuid.UUID{0, 2}

func after(t *testing.T, v *meta.View, change meta.Change) *meta.View {
	next, err := v.With(meta.Position{Term: 1, Index: v.Index + 1}, change)
	require.NoError(t, err)
	return next
}

// cluster has brokers from 1 on, and the topic "old.one" with the given partitions.
func cluster(t *testing.T, brokers int32, partitions ...meta.Partition) *meta.View {
	v := meta.NewView()
	for i := range brokers {
		v = after(t, v, controller.Register(v, meta.Broker{ID: i + 1}, "founded", nil))
	}
	var change meta.Change
	change.PutTopic(meta.Topic{ID: oldID, Name: "old.one"})
	for i, p := range partitions {
		change.PutPartition(oldID, int32(i), p)
	}
	return after(t, v, change)
}

func replicasOf(t *testing.T, topic *meta.Topic) (all [][]int32) {
	for _, p := range topic.Partitions {
		require.Equal(t, meta.Replication{Replicas: p.Replicas, ISR: p.Replicas, Leader: p.Replicas[0]}, p.Replication)
		all = append(all, p.Replicas)
	}
	return all
}

func TestOnlyNamesThatKafkaTakesAndThatAreFreeMakeATopic(t *testing.T) {
	for name, want := range map[string]error{
		"a-Z_0.9": nil, "...": nil, strings.Repeat("x", 249): nil,
		"": controller.ErrTopicName, ".": controller.ErrTopicName, "..": controller.ErrTopicName,
		"a/b": controller.ErrTopicName, "é": controller.ErrTopicName, strings.Repeat("x", 250): controller.ErrTopicName,
		"old_one": controller.ErrTopicName, "old.one": controller.ErrTopicExists,
	} {
		_, err := controller.CreateTopic(cluster(t, 1), controller.NewTopic{ID: newID, Name: name, Partitions: 1, Replicas: 1})
		require.ErrorIs(t, err, want, name)
	}
}

func TestANewTopicIsPlacedOrRefused(t *testing.T) {
	for name, c := range map[string]struct {
		brokers, partitions int32
		replicas            int16
		given, want         [][]int32
		err                 error
	}{
		"leaders take turns":            {brokers: 3, partitions: 4, replicas: 2, want: [][]int32{{1, 2}, {2, 3}, {3, 1}, {1, 2}}},
		"the default is three":          {brokers: 4, partitions: 1, replicas: -1, want: [][]int32{{1, 2, 3}}},
		"or every broker":               {brokers: 2, partitions: 1, replicas: -1, want: [][]int32{{1, 2}}},
		"an assignment is kept":         {brokers: 3, given: [][]int32{{3, 1}, {3, 2}}, want: [][]int32{{3, 1}, {3, 2}}},
		"an empty assignment is none":   {brokers: 1, partitions: 1, replicas: 1, given: [][]int32{}, want: [][]int32{{1}}},
		"no partitions":                 {brokers: 1, replicas: 1, err: controller.ErrPartitions},
		"too many partitions":           {brokers: 1, partitions: 1<<31 - 1, replicas: 1, err: controller.ErrTooManyPartitions},
		"no replicas":                   {brokers: 1, partitions: 1, err: controller.ErrReplicationFactor},
		"more replicas than brokers":    {brokers: 2, partitions: 1, replicas: 3, err: controller.ErrReplicationFactor},
		"assigned to an unknown broker": {brokers: 1, given: [][]int32{{2}}, err: controller.ErrAssignment},
		"assigned twice to one broker":  {brokers: 2, given: [][]int32{{1, 1}}, err: controller.ErrAssignment},
		"assigned unevenly":             {brokers: 2, given: [][]int32{{1}, {1, 2}}, err: controller.ErrAssignment},
		"assigned to nobody":            {brokers: 1, given: [][]int32{{}}, err: controller.ErrAssignment},
	} {
		t.Run(name, func(t *testing.T) {
			v := cluster(t, c.brokers)
			change, err := controller.CreateTopic(v, controller.NewTopic{ID: newID, Name: "new", Partitions: c.partitions, Replicas: c.replicas, Assignment: c.given})
			if require.ErrorIs(t, err, c.err); err == nil {
				require.Equal(t, c.want, replicasOf(t, after(t, v, change).Topic("new")))
			}
		})
	}
}

func TestATopicOnlyGrowsAndKeepsItsReplicationFactor(t *testing.T) {
	v := cluster(t, 3, on(1, 2))
	for i, c := range []struct {
		count       int32
		given, want [][]int32
		err         error
	}{
		{count: 3, want: [][]int32{{1, 2}, {2, 3}, {3, 1}}},
		{count: 2, given: [][]int32{{3, 2}}, want: [][]int32{{1, 2}, {3, 2}}},
		{count: 1, err: controller.ErrPartitions},
		{count: controller.MaxNewPartitions + 2, err: controller.ErrTooManyPartitions},
		{count: 3, given: [][]int32{{1, 2}}, err: controller.ErrAssignment},
		{count: 2, given: [][]int32{{1}}, err: controller.ErrAssignment},
	} {
		change, err := controller.GrowTopic(v, "old.one", c.count, c.given)
		if require.ErrorIs(t, err, c.err, i); err == nil {
			require.Equal(t, c.want, replicasOf(t, after(t, v, change).TopicByID(oldID)), i)
		}
	}
	_, err := controller.GrowTopic(v, "other", 2, nil)
	require.ErrorIs(t, err, controller.ErrUnknownTopic)
	_, err = controller.FindByID(v, newID)
	require.ErrorIs(t, err, controller.ErrUnknownTopicID)
}

func TestTheCatalogTakesOnlyTheSegmentThatContinuesIt(t *testing.T) {
	for name, c := range map[string]struct {
		start, tieredEnd, base, end int64
		err                         error
	}{
		"the first":                     {0, 0, 0, 10, nil},
		"the next":                      {0, 10, 10, 20, nil},
		"one that begins at the start":  {30, 10, 30, 40, nil},
		"one that holds the start":      {35, 10, 30, 40, nil},
		"a gap":                         {0, 10, 11, 20, controller.ErrSegment},
		"a gap after the start":         {30, 10, 31, 40, controller.ErrSegment},
		"an overlap":                    {0, 10, 9, 20, controller.ErrSegment},
		"a repeat":                      {0, 10, 0, 10, controller.ErrSegment},
		"an empty one":                  {0, 10, 10, 10, controller.ErrSegment},
		"one that has expired outright": {20, 10, 10, 20, controller.ErrSegment},
	} {
		v := cluster(t, 1, meta.Partition{Start: c.start, TieredEnd: c.tieredEnd, TieredBytes: 5})
		change, err := controller.CommitSegment(v, controller.Leader{Topic: oldID}, meta.Segment{Base: c.base, End: c.end, Size: 2}, 0)
		if require.ErrorIs(t, err, c.err, name); err == nil {
			p, _ := after(t, v, change).Partition(oldID, 0)
			require.Equal(t, meta.Partition{Start: c.start, TieredEnd: c.end, TieredBytes: 7}, p, name)
		}
	}
}

func TestTheCatalogRefusesDeposedLeadersAndFencedUploads(t *testing.T) {
	v := cluster(t, 1, meta.Partition{Replication: meta.Replication{LeaderEpoch: 3}})
	v = after(t, v, controller.FenceUploads(v, 7))
	require.Empty(t, controller.FenceUploads(v, 6), "the fence never moves back")
	for _, c := range []struct {
		leader controller.Leader
		began  uint64
		err    error
	}{
		{controller.Leader{Topic: oldID, Epoch: 3}, 8, nil},
		{controller.Leader{Topic: oldID, Epoch: 3}, 7, controller.ErrSegment},
		{controller.Leader{Topic: oldID, Epoch: 2}, 8, controller.ErrStaleLeader},
		{controller.Leader{Topic: oldID, Partition: 1, Epoch: 3}, 8, controller.ErrUnknownTopic},
		{controller.Leader{Topic: newID, Epoch: 3}, 8, controller.ErrUnknownTopic},
	} {
		_, err := controller.CommitSegment(v, c.leader, meta.Segment{End: 1}, c.began)
		require.ErrorIs(t, err, c.err, c)
	}
}

func TestTheStartOnlyAdvancesAndGivesUpWholeSegments(t *testing.T) {
	catalog := func(err error) iter.Seq2[meta.Segment, error] {
		return func(yield func(meta.Segment, error) bool) {
			_ = yield(meta.Segment{End: 10, Size: 1}, err) && yield(meta.Segment{Base: 10, End: 20, Size: 2}, nil)
		}
	}
	v := cluster(t, 1, meta.Partition{Start: 5, TieredEnd: 20, TieredBytes: 3})
	for start, bytes := range map[int64]int64{4: 3, 9: 3, 10: 2, 19: 2, 20: 0, 99: 0} {
		change, err := controller.AdvanceStart(v, controller.Leader{Topic: oldID}, start, catalog(nil))
		require.NoError(t, err)
		p, _ := after(t, v, change).Partition(oldID, 0)
		require.Equal(t, meta.Partition{Start: max(start, 5), TieredEnd: 20, TieredBytes: bytes}, p)
	}
	unreadable := errors.New("unreadable")
	_, err := controller.AdvanceStart(v, controller.Leader{Topic: oldID}, 10, catalog(unreadable))
	require.ErrorIs(t, err, unreadable)
	_, err = controller.AdvanceStart(v, controller.Leader{Topic: oldID, Epoch: 1}, 10, catalog(nil))
	require.ErrorIs(t, err, controller.ErrStaleLeader)
}
