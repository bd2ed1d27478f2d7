// Package batchtest builds and takes apart record batches for tests. It uses a
// client library's encoders, so it shares no mistakes with package batch.
package batchtest

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Record is a record as a test sees it. Offset is ignored on the way in.
type Record struct {
	Offset, Time int64
	Value        string
	// The rest are for Build only. An empty Key is null, and a Header is named "h".
	Key, Header string
	Tombstone   bool
}

// Producer identifies an idempotent producer's batch.
type Producer struct {
	ID       int64
	Epoch    int16
	Sequence int32
}

// Spec describes a batch.
type Spec struct {
	Records  []Record
	Codec    int8
	Producer *Producer
	// Transactional needs a Producer.
	Transactional bool
	// Edit may change the batch before its length and checksum are set.
	Edit func(*kmsg.RecordBatch)
}

// Of builds a plain batch with the given values and the timestamp 1.
func Of(values ...string) []byte { return Spec{Records: Records(values...)}.Build() }

// Full returns about 16 KiB of 100-byte values, as a busy producer sends them.
func Full() []byte { return Of(slices.Repeat([]string{strings.Repeat("x", 100)}, 150)...) }

// Records returns a record with the timestamp 1 for each value.
func Records(values ...string) []Record {
	records := make([]Record, len(values))
	for i, value := range values {
		records[i] = Record{Time: 1, Value: value}
	}
	return records
}

// Build encodes the batch as a producer would send it.
func (s Spec) Build() []byte {
	b := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, Attributes: int16(s.Codec),
		LastOffsetDelta: int32(len(s.Records) - 1), NumRecords: int32(len(s.Records)),
		FirstTimestamp: s.Records[0].Time, MaxTimestamp: -1,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	if p := s.Producer; p != nil {
		b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.ID, p.Epoch, p.Sequence
	}
	if s.Transactional {
		b.Attributes |= 0x10
	}
	for i, r := range s.Records {
		record := kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: r.Time - b.FirstTimestamp, Value: []byte(r.Value)}
		if r.Key != "" {
			record.Key = []byte(r.Key)
		}
		if r.Header != "" {
			record.Headers = []kmsg.Header{{Key: "h", Value: []byte(r.Header)}}
		}
		if r.Tombstone {
			record.Value = nil
		}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		b.Records = record.AppendTo(b.Records)
		b.MaxTimestamp = max(b.MaxTimestamp, r.Time)
	}
	if s.Codec != 0 {
		codecs := []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
		compressor, err := kgo.DefaultCompressor(codecs[s.Codec-1])
		if err != nil {
			panic(err)
		}
		b.Records, _ = compressor.Compress(new(bytes.Buffer), b.Records)
	}
	if s.Edit != nil {
		s.Edit(&b)
	}
	data := b.AppendTo(nil)
	binary.BigEndian.PutUint32(data[8:], uint32(len(data)-12))
	binary.BigEndian.PutUint32(data[17:], checksum(data))
	return data
}

func checksum(batch []byte) uint32 {
	return crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli))
}

// Read returns the records of whole, intact batches, and fails the test on any other.
func Read(t testing.TB, data []byte) (records []Record) {
	t.Helper()
	for len(data) > 0 {
		var b kmsg.RecordBatch
		require.NoError(t, b.ReadFrom(data))
		size := 12 + int(b.Length)
		require.Equal(t, uint32(b.CRC), checksum(data[:size]), "checksum of the batch at offset %d", b.FirstOffset)
		data = data[size:]
		raw := b.Records
		if codec := b.Attributes & 7; codec != 0 {
			var err error
			raw, err = kgo.DefaultDecompressor().Decompress(raw, kgo.CompressionCodecType(codec))
			require.NoError(t, err)
		}
		for range b.NumRecords {
			var r kmsg.Record
			require.NoError(t, r.ReadFrom(raw))
			length, n := binary.Varint(raw)
			raw = raw[n+int(length):]
			record := Record{Offset: b.FirstOffset + int64(r.OffsetDelta), Time: b.FirstTimestamp + r.TimestampDelta64, Value: string(r.Value)}
			if b.Attributes&8 != 0 {
				record.Time = b.MaxTimestamp
			}
			records = append(records, record)
		}
	}
	return records
}
