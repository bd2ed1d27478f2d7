package batch_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
)

func TestAFilteredBatchKeepsItsOffsetsTimesCodecAndProducer(t *testing.T) {
	decoder := batch.NewDecoder()
	filter, large := batch.NewFilter(decoder), strings.Repeat("several blocks ", 10_000)
	for codec := range int8(5) {
		for _, appendTime := range []int16{0, 8} {
			b := batch.Batch(batchtest.Spec{
				Records: []batchtest.Record{{Time: 5}, {Time: 3, Value: large}, {Time: 4, Value: "b"}, {Time: 9}},
				Codec:   codec, Producer: &batchtest.Producer{ID: 7, Sequence: 40},
				Edit: func(b *kmsg.RecordBatch) { b.Attributes |= appendTime },
			}.Build())
			b.Place(100, 2)
			want := batchtest.Read(t, b)[1:3]
			out, err := filter.Apply(b, func(r *batch.Record) bool { return len(r.Value) > 0 })
			require.NoError(t, err)
			require.Equal(t, want, batchtest.Read(t, out))
			require.Equal(t,
				[]any{b.EndOffset(), b.LeaderEpoch(), b.Codec(), b.Producer(), b.BaseSequence(), want[1].Time},
				[]any{out.EndOffset(), out.LeaderEpoch(), out.Codec(), out.Producer(), out.BaseSequence(), out.MaxTime()})

			out, err = filter.Apply(out, func(*batch.Record) bool { return false })
			require.NoError(t, err)
			require.Nil(t, out)
		}
	}
}
