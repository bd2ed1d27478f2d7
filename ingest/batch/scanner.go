package batch

import (
	"fmt"
	"io"
	"slices"
)

// How much a Scanner reads at first.
const (
	// Hop suits a walk over a few headers.
	Hop = 512
	// Stream suits a walk over whole batches.
	Stream = 256 << 10
)

// Scanner walks the batches stored in a range of a file.
type Scanner struct {
	src       io.ReaderAt
	pos, next int64 // of the current batch and the one after
	end       int64
	stride    int64

	window   []byte
	windowAt int64
	err      error
}

// NewScanner returns a Scanner that stands before the batch at from. It reads
// stride bytes or more at a time, and nothing at or past end.
func NewScanner(src io.ReaderAt, from, end, stride int64) *Scanner {
	return &Scanner{src: src, pos: from, next: from, end: end, stride: stride}
}

// Next moves to the next batch. It returns false at the end or on an error.
func (s *Scanner) Next() bool {
	if s.err != nil {
		return false
	}
	if s.pos = s.next; s.pos >= s.end {
		return false
	}
	header := s.load(HeaderSize)
	if s.err != nil {
		return false
	}
	if size := header.Size(); header[atMagic] != magic || size < HeaderSize || size > s.end-s.pos {
		s.err = fmt.Errorf("%w at byte %d: format %d, %d bytes of which %d are there", ErrCorrupt, s.pos, header[atMagic], size, s.end-s.pos)
		return false
	}
	s.next = s.pos + header.Size()
	return true
}

// Pos is the position of the current batch, or of the place where the walk ended.
func (s *Scanner) Pos() int64 { return s.pos }

// Header is the current batch's header, valid until the next call to Next or Batch.
func (s *Scanner) Header() Batch { return s.load(HeaderSize) }

// Batch reads and verifies the current batch, which is valid until Next.
func (s *Scanner) Batch() (Batch, error) {
	b := s.load(s.next - s.pos)
	if s.err == nil {
		if err := b.Verify(); err != nil {
			s.err = fmt.Errorf("at byte %d: %w", s.pos, err)
		}
	}
	return b, s.err
}

// Err is the error that ended the walk. Damage matches ErrCorrupt, and a failed read does not.
func (s *Scanner) Err() error { return s.err }

func (s *Scanner) load(n int64) Batch {
	if s.pos+n > s.end {
		s.err = fmt.Errorf("%w at byte %d: the header is cut short", ErrCorrupt, s.pos)
		return nil
	}
	if have := s.windowAt + int64(len(s.window)) - s.pos; have < n {
		if have >= 0 && s.window != nil {
			s.stride = min(2*s.stride, Stream) // the batches are small, so take more at once
		}
		kept := s.window[:0]
		if have > 0 {
			kept = append(kept, s.window[s.pos-s.windowAt:]...)
		}
		size := int(min(max(n, s.stride), s.end-s.pos))
		s.window, s.windowAt = slices.Grow(kept, size-len(kept))[:size], s.pos
		if _, err := s.src.ReadAt(s.window[len(kept):], s.pos+int64(len(kept))); err != nil {
			s.err = fmt.Errorf("reading the batch at byte %d: %w", s.pos, err)
			return nil
		}
	}
	return Batch(s.window[s.pos-s.windowAt:][:n])
}
