package batch

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math"
)

// Record is one record of a batch. Its bytes are valid during the visit only.
type Record struct {
	Offset, Time int64
	Key, Value   []byte // nil if null
	encoded      []byte
}

// Headers yields the names and values of a record's headers.
func (r *Record) Headers() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		c := cursor{data: r.encoded}
		c.varint() // the length
		for left := c.upToHeaders(new(Record)); left > 0 && yield(c.bytes(), c.bytes()); left-- {
		}
	}
}

// Records calls visit for each record of b until it returns false.
func (d *Decoder) Records(b Batch, visit func(*Record) bool) error {
	return d.inflate(b, func(data []byte) error {
		var record Record
		baseOffset, baseTime := b.BaseOffset(), b.int64At(atBaseTime)
		c := cursor{data: data}
		for i := range b.Count() {
			start := c.at
			if !c.record(&record) {
				return fmt.Errorf("%w: record %d of %d is malformed", ErrInvalid, i+1, b.Count())
			}
			record.encoded = data[start:c.at]
			record.Offset += baseOffset
			record.Time += baseTime
			if b.LogAppendTime() {
				record.Time = b.MaxTime()
			}
			if !visit(&record) {
				return nil
			}
		}
		if c.at != len(data) {
			return fmt.Errorf("%w: %d bytes follow its %d records", ErrInvalid, len(data)-c.at, b.Count())
		}
		return nil
	})
}

// Stamp is a record's place in a log and in time.
type Stamp struct {
	Offset, Time int64
	LeaderEpoch  int32
}

// FindTime returns the first record at or after offset from whose timestamp is
// at least time, or nil. It verifies each batch whose records it reads.
func (d *Decoder) FindTime(s *Scanner, from, time int64) (found *Stamp, err error) {
	for found == nil && s.Next() {
		if header := s.Header(); header.MaxTime() < time || header.EndOffset() <= from {
			continue
		}
		b, err := s.Batch()
		if err != nil {
			return nil, err
		}
		err = d.Records(b, func(r *Record) bool {
			if r.Offset >= from && r.Time >= time {
				found = &Stamp{r.Offset, r.Time, b.LeaderEpoch()}
			}
			return found == nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, s.Err()
}

// cursor reads the fields of records. After any mistake bad stays set.
type cursor struct {
	data []byte
	at   int
	bad  bool
}

// record reads one record, with offset and time relative to the batch's.
func (c *cursor) record(r *Record) bool {
	length := c.varint()
	start := c.at
	headers := c.upToHeaders(r)
	for ; headers > 0 && !c.bad; headers-- {
		if name := c.bytes(); name == nil {
			return false
		}
		c.bytes()
	}
	return !c.bad && headers == 0 && int64(c.at-start) == length
}

// upToHeaders reads what follows a record's length, and returns the number of its headers.
func (c *cursor) upToHeaders(r *Record) int64 {
	c.at++ // attributes, of which none is defined
	r.Time = c.varlong()
	r.Offset = c.varint()
	r.Key = c.bytes()
	r.Value = c.bytes()
	return c.varint()
}

func (c *cursor) varint() int64  { return c.number(false) }
func (c *cursor) varlong() int64 { return c.number(true) }

// number reads a field of 32 bits, or of 64 if it is long. Clients fail on one
// that takes more bytes than its type can need, which would stop them for good.
func (c *cursor) number(long bool) int64 {
	if c.at >= len(c.data) {
		c.bad = true
		return 0
	}
	// Nearly every field fits one or two bytes, and this is the hottest code of a produce.
	u, n := uint64(c.data[c.at]), 1
	switch {
	case u < 0x80:
	case c.at+1 < len(c.data) && c.data[c.at+1] < 0x80:
		u, n = u&0x7f|uint64(c.data[c.at+1])<<7, 2
	default:
		if u, n = binary.Uvarint(c.data[c.at:]); n <= 0 || !long && (n > binary.MaxVarintLen32 || u > math.MaxUint32) {
			c.bad = true
			return 0
		}
	}
	c.at += n
	return int64(u>>1) ^ -int64(u&1)
}

func (c *cursor) bytes() []byte {
	n := c.varint()
	if n < 0 {
		return nil
	}
	if n > int64(len(c.data)-c.at) {
		c.bad = true
		return nil
	}
	c.at += int(n)
	return c.data[c.at-int(n) : c.at]
}
