package batch_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
)

const now = 1_000_000

func rules() batch.Rules {
	return batch.Rules{MaxBytes: 1 << 20, MaxBefore: math.MaxInt64, MaxAfter: 1000}
}

func admit(data []byte, rules batch.Rules) error {
	b, err := batch.Parse(data)
	if err != nil {
		return err
	}
	return batch.NewDecoder().Admit(b, rules, now)
}

func edited(codec batch.Codec, edit func(*kmsg.RecordBatch)) []byte {
	records := []batchtest.Record{{Time: 5, Value: "a"}, {Time: 9, Value: "b"}, {Time: 7, Value: "c"}}
	return batchtest.Spec{Records: records, Codec: int8(codec), Edit: edit}.Build()
}

func TestAGoodBatchIsAdmittedUnchangedInEveryCodec(t *testing.T) {
	batches := [][]byte{edited(batch.None, func(b *kmsg.RecordBatch) {
		b.Attributes, b.Records = int16(batch.Snappy), xerial.Encode(nil, b.Records)
	})}
	for codec := range batch.Zstd + 1 {
		batches = append(batches, edited(codec, nil))
	}
	for _, data := range batches {
		sent := slices.Clone(data)
		require.NoError(t, admit(data, rules()))
		require.Equal(t, sent, data)
	}
}

func TestAMissingMaxTimestampIsComputedInEveryCodec(t *testing.T) {
	for codec := range batch.Zstd + 1 {
		data := edited(codec, func(b *kmsg.RecordBatch) { b.MaxTimestamp = -1 })
		require.NoError(t, admit(data, rules()))
		require.Equal(t, edited(codec, nil), data)
	}
}

func TestLogAppendTimeReplacesTheProducersTimestamps(t *testing.T) {
	r := rules()
	r.LogAppendTime = true
	data := batchtest.Spec{Records: []batchtest.Record{{Time: now * 2, Value: "a"}}}.Build()
	require.NoError(t, admit(data, r))
	require.Equal(t, []batchtest.Record{{Time: now, Value: "a"}}, batchtest.Read(t, data))
}

func TestBadBatchesAreRefusedByKind(t *testing.T) {
	good := edited(batch.None, nil)
	plain := func(edit func(*kmsg.RecordBatch)) []byte { return edited(batch.None, edit) }
	flipped := slices.Clone(good)
	flipped[len(flipped)-2] ^= 1
	for name, c := range map[string]struct {
		data []byte
		want error
	}{
		"empty":            {nil, batch.ErrInvalid},
		"cut short":        {good[:len(good)-1], batch.ErrInvalid},
		"two batches":      {slices.Concat(good, good), batch.ErrInvalid},
		"flipped bit":      {flipped, batch.ErrCorrupt},
		"format v1":        {plain(func(b *kmsg.RecordBatch) { b.Magic = 1 }), batch.ErrOldFormat},
		"format v3":        {plain(func(b *kmsg.RecordBatch) { b.Magic = 3 }), batch.ErrCorrupt},
		"base offset":      {plain(func(b *kmsg.RecordBatch) { b.FirstOffset = 4 }), batch.ErrInvalid},
		"control":          {plain(func(b *kmsg.RecordBatch) { b.Attributes = 0x20 }), batch.ErrInvalid},
		"unknown codec":    {plain(func(b *kmsg.RecordBatch) { b.Attributes = 6 }), batch.ErrInvalid},
		"not gzip":         {plain(func(b *kmsg.RecordBatch) { b.Attributes = 1 }), batch.ErrInvalid},
		"linked lz4":       {edited(batch.LZ4, func(b *kmsg.RecordBatch) { b.Records[4] &^= 0x20 }), batch.ErrInvalid},
		"no sequence":      {plain(func(b *kmsg.RecordBatch) { b.ProducerID = 1 }), batch.ErrInvalid},
		"too few records":  {plain(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 4, 3 }), batch.ErrInvalid},
		"too many records": {plain(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 2, 1 }), batch.ErrInvalid},
		"wrong last delta": {plain(func(b *kmsg.RecordBatch) { b.LastOffsetDelta = 9 }), batch.ErrInvalid},
		"from the future":  {plain(func(b *kmsg.RecordBatch) { b.FirstTimestamp = now + 997 }), batch.ErrTimestamp},
		"oversized":        {batchtest.Of(strings.Repeat("x", 1<<20)), batch.ErrTooLarge},
	} {
		require.ErrorIs(t, admit(c.data, rules()), c.want, name)
	}
}

func TestABatchThatInflatesPastTheLimitIsRefused(t *testing.T) {
	r := rules()
	r.MaxBytes = 16 << 20
	records := batchtest.Records(strings.Repeat("0", batch.MaxInflated))
	for codec := batch.Gzip; codec <= batch.Zstd; codec++ {
		err := admit(batchtest.Spec{Records: records, Codec: int8(codec)}.Build(), r)
		require.ErrorIs(t, err, batch.ErrTooLarge)
		require.ErrorContains(t, err, "decompress")
	}
}

func TestWhateverIsAdmittedCanBeReadByAClient(t *testing.T) {
	rng, admitted := rand.New(rand.NewPCG(1, 2)), 0
	for range 5000 {
		data := edited(batch.None, func(b *kmsg.RecordBatch) {
			for range 1 + rng.IntN(2) {
				b.Records[rng.IntN(len(b.Records))] = byte(rng.IntN(256))
			}
		})
		if admit(data, rules()) == nil {
			admitted++
			require.Len(t, batchtest.Read(t, data), 3)
		}
	}
	require.Positive(t, admitted)
}

func TestBatchesWithALostStretchAreNotIntact(t *testing.T) {
	first, second := batch.Batch(batchtest.Of("a", "b")), batch.Batch(batchtest.Of("c"))
	first.Place(300, 1)
	second.Place(302, 1)
	data := slices.Concat(first, second)
	require.True(t, batch.Intact(data, 300))
	require.False(t, batch.Intact(data[:len(data)-1], 300))
	for at := range data {
		for _, lost := range [][2]int{{0, at}, {at, len(data)}, {min(len(first), at), at}} {
			zeroed := slices.Clone(data)
			clear(zeroed[lost[0]:lost[1]])
			require.Equal(t, slices.Equal(zeroed, data), batch.Intact(zeroed, 300), "bytes %v", lost)
		}
	}
}

type noIndex struct{}

func (noIndex) BeforeOffset(int64) int64 { return 0 }
func (noIndex) BeforePos(int64) int64    { return 0 }

func TestCutReturnsWholeBatchesWithinTheLimits(t *testing.T) {
	var log []byte
	for i := range int64(4) {
		b := batch.Batch(batchtest.Of("a", "b"))
		b.Place(2*i, 0)
		log = append(log, b...)
	}
	one := int64(len(log) / 4)
	run := batch.Run{File: bytes.NewReader(log), Size: 4 * one, EndOffset: 8, Index: noIndex{}}
	for _, c := range []struct {
		want         batch.Want
		first, count int64
		more         bool
	}{
		{batch.Want{From: 0, Until: 8, MaxBytes: 9 * one}, 0, 4, false},
		{batch.Want{From: 3, Until: 9, MaxBytes: 9 * one}, 1, 3, true},
		{batch.Want{From: 0, Until: 4, MaxBytes: 2 * one}, 0, 2, false},
		{batch.Want{From: 0, Until: 8, MaxBytes: 2*one - 1}, 0, 1, true},
		{batch.Want{From: 2, Until: 8, MaxBytes: 1}, 1, 0, true},
		{batch.Want{From: 2, Until: 8, MaxBytes: 1, AtLeastOne: true}, 1, 1, true},
	} {
		pos, size, more, err := run.Cut(c.want)
		require.NoError(t, err)
		require.Equal(t, []any{c.first * one, c.count * one, c.more}, []any{pos, size, more}, "%+v", c.want)
	}
}

func TestANumberWithMoreBitsThanItsTypeIsRefused(t *testing.T) {
	for _, c := range []struct {
		time, offset string
		ok           bool
	}{
		{"\x00", "\x80\x80\x80\x80\x00", true},
		{"\x00", "\x80\x80\x80\x80\x10", false},
		{"\x00", "\x80\x80\x80\x80\x80\x00", false},
		{strings.Repeat("\x80", 9) + "\x00", "\x00", true},
		{strings.Repeat("\x80", 9) + "\x02", "\x00", false},
		{strings.Repeat("\x80", 10) + "\x00", "\x00", false},
	} {
		record := "\x00" + c.time + c.offset + "\x01\x01\x00" // with no key, value or header
		data := edited(batch.None, func(b *kmsg.RecordBatch) {
			b.NumRecords, b.LastOffsetDelta, b.Records = 1, 0, append([]byte{byte(2 * len(record))}, record...)
		})
		require.Equal(t, c.ok, admit(data, rules()) == nil, "%q", record)
	}
}

func admitter(t testing.TB) (admit func(), bytes int64) {
	data, decoder := batchtest.Full(), batch.NewDecoder()
	return func() {
		if err := decoder.Admit(data, rules(), now); err != nil {
			t.Fatal(err)
		}
	}, int64(len(data))
}

func TestAdmittingAllocatesNothingForARecord(t *testing.T) {
	admit, _ := admitter(t)
	require.LessOrEqual(t, testing.AllocsPerRun(100, admit), 1.0)
}

func BenchmarkAdmit(b *testing.B) {
	admit, bytes := admitter(b)
	b.SetBytes(bytes)
	b.ReportAllocs()
	for b.Loop() {
		admit()
	}
}
