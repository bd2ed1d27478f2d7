package batch_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
)

// FuzzBatch proves that a batch is either refused for a known reason, or reads
// back in a client library as it does here, before and after compaction. A codec
// other than 0 compresses the input's records, so that mutations reach them too.
func FuzzBatch(f *testing.F) {
	records := []batchtest.Record{{Time: 5, Key: "k", Value: "one", Header: "h"}, {Time: 3, Key: "k", Tombstone: true}, {Time: 900, Value: "three"}}
	for codec := range int8(5) {
		f.Add(batchtest.Spec{Records: records, Codec: codec}.Build(), uint8(0))
		f.Add(batchtest.Spec{Records: records, Producer: &batchtest.Producer{ID: 7}, Transactional: true}.Build(), uint8(codec))
	}
	f.Add(batchtest.Spec{Records: records, Codec: int8(batch.Snappy), Edit: func(b *kmsg.RecordBatch) {
		xerial := binary.BigEndian.AppendUint32([]byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01"), uint32(len(b.Records)))
		b.Records = append(xerial, b.Records...)
	}}.Build(), uint8(0))
	f.Add(batchtest.Spec{Records: records, Edit: func(b *kmsg.RecordBatch) {
		// A length padded to six bytes, which no client reads.
		b.Records = slices.Concat([]byte{b.Records[0] | 0x80, 0x80, 0x80, 0x80, 0x80, 0}, b.Records[1:])
	}}.Build(), uint8(0))
	f.Add([]byte(batch.Marker{Commit: true}.Build(1)), uint8(0))

	decoder, compressors := batch.NewDecoder(), []kgo.Compressor{nil}
	for _, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		compressor, err := kgo.DefaultCompressor(codec)
		require.NoError(f, err)
		compressors = append(compressors, compressor)
	}
	filter := batch.NewFilter(decoder)

	f.Fuzz(func(t *testing.T, input []byte, codec uint8) {
		if first, err := batch.First(input); err == nil {
			require.True(t, batch.Intact(first, math.MinInt64))
		}
		if _, err := batch.Parse(input); err != nil {
			requireKnownRefusal(t, err)
		}
		b, err := batch.Parse(mended(input, compressors[int(codec)%len(compressors)]))
		if err == nil {
			_, isMarker := b.Marker()
			err = decoder.Admit(b, batch.Rules{MaxBytes: 1 << 20, MaxBefore: math.MaxInt64, MaxAfter: math.MaxInt64}, 1000)
			require.False(t, isMarker && err == nil, "a client wrote a marker")
		}
		if err != nil {
			requireKnownRefusal(t, err)
			return
		}

		b.Place(100, 0)
		require.True(t, batch.Intact(b, 100))
		var ours, odd []batchtest.Record
		maxTime := batch.NoTime
		require.NoError(t, decoder.Records(b, func(r *batch.Record) bool {
			ours, maxTime = append(ours, batchtest.Record{Offset: r.Offset, Time: r.Time, Value: string(r.Value)}), max(maxTime, r.Time)
			if r.Offset%2 == 1 {
				odd = append(odd, ours[len(ours)-1])
			}
			return true
		}))
		require.Equal(t, batchtest.Read(t, b), ours)
		require.Len(t, ours, int(b.EndOffset()-100))
		require.Equal(t, maxTime, b.MaxTime())

		compacted, err := filter.Apply(b, func(r *batch.Record) bool { return r.Offset%2 == 1 })
		require.NoError(t, err)
		require.Equal(t, odd, batchtest.Read(t, compacted))
	})
}

// mended returns the input with a true length and checksum, and its records compressed unless c is nil.
func mended(input []byte, c kgo.Compressor) batch.Batch {
	const atLength, atLeaderEpoch, atCodec = 8, 12, 22
	b := batch.Batch(bytes.Clone(input))
	if len(b) < batch.HeaderSize {
		return b
	}
	if c != nil {
		records, codec := c.Compress(new(bytes.Buffer), input[batch.HeaderSize:])
		b = append(b[:batch.HeaderSize], records...)
		b[atCodec] = b[atCodec]&^7 | byte(codec)
	}
	binary.BigEndian.PutUint32(b[atLength:], uint32(len(b)-atLeaderEpoch))
	b.Seal()
	return b
}

func requireKnownRefusal(t *testing.T, err error) {
	t.Helper()
	known := []error{batch.ErrCorrupt, batch.ErrInvalid, batch.ErrOldFormat, batch.ErrTooLarge, batch.ErrTimestamp}
	require.True(t, slices.ContainsFunc(known, func(reason error) bool { return errors.Is(err, reason) }), err)
}
