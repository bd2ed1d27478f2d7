package segment

import (
	"sort"

	"firn/ingest/batch"
)

// maxAborts is how many aborted transactions end a segment early. They are all in its checkpoint.
const maxAborts = 50_000

// abortList returns the transactions whose abort markers the segment holds, in their order.
func (s *Segment) abortList() []batch.Abort {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.aborts
}

// abortsBetween returns those of a list whose markers lie from from up to until.
func abortsBetween(aborts []batch.Abort, from, until int64) []batch.Abort {
	at := func(offset int64) int {
		return sort.Search(len(aborts), func(i int) bool { return aborts[i].Last >= offset })
	}
	return aborts[at(from):at(until)]
}

// Aborts returns the aborted transactions that overlap the offsets from from up
// to until. The view must come from Find, and the offsets must have been stable
// before that call. A marker may lie many segments later.
func (v *View) Aborts(from, until int64) (found []batch.Abort) {
	for _, s := range v.onward {
		for _, a := range abortsBetween(s.abortList(), from, s.Info().End) {
			if a.Overlaps(from, until) {
				found = append(found, a)
			}
			if a.Stable >= until {
				return found
			}
		}
	}
	return found
}
