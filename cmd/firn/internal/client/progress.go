package client

import (
	"cmp"
	"maps"
	"math"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A stretch is what is left to read of a partition. Its end is the first offset that is not wanted.
type stretch struct{ next, end int64 }

// progress decides which fetched records are wanted and when a read is over.
type progress struct {
	mu   sync.Mutex // a group's assignments arrive on another goroutine
	left int64
	open map[int32]stretch
}

func newProgress(count int64) *progress {
	return &progress{left: cmp.Or(count, math.MaxInt64), open: map[int32]stretch{}}
}

// expect adds a partition, and reports whether anything is wanted from it.
func (p *progress) expect(partition int32, first, end int64, stopAtEnd bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !stopAtEnd {
		end = math.MaxInt64
	}
	if first < end {
		p.open[partition] = stretch{first, end}
	}
	return first < end
}

// seek moves an unfinished partition to an offset, and reports whether anything is still wanted from it.
func (p *progress) seek(partition int32, offset int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.move(partition, offset)
}

func (p *progress) move(partition int32, offset int64) bool {
	s, open := p.open[partition]
	if !open || offset >= s.end {
		delete(p.open, partition)
		return false
	}
	p.open[partition] = stretch{offset, s.end}
	return true
}

// take returns the records that the read has now passed, markers included, and
// the partitions from which nothing more is wanted.
func (p *progress) take(fetched []*kgo.Record) (passed []*kgo.Record, finished []int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range fetched {
		s, open := p.open[r.Partition]
		if !open || p.left == 0 {
			continue
		}
		if r.Offset < s.end {
			if passed = append(passed, r); !r.Attrs.IsControl() {
				p.left--
			}
		}
		if !p.move(r.Partition, r.Offset+1) {
			finished = append(finished, r.Partition)
		}
	}
	return passed, finished
}

func (p *progress) unfinished() map[int32]stretch {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.open)
}

// remaining is the number of offsets that a bounded read has yet to pass.
func (p *progress) remaining() (offsets int64) {
	for _, s := range p.unfinished() {
		offsets += s.end - s.next
	}
	return offsets
}

func (p *progress) done() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.left == 0 || len(p.open) == 0
}
