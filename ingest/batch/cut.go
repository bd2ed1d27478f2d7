package batch

import (
	"fmt"
	"io"
)

// Want describes the batches that one fetch asks of one partition.
type Want struct {
	// From lies in the first batch, or in a gap before it. No batch reaches past Until.
	From, Until int64
	MaxBytes    int64
	// AtLeastOne lets the first batch exceed MaxBytes, so that a consumer can always advance.
	AtLeastOne bool
	// Committed asks only for batches whose transactions have ended.
	Committed bool
}

// Index is a sparse index of stored batches. Each method returns the position
// of a batch at or before the one that is sought, as near as the index knows.
type Index interface {
	BeforeOffset(offset int64) int64
	BeforePos(pos int64) int64
}

// Run is a file, or the first Size bytes of one, that holds whole batches.
type Run struct {
	File      io.ReaderAt
	Size      int64
	EndOffset int64
	Index     Index
}

// Locate returns the position and header of the first batch that ends after
// offset, which must be below the run's end.
func (r Run) Locate(offset int64) (int64, Batch, error) {
	s := NewScanner(r.File, r.Index.BeforeOffset(offset), r.Size, Hop)
	for s.Next() {
		if s.Header().EndOffset() > offset {
			return s.Pos(), s.Header(), nil
		}
	}
	if s.Err() != nil {
		return 0, nil, s.Err()
	}
	return 0, nil, fmt.Errorf("%w: no batch holds offset %d", ErrCorrupt, offset)
}

// OffsetAt returns the first offset of the batch at pos, or the run's end.
func (r Run) OffsetAt(pos int64) (int64, error) {
	s := NewScanner(r.File, pos, r.Size, HeaderSize)
	if s.Next() {
		return s.Header().BaseOffset(), nil
	}
	return r.EndOffset, s.Err()
}

// Cut returns the range of whole batches that answers want. Every tier cuts
// here, which is why they all answer alike. More reports that wanted batches
// follow the range.
func (r Run) Cut(want Want) (pos, size int64, more bool, err error) {
	pos, first, err := r.Locate(want.From)
	if err != nil {
		return 0, 0, false, err
	}
	limit := pos + want.MaxBytes
	if want.AtLeastOne {
		limit = max(limit, pos+first.Size())
	} else if first.Size() > want.MaxBytes { // as in most partitions of a reply that is nearly full
		return pos, 0, first.EndOffset() <= want.Until, nil
	}
	if limit >= r.Size && want.Until >= r.EndOffset {
		return pos, r.Size - pos, want.Until > r.EndOffset, nil
	}
	near := r.Index.BeforePos(limit)
	if want.Until < r.EndOffset {
		near = min(near, r.Index.BeforeOffset(want.Until))
	}
	s := NewScanner(r.File, max(pos, near), r.Size, Hop)
	for !more && s.Next() && s.Header().EndOffset() <= want.Until {
		more = s.next > limit
	}
	return pos, s.Pos() - pos, more, s.Err()
}
