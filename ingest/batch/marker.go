package batch

import (
	"encoding/binary"
	"iter"
)

// Marker ends a producer's transaction in one partition.
type Marker struct {
	Producer
	Commit           bool
	CoordinatorEpoch int32
}

// A marker's key is a version and a type, and its value a version and the coordinator's epoch.
const (
	markerKeySize, markerValueSize = 4, 6
	typeAbort, typeCommit          = 0, 1
)

// Build returns the marker as a control batch.
func (m Marker) Build(now int64) Batch {
	key := []byte{0, 0, 0, typeAbort}
	if m.Commit {
		key[3] = typeCommit
	}
	value := binary.BigEndian.AppendUint32([]byte{0, 0}, uint32(m.CoordinatorEpoch))
	record := iter.Seq2[[]byte, []byte](func(yield func(key, value []byte) bool) { yield(key, value) })
	return build(now, m.Producer, flagTransactional|flagControl, record)
}

// Marker returns the marker in a whole batch, and whether it holds one.
func (b Batch) Marker() (Marker, bool) {
	if !b.Control() {
		return Marker{}, false
	}
	var r Record
	if !r.decode(b[HeaderSize:]) || len(r.Key) < markerKeySize || len(r.Value) < markerValueSize {
		return Marker{}, false
	}
	kind := binary.BigEndian.Uint16(r.Key[2:])
	return Marker{b.Producer(), kind == typeCommit, int32(binary.BigEndian.Uint32(r.Value[2:]))}, kind <= typeCommit
}

// Abort is a transaction that was aborted in one partition.
type Abort struct {
	Producer int64 `json:"producer"`
	// First is the offset of its first record, and Last that of its marker.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// Stable is an offset before which no transaction began that was aborted later.
	Stable int64 `json:"stable"`
}

// Overlaps reports whether a reader of the offsets from from up to until must be told of a.
func (a Abort) Overlaps(from, until int64) bool { return a.Last >= from && a.First < until }
