package batch

import (
	"fmt"
	"iter"
)

// Record is one record of a batch. Its bytes are valid during the visit only.
type Record struct {
	Offset, Time int64
	Key, Value   []byte // nil if null
	encoded      []byte
	headersAt    int
}

// Headers yields the names and values of a record's headers.
func (r *Record) Headers() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for at := r.headersAt; at < len(r.encoded); {
			var name, value []byte
			if name, value, at = header(r.encoded, at); !yield(name, value) {
				return
			}
		}
	}
}

// Records calls visit for each record of b until it returns false.
func (d *Decoder) Records(b Batch, visit func(*Record) bool) error {
	return d.inflate(b, func(data []byte) error {
		var record Record
		baseOffset, baseTime := b.BaseOffset(), b.int64At(atBaseTime)
		stamped := b.LogAppendTime()
		for i := range b.Count() {
			if !record.decode(data) {
				return fmt.Errorf("%w: record %d of %d is malformed", ErrInvalid, i+1, b.Count())
			}
			data = data[len(record.encoded):]
			record.Offset += baseOffset
			record.Time += baseTime
			if stamped {
				record.Time = b.MaxTime()
			}
			if !visit(&record) {
				return nil
			}
		}
		if len(data) > 0 {
			return fmt.Errorf("%w: %d bytes follow its %d records", ErrInvalid, len(data), b.Count())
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

// decode reads the record that data starts with, with its offset and time relative to the
// batch's, and reports whether it is well formed. This is the hottest code of a produce.
func (r *Record) decode(data []byte) bool {
	n, at := varint(data, 0, 32)
	if n < 0 || n > int64(len(data)-at) {
		return false
	}
	data = data[:at+int(n)]
	r.Time, at = varint(data, at+1, 64) // after the attributes, of which none is defined
	r.Offset, at = varint(data, at, 32)
	n, at = varint(data, at, 32)
	r.Key, at = span(data, at, n)
	n, at = varint(data, at, 32)
	r.Value, at = span(data, at, n)
	n, at = varint(data, at, 32)
	for r.encoded, r.headersAt = data, at; n > 0; n-- {
		var name []byte
		if name, _, at = header(data, at); name == nil {
			return false
		}
	}
	return n == 0 && at == len(data)
}

// The rest read a field at a position and return the next. After any mistake that lies past the end.

func header(data []byte, at int) (name, value []byte, next int) {
	n, at := varint(data, at, 32)
	name, at = span(data, at, n)
	n, at = varint(data, at, 32)
	value, at = span(data, at, n)
	return name, value, at
}

// varint refuses a number that has more bits than its type, since clients
// would fail on it for good. Unlike binary.Varint it is small enough to be inlined.
func varint(data []byte, at int, bits uint) (n int64, next int) {
	var u uint64
	for shift := uint(0); uint(at) < uint(len(data)) && shift < bits; shift += 7 {
		b := uint64(data[at])
		at++
		if u |= b & 0x7f << shift; b < 0x80 && (shift+7 < bits || b < 1<<(bits%7)) {
			return int64(u>>1) ^ -int64(u&1), at
		}
	}
	return 0, len(data) + 1
}

// span returns n bytes, or nil for a negative length.
func span(data []byte, at int, n int64) (field []byte, next int) {
	if n < 0 {
		return nil, at
	} else if n > int64(len(data)-at) {
		return nil, len(data) + 1
	}
	return data[at : at+int(n)], at + int(n)
}
