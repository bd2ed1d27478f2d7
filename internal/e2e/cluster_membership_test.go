package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const secret = "cluster.secret=what only the nodes know"

// useCoordinators commits an offset of a stream, and a transaction, so that both internal topics exist.
func (c *cluster) useCoordinators(s *stream) {
	c.t.Helper()
	ctx := deadline(c.t)
	require.NoError(c.t, s.admin.CommitAllOffsets(ctx, "g", kadm.Offsets{s.topic: {0: {Topic: s.topic, At: 7, LeaderEpoch: -1}}}))
	producer := connect(c.t, s.firn, kgo.TransactionalID("x"), kgo.DefaultProduceTopic("transacted"), kgo.AllowAutoTopicCreation())
	require.NoError(c.t, producer.BeginTransaction())
	require.NoError(c.t, producer.ProduceSync(ctx, kgo.StringRecord("x")).FirstErr())
	require.NoError(c.t, producer.EndTransaction(ctx, kgo.TryCommit))
}

// verifyCoordinators requires what useCoordinators has left.
func (c *cluster) verifyCoordinators(s *stream) {
	c.t.Helper()
	admin := kadm.NewClient(c.client())
	var offsets kadm.OffsetResponses
	var transactions kadm.DescribedTransactions
	c.eventually("the coordinators answer", func() (err error) {
		if offsets, err = admin.FetchOffsets(c.t.Context(), "g"); err == nil {
			transactions, err = admin.DescribeTransactions(c.t.Context(), "x")
		}
		return err
	})
	require.EqualValues(c.t, 7, offsets[s.topic][0].At)
	require.Contains(c.t, []string{"PrepareCommit", "CompleteCommit"}, transactions["x"].State)
}

func (c *cluster) awaitThreeCopies() {
	c.t.Helper()
	until(c.t, "every partition has three replicas", func() bool {
		return !slices.ContainsFunc(c.metadata(1).Topics, func(topic kmsg.MetadataResponseTopic) bool {
			return slices.ContainsFunc(topic.Partitions, func(p partitionState) bool { return len(p.Replicas) != 3 })
		})
	})
	c.awaitHealth(1, 2, 3)
}

func TestASingleNodeGrowsIntoThree(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, false, "controller.quorum.voters=", "log.segment.bytes=1MiB")
	c.start(1)
	s := newStream(t, c.node(1), "t", "local.retention.bytes=0")
	s.write(3 << 20)
	s.awaitRelease()
	c.useCoordinators(s)

	c.add()
	c.add()
	c.SetVoters(1, 2, 3)
	c.start(1, 2, 3)
	c.awaitThreeCopies()

	require.NoError(t, c.node(1).Wipe())
	s.firn = c.node(2)
	s.write(100_000)
	c.verifyOn(s, 2, 3)
	c.verifyCoordinators(s)
}

func TestTopicsOfAClusterThatIsStillFormingGetTheirThirdCopy(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, false)
	outcome := c.begin(1)
	c.awaitLog(1, "1 of the 3 voters answer")
	c.start(2)
	require.NoError(t, outcome())
	s := newStream(t, c.node(1), "t")
	s.write(100_000)
	c.useCoordinators(s)
	require.Len(t, c.topic(1, "t").Partitions[0].Replicas, 2)

	c.start(3)
	c.awaitThreeCopies()
	c.verifyOn(s, 3)

	tooMany := spread("four", 1)
	tooMany.ReplicationFactor = 4
	require.ErrorIs(t, c.create(3, tooMany), kerr.InvalidReplicationFactor)
}

func TestAFurtherBrokerJoinsWithoutAVoteAndReplacesAVoter(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, false, secret)
	c.start(1, 2, 3)
	s := c.streamOn([]int32{1, 2, 3}, "t")
	s.write(100_000)

	c.add().Set("cluster.secret=what a stranger guesses")
	outcome := c.begin(4)
	c.awaitLog(4, "waiting to join the cluster")
	require.Contains(t, c.node(4).Log(), "cluster.secret")
	require.Empty(t, c.awaitQuorum(1, 1, 2, 3).observers)
	require.Len(t, c.metadata(1).Brokers, 3)
	c.kill(4)
	require.Error(t, outcome())

	c.node(4).Set(secret)
	c.start(4)
	require.Equal(t, []int32{4}, c.awaitQuorum(4, 1, 2, 3).observers)
	c.move(4, "t", 4, 2, 1)
	unregister := &kmsg.UnregisterBrokerRequest{BrokerID: 3}
	resp, err := unregister.RequestWith(deadline(t), c.line(4))
	require.NoError(t, err)
	require.NoError(t, kerr.ErrorForCode(resp.ErrorCode))
	c.awaitLog(3, "msg=stopped")

	c.SetVoters(1, 2, 4)
	c.start(4)
	c.awaitHealth(1, 2, 4)
	c.kill(1)
	s.firn = c.node(4)
	s.write(100_000)
	c.verifyOn(s, 2, 4)
}

func TestANodeThatDoesNotBelongIsRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, false)
	c.start(1, 2, 3)
	s := c.streamOn([]int32{1, 2, 3}, "t")
	s.write(100_000)
	refused := func(id int32, reason string, settings ...string) {
		t.Helper()
		require.ErrorContains(t, c.node(id).Restart(deadline(t), settings...), "exit status 1")
		require.Contains(t, c.node(id).Log(), reason)
	}
	foreignFolder := func(id string) string {
		other := start(t, "node.id="+id)
		newStream(t, other, "foreign").write(10_000)
		require.NoError(t, other.Stop())
		return "log.dirs=" + other.DataDir
	}

	c.add()
	refused(4, "node.id 2 is in use", "node.id=2")
	c.add()
	refused(5, "the data folder belongs to cluster", foreignFolder("5"))
	c.add()
	refused(6, "all nodes need the same", "bucket.url=file://"+t.TempDir())
	refused(3, "the data folder belongs to cluster", foreignFolder("3"))

	c.node(3).Set("log.dirs=" + c.node(3).DataDir)
	c.start(3)
	c.awaitHealth(1, 2, 3)
	require.Empty(t, c.awaitQuorum(1, 1, 2, 3).observers)
	require.Len(t, c.metadata(1).Topics, 1)
	c.verifyOn(s, 1, 2, 3)
}

func TestAWipedVoterHelpsNoStaleLeaderAndFoundsNoSecondCluster(t *testing.T) {
	t.Parallel()
	bucket := t.TempDir()
	c := newCluster(t, 3, false, "bucket.url=file://"+bucket)
	c.start(1, 2, 3)
	c.awaitHealth(1, 2, 3)
	id := *c.metadata(1).ClusterID
	c.kill(3)
	s := c.streamOn([]int32{1, 2}, "unknown-to-3")
	s.write(100_000)

	// Nodes 2 and 3 are most of the voters, and neither has heard of the topic.
	c.kill(1, 2)
	require.NoError(t, c.node(2).Wipe())
	outcome := c.begin(2, 3)
	c.awaitLog(2, "waiting to join the cluster")
	c.awaitLog(3, "waiting to join the cluster")
	c.start(1)
	require.NoError(t, outcome())
	c.awaitHealth(1, 2, 3)
	require.Equal(t, id, *c.metadata(3).ClusterID)
	require.NotEmpty(t, c.topic(3, s.topic).Partitions)
	c.verifyOn(s, 1, 2)

	// Only the bucket can tell two empty voters that the third has a cluster.
	claims := func() []string {
		paths, err := filepath.Glob(filepath.Join(bucket, "cluster", "*.json"))
		require.NoError(t, err)
		return paths
	}
	until(t, "the bucket is claimed", func() bool { return len(claims()) > 0 })
	c.kill(1, 2, 3)
	require.NoError(t, c.node(1).Wipe())
	require.NoError(t, c.node(2).Wipe())
	c.begin(1, 2)
	const reason = "the bucket shows that it exists"
	until(t, "the founder waits", func() bool { return strings.Contains(c.node(1).Log()+c.node(2).Log(), reason) })
	require.Len(t, claims(), 1)
	require.Equal(t, 1, strings.Count(c.node(1).Log()+c.node(2).Log()+c.node(3).Log(), "founding a cluster"))
}
