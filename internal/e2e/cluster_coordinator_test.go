package e2e

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	transactionsTopic = "__transaction_state"
	offsetsTopic      = "__consumer_offsets"
)

// coordinatedBy returns a cluster in which node 4, which has no vote, coordinates every group and transactional id.
func coordinatedBy(t *testing.T, itsSettings ...string) *cluster {
	c := newCluster(t, 3, true, "offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1", "broker.session.timeout.ms=1500")
	c.add().Set(itsSettings...)
	c.start(1, 2, 3, 4)
	c.streamOn([]int32{1, 2, 3}, "events")
	c.commitAndInit(1)
	for _, topic := range []string{transactionsTopic, offsetsTopic} {
		c.move(1, topic, 4, 1, 2)
		require.Contains(t, []error{nil, kerr.ElectionNotNeeded}, c.elect(1, preferred, topic))
		c.awaitLeader(4, topic, 4)
	}
	return c
}

// commitAndInit commits an offset for the group "app", and starts a producer of that name.
func (c *cluster) commitAndInit(offset int64) (id int64, epoch int16) {
	c.eventually("the coordinators answer", func() (err error) {
		client := connect(c.t, c.node(1), kgo.TransactionalID("app"))
		defer client.Close()
		offsets := kadm.Offsets{"events": {0: {Topic: "events", At: offset, LeaderEpoch: -1}}}
		if err = kadm.NewClient(client).CommitAllOffsets(deadline(c.t), "app", offsets); err == nil {
			id, epoch, err = client.ProducerID(deadline(c.t))
		}
		return err
	})
	return id, epoch
}

func sendsElsewhere(code int16) bool {
	return code == kerr.NotCoordinator.Code || code == kerr.CoordinatorNotAvailable.Code
}

func TestAReplacedCoordinatorAnswersNothingFromOldState(t *testing.T) {
	t.Parallel()
	c := coordinatedBy(t, neverFenced) // so it never finds out by itself
	c.commitAndInit(2)
	c.Cut(4)
	for _, topic := range []string{transactionsTopic, offsetsTopic} {
		c.await(1, topic, "another node leads", func(p partitionState) bool { return p.Leader == 1 || p.Leader == 2 })
	}
	id, epoch := c.commitAndInit(3)

	var asking sync.WaitGroup
	defer asking.Wait()
	producer, consumer := c.line(4), connect(t, c.node(4)).SeedBrokers()[0]
	asking.Go(func() {
		add := &kmsg.AddOffsetsToTxnRequest{TransactionalID: "app", ProducerID: id, ProducerEpoch: epoch, Group: "app"}
		if added, err := add.RequestWith(deadline(t), producer); assert.NoError(t, err) {
			assert.True(t, sendsElsewhere(added.ErrorCode), "the newest producer was told %v", kerr.ErrorForCode(added.ErrorCode))
		}
	})
	fetch := &kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{Group: "app", MemberEpoch: -1}}}
	fetched, err := fetch.RequestWith(deadline(t), consumer)
	require.NoError(t, err)
	require.True(t, sendsElsewhere(fetched.Groups[0].ErrorCode), "a consumer was told %+v", fetched.Groups[0])
}

func TestACoordinatorThatIsCutOffSendsItsClientsAway(t *testing.T) {
	t.Parallel()
	c := coordinatedBy(t)
	c.streamOn([]int32{3}, "lonely")
	// The decision is committed, but a marker cannot be written, so the next producer is told to wait.
	client := c.client(kgo.TransactionalID("app"), kgo.RequestTimeoutOverhead(patience))
	require.NoError(t, client.BeginTransaction())
	require.NoError(t, client.ProduceSync(deadline(t), &kgo.Record{Topic: "lonely"}).FirstErr())
	require.NoError(t, c.node(3).Stop())
	require.NoError(t, client.EndTransaction(deadline(t), kgo.TryCommit))
	initialise := func() error {
		req := &kmsg.InitProducerIDRequest{TransactionalID: new("app"), TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1}
		resp, err := req.RequestWith(deadline(t), c.line(4))
		require.NoError(t, err)
		return kerr.ErrorForCode(resp.ErrorCode)
	}
	require.ErrorIs(t, initialise(), kerr.ConcurrentTransactions)

	c.Cut(4)
	c.awaitLog(4, "no controller answers")
	require.ErrorIs(t, initialise(), kerr.NotCoordinator)
	beat, err := (&kmsg.HeartbeatRequest{Group: "app", MemberID: "member"}).RequestWith(deadline(t), c.line(4))
	require.NoError(t, err)
	require.ErrorIs(t, kerr.ErrorForCode(beat.ErrorCode), kerr.NotCoordinator)
}
