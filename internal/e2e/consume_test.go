package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// begin writes a value to topic t in a transaction, and returns the function that ends it.
func (s shell) begin(value string) func(kgo.TransactionEndTry) {
	producer := connect(s.T, s.firn, kgo.TransactionalID(value), kgo.TransactionTimeout(patience), kgo.DefaultProduceTopic("t"))
	require.NoError(s, producer.BeginTransaction())
	require.NoError(s, producer.ProduceSync(deadline(s.T), kgo.StringRecord(value)).FirstErr())
	return func(commit kgo.TransactionEndTry) {
		require.NoError(s, producer.EndTransaction(deadline(s.T), commit))
	}
}

func TestConsumePrintsOnlyCommittedRecordsAndFindsTheirEnd(t *testing.T) {
	s := newShell(t)
	s.ok("produce t", "plain")
	s.begin("committed")(kgo.TryCommit)
	abort := s.begin("aborted")
	commit := s.begin("late")
	abort(kgo.TryAbort)
	// The readable log ends in an aborted record whose marker is behind an open transaction.
	until(t, "the commit shows", func() bool { return s.words("consume t --exit") == "plain committed" })
	require.Equal(t, "plain committed", s.words("consume t --exit --group g"))
	require.Equal(t, "plain committed aborted late", s.words("consume t --exit --uncommitted"))

	commit(kgo.TryCommit)
	until(t, "the log ends in two markers", func() bool { return s.words("consume t --exit") == "plain committed late" })
	require.Equal(t, "late", s.words("consume t --exit --group g"))
	require.Zero(t, s.describe("g").Lag)
}

func TestConsumeFindsTheEndOfALogThatEndsInACompactedGap(t *testing.T) {
	s := newShell(t)
	s.ok("topic create t --config cleanup.policy=compact --config segment.ms=1 --config delete.retention.ms=0 --config min.cleanable.dirty.ratio=0 --config max.compaction.lag.ms=1")
	producer := connect(t, s.firn, kgo.DefaultProduceTopic("t"))
	for _, r := range []*kgo.Record{kgo.KeyStringRecord("a", "kept"), kgo.KeyStringRecord("b", "deleted"), {Key: []byte("b")}} {
		require.NoError(t, producer.ProduceSync(deadline(t), r).FirstErr())
	}
	until(t, "the tombstone is gone", func() bool { return s.ok("consume t --exit") == "kept\n" })
	require.Empty(t, s.ok("consume t --exit --offset 1"))
	require.Equal(t, "kept\n", s.ok("consume t --exit --group g"))
}

func TestTheLastRecordsAreFoundBehindAbortedOnes(t *testing.T) {
	t.Parallel()
	firn := start(t)
	producer := connect(t, firn, kgo.TransactionalID("writer"), kgo.DefaultProduceTopic("t"), kgo.AllowAutoTopicCreation())
	for _, values := range []string{"a b", "x x x x x x x x x", "c", "x x x x x"} {
		require.NoError(t, producer.BeginTransaction())
		for value := range strings.FieldsSeq(values) {
			require.NoError(t, producer.ProduceSync(deadline(t), kgo.StringRecord(value)).FirstErr())
		}
		require.NoError(t, producer.EndTransaction(deadline(t), values[0] != 'x'))
	}
	out, err := run(t, "", "consume", "t", "-n", "2", "--brokers", firn.Addr)
	require.NoError(t, err, out)
	require.Equal(t, "b\nc\n", out)
}
