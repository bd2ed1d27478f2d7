// Package batch reads, checks and stamps Kafka record batches of format v2.
//
// A batch is stored as the producer sent it. Only header fields change: the
// base offset, the leader epoch, and the timestamp fields with the checksum
// that covers them. Compaction alone takes records out, with a Filter.
package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// What can be wrong with a batch. The first means damaged bytes, and the others
// a batch that arrived as it was written.
var (
	ErrCorrupt   = errors.New("corrupt record batch")
	ErrInvalid   = errors.New("invalid record batch")
	ErrOldFormat = errors.New("record formats older than v2 (Kafka 0.11) are not supported; upgrade the client or raise its protocol version")
	ErrTooLarge  = errors.New("record batch too large")
	ErrTimestamp = errors.New("timestamp out of range")
)

// Positions of the header's fields.
const (
	atBaseOffset    = 0
	atLength        = 8
	atLeaderEpoch   = 12
	atMagic         = 16
	atCRC           = 17
	atAttributes    = 21
	atLastDelta     = 23
	atBaseTime      = 27
	atMaxTime       = 35
	atProducerID    = 43
	atProducerEpoch = 51
	atBaseSequence  = 53
	atCount         = 57

	// HeaderSize is the size of a batch without its records.
	HeaderSize = 61
)

const (
	magic = 2

	codecMask         = 0x07
	flagLogAppendTime = 0x08
	flagTransactional = 0x10
	flagControl       = 0x20

	// NoTime is the timestamp of a record that has none.
	NoTime int64 = -1
)

// Batch is the bytes of one batch. The header's accessors need only the first
// HeaderSize of them.
type Batch []byte

func (b Batch) int16At(at int) int16 { return int16(binary.BigEndian.Uint16(b[at:])) }
func (b Batch) int32At(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) has(flag int16) bool  { return b.int16At(atAttributes)&flag != 0 }

// Size is the size of the whole batch according to its header.
func (b Batch) Size() int64 { return atLeaderEpoch + int64(b.int32At(atLength)) }

// BaseOffset is the offset of the first record.
func (b Batch) BaseOffset() int64 { return b.int64At(atBaseOffset) }

// EndOffset is the offset after the last record.
func (b Batch) EndOffset() int64 { return b.BaseOffset() + int64(b.LastDelta()) + 1 }

// LastDelta is the last record's distance from the first, in offsets and in sequence numbers.
func (b Batch) LastDelta() int32 { return b.int32At(atLastDelta) }

func (b Batch) LeaderEpoch() int32   { return b.int32At(atLeaderEpoch) }
func (b Batch) Codec() Codec         { return Codec(b.int16At(atAttributes) & codecMask) }
func (b Batch) MaxTime() int64       { return b.int64At(atMaxTime) }
func (b Batch) LogAppendTime() bool  { return b.has(flagLogAppendTime) }
func (b Batch) Transactional() bool  { return b.has(flagTransactional) }
func (b Batch) Control() bool        { return b.has(flagControl) }
func (b Batch) ProducerID() int64    { return b.int64At(atProducerID) }
func (b Batch) ProducerEpoch() int16 { return b.int16At(atProducerEpoch) }
func (b Batch) BaseSequence() int32  { return b.int32At(atBaseSequence) }
func (b Batch) Count() int32         { return b.int32At(atCount) }

// Place gives the batch its position in a log. The checksum covers neither field.
func (b Batch) Place(baseOffset int64, leaderEpoch int32) {
	binary.BigEndian.PutUint64(b[atBaseOffset:], uint64(baseOffset))
	binary.BigEndian.PutUint32(b[atLeaderEpoch:], uint32(leaderEpoch))
}

// setTime sets the largest timestamp and its type.
func (b Batch) setTime(maxTime int64, logAppendTime bool) {
	if b.MaxTime() == maxTime && b.LogAppendTime() == logAppendTime {
		return
	}
	attributes := b.int16At(atAttributes) &^ flagLogAppendTime
	if logAppendTime {
		attributes |= flagLogAppendTime
	}
	binary.BigEndian.PutUint16(b[atAttributes:], uint16(attributes))
	binary.BigEndian.PutUint64(b[atMaxTime:], uint64(maxTime))
	b.Seal()
}

// Seal writes the checksum of the batch as it now is.
func (b Batch) Seal() { binary.BigEndian.PutUint32(b[atCRC:], b.checksum()) }

func (b Batch) checksum() uint32 { return Checksum(0, b[atAttributes:]) }

// Verify checks the checksum.
func (b Batch) Verify() error {
	if stored, computed := uint32(b.int32At(atCRC)), b.checksum(); stored != computed {
		return fmt.Errorf("%w: its checksum is %08x but its bytes give %08x", ErrCorrupt, stored, computed)
	}
	return nil
}

// Follows checks the base offset, which the checksum does not cover, against
// the end of the batch before. Only compaction leaves gaps.
func (b Batch) Follows(end int64, gaps bool) error {
	if base := b.BaseOffset(); base < end || base > end && !gaps {
		return fmt.Errorf("%w: offset %d where %d was due", ErrCorrupt, base, end)
	}
	return nil
}

// First returns the whole, undamaged batch at the start of data.
func First(data []byte) (Batch, error) {
	b := Batch(data)
	if len(b) < HeaderSize || b[atMagic] != magic || b.Size() < HeaderSize || b.Size() > int64(len(b)) {
		return nil, fmt.Errorf("%w: %d bytes do not start with a batch", ErrCorrupt, len(b))
	}
	b = b[:b.Size()]
	return b, b.Verify()
}

// Intact reports whether data is whole, undamaged batches with rising offsets, none below from.
func Intact(data []byte, from int64) bool {
	for len(data) >= HeaderSize {
		b := Batch(data)
		size := b.Size()
		if size < HeaderSize || size > int64(len(b)) || b.BaseOffset() < from || b[:size].Verify() != nil {
			return false
		}
		data, from = data[size:], b.EndOffset()
	}
	return len(data) == 0
}

// Checksum continues a CRC32C, the checksum of batches and of all Firn's formats.
func Checksum(crc uint32, data []byte) uint32 {
	return crc32.Update(crc, crc32.MakeTable(crc32.Castagnoli), data)
}
