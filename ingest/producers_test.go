package ingest_test

import (
	"context"
	"math"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/internal/vfs"
)

// sent builds a batch of two records from producer 7. Their timestamps are of 1970.
func sent(epoch int16, sequence int32) []byte {
	return batchtest.Spec{Records: batchtest.Records("a", "b"), Producer: &batchtest.Producer{ID: 7, Epoch: epoch, Sequence: sequence}}.Build()
}

func refuses(t *testing.T, p *ingest.Partition, data []byte, want error) {
	t.Helper()
	end := p.End()
	_, err := p.Append(data)
	require.ErrorIs(t, err, want)
	require.Equal(t, end, p.End())
}

func TestTheLastFiveBatchesOfAProducerGetTheirFirstReceiptAgain(t *testing.T) {
	for _, logAppendTime := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			p, cfg := start(t, vfs.NewMem()).first(), settings()
			cfg.LogAppendTime = logAppendTime
			p.Lead(0, cfg)
			var receipts []ingest.Receipt
			for i := range int32(6) {
				receipts = append(receipts, produce(t, p, sent(0, 2*i)))
				require.Equal(t, logAppendTime, receipts[i].AppendTime != batch.NoTime)
				time.Sleep(time.Second)
			}
			for i := int32(1); i < 6; i++ {
				require.Equal(t, receipts[i], produce(t, p, sent(0, 2*i)))
			}
			refuses(t, p, sent(0, 0), ingest.ErrOutOfOrder)
			require.EqualValues(t, 12, p.End())
		})
	}
}

func TestAProducerMayNotSkipOverlapOrGoBackAnEpoch(t *testing.T) {
	p := start(t, vfs.NewMem()).first()
	produce(t, p, sent(3, 40)) // an unknown producer may start anywhere
	refuses(t, p, sent(3, 44), ingest.ErrOutOfOrder)
	refuses(t, p, sent(3, 41), ingest.ErrOutOfOrder)
	refuses(t, p, sent(2, 42), ingest.ErrProducerEpoch)
	refuses(t, p, sent(4, 42), ingest.ErrOutOfOrder)
	produce(t, p, sent(4, 0))
	refuses(t, p, sent(3, 40), ingest.ErrProducerEpoch)
}

func TestSequenceNumbersWrapToZero(t *testing.T) {
	for first, next := range map[int32]int32{math.MaxInt32 - 1: 0, math.MaxInt32: 1} {
		p := start(t, vfs.NewMem()).first()
		original := produce(t, p, sent(0, first))
		refuses(t, p, sent(0, next+1), ingest.ErrOutOfOrder)
		require.EqualValues(t, 2, produce(t, p, sent(0, next)).Base)
		require.Equal(t, original, produce(t, p, sent(0, first)))
	}
}

func TestARetryWaitsForTheOriginalToBeDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := start(t, vfs.NewMem())
		p := n.first()
		release := n.hold(vfs.OpSync, "")
		write(t, p, sent(0, 0))
		retry := write(t, p, sent(0, 0))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, p.Await(ctx, retry.End), context.DeadlineExceeded)
		require.Zero(t, p.HighWatermark())
		release()
		require.NoError(t, p.Await(t.Context(), retry.End))
		require.Equal(t, []string{"a", "b"}, values(t, n.afterPowerCut().first()))
	})
}

func TestANewProducersSecondBatchCannotOvertakeARefusedFirst(t *testing.T) {
	n := start(t, vfs.NewMem())
	p := n.first()
	n.failOnce(vfs.OpWrite, ".log", syscall.ENOSPC)
	refuses(t, p, sent(0, 0), ingest.ErrStorage)
	refuses(t, p, sent(0, 2), ingest.ErrOutOfOrder)
	produce(t, p, sent(0, 0))
	produce(t, p, sent(0, 2))
}

func TestProducersAndEpochsOutliveTheirSegmentsButNotTheirTopic(t *testing.T) {
	n := start(t, vfs.NewMem())
	p := n.first()
	p.Lead(4, settings())
	original := produce(t, p, sent(0, 0))
	require.NoError(t, p.Roll())
	require.NoError(t, p.DropBefore(p.End()))
	require.Empty(t, values(t, p))

	n = n.afterPowerCut()
	p = n.first()
	require.Equal(t, original, produce(t, p, sent(0, 0)))
	p, err := n.Recreate(labelOf(1, 0), 100, p.State())
	require.NoError(t, err)
	require.EqualValues(t, 100, p.End())

	n = n.afterPowerCut()
	p = n.first()
	require.Equal(t, original, produce(t, p, sent(0, 0)))
	require.Equal(t, ingest.Epochs{{Epoch: 4, Start: 0}}, p.Epochs())
	require.EqualValues(t, 100, produce(t, p, sent(0, 2)).Base)

	require.NoError(t, n.Remove(labelOf(1, 0).ID))
	p = n.lead(labelOf(2, 0))
	produce(t, p, sent(0, 0))
	require.Equal(t, []string{"a", "b"}, values(t, p))
}

func TestAProducerExpiresByTheBrokersClockNotItsRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := start(t, vfs.NewMem())
		p := n.first()
		for i := range int32(2) {
			produce(t, p, sent(0, 2*i))
			time.Sleep(producerExpiry - time.Minute)
			refuses(t, p, sent(0, 50), ingest.ErrOutOfOrder)
		}
		p = n.afterPowerCut().first() // a restart does not make it younger
		time.Sleep(2 * time.Minute)
		produce(t, p, sent(0, 50))
	})
}
