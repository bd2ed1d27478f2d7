package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"weak"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Codec is a batch's compression.
type Codec int8

// The codecs, as Kafka numbers them.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

const (
	// MaxInflated bounds the records of one batch after decompression.
	MaxInflated = 128 << 20
	// maxOrdinary bounds those of nearly all batches.
	maxOrdinary = 8 << 20
	// largeBufferBytes leaves room for the block that passes the limit.
	largeBufferBytes = MaxInflated + 1<<20
)

// Decoder reads the records of batches and is safe for concurrent use. It
// decompresses one ordinary batch per processor at a time, and one larger batch.
// That bounds its memory, and keeps a flood of large ones from holding up the rest.
type Decoder struct {
	ordinary, large chan *workspace
}

// NewDecoder returns a Decoder, which needs no closing.
func NewDecoder() *Decoder {
	return &Decoder{workspaces(runtime.GOMAXPROCS(0), maxOrdinary), workspaces(1, MaxInflated)}
}

func workspaces(n, limit int) chan *workspace {
	idle := make(chan *workspace, n)
	for range n {
		idle <- &workspace{limit: limit, lz4: lz4.NewReader(nil)}
	}
	return idle
}

// inflate passes b's uncompressed records to use.
func (d *Decoder) inflate(b Batch, use func([]byte) error) error {
	if b.Codec() == None {
		return use(b[HeaderSize:])
	}
	for _, idle := range []chan *workspace{d.ordinary, d.large} {
		if fits, err := inflateIn(idle, b, use); fits {
			return err
		}
	}
	return fmt.Errorf("%w: its records decompress to more than %d bytes", ErrTooLarge, MaxInflated)
}

func inflateIn(idle chan *workspace, b Batch, use func([]byte) error) (fits bool, _ error) {
	w := <-idle
	defer func() { idle <- w }()
	if w.limit > maxOrdinary {
		// Growing by steps would take three times the memory. The collector may have it back between uses.
		buffer := w.spare.Value()
		if buffer == nil {
			buffer = new([largeBufferBytes]byte)
			w.spare = weak.Make(buffer)
		}
		w.out = buffer[:]
		defer func() { w.out = nil }()
	}
	w.out = w.out[:0]
	switch err := w.decompress(b.Codec(), b[HeaderSize:]); {
	case errors.Is(err, ErrTooLarge), errors.Is(err, zstd.ErrDecoderSizeExceeded), errors.Is(err, zstd.ErrWindowSizeExceeded):
		return false, nil
	case err != nil:
		return true, fmt.Errorf("%w: cannot decompress its records: %w", ErrInvalid, err)
	}
	return true, use(w.out)
}

// workspace is the reusable state of one decompression.
type workspace struct {
	limit int
	spare weak.Pointer[[largeBufferBytes]byte]
	out   []byte
	gzip  gzip.Reader
	lz4   *lz4.Reader
	zstd  *zstd.Decoder
}

func (w *workspace) decompress(codec Codec, src []byte) (err error) {
	switch codec {
	case Gzip:
		if err := w.gzip.Reset(bytes.NewReader(src)); err != nil {
			return err
		}
		return w.drain(&w.gzip)
	case Snappy:
		return w.snappy(src)
	case LZ4:
		// Java cannot read linked blocks, so such a batch would stop its consumers for good.
		const atFlags, independentBlocks = 4, 0x20
		if len(src) > atFlags && src[atFlags]&independentBlocks == 0 {
			return errors.New("lz4 blocks must be independent")
		}
		w.lz4.Reset(bytes.NewReader(src))
		return w.drain(w.lz4)
	case Zstd:
		if w.zstd == nil {
			w.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(w.limit)))
			if err != nil {
				return err
			}
		}
		w.out, err = w.zstd.DecodeAll(src, w.out)
		return err
	default:
		return fmt.Errorf("unknown codec %d", codec)
	}
}

func (w *workspace) drain(r io.Reader) error {
	out := bytes.NewBuffer(w.out)
	n, err := out.ReadFrom(io.LimitReader(r, int64(w.limit)+1))
	w.out = out.Bytes()
	if n > int64(w.limit) {
		return ErrTooLarge
	}
	return err
}

// snappy reads a bare block, or the blocks of the xerial framing that Java writes.
func (w *workspace) snappy(src []byte) error {
	const xerialMagic, xerialHeaderSize = "\x82SNAPPY\x00", 16
	if len(src) < xerialHeaderSize || string(src[:len(xerialMagic)]) != xerialMagic {
		return w.snappyBlock(src)
	}
	for src = src[xerialHeaderSize:]; len(src) > 0; {
		if len(src) < 4 || int64(binary.BigEndian.Uint32(src)) > int64(len(src)-4) {
			return io.ErrUnexpectedEOF
		}
		end := 4 + binary.BigEndian.Uint32(src)
		if err := w.snappyBlock(src[4:end]); err != nil {
			return err
		}
		src = src[end:]
	}
	return nil
}

func (w *workspace) snappyBlock(block []byte) error {
	n, err := snappy.DecodedLen(block)
	if err != nil {
		return err
	}
	start := len(w.out)
	if start+n > w.limit {
		return ErrTooLarge
	}
	w.out = slices.Grow(w.out, n)[:start+n]
	_, err = snappy.DecodeStrict(w.out[start:], block)
	return err
}
