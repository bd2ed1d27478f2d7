package tiering

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"sort"

	"github.com/google/uuid"

	"firn/ingest/batch"
	"firn/internal/envelope"
	"firn/tiering/bucket"
)

const (
	// blockBytes is the least size of a block, which is what a time lookup downloads.
	blockBytes = 64 << 10
	// DefaultChunkBytes is the least size of a chunk, which is what a fetch downloads.
	DefaultChunkBytes = 8 << 20
)

func indexFormat() envelope.Format { return envelope.Format{Magic: "FIRNSIDX", Version: 1} }

// index describes a .log object. A block is a run of whole batches and a chunk
// a run of whole blocks, so no fetch needs two chunks for one batch.
type index struct {
	indexHeader
	blocks []block
	chunks []chunk
	// aborts holds every aborted transaction that has records in the segment or is
	// open at its end, wherever its marker is. So a read needs no other index.
	aborts []batch.Abort
}

type indexHeader struct {
	Topic     string    `json:"topic"`
	TopicID   uuid.UUID `json:"topic_id"`
	Partition int32     `json:"partition"`
	Base      int64     `json:"base"`
	End       int64     `json:"end"`
	Size      int64     `json:"size"`
	MaxTime   int64     `json:"max_time"`
	// State is the partition's leader epochs and producers at End.
	State json.RawMessage `json:"state,omitempty"`
}

type block struct {
	// Offset is the end of the block before, so an offset in a gap leads to the batch that follows it.
	Offset  int64
	MaxTime int64
	Pos     uint32
}

type chunk struct {
	Block uint32 // the first
	CRC   uint32
}

// buildIndex reads the segment for the offsets from base up to end and verifies
// every batch, so that damage on local disk never replaces good data in the bucket.
func (l *Log) buildIndex(body bucket.Body, base, end int64, gaps bool) (*index, error) {
	x := &index{indexHeader: indexHeader{
		Topic: l.label.TopicName, TopicID: l.label.Topic, Partition: l.label.Partition,
		Base: base, End: base, Size: body.Size, MaxTime: batch.NoTime,
	}}
	var blockPos, chunkPos int64
	scanner := batch.NewScanner(body, 0, body.Size, batch.Stream)
	for scanner.Next() {
		b, err := scanner.Batch()
		if err != nil {
			return nil, err
		}
		pos := scanner.Pos()
		if err := b.Follows(x.End, gaps); err != nil {
			return nil, fmt.Errorf("at byte %d: %w", pos, err)
		}
		if pos == 0 || pos-chunkPos >= l.store.ChunkBytes {
			x.chunks, chunkPos = append(x.chunks, chunk{Block: uint32(len(x.blocks))}), pos
		}
		if pos == chunkPos || pos-blockPos >= blockBytes {
			x.blocks, blockPos = append(x.blocks, block{x.End, batch.NoTime, uint32(pos)}), pos
		}
		block, chunk := &x.blocks[len(x.blocks)-1], &x.chunks[len(x.chunks)-1]
		block.MaxTime = max(block.MaxTime, b.MaxTime())
		chunk.CRC = batch.Checksum(chunk.CRC, b)
		x.End, x.MaxTime = b.EndOffset(), max(x.MaxTime, b.MaxTime())
	}
	if scanner.Err() == nil && x.End != end {
		return nil, fmt.Errorf("%w: the batches end at offset %d, not %d", batch.ErrCorrupt, x.End, end)
	}
	return x, scanner.Err()
}

// encode lays out four counts, the header as JSON, the blocks, the chunks and the aborts.
func (x *index) encode() ([]byte, error) {
	header, err := json.Marshal(x.indexHeader)
	var payload []byte
	counts := []uint32{uint32(len(header)), uint32(len(x.blocks)), uint32(len(x.chunks)), uint32(len(x.aborts))}
	for _, part := range []any{counts, header, x.blocks, x.chunks, x.aborts} {
		if err == nil {
			payload, err = binary.Append(payload, binary.BigEndian, part)
		}
	}
	return indexFormat().Wrap(payload), err
}

func decodeIndex(data []byte) (*index, error) {
	payload, err := indexFormat().Unwrap(data)
	if err != nil {
		return nil, err
	}
	in := bytes.NewReader(payload)
	var n struct{ Header, Blocks, Chunks, Aborts uint32 }
	err = binary.Read(in, binary.BigEndian, &n)
	size := int(n.Header) + int(n.Blocks)*binary.Size(block{}) + int(n.Chunks)*binary.Size(chunk{}) + int(n.Aborts)*binary.Size(batch.Abort{})
	if err != nil || size != in.Len() || n.Chunks == 0 {
		return nil, fmt.Errorf("%w: its counts do not match its size", envelope.ErrDamaged)
	}
	x := &index{blocks: make([]block, n.Blocks), chunks: make([]chunk, n.Chunks), aborts: make([]batch.Abort, n.Aborts)}
	header := make([]byte, n.Header)
	for _, part := range []any{header, x.blocks, x.chunks, x.aborts} {
		if err := binary.Read(in, binary.BigEndian, part); err != nil {
			return nil, err
		}
	}
	if err := json.Unmarshal(header, &x.indexHeader); err != nil {
		return nil, fmt.Errorf("%w: its header: %w", envelope.ErrDamaged, err)
	}
	if !x.divides() {
		return nil, fmt.Errorf("%w: its blocks and chunks do not divide the object", envelope.ErrDamaged)
	}
	return x, nil
}

// divides reports whether the blocks, and the chunks, cover the object in order.
// Readers take positions and sizes from them unchecked.
func (x *index) divides() bool {
	if pos, offset := x.bound(0); pos != 0 || offset != x.Base || x.chunks[0].Block != 0 || x.Size > math.MaxUint32 {
		return false
	}
	for n, b := range x.blocks {
		if pos, offset := x.bound(n + 1); pos <= int64(b.Pos) || offset < b.Offset {
			return false
		}
	}
	for n, c := range x.chunks {
		if int(c.Block) >= len(x.blocks) || n > 0 && c.Block <= x.chunks[n-1].Block {
			return false
		}
	}
	return true
}

func (x *index) abortsIn(from, until int64) (found []batch.Abort) {
	for _, a := range x.aborts {
		if a.Overlaps(from, until) {
			found = append(found, a)
		}
	}
	return found
}

// bound returns the position and offset at which a block starts. Past the last
// block they are those of the segment's end.
func (x *index) bound(block int) (pos, offset int64) {
	if block >= len(x.blocks) {
		return x.Size, x.End
	}
	return int64(x.blocks[block].Pos), x.blocks[block].Offset
}

func (x *index) blockAt(offset int64) int {
	return max(sort.Search(len(x.blocks), func(i int) bool { return x.blocks[i].Offset > offset })-1, 0)
}

func (x *index) chunkAt(offset int64) int {
	block := uint32(x.blockAt(offset))
	return max(sort.Search(len(x.chunks), func(i int) bool { return x.chunks[i].Block > block })-1, 0)
}

// window is one chunk of an index. It implements batch.Index for the chunk's own file.
type window struct {
	index          *index
	pos, size, end int64
}

func (x *index) window(chunk int) window {
	next := len(x.blocks)
	if chunk+1 < len(x.chunks) {
		next = int(x.chunks[chunk+1].Block)
	}
	pos, _ := x.bound(int(x.chunks[chunk].Block))
	endPos, end := x.bound(next)
	return window{x, pos, endPos - pos, end}
}

func (w window) BeforeOffset(offset int64) int64 { return w.place(w.index.blockAt(offset)) }

func (w window) BeforePos(pos int64) int64 {
	blocks := w.index.blocks
	return w.place(sort.Search(len(blocks), func(i int) bool { return int64(blocks[i].Pos) > w.pos+pos }) - 1)
}

func (w window) place(block int) int64 {
	return min(max(int64(w.index.blocks[block].Pos)-w.pos, 0), w.size)
}
