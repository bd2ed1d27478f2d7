//go:build realparts

package e2e

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"firn/localstack/launch"
)

func TestAReplayNodeFollowsABusyClusterWithReadAccessAlone(t *testing.T) {
	t.Parallel()
	minio := startMinIO(t)
	settings := hurried(minio.Endpoint, "replay")
	c := newCluster(t, 3, false, settings...)
	c.start(1, 2, 3)
	b, history := newBusiness(c), c.streamOn([]int32{1, 2, 3}, "history", "local.retention.bytes=0", "segment.bytes=1048576")
	expiring := c.streamOn([]int32{2, 3, 1}, "expiring", "retention.bytes=300000")
	history.write(20 << 20)
	stop := b.open()
	awaitPoint(t, c.node(1), false)

	node, err := launch.NewFirn(firnBinary, t.TempDir(), append(settings, "bucket.read.only=true")...)
	require.NoError(t, err)
	node.Env, err = minio.AddUser(t.Context(), "reader", policy(t, "replay-policy"))
	require.NoError(t, err)
	writer, err := launch.NewFirn(firnBinary, t.TempDir(), settings...)
	require.NoError(t, err)
	writer.Env = node.Env
	_, err = offline(t, writer, "restore")
	require.ErrorContains(t, err, "Access Denied", "the user cannot write")
	require.NoError(t, node.Restart(t.Context()))
	t.Cleanup(func() {
		if err := node.Stop(); err != nil || t.Failed() || strings.Contains(node.Log(), "level=ERROR") {
			t.Errorf("stopping: %v; the replay node's log:\n%s", err, node.Log())
		}
	})
	client := func(opts ...kgo.Opt) *kgo.Client { return connect(t, node, opts...) }
	admin := kadm.NewClient(client())
	replayed := func(s *stream) *stream {
		there := &stream{t: t, firn: node, admin: admin, topic: s.topic, end: s.end}
		until(t, "the replay node has all of "+s.topic, func() bool { return there.offset(admin.ListEndOffsets) == s.end })
		return there
	}

	// Each pass reads all there is, while the cluster compacts, expires and deletes under it.
	for pass := range 3 {
		expiring.write(1 << 20)
		until(t, "records have expired there", func() bool { return replayed(expiring).offset(admin.ListStartOffsets) > expiring.end-500 })
		replayed(history).verify(0)
		ends, err := admin.ListCommittedOffsets(t.Context(), tieredTopic, tableTopic)
		require.NoError(t, cmp.Or(err, ends.Error()))
		for at, records := range readUpTo(t, client, ends) {
			if at.topic == tieredTopic {
				requireNumbered(t, at, records, ends[at.topic][at.partition].Offset)
			}
		}
		if pass == 1 {
			crash(t, node)
		}
	}
	until(t, "the table has been compacted there", func() bool {
		return client(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{tableTopic: {0: kgo.NewOffset().AtStart()}})).PollRecords(deadline(t), 1).Records()[0].Offset > 0
	})
	stop()
	b.abortOpen()
	source := kadm.NewClient(c.client())
	var ends kadm.ListedOffsets
	c.eventually("the replay node has caught up", func() error {
		want, err := source.ListEndOffsets(t.Context(), tieredTopic, tableTopic, transactionTopic)
		require.NoError(t, cmp.Or(err, want.Error()))
		ends, err = admin.ListCommittedOffsets(t.Context(), tieredTopic, tableTopic, transactionTopic)
		return cmp.Or(err, sameOffsets(want, ends))
	})
	records := readUpTo(t, client, ends)
	for at := range b.ends {
		requireNumbered(t, at, records[at], ends[at.topic][at.partition].Offset)
	}
	b.auditDeals(records, time.Now())

	// A group's offsets stay on the node, and nothing else can be changed there.
	for _, want := range []int64{0, 100} {
		member := client(kgo.ConsumerGroup("backfill"), kgo.ConsumeTopics("history"), kgo.DisableAutoCommit())
		got := member.PollRecords(deadline(t), 100).Records()
		require.Equal(t, want, got[0].Offset)
		require.NoError(t, member.CommitRecords(t.Context(), got[99]))
		member.Close()
	}
	groups, err := source.ListGroups(t.Context())
	require.NoError(t, err)
	require.NotContains(t, groups, "backfill")
	require.ErrorIs(t, client().ProduceSync(t.Context(), &kgo.Record{Topic: "history"}).FirstErr(), kerr.TopicAuthorizationFailed)
	_, err = admin.DeleteTopic(t.Context(), "history")
	require.ErrorIs(t, err, kerr.TopicAuthorizationFailed)

	c.kill(1, 2, 3)
	crash(t, node)
	replayed(history).verify(0)
}
