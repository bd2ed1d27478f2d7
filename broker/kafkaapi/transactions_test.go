package kafkaapi_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch/batchtest"
)

// transactor is a transactional producer that writes to partition 0 of one topic.
type transactor struct {
	*client
	name     string
	to       topic
	id       int64
	epoch    int16
	sequence int32
}

// settled repeats a request while the coordinator is busy, and returns the first other code.
func (c *client) settled(request func() int16) (code int16) {
	c.t.Helper()
	busy := []error{kerr.ConcurrentTransactions, kerr.CoordinatorLoadInProgress, kerr.CoordinatorNotAvailable, kerr.NotCoordinator, kerr.NotEnoughReplicas}
	until(c.t, "the coordinator is not busy", func() bool {
		code = request()
		return !slices.Contains(busy, kerr.ErrorForCode(code))
	})
	return code
}

func (c *client) transactor(to topic, name string, timeoutMs int32) *transactor {
	c.t.Helper()
	is(c.t, nil, c.settled(func() int16 {
		return ask[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: name, CoordinatorType: 1}).ErrorCode
	}))
	p := &transactor{client: c, name: name, to: to, id: -1, epoch: -1}
	is(c.t, nil, p.init(4, timeoutMs))
	return p
}

func (c *client) newTransactor() *transactor { return c.transactor(c.topic(1), newName(), 60_000) }

func (p *transactor) init(version int16, timeoutMs int32) int16 {
	return p.settled(func() int16 {
		resp := ask[*kmsg.InitProducerIDResponse](p.client, &kmsg.InitProducerIDRequest{
			Version: version, TransactionalID: &p.name, TransactionTimeoutMillis: timeoutMs, ProducerID: p.id, ProducerEpoch: p.epoch,
		})
		if resp.ErrorCode == 0 {
			p.id, p.epoch, p.sequence = resp.ProducerID, resp.ProducerEpoch, 0
		}
		return resp.ErrorCode
	})
}

func (p *transactor) addRequest(version int16, partitions ...int32) *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{
		Version: version, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: p.to.name, Partitions: partitions}},
	}
}

func (p *transactor) add(version int16) int16 {
	return p.settled(func() int16 {
		return ask[*kmsg.AddPartitionsToTxnResponse](p.client, p.addRequest(version, 0)).Topics[0].Partitions[0].ErrorCode
	})
}

func (p *transactor) batch(value string, attributes int16) []byte {
	return batchtest.Spec{
		Records: batchtest.Records(value), Producer: &batchtest.Producer{ID: p.id, Epoch: p.epoch, Sequence: p.sequence},
		Edit: func(b *kmsg.RecordBatch) { b.Attributes = attributes },
	}.Build()
}

func (p *transactor) put(version int16, value string) int16 {
	req := produceRequest(version, p.to, 0, p.batch(value, 0x10))
	req.TransactionID = &p.name
	code := p.settled(func() int16 { return p.produce(req).ErrorCode })
	if code == 0 {
		p.sequence++
	}
	return code
}

// begin opens a transaction as clients did before KIP-890.
func (p *transactor) begin(value string) {
	p.t.Helper()
	is(p.t, nil, p.add(3))
	is(p.t, nil, p.put(11, value))
}

func (p *transactor) finish(version int16, commit bool) int16 {
	return p.settled(func() int16 {
		resp := ask[*kmsg.EndTxnResponse](p.client, &kmsg.EndTxnRequest{Version: version, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit})
		if resp.ErrorCode == 0 && version >= 5 {
			p.id, p.epoch, p.sequence = resp.ProducerID, resp.ProducerEpoch, 0
		}
		return resp.ErrorCode
	})
}

func (p *transactor) state() kmsg.DescribeTransactionsResponseTransactionState {
	return ask[*kmsg.DescribeTransactionsResponse](p.client, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{p.name}}).TransactionStates[0]
}

func (p *transactor) awaitState(want string) {
	p.t.Helper()
	until(p.t, "the transaction is "+want, func() bool { return p.state().State == want })
}

func (p *transactor) fetchCommitted(offset int64) kmsg.FetchResponseTopicPartition {
	req := fetchRequest(12, p.to, offset)
	req.IsolationLevel = 1
	return p.fetch(req)[0]
}

func (p *transactor) stableOffset() int64 {
	req := listRequest(7, p.to, 0, -1)
	req.IsolationLevel = 1
	return ask[*kmsg.ListOffsetsResponse](p.client, req).Topics[0].Partitions[0].Offset
}

func (p *transactor) requireAborted(from int64, firstOffsets ...int64) {
	p.t.Helper()
	var got []int64
	for _, a := range p.fetchCommitted(from).AbortedTransactions {
		require.Equal(p.t, p.id, a.ProducerID)
		got = append(got, a.FirstOffset)
	}
	require.Equal(p.t, firstOffsets, got)
}

func TestReadCommittedStopsAtAnOpenTransactionAndListsAbortedOnes(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		p := c.newTransactor()
		require.Zero(t, p.epoch)
		c.write(p.to, 0, batchtest.Of("plain"))
		p.begin("aborted")
		c.write(p.to, 0, batchtest.Of("behind"))
		open := p.fetchCommitted(0)
		require.Equal(t, []string{"plain"}, valuesOf(t, open))
		require.Equal(t, []int64{1, 3, 1}, []int64{open.LastStableOffset, open.HighWatermark, p.stableOffset()})
		require.Len(t, valuesOf(t, c.fetch(fetchRequest(12, p.to, 0))[0]), 3)

		is(t, nil, p.finish(4, false))
		p.begin("committed")
		is(t, nil, p.finish(4, true))
		p.awaitState("CompleteCommit")
		require.EqualValues(t, 6, p.stableOffset())
		p.requireAborted(0, 1)
		p.requireAborted(3, 1)
		p.requireAborted(4)
		require.Nil(t, c.fetch(fetchRequest(12, p.to, 0))[0].AbortedTransactions)
	})
}

func TestALateBatchOpensNoTransaction(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		p := c.newTransactor()
		is(t, kerr.TransactionAbortable, p.put(11, "never added"))
		p.begin("a")
		is(t, kerr.InvalidTxnState, c.produce(produceRequest(11, p.to, 0, p.batch("outside", 0))).ErrorCode)
		is(t, kerr.TransactionalIDAuthorizationFailed, c.produce(produceRequest(11, p.to, 0, p.batch("no id", 0x10))).ErrorCode)
		is(t, nil, p.finish(4, true))
		p.awaitState("CompleteCommit")
		is(t, kerr.InvalidTxnState, p.put(9, "late"))
		require.EqualValues(t, 2, c.end(p.to))
	})
}

func TestEndingATransactionAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		p := c.newTransactor()
		is(t, kerr.InvalidTxnState, p.finish(4, false))
		for _, commit := range []bool{true, false} {
			p.begin("a")
			is(t, nil, p.finish(4, commit))
			is(t, nil, p.finish(4, commit))
			is(t, kerr.InvalidTxnState, p.finish(4, !commit))
		}
		require.EqualValues(t, 4, c.end(p.to))
	})
}

func TestEachTransactionOfANewClientHasItsOwnEpoch(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		p := c.newTransactor()
		is(t, kerr.InvalidTxnState, p.finish(5, true))
		is(t, nil, p.finish(5, false))
		require.EqualValues(t, 1, p.epoch)

		is(t, nil, p.put(12, "adds its own partition"))
		retry, late := *p, *p
		is(t, nil, p.finish(5, true))
		is(t, kerr.InvalidTxnState, late.finish(5, false))
		is(t, nil, retry.finish(5, true))
		require.Equal(t, []int16{2, 2}, []int16{p.epoch, retry.epoch})

		is(t, nil, p.put(12, "next"))
		is(t, kerr.InvalidProducerEpoch, late.put(12, "late"))
		is(t, kerr.ProducerFenced, late.finish(5, true))
		require.Equal(t, "Ongoing", p.state().State)
	})
}

func TestANewInstanceFencesTheOldAndAbortsItsTransaction(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		old := c.newTransactor()
		old.begin("zombie")
		p := c.transactor(old.to, old.name, 60_000)
		require.Equal(t, old.id, p.id)
		require.EqualValues(t, 2, p.epoch)
		p.requireAborted(0, 0)

		is(t, kerr.InvalidProducerEpoch, old.put(11, "more"))
		is(t, kerr.ProducerFenced, old.add(3))
		is(t, kerr.InvalidProducerEpoch, old.add(1))
		is(t, kerr.ProducerFenced, old.finish(4, true))
		is(t, kerr.ProducerFenced, old.init(4, 60_000))
		is(t, kerr.InvalidProducerEpoch, old.init(3, 60_000))
		p.begin("alive")
	})
}

func TestAProducerCanBumpItsOwnEpoch(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		p := c.newTransactor()
		retry, stale := *p, *p
		is(t, nil, p.init(4, 60_000))
		is(t, nil, retry.init(4, 60_000))
		require.Equal(t, []int16{1, 1}, []int16{p.epoch, retry.epoch})
		is(t, nil, p.init(4, 60_000))
		is(t, kerr.ProducerFenced, stale.init(4, 60_000))
	})
}

func TestTransactionRefusals(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		p := c.newTransactor()
		is(t, kerr.InvalidTransactionTimeout, p.init(4, 0))
		is(t, kerr.InvalidTransactionTimeout, p.init(4, 900_001))
		nameless, unknown, impostor := *p, *p, *p
		nameless.name, unknown.name, impostor.id = "", newName(), p.id+1_000_000
		is(t, kerr.InvalidRequest, nameless.init(4, 1000))
		for _, stranger := range []transactor{unknown, impostor} {
			is(t, kerr.InvalidProducerIDMapping, stranger.add(3))
			is(t, kerr.InvalidProducerIDMapping, stranger.finish(4, true))
			is(t, kerr.InvalidProducerIDMapping, stranger.put(12, "a"))
		}
		is(t, kerr.TransactionalIDNotFound, unknown.state().ErrorCode)

		codes := map[int32]error{}
		for _, reply := range ask[*kmsg.AddPartitionsToTxnResponse](c, p.addRequest(3, 0, 7)).Topics[0].Partitions {
			codes[reply.Partition] = kerr.ErrorForCode(reply.ErrorCode)
		}
		require.Equal(t, map[int32]error{0: kerr.OperationNotAttempted, 7: kerr.UnknownTopicOrPartition}, codes)
		require.Equal(t, "Empty", p.state().State)
	})
}

func TestAnAbandonedTransactionTimesOut(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		p := c.transactor(c.topic(1), newName(), 2000)
		p.begin("abandoned")
		p.awaitState("CompleteAbort")
		p.requireAborted(0, 0)
		is(t, kerr.ProducerFenced, p.finish(4, true))
		is(t, nil, p.init(4, 60_000))
		p.begin("resumed")
	})
}

func (p *transactor) onPartition() kmsg.DescribeProducersResponseTopicPartitionActiveProducer {
	req := &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: p.to.name, Partitions: []int32{0}}}}
	return ask[*kmsg.DescribeProducersResponse](p.client, req).Topics[0].Partitions[0].ActiveProducers[0]
}

func (p *transactor) marker(epoch int16, commit bool) int16 {
	req := &kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: p.id, ProducerEpoch: epoch, Committed: commit, CoordinatorEpoch: 1000,
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: p.to.name, Partitions: []int32{0}}},
	}}}
	return ask[*kmsg.WriteTxnMarkersResponse](p.client, req).Markers[0].Topics[0].Partitions[0].ErrorCode
}

func TestAClientCannotPoseAsACoordinator(t *testing.T) {
	t.Parallel()
	p := startFirn(t).dial().newTransactor()
	p.begin("a")
	is(t, kerr.ClusterAuthorizationFailed, p.marker(p.epoch, true))
	is(t, kerr.InvalidProducerEpoch, p.marker(p.epoch+1, false))
	is(t, nil, p.marker(p.epoch, false))
	is(t, nil, p.finish(4, false))
	p.awaitState("CompleteAbort") // the coordinator has not been fenced
}

func TestAnOperatorFindsAndAbortsATransaction(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		p := c.newTransactor()
		is(t, nil, p.init(4, 60_000)) // so that there is an earlier epoch
		p.begin("a")
		is(t, nil, p.put(11, "b"))
		state, seen := p.state(), p.onPartition()
		require.Equal(t, []kmsg.DescribeTransactionsResponseTransactionStateTopic{{Topic: p.to.name, Partitions: []int32{0}}}, state.Topics)
		require.Equal(t, []int64{p.id, 1, -1, 0}, []int64{seen.ProducerID, int64(seen.LastSequence), int64(seen.CoordinatorEpoch), seen.CurrentTxnStartOffset})

		list := func(pattern string, states ...string) (resp *kmsg.ListTransactionsResponse) {
			c.settled(func() int16 {
				resp = ask[*kmsg.ListTransactionsResponse](c, &kmsg.ListTransactionsRequest{Version: 2, StateFilters: states, DurationFilterMillis: -1, TransactionalIDPattern: &pattern})
				return resp.ErrorCode
			})
			return resp
		}
		found := list(p.name[:20]+".*", "Ongoing", "Sleepy")
		require.Equal(t, []kmsg.ListTransactionsResponseTransactionState{{TransactionalID: p.name, ProducerID: p.id, TransactionState: "Ongoing"}}, found.TransactionStates)
		require.Equal(t, []string{"Sleepy"}, found.UnknownStateFilters)
		require.Empty(t, list(p.name[:20]).TransactionStates)
		require.Empty(t, list(p.name, "Empty").TransactionStates)
		is(t, kerr.InvalidRegularExpression, list("(").ErrorCode)

		abort := func(epoch int16) int16 { return p.marker(epoch, false) }
		is(t, kerr.InvalidProducerEpoch, abort(p.epoch-1))
		is(t, nil, abort(p.epoch))
		p.requireAborted(0, 0)
		require.EqualValues(t, -1, p.onPartition().CurrentTxnStartOffset)
	})
}

func TestInternalAndCompactedTopicsRefuseWhatWouldHarmThem(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		c.newTransactor()
		internal, compacted := topic{name: "__transaction_state"}, c.topic(1, "cleanup.policy=compact")
		described := c.named(internal.name)
		require.True(t, described.IsInternal)
		require.Len(t, described.Partitions, 50)
		is(t, kerr.InvalidTopicException, c.produce(produceRequest(9, internal, 0, batchtest.Of("a"))).ErrorCode)
		is(t, kerr.InvalidTopicException, c.deleteRecords(internal, 0, -1).ErrorCode)
		is(t, kerr.InvalidRecord, c.produce(produceRequest(9, compacted, 0, batchtest.Of("no key"))).ErrorCode)
		is(t, kerr.PolicyViolation, c.deleteRecords(compacted, 0, -1).ErrorCode)
	})
}

func TestInternalTopicsCannotBeDeletedOrLoosened(t *testing.T) {
	t.Parallel()
	c := startFirn(t).dial()
	c.newTransactor()
	internal := topic{name: "__transaction_state"}
	is(t, kerr.InvalidTopicException, c.delete(kmsg.DeleteTopicsRequestTopic{Topic: &internal.name}).ErrorCode)
	is(t, kerr.InvalidConfig, c.alter(ofTopic, internal.name, kmsg.IncrementalAlterConfigOpSet, "cleanup.policy", "delete"))
	is(t, kerr.InvalidConfig, c.create(newTopic("__consumer_offsets", 3, "sync.before.ack=false"))[0].ErrorCode)
	c.replaceConfigs(internal)
	c.awaitConfig(internal, "cleanup.policy", "compact", kmsg.ConfigSourceDynamicTopicConfig)
}

func TestAnOpenTransactionOutlivesTheBrokerAndItsDatabase(t *testing.T) {
	t.Parallel()
	node := startFirn(t)
	p := node.dial().newTransactor()
	p.begin("before")
	require.NoError(t, node.Close())
	require.NoError(t, os.RemoveAll(filepath.Join(strings.TrimPrefix(node.settings[0], "log.dirs="), "coordinators")))
	p.client = node.restart()
	require.Zero(t, p.stableOffset())
	is(t, nil, p.put(11, "after"))
	is(t, nil, p.finish(4, true))
	p.awaitState("CompleteCommit")
	require.EqualValues(t, 3, p.stableOffset())
}
