package point

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/internal/ordered"
	"firn/tiering/bucket"
)

const (
	// A span is what one request downloads. It passes over up to gapBytes that nobody wants.
	spanBytes, gapBytes = 8 << 20, 256 << 10

	parallelDirectories, parallelSpans = 16, 8
	// namedSuspects bounds the objects that one loss names.
	namedSuspects = 3
)

// Range is the offsets from From up to End.
type Range struct{ From, End int64 }

// Visitor gets each partition's records and losses in the order of their offsets.
type Visitor struct {
	// Take is given verified batches, of which the first and last may lie outside
	// the range. Without it only directories are read.
	Take func(id ingest.ID, batches []byte)
	Lose func(Loss)
}

// span is neighbouring extents of one tail, or the news that its directory cannot be read.
type span struct {
	key         string
	from, until int64
	extents     []placed
	data        []byte
	err         error
}

type placed struct {
	Extent
	pos int64
}

// cursor is how far a partition has come.
type cursor struct {
	next int64
	// cleared is how many of the unreadable tails lay before its last extent.
	cleared int
}

// Walk reads ranges of partitions from those of the point's tails that are given.
// It takes each object once, however many partitions it has.
func (p *Point) Walk(ctx context.Context, b bucket.Bucket, tails []Tail, wanted map[ingest.ID]Range, v Visitor) error {
	if len(wanted) == 0 {
		return nil
	}
	cursors := map[ingest.ID]*cursor{}
	for id, r := range wanted {
		cursors[id] = &cursor{next: r.From}
	}
	var unreadable []error
	reach := func(id ingest.ID, offset int64) {
		c := cursors[id]
		if offset > c.next {
			v.Lose(Loss{id, c.next, offset, blame(unreadable[c.cleared:])})
		}
		c.next, c.cleared = max(c.next, offset), len(unreadable)
	}
	download := func(ctx context.Context, s span) span {
		if s.err == nil && v.Take != nil {
			s.data, s.err = Fetch(ctx, b, s.key, s.from, s.until-s.from)
		}
		return s
	}
	for s := range ordered.Map(ctx, parallelSpans, p.spans(ctx, b, tails, wanted), download) {
		if s.err != nil && !errors.Is(s.err, ErrDamaged) {
			return s.err
		} else if len(s.extents) == 0 {
			unreadable = append(unreadable, s.err)
		}
		for _, e := range s.extents {
			reach(e.ID, e.Base)
			if c := cursors[e.ID]; e.End > c.next {
				s.hand(e, c.next, v)
				c.next = e.End
			}
		}
	}
	for id, r := range wanted {
		reach(id, r.End)
	}
	return nil
}

func (s span) hand(e placed, from int64, v Visitor) {
	if s.err != nil {
		v.Lose(Loss{e.ID, from, e.End, s.err})
	} else if v.Take == nil {
		return
	} else if batches := s.data[e.pos-s.from:][:e.Size]; batch.Checksum(0, batches) != e.CRC {
		v.Lose(Loss{e.ID, from, e.End, Unreadable(s.key, errors.New("wrong checksum"))})
	} else {
		v.Take(e.ID, batches)
	}
}

// blame explains a hole by the tails that could have filled it.
func blame(suspects []error) error {
	if len(suspects) == 0 {
		return damage("no tail has them")
	}
	var names []string
	for _, err := range suspects[:min(len(suspects), namedSuspects)] {
		names = append(names, err.Error())
	}
	if len(suspects) > namedSuspects {
		names = append(names, "so are more tails")
	}
	return damage(strings.Join(names, "; "))
}

func (p *Point) spans(ctx context.Context, b bucket.Bucket, tails []Tail, wanted map[ingest.ID]Range) iter.Seq[span] {
	divide := func(ctx context.Context, t Tail) (spans []span) {
		extents, err := t.Extents(ctx, b)
		if err != nil {
			return []span{{err: err}}
		}
		pos, number := t.Directory, t.Number()
		for _, e := range extents {
			from, until := pos, pos+int64(e.Size)
			pos = until
			if r, ok := wanted[e.ID]; !ok || e.End <= r.From || e.Base >= r.End || number < p.Mark(e.ID).Since {
				continue
			}
			if n := len(spans) - 1; n < 0 || from-spans[n].until > gapBytes || until-spans[n].from > spanBytes {
				spans = append(spans, span{key: t.Key, from: from})
			}
			last := &spans[len(spans)-1]
			last.extents, last.until = append(last.extents, placed{e, from}), until
		}
		return spans
	}
	return func(yield func(span) bool) {
		for spans := range ordered.Map(ctx, parallelDirectories, slices.Values(tails), divide) {
			if slices.ContainsFunc(spans, func(s span) bool { return !yield(s) }) {
				return
			}
		}
	}
}
