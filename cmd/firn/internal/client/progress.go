package client

import (
	"cmp"
	"math"

	"github.com/twmb/franz-go/pkg/kgo"
)

// progress decides which fetched records are wanted and when a read is over.
type progress struct {
	left int64
	// ends holds, for each unfinished partition, the first offset that is not wanted.
	ends map[int32]int64
}

func newProgress(count int64) *progress {
	return &progress{left: cmp.Or(count, math.MaxInt64), ends: map[int32]int64{}}
}

// expect adds a partition, and reports whether anything is wanted from it.
func (p *progress) expect(partition int32, first, end int64, stopAtEnd bool) bool {
	if !stopAtEnd {
		end = math.MaxInt64
	}
	if first < end {
		p.ends[partition] = end
	}
	return first < end
}

// take returns the wanted records, and the partitions that have now reached their end.
func (p *progress) take(fetched []*kgo.Record) (wanted []*kgo.Record, finished []int32) {
	for _, r := range fetched {
		end, open := p.ends[r.Partition]
		if !open || p.left == 0 {
			continue
		}
		if r.Offset < end && !r.Attrs.IsControl() {
			wanted = append(wanted, r)
			p.left--
		}
		if r.Offset >= end-1 {
			delete(p.ends, r.Partition)
			finished = append(finished, r.Partition)
		}
	}
	return wanted, finished
}

func (p *progress) done() bool { return p.left == 0 || len(p.ends) == 0 }
