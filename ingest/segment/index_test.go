package segment_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
)

func wantOne(offset int64) batch.Want {
	return batch.Want{From: offset, Until: math.MaxInt64, AtLeastOne: true}
}

// model is one segment as a plain list.
type model struct {
	batches []placed
	stamps  []batch.Stamp
}

type placed struct{ pos, size, end int64 }

// grow appends batches of mixed sizes, whose timestamps drift upward but often step back.
func (m *model) grow(f *fixture, rng *rand.Rand, batches int) {
	for range batches {
		records := batchtest.Records(strings.Repeat("x", []int{10, 2 << 10, 32 << 10}[rng.IntN(3)]), "b", "c")[:1+rng.IntN(3)]
		for i := range records {
			offset := int64(len(m.stamps))
			records[i].Time = offset + rng.Int64N(40)
			m.stamps = append(m.stamps, batch.Stamp{Offset: offset, Time: records[i].Time})
		}
		data := batchtest.Spec{Records: records}.Build()
		m.batches = append(m.batches, placed{f.Active().Info().Size, int64(len(data)), int64(len(m.stamps))})
		require.NoError(f.t, f.tryAppend(data))
	}
}

func (m *model) cut(want batch.Want) (pos, size int64) {
	wanted := m.batches[slices.IndexFunc(m.batches, func(b placed) bool { return b.end > want.From }):]
	for _, b := range wanted {
		if b.end > want.Until || size+b.size > want.MaxBytes && (size > 0 || !want.AtLeastOne) {
			break
		}
		size += b.size
	}
	return wanted[0].pos, size
}

func (m *model) findTime(from, time int64) *batch.Stamp {
	if at := slices.IndexFunc(m.stamps[from:], func(s batch.Stamp) bool { return s.Time >= time }); at >= 0 {
		return &m.stamps[from:][at]
	}
	return nil
}

// check compares lookups with the model. Each must start within slack bytes of its answer.
func (m *model) check(f *fixture, rng *rand.Rand, slack int64) {
	t, end, decoder := f.t, f.end(), batch.NewDecoder()
	view, err := f.Find(0)
	require.NoError(t, err)
	defer view.Close()
	for range 300 {
		want := batch.Want{From: rng.Int64N(end), MaxBytes: rng.Int64N(1 << rng.IntN(24)), AtLeastOne: rng.IntN(2) == 0}
		want.Until = want.From + 1 + rng.Int64N(1<<rng.IntN(12))
		pos, size, _, err := view.Run().Cut(want)
		require.NoError(t, err)
		modelPos, modelSize := m.cut(want)
		require.Equal(t, [2]int64{modelPos, modelSize}, [2]int64{pos, size}, "%+v", want)
		require.LessOrEqual(t, pos-view.Run().Index.BeforeOffset(want.From), slack)

		from, time := want.From*rng.Int64N(2), rng.Int64N(end+60)
		scanner := view.ScanTime(from, time)
		began := scanner.Pos()
		found, err := decoder.FindTime(scanner, from, time)
		require.NoError(t, err)
		require.Equal(t, m.findTime(from, time), found, "time %d from offset %d", time, from)
		if from == 0 && found != nil {
			require.LessOrEqual(t, scanner.Pos()-began, slack)
		}
	}
}

func TestLookupsByOffsetAndTimeAgreeWithAPlainList(t *testing.T) {
	const indexInterval = 32 << 10
	f, m, rng := create(t), &model{}, rand.New(rand.NewPCG(1, 1))
	// The last round has more rows than one read of a search takes.
	for _, batches := range []int{1, 30, 30, 900} {
		m.grow(f, rng, batches)
		save := f.Checkpoint()
		m.grow(f, rng, 10)
		m.check(f, rng, indexInterval)
		require.NoError(t, save())
		m.check(f, rng, indexInterval)
		f = open(t, f.disk.Clone())
		m.check(f, rng, indexInterval)
	}

	for _, ext := range []string{".index", ".timeindex"} {
		edit(t, f.disk, path(0, ext), func(data []byte) []byte {
			for range 30 {
				data[rng.IntN(len(data))] ^= 1
			}
			return data
		})
	}
	m.check(f, rng, unlimited) // damaged rows cost time and nothing else
}
