package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Empty returns a batch without records that ends at end. It lets a consumer
// pass offsets whose records have all been removed.
func Empty(end int64, leaderEpoch int32) Batch {
	b := build(NoTime, Producer{-1, -1}, 0, func(func(key, value []byte) bool) {})
	binary.BigEndian.PutUint32(b[atLastDelta:], 0)
	b.Place(end-1, leaderEpoch)
	b.Seal()
	return b
}

// Filter takes records out of batches. It is not safe for concurrent use.
type Filter struct {
	decoder *Decoder
	kept    []byte
	gzip    *gzip.Writer
	lz4     *lz4.Writer
	zstd    *zstd.Encoder
}

// NewFilter returns a Filter, which needs no closing.
func NewFilter(d *Decoder) *Filter { return &Filter{decoder: d} }

// Apply returns b with the records that keep accepts, or nil if there are none.
// They stay byte for byte, and the batch keeps its codec, its producer and its
// range of offsets, from which sequence numbers are counted.
func (f *Filter) Apply(b Batch, keep func(*Record) bool) (Batch, error) {
	var count int32
	maxTime := NoTime
	f.kept = f.kept[:0]
	err := f.decoder.Records(b, func(r *Record) bool {
		if keep(r) {
			f.kept, count, maxTime = append(f.kept, r.encoded...), count+1, max(maxTime, r.Time)
		}
		return true
	})
	switch {
	case err != nil || count == 0:
		return nil, err
	case count == b.Count():
		return b, nil
	}
	out, err := f.compress(bytes.Clone(b[:HeaderSize]), b.Codec())
	if err != nil {
		return nil, fmt.Errorf("compressing the batch at offset %d: %w", b.BaseOffset(), err)
	}
	binary.BigEndian.PutUint32(out[atLength:], uint32(len(out)-atLeaderEpoch))
	binary.BigEndian.PutUint64(out[atMaxTime:], uint64(maxTime))
	binary.BigEndian.PutUint32(out[atCount:], uint32(count))
	out.Seal()
	return out, nil
}

// compress appends the kept records to header.
func (f *Filter) compress(header []byte, codec Codec) (_ Batch, err error) {
	switch codec {
	case Gzip:
		if f.gzip == nil {
			f.gzip = gzip.NewWriter(nil)
		}
		return f.stream(header, f.gzip)
	case Snappy:
		return append(header, snappy.Encode(nil, f.kept)...), nil
	case LZ4:
		if f.lz4 == nil {
			// The frame that Java writes: independent blocks of 64 KiB, and no checksum of its own.
			f.lz4 = lz4.NewWriter(nil)
			if err := f.lz4.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)); err != nil {
				return nil, err
			}
		}
		return f.stream(header, f.lz4)
	case Zstd:
		if f.zstd == nil {
			if f.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20)); err != nil {
				return nil, err
			}
		}
		return f.zstd.EncodeAll(f.kept, header), nil
	default:
		return append(header, f.kept...), nil
	}
}

type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

func (f *Filter) stream(header []byte, c compressor) (Batch, error) {
	out := bytes.NewBuffer(header)
	c.Reset(out)
	_, err := c.Write(f.kept)
	err = errors.Join(err, c.Close())
	return out.Bytes(), err
}
