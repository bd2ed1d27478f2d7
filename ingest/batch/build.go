package batch

import (
	"encoding/binary"
	"iter"
)

// Producer is the author of a batch.
type Producer struct {
	ID    int64
	Epoch int16
}

// Producer returns the batch's author, whose ID is negative if it has none.
func (b Batch) Producer() Producer { return Producer{b.ProducerID(), b.ProducerEpoch()} }

// Build returns an uncompressed batch of the broker's own, with at least one
// key and value. It is part of a transaction if a producer is given.
func Build(now int64, inTransaction *Producer, records iter.Seq2[[]byte, []byte]) Batch {
	if inTransaction == nil {
		return build(now, Producer{-1, -1}, 0, records)
	}
	return build(now, *inTransaction, flagTransactional, records)
}

func build(now int64, by Producer, attributes uint16, records iter.Seq2[[]byte, []byte]) Batch {
	b, order := make(Batch, HeaderSize, 256), binary.BigEndian
	var count uint32
	var record []byte
	for key, value := range records {
		record = binary.AppendVarint(append(record[:0], 0, 0), int64(count)) // after attributes and timestamp
		record = append(appendBytes(appendBytes(record, key), value), 0)     // and no headers
		b = appendBytes(b, record)
		count++
	}
	order.PutUint32(b[atLength:], uint32(len(b)-atLeaderEpoch))
	b[atMagic] = magic
	order.PutUint16(b[atAttributes:], attributes)
	order.PutUint32(b[atLastDelta:], count-1)
	order.PutUint64(b[atBaseTime:], uint64(now))
	order.PutUint64(b[atMaxTime:], uint64(now))
	order.PutUint64(b[atProducerID:], uint64(by.ID))
	order.PutUint16(b[atProducerEpoch:], uint16(by.Epoch))
	order.PutUint32(b[atBaseSequence:], ^uint32(0))
	order.PutUint32(b[atCount:], count)
	b.Seal()
	return b
}

func appendBytes(dst, data []byte) []byte {
	if data == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}
