package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// neverFenced leaves it to the leader to notice a follower that stands still.
const neverFenced = "broker.session.timeout.ms=600000"

func TestTheISRShrinksAndGrows(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, false, neverFenced, "replica.lag.time.max.ms=1000")
	c.start(1, 2, 3)
	leader := c.awaitQuorum(1, 1, 2, 3).leader
	steady, slow := others(leader)[0], others(leader)[1]
	replicas := []int32{leader, steady, slow}
	lenient, strict := c.streamOn(replicas, "lenient", "min.insync.replicas=1"), c.streamOn(replicas, "strict", "min.insync.replicas=3")

	require.NoError(t, c.node(slow).Pause())
	require.ErrorIs(t, c.offer(leader, "strict", valueAt(0)), kerr.NotEnoughReplicasAfterAppend)
	require.ErrorIs(t, c.offer(leader, "strict", valueAt(1)), kerr.NotEnoughReplicas)
	got, err := c.fetch(leader, c.topic(leader, "strict"), 0, 0, "")
	require.NoError(t, err)
	require.Zero(t, got.HighWatermark)
	require.NoError(t, c.offer(leader, "lenient", valueAt(0)))
	c.awaitISR(steady, "lenient", leader, steady)

	require.NoError(t, c.node(slow).Resume())
	c.awaitHealth(1, 2, 3)
	lenient.end, strict.end = 1, 1
	for _, s := range []*stream{lenient, strict} {
		s.write(100_000)
		c.verifyOn(s, 1, 2, 3)
	}
}

func TestABrokerThatWasAwayRejoinsIdlePartitionsAndLeadsAgain(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, false, "broker.session.timeout.ms=1000", "leader.imbalance.check.interval.seconds=1")
	c.start(1, 2, 3)
	led, followed := c.streamOn([]int32{3, 1, 2}, "led"), c.streamOn([]int32{1, 2, 3}, "followed")
	led.write(100_000)
	followed.write(100_000)

	require.NoError(t, c.node(3).Pause())
	c.awaitISR(1, "followed", 1, 2)
	require.NoError(t, c.node(3).Resume())
	c.awaitHealth(1, 2, 3)
	c.awaitLeader(3, "led", 3)

	require.NoError(t, c.node(3).Stop())
	c.await(1, "led", "another node leads", func(p partitionState) bool { return p.Leader == 1 || p.Leader == 2 })
	c.start(3)
	c.awaitLeader(1, "led", 3)
	c.verifyOn(led, 3)
}

func TestAReplicaThatIsBehindLeadsOnlyIfTheOperatorSaysSo(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, false, neverFenced, "min.insync.replicas=1", "auto.leader.rebalance.enable=false")
	c.start(1, 2, 3)
	replicas := []int32{2, 3}
	bySetting := c.streamOn(replicas, "by-setting", "unclean.leader.election.enable=true")
	byRequest, waiting := c.streamOn(replicas, "by-request"), c.streamOn(replicas, "waiting")
	writeAll := func() {
		for _, s := range []*stream{bySetting, byRequest, waiting} {
			s.write(10 * recordBytes)
		}
	}
	writeAll()
	c.kill(3)
	writeAll()
	c.kill(2)
	c.start(3)

	// The controller looks at all three in one round.
	c.awaitLeader(1, bySetting.topic, 3)
	require.EqualValues(t, -1, c.topic(1, byRequest.topic).Partitions[0].Leader)
	require.NoError(t, c.elect(1, unclean, byRequest.topic))
	c.awaitLeader(3, byRequest.topic, 3)
	require.EqualValues(t, -1, c.topic(3, waiting.topic).Partitions[0].Leader)

	// The old leader has other records at these offsets, which it must give up.
	for _, s := range []*stream{bySetting, byRequest} {
		c.eventually("the new leader takes a record", func() error { return c.offer(3, s.topic, []byte("instead")) })
	}
	c.start(2)
	c.awaitHealth(1, 2, 3)
	c.verifyOn(waiting, 2, 3)
	for _, s := range []*stream{bySetting, byRequest} {
		require.NoError(t, c.elect(3, preferred, s.topic))
		c.awaitLeader(2, s.topic, 2)
		records := c.readReplica(2, c.topic(2, s.topic), 0, 11)
		require.Len(t, records, 11)
		require.Equal(t, "instead", string(records[10].Value))
		require.EqualValues(t, 11, s.offset(s.admin.ListEndOffsets))
	}
}

func TestReplicasSpreadOverRacksAndServeTheConsumersThere(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, false, neverFenced)
	c.add()
	racks := map[int32]string{1: "a", 2: "a", 3: "b", 4: "b"}
	for id, rack := range racks {
		c.node(id).Set("broker.rack=" + rack)
	}
	c.start(1, 2, 3, 4)
	for via := range racks { // any broker takes the request, also one without a vote
		topic := spread(fmt.Sprint("via-", via), 4)
		topic.ReplicationFactor = 2
		require.NoError(t, c.create(via, topic))
		var leaders []int32
		for _, p := range c.topic(via, topic.Topic).Partitions {
			require.NotEqual(t, racks[p.Replicas[0]], racks[p.Replicas[1]], p.Replicas)
			leaders = append(leaders, p.Leader)
		}
		require.ElementsMatch(t, []int32{1, 2, 3, 4}, leaders)

		remove := kmsg.NewPtrDeleteTopicsRequest()
		remove.Topics = []kmsg.DeleteTopicsRequestTopic{{Topic: &topic.Topic}}
		resp, err := remove.RequestWith(deadline(t), c.line(via%4+1))
		require.NoError(t, err)
		require.NoError(t, kerr.ErrorForCode(resp.Topics[0].ErrorCode))
	}

	s := c.streamOn([]int32{1, 4}, "t")
	s.write(100_000)
	for rack, want := range map[string]int32{"a": -1, "b": 4, "elsewhere": -1} {
		got, err := c.fetch(1, c.topic(1, "t"), 0, 0, rack)
		require.NoError(t, err)
		require.Equal(t, want, got.PreferredReadReplica, rack)
		require.Equal(t, want < 0, len(got.RecordBatches) > 0, rack)
	}
	c.verifyOn(s, 4)
}

func TestAMoveCopiesOnlyWhatTheBucketLacksAndFollowersReleaseTheirCopies(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, false, neverFenced, "log.segment.bytes=1MiB")
	c.start(1, 2, 3)
	kept, released := c.streamOn([]int32{1, 2}, "kept"), c.streamOn([]int32{1, 2, 3}, "released", "local.retention.bytes=0")
	kept.write(5 << 20)
	released.write(3 << 20)
	for _, f := range c.Nodes {
		released.firn = f
		released.awaitRelease()
	}
	c.verifyOn(released, 1, 2, 3)

	// The old replicas keep the history on disk, so the new one could get it from them.
	before := c.localSegments(1, "kept")
	active, err := strconv.ParseInt(strings.TrimSuffix(before[len(before)-1], ".log"), 10, 64)
	require.NoError(t, err)
	require.Positive(t, active)
	until(t, "the sealed segments are uploaded", func() bool { return kept.offset(kept.admin.ListLatestRemoteOffsets) == active-1 })
	c.move(3, "kept", 3, 2)
	require.Equal(t, before[len(before)-1:], c.localSegments(3, "kept"))
	until(t, "the old replica is gone", func() bool { return len(c.localSegments(1, "kept")) == 0 })
	c.awaitLeader(3, "kept", 3)
	kept.write(100_000)
	c.verifyOn(kept, 2, 3)
}

func TestATransactionMayBeginWhileTheLastOneWaitsForItsMarker(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, false, neverFenced)
	c.start(1, 2, 3)
	c.streamOn([]int32{1, 2, 3}, "t", "min.insync.replicas=3")
	ctx, producer := deadline(t), connect(t, c.node(1), kgo.TransactionalID("x"), kgo.DefaultProduceTopic("t"), kgo.ProducerLinger(0))
	require.NoError(t, producer.BeginTransaction())
	require.NoError(t, producer.ProduceSync(ctx, kgo.StringRecord("first")).FirstErr())
	require.NoError(t, c.node(3).Stop())
	c.awaitISR(1, "t", 1, 2)
	require.NoError(t, producer.EndTransaction(ctx, kgo.TryCommit))

	// The marker is written while the leader asks the coordinator about this record.
	require.NoError(t, producer.BeginTransaction())
	outcome := c.begin(3)
	require.NoError(t, producer.ProduceSync(ctx, kgo.StringRecord("second")).FirstErr())
	require.NoError(t, producer.EndTransaction(ctx, kgo.TryCommit))
	require.NoError(t, outcome())
	require.Len(t, c.readReplica(1, c.topic(1, "t"), 0, 4), 2)
}
