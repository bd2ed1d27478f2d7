package segment_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/ingest/segment"
)

// serve looks a batch up as a fetch does.
func serve(t *testing.T, log *segment.Log, offset int64) ([]byte, error) {
	view, err := log.Find(offset)
	require.NoError(t, err)
	defer view.Close()
	pos, size, _, err := view.Run().Cut(batch.Want{From: offset, Until: view.End, AtLeastOne: true})
	if err == nil {
		err = view.Check(offset, pos, size, func(int64) int32 { return 3 })
	}
	if err != nil {
		return nil, err
	}
	return view.Span(pos, size).Bytes()
}

func TestNoFlippedBitInAnOldBatchIsServed(t *testing.T) {
	for _, offsets := range [][]int64{{0, 2, 4}, {8, 16, 32}} {
		f, whole := create(t), map[int64][]byte{}
		for _, offset := range offsets {
			b := batch.Batch(batchtest.Of("a", "b"))
			b.Place(offset, 3)
			require.NoError(t, f.Append(b, 1<<20, 0))
			whole[offset] = b
		}
		require.NoError(t, f.Checkpoint()())
		for bit := range 8 * f.Active().Info().Size {
			disk := f.disk.Clone()
			edit(t, disk, path(0, ".log"), func(data []byte) []byte {
				data[bit/8] ^= 1 << (bit % 8)
				return data
			})
			log, refused := open(t, disk).Log, 0
			for offset, want := range whole {
				if got, err := serve(t, log, offset); err != nil {
					require.ErrorIs(t, err, batch.ErrCorrupt)
					refused++
				} else {
					require.Equal(t, want, got, "bit %d", bit)
				}
			}
			require.NotZero(t, refused, "bit %d", bit)
		}
	}
}

func TestBatchesAreVerifiedOnceTheyHaveAged(t *testing.T) {
	f := create(t)
	b := batch.Batch(batchtest.Of("a"))
	b.Place(0, 2) // which is not the epoch that is due
	require.NoError(t, f.Append(b, 1<<20, 0))
	for range 2 {
		_, err := serve(t, f.Log, 0)
		require.NoError(t, err)
		f.Age()
	}
	_, err := serve(t, f.Log, 0)
	require.ErrorIs(t, err, batch.ErrCorrupt)
}
