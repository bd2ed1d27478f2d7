package cut

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/google/uuid"

	"firn/ingest"
	"firn/internal/ordered"
	"firn/meta"
	"firn/tiering/keys"
	"firn/tiering/point"
)

const (
	// keptOfEach is how many points are kept, and how many complete ones.
	keptOfEach = 2
	// maxRereads bounds the directories that one round reads again.
	maxRereads, parallelRereads = 256, 8
)

// Pins are what the kept points need.
type Pins struct {
	// Index is that of their oldest metadata, and Snapshot that of the oldest snapshot under them.
	Index, Snapshot uint64
	// Through is the last round whose objects are dead unless they are among Objects.
	Through keys.Round
	Objects map[string]bool
}

// Pins returns nil while nothing may be deleted.
func (k *Keeper) Pins() *Pins { return k.pins.Load() }

// keeps reports whether a point is kept, given the newer ones that are.
func keeps(newer []*point.Point, name keys.Point) bool {
	complete := 0
	for _, p := range newer {
		if p.Partial == "" {
			complete++
		}
	}
	return len(newer) < keptOfEach || !name.Partial && complete < keptOfEach
}

func (k *Keeper) keep(newest *point.Point) {
	older := k.kept
	k.kept = []*point.Point{newest}
	for _, p := range older {
		if keeps(k.kept, p.Name()) {
			k.kept = append(k.kept, p)
		}
	}
	if !slices.ContainsFunc(k.kept, func(p *point.Point) bool { return p.Partial == "" }) {
		k.pins.Store(nil) // a complete one may be there that could not be read
		return
	}
	k.pin(newest.Round)
}

func (k *Keeper) pin(through keys.Round) {
	pins := &Pins{math.MaxUint64, math.MaxUint64, through, map[string]bool{}}
	for _, p := range k.kept {
		pins.Index, pins.Snapshot = min(pins.Index, p.Pinned.Index), min(pins.Snapshot, p.Published.Snapshot)
		pins.Objects[p.Name().Key()] = true
		for _, t := range p.Tails {
			pins.Objects[t.Key] = true
		}
	}
	k.pins.Store(pins)
}

// release gives every point and tail up, unless a leader has yet to take its records from them.
func (k *Keeper) release() (done bool) {
	for t := range k.Meta.View().Topics() {
		if slices.ContainsFunc(t.Partitions, func(p meta.Partition) bool { return p.Refill }) {
			return false
		}
	}
	k.base, k.kept = &point.Point{}, nil
	k.pin(k.round)
	return true
}

// takeOver goes on from the points that an earlier controller left.
func (k *Keeper) takeOver(ctx context.Context) error {
	names, err := point.List(ctx, k.Bucket)
	if err != nil {
		return err
	}
	k.kept = nil
	for _, name := range names {
		if name.Generation > k.round.Generation || !keeps(k.kept, name) {
			continue
		}
		k.round.Number = max(k.round.Number, name.Number)
		if p, err := point.Read(ctx, k.Bucket, k.Meta.View().Cluster.ID, name); err == nil {
			k.kept = append(k.kept, p)
		} else if errors.Is(err, point.ErrDamaged) {
			k.Warn(err, "passing over a restore point")
		} else {
			return err
		}
	}
	if len(k.kept) == 0 {
		k.base = &point.Point{}
		return nil
	}
	sizes := map[string]int64{}
	for object, err := range k.Bucket.List(ctx, keys.Tails) {
		if err != nil {
			return err
		}
		sizes[object.Key] = object.Size
	}
	k.base = new(*k.kept[0])
	k.base.Tails = slices.DeleteFunc(slices.Clone(k.base.Tails), func(t point.Tail) bool {
		if sizes[t.Key] != t.Size {
			k.distrust(point.Missing(t.Key))
		}
		return sizes[t.Key] != t.Size
	})
	return nil
}

// distrust has every partition shipped afresh, since nothing says which ones a lost tail had.
func (k *Keeper) distrust(cause error) {
	k.Warn(cause, "shipping all unsealed records again")
	k.reship(func(ingest.ID) bool { return true })
}

// Renew asks for a new point, for which some partitions are shipped afresh.
func (k *Keeper) Renew(ctx context.Context, lost []ingest.ID) {
	select {
	case k.doubts <- lost:
	case <-ctx.Done():
	}
}

func (k *Keeper) reship(lost func(ingest.ID) bool) {
	if k.twinned = false; k.base == nil {
		return
	}
	marks := map[uuid.UUID][]point.Mark{}
	for topic, old := range k.base.Marks {
		marks[topic] = slices.Clone(old)
		for i, mark := range old {
			marks[topic][i].Damaged = mark.Damaged || lost(ingest.ID{Topic: topic, Partition: int32(i)})
		}
	}
	k.base = new(*k.base) // it may be among the kept
	k.base.Marks = marks
}

// prune takes the tails out of the base that a view's catalog has made needless.
func (k *Keeper) prune(ctx context.Context, v *meta.View) {
	k.base = new(*k.base) // it may be among the kept
	tails := slices.Clone(k.base.Tails)
	var doubtful []*point.Tail
	for i, t := range tails {
		if !needs(k.base, v, t, t.Witness) && len(doubtful) < maxRereads {
			doubtful = append(doubtful, &tails[i])
		}
	}
	type reading struct {
		tail    *point.Tail
		extents []point.Extent
		err     error
	}
	read := func(ctx context.Context, t *point.Tail) reading {
		extents, err := t.Extents(ctx, k.Bucket)
		return reading{t, extents, err}
	}
	needless := map[string]bool{}
	for r := range ordered.Map(ctx, parallelRereads, slices.Values(doubtful), read) {
		if errors.Is(r.err, point.ErrDamaged) {
			k.distrust(r.err)
		} else if r.err != nil {
			break // the next round asks again
		}
		needed := slices.DeleteFunc(r.extents, func(e point.Extent) bool { return !needs(k.base, v, *r.tail, point.Witness{ID: e.ID, End: e.End}) })
		if needless[r.tail.Key] = len(needed) == 0; len(needed) > 0 {
			r.tail.Witness = point.AnyOf(needed)
		}
	}
	k.base.Tails = slices.DeleteFunc(tails, func(t point.Tail) bool { return needless[t.Key] })
}
