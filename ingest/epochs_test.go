package ingest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/internal/vfs"
)

func TestAnEpochEndsWhereTheNextBegins(t *testing.T) {
	epochs := ingest.Epochs{{Epoch: 2, Start: 10}, {Epoch: 5, Start: 20}, {Epoch: 6, Start: 30}}
	for _, c := range []struct {
		asked int32
		start int64
		epoch int32
		end   int64
	}{
		{-1, 10, -1, -1}, {7, 10, -1, -1},
		{1, 10, 1, 10}, {2, 10, 2, 20}, {4, 10, 2, 20}, {5, 10, 5, 30}, {6, 10, 6, 40},
		{2, 25, 2, 25}, {5, 25, 5, 30}, {5, 40, 5, 40}, // after retention
	} {
		epoch, end := epochs.End(c.asked, c.start, 40)
		require.Equal(t, []any{c.epoch, c.end}, []any{epoch, end}, "%+v", c)
	}
	for offset, want := range map[int64]int32{9: -1, 10: 2, 19: 2, 20: 5, 99: 6} {
		require.Equal(t, want, epochs.At(offset), "offset %d", offset)
	}
	require.EqualValues(t, -1, ingest.Epochs{}.Current())
}

func TestBatchesCarryTheLeadersEpochAndIdleEpochsAreForgotten(t *testing.T) {
	p := start(t, vfs.NewMem()).first()
	p.Lead(1, settings())
	produce(t, p, batchtest.Of("a", "b"))
	p.Lead(1, settings())
	p.Lead(2, settings())
	before := p.Epochs()
	p.Lead(3, settings())
	data := batch.Batch(batchtest.Of("c"))
	produce(t, p, data)

	require.EqualValues(t, 3, data.LeaderEpoch())
	require.Equal(t, ingest.Epochs{{Epoch: 1, Start: 0}, {Epoch: 3, Start: 2}}, p.Epochs())
	require.Equal(t, ingest.Epochs{{Epoch: 1, Start: 0}, {Epoch: 2, Start: 2}}, before, "a history that was handed out does not change")
}
