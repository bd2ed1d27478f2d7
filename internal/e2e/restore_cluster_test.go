package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"firn/localstack/launch"
	"firn/tiering/restore"
)

func flush(t *testing.T, node *launch.Firn) {
	t.Helper()
	out, err := run(t, "", "cluster", "flush", "--brokers", node.Addr)
	require.NoError(t, err, out)
}

func TestAPartialPointIsRestoredOnlyOnRequest(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := newCluster(t, 3, false, "bucket.url=file://"+dir, shortLease, "bucket.max.lag.ms=600")
	c.start(1, 2, 3)
	s, lost := c.streamOn([]int32{1, 2}, "t"), c.streamOn([]int32{3}, "lost")
	lost.write(10 * recordBytes)
	s.write(10 * recordBytes)
	flush(t, c.node(1))
	c.kill(3)
	c.awaitLeader(1, "lost", -1)
	s.write(10 * recordBytes)
	out, err := run(t, "", "cluster", "flush", "--brokers", c.node(1).Addr)
	require.Error(t, err)
	require.Contains(t, out, "lost-0 is offline")
	c.kill(1, 2)

	for end, args := range map[int64][]string{10: {"restore"}, 20: {"restore", "--partial"}} {
		t.Run(fmt.Sprint(args), func(t *testing.T) {
			_, node := ruin{t, dir}.clone(t)
			out, err := offline(t, node, args...)
			require.NoError(t, err)
			require.Contains(t, out, "lost-0 is offline")
			requireRestored(t, node, end)
		})
	}
}

func TestAReplayNodeFollowsARestoreToAnEarlierPoint(t *testing.T) {
	t.Parallel()
	settings := []string{"bucket.url=file://" + t.TempDir(), shortLease}
	old := start(t, settings...)
	s, untiered := newStream(t, old, "t"), newStream(t, old, "untiered", "remote.storage.enable=false")
	s.write(10 * recordBytes)
	untiered.write(10 * recordBytes)
	flush(t, old)
	earlier := offlineJSON[[]restore.PointInfo](t, old, "bucket", "points")[0].Name
	_, err := s.admin.CreateTopic(t.Context(), 1, 1, nil, "regretted")
	require.NoError(t, err)
	require.NoError(t, connect(t, old).ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: []byte("regretted")}).FirstErr())
	require.NoError(t, old.Stop())
	replay := streamAt(t, start(t, append(settings, "bucket.read.only=true", "bucket.max.lag.ms=600")...), "t", 15)
	require.EqualValues(t, 11, replay.offset(replay.admin.ListEndOffsets))

	c := newCluster(t, 1, false, settings...)
	c.add()
	require.Contains(t, offlineJSON[restore.Plan](t, c.node(1), "restore", "--point", earlier, "--onto", "1,2").Notes[0], "untiered")
	c.start(1, 2)
	c.awaitHealth(1)
	s, untiered = streamAt(t, c.node(1), "t", 10), streamAt(t, c.node(1), "untiered", 10)
	s.write(5 * recordBytes)
	untiered.write(recordBytes)
	untiered.verify(10)
	require.EqualValues(t, 10, untiered.offset(untiered.admin.ListStartOffsets))
	flush(t, c.node(1))
	c.eventually("the replay node has followed", func() error {
		ends, err := replay.admin.ListEndOffsets(t.Context(), "t")
		if end := ends["t"][0]; err == nil && end.Offset != replay.end {
			err = fmt.Errorf("the end is %+v", end)
		}
		return err
	})
	replay.verify(0)
	topics, err := kadm.NewClient(connect(t, replay.firn)).ListTopics(t.Context())
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"t", "untiered"}, topics.Names())
}

func TestARecoveryKeepsTheRecordsOfEverySurvivorThatIsNamed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, false, shortLease)
	c.add()
	c.start(1, 2, 3, 4)
	onVoter, onBroker := c.streamOn([]int32{1, 2}, "voter"), c.streamOn([]int32{4, 3}, "broker")
	onVoter.write(10 * recordBytes)
	onBroker.write(10 * recordBytes)
	c.kill(2, 3)
	c.stopSurvivor(1)
	c.stopSurvivor(4)

	_, err := offline(t, c.node(1), "cluster", "recover")
	require.ErrorContains(t, err, "broker-0 has no surviving replica")
	require.Empty(t, offlineJSON[restore.Plan](t, c.node(1), "cluster", "recover", "--survivors", "4").Losses)
	require.NotNil(t, offlineJSON[restore.Plan](t, c.node(4), "cluster", "recover").Joins)
	c.start(1, 4)
	for _, s := range []*stream{onVoter, onBroker} {
		s.write(recordBytes)
		s.verify(0)
	}
	_, err = offline(t, c.node(2), "serve")
	require.ErrorContains(t, err, "generation", "a lost node does not return with its old data")
}
