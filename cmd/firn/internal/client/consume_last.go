package client

import (
	"container/heap"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// widening is the factor by which the search for the last records grows.
const widening = 4

// lastRecords returns the last n of some stretches, by timestamp across partitions. Markers, aborts
// and compaction leave offsets without a record, so it reads further back until it has enough.
func (r *reading) lastRecords(ctx context.Context, stretches map[int32]stretch, n int64) ([]*kgo.Record, error) {
	found := map[int32][]*kgo.Record{}
	for width := n; len(stretches) > 0; width = min(width, 1<<60) * widening {
		window := &reading{Client: r.Client, ConsumeOptions: r.ConsumeOptions, progress: newProgress(0)}
		window.StopAtEnd, window.Progress = true, nil
		for p, s := range stretches {
			from := max(s.next, s.end-width)
			window.progress.expect(p, from, s.end, true)
			stretches[p] = stretch{s.next, from}
		}
		earlier := map[int32][]*kgo.Record{}
		err := window.run(ctx, func(records []*kgo.Record) error {
			for _, record := range records {
				earlier[record.Partition] = lastOf(append(earlier[record.Partition], record), n)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		for p, s := range stretches {
			if found[p] = lastOf(append(earlier[p], found[p]...), n); int64(len(found[p])) == n || s.next >= s.end {
				delete(stretches, p)
			}
		}
	}
	return mergeLast(found, n), nil
}

func lastOf(records []*kgo.Record, n int64) []*kgo.Record {
	return records[max(int64(len(records))-n, 0):]
}

// mergeLast takes the latest of the partitions' last records in turn, which keeps each partition's order.
func mergeLast(partitions map[int32][]*kgo.Record, n int64) (merged []*kgo.Record) {
	var ends tails
	for _, records := range partitions {
		if len(records) > 0 {
			heap.Push(&ends, records)
		}
	}
	for int64(len(merged)) < n && len(ends) > 0 {
		records := heap.Pop(&ends).([]*kgo.Record)
		if merged = append(merged, records[len(records)-1]); len(records) > 1 {
			heap.Push(&ends, records[:len(records)-1])
		}
	}
	slices.Reverse(merged)
	return merged
}

// tails is a heap of lists, with the one that ends latest on top.
type tails [][]*kgo.Record

func (t tails) Len() int      { return len(t) }
func (t tails) Swap(i, j int) { t[i], t[j] = t[j], t[i] }
func (t *tails) Push(x any)   { *t = append(*t, x.([]*kgo.Record)) }

func (t tails) Less(i, j int) bool {
	a, b := t[i][len(t[i])-1], t[j][len(t[j])-1]
	return a.Timestamp.After(b.Timestamp) || a.Timestamp.Equal(b.Timestamp) && a.Partition > b.Partition
}

func (t *tails) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}
