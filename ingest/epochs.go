package ingest

import (
	"math"
	"sort"
)

// Epoch is a leader's term and the first offset that was written in it.
type Epoch struct {
	Epoch int32 `json:"epoch"`
	Start int64 `json:"start"`
}

// Epochs is a partition's history of leaders, oldest first. It covers all
// tiers, so that no lookup needs the bucket.
type Epochs []Epoch

// with returns the history after epoch has begun at start. An earlier epoch
// that wrote nothing is forgotten. The receiver's elements do not change.
func (es Epochs) with(epoch int32, start int64) Epochs {
	n := len(es)
	if n > 0 && es[n-1].Epoch >= epoch {
		return es
	}
	for n > 0 && es[n-1].Start >= start {
		n--
	}
	return append(es[:n:n], Epoch{epoch, start})
}

// Between returns the epochs that cover the offsets from from up to until.
func (es Epochs) Between(from, until int64) Epochs {
	for len(es) > 1 && es[1].Start <= from {
		es = es[1:]
	}
	return es[:sort.Search(len(es), func(i int) bool { return es[i].Start >= until })]
}

// Current returns the latest epoch, or -1.
func (es Epochs) Current() int32 { return es.At(math.MaxInt64) }

// At returns the epoch that covers offset, or -1.
func (es Epochs) At(offset int64) int32 {
	after := sort.Search(len(es), func(i int) bool { return es[i].Start > offset })
	if after == 0 {
		return -1
	}
	return es[after-1].Epoch
}

// End returns the latest epoch that is no later than the given one and the
// offset at which it ended, for a log that spans start to end. Both are -1 for
// an epoch that has not begun.
func (es Epochs) End(epoch int32, start, end int64) (int32, int64) {
	for len(es) > 1 && es[1].Start <= start {
		es = es[1:]
	}
	after := sort.Search(len(es), func(i int) bool { return es[i].Epoch > epoch })
	switch {
	case epoch < 0 || len(es) == 0 || epoch > es[len(es)-1].Epoch:
		return -1, -1
	case after == len(es):
		return epoch, end
	case after == 0:
		return epoch, max(es[0].Start, start)
	}
	return es[after-1].Epoch, es[after].Start
}
