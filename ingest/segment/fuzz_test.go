package segment_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/ingest/segment"
	"firn/internal/vfs"
)

const indexRow = 16

// FuzzLocalIndex opens a segment with any bytes as one of its indexes. Damage must
// change no answer. A false row with a true checksum may fail a lookup or make it
// land late, but must never yield anything other than whole batches.
func FuzzLocalIndex(f *testing.F) {
	const batches = 5
	disk := vfs.NewMem()
	require.NoError(f, vfs.MkdirAll(disk, dir))
	require.NoError(f, segment.Create(disk, dir, 0, nil))
	log, err := tryOpen(disk, &tally{})
	require.NoError(f, err)
	var m model
	for offset := range int64(batches) {
		b := batch.Batch(batchtest.Spec{Records: []batchtest.Record{{Time: 10 * offset, Value: string(make([]byte, 32<<10))}}}.Build())
		b.Place(offset, 0)
		m.batches = append(m.batches, placed{log.Active().Info().Size, b.Size(), offset + 1})
		m.stamps = append(m.stamps, batch.Stamp{Offset: offset, Time: 10 * offset})
		require.NoError(f, log.Append(b, unlimited, 1))
	}
	require.NoError(f, log.Checkpoint()())
	log.Close()

	paths, written := map[bool]string{false: path(0, ".index"), true: path(0, ".timeindex")}, map[bool][]byte{}
	for byTime, path := range paths {
		written[byTime], err = vfs.ReadFile(disk, path)
		require.NoError(f, err)
		require.Len(f, written[byTime], batches*indexRow)
		f.Add(written[byTime], byTime, false)
		f.Add(written[byTime][:2*indexRow], byTime, false)
		f.Add(flipMiddle(bytes.Clone(written[byTime])), byTime, false)
		f.Add(flipMiddle(bytes.Clone(written[byTime])), byTime, true)
	}

	decoder := batch.NewDecoder()
	f.Fuzz(func(t *testing.T, input []byte, byTime, mend bool) {
		data, honest := bytes.Clone(input), true
		for at := indexRow; at+indexRow <= len(data); at += indexRow {
			row := data[at : at+indexRow]
			sum := batch.Checksum(0, row[:12])
			if mend {
				binary.BigEndian.PutUint32(row[12:], sum)
			}
			honest = honest && (binary.BigEndian.Uint32(row[12:]) != sum || bytes.Contains(written[byTime], row))
		}
		changed := disk.Clone()
		require.NoError(t, vfs.WriteFile(changed, paths[byTime], data))
		view, err := open(t, changed).Find(0)
		require.NoError(t, err)
		defer view.Close()

		for offset := range int64(batches) {
			want := batch.Want{From: offset, Until: math.MaxInt64, MaxBytes: 80 << 10}
			pos, size, _, cutErr := view.Run().Cut(want)
			found, findErr := decoder.FindTime(view.ScanTime(0, 10*offset), 0, 10*offset)
			if honest {
				require.NoError(t, cutErr)
				require.NoError(t, findErr)
				modelPos, modelSize := m.cut(want)
				require.Equal(t, [2]int64{modelPos, modelSize}, [2]int64{pos, size})
				require.Equal(t, m.findTime(0, 10*offset), found)
			}
			if cutErr == nil {
				require.True(t, slices.ContainsFunc(m.batches[offset:], func(b placed) bool { return b.pos == pos }), "starts at %d", pos)
				require.True(t, slices.ContainsFunc(m.batches, func(b placed) bool { return b.pos+b.size == pos+size }), "ends at %d", pos+size)
			}
			if found != nil {
				require.Contains(t, m.stamps[offset:], *found)
			}
		}
	})
}
