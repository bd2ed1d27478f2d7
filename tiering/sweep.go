package tiering

import (
	"context"
	"slices"

	"firn/internal/clock"
	"firn/meta"
	"firn/meta/controller"
	"firn/tiering/bucket"
	"firn/tiering/cut"
	"firn/tiering/keys"
)

const (
	// maxSweep bounds the objects, and the unfinished uploads, that one pass notes.
	maxSweep = 100_000
	// deletesPerLease bounds the objects that are deleted on one look at the claim.
	deletesPerLease = 1000
)

// sweeper deletes what neither the catalog nor a kept restore point refers to, whatever
// the reason: a deleted topic, retention, a failed upload or a deposed leader. Its passes
// are bucket.delete.delay.ms apart, and each deletes what the one before found.
//
// An object is dead only if its upload is fenced, so that it can never enter
// the catalog later. That rests on the metadata's index and on no clock.
type sweeper struct {
	*Store
	pins   func() *cut.Pins
	pinned cut.Pins // when the pass began
	dead   []string
	// deadAt is an index at which none of dead was in the catalog.
	deadAt uint64
	// fence, unless 0, is the latest beginning of an upload that was unreferenced but not fenced.
	fence      uint64
	unfinished map[string]bool
}

func (w *sweeper) run(ctx context.Context) {
	for w.awaitPins(ctx) && w.retry(ctx, "cannot clean the bucket", w.pass) && clock.Sleep(ctx, w.Config.Bucket.DeleteDelay) {
	}
}

// awaitPins returns once the bucket's own metadata and the kept points have let go of the dead.
func (w *sweeper) awaitPins(ctx context.Context) bool {
	for {
		if pins := w.pins(); pins != nil && min(pins.Index, w.Meta.View().Published.Index) >= w.deadAt {
			w.pinned = *pins
			return true
		}
		if !clock.Sleep(ctx, firstBackoff) {
			return false
		}
	}
}

// pass may be repeated at once after a failure, since only a success notes anything.
func (w *sweeper) pass(ctx context.Context) error {
	if err := w.deleteDead(ctx); err != nil {
		return err
	}
	if w.fence > 0 {
		err := w.Meta.Update(ctx, func(v *meta.View) (meta.Change, error) { return controller.FenceUploads(v, w.fence), nil })
		if err != nil {
			return err
		}
	}
	if err := w.findDead(ctx); err != nil {
		return err
	}
	w.warn.of(w.abortAbandoned(ctx), "cannot clean unfinished uploads out of the bucket")
	return nil
}

func (w *sweeper) deleteDead(ctx context.Context) error {
	for some := range slices.Chunk(w.dead, deletesPerLease) {
		if err := w.leased(ctx, func(ctx context.Context) error { return w.Bucket.Delete(ctx, some...) }); err != nil {
			return err
		}
		w.cache.Forget(some...)
		w.dead = w.dead[len(some):]
	}
	return nil
}

// leased runs a deletion that ends within the lease of a look at the claim.
// Whoever takes the bucket over under a new generation need only wait that long.
func (w *sweeper) leased(ctx context.Context, remove func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, w.Config.Bucket.Lease())
	defer cancel()
	if err := w.checkClaim(ctx); err != nil {
		return err
	}
	return remove(ctx)
}

func (w *sweeper) findDead(ctx context.Context) error {
	v := w.Meta.View()
	var dead []string
	var fence uint64
	// Indexes and rounds rise through the generations, so a later one's objects are never dead.
	for _, prefix := range []string{keys.Points, keys.Tails, keys.Published, keys.Segments} {
		for object, err := range w.Bucket.List(ctx, prefix) {
			if err != nil {
				return err
			}
			if len(dead) == maxSweep {
				break
			}
			if at, ok := keys.ParseMetadata(object.Key); ok && at.Index < min(v.Published.Snapshot, w.pinned.Snapshot) {
				dead = append(dead, object.Key)
			} else if round, ok := keys.ParseRound(object.Key); ok && round.Compare(w.pinned.Through) <= 0 && !w.pinned.Objects[object.Key] {
				dead = append(dead, object.Key)
			} else if name, ok := keys.ParseSegment(object.Key); ok {
				switch live, err := w.mayBeLive(v, name); {
				case err != nil:
					return err
				case live:
				case name.Began < v.Cluster.UploadFence:
					dead = append(dead, object.Key)
				case name.Began <= v.Index:
					fence = max(fence, name.Began)
				}
			}
		}
	}
	after, _ := w.Meta.Watch()
	w.dead, w.deadAt, w.fence = dead, after.Index, fence
	return nil
}

// mayBeLive gives an object up only if the log has no use for its offsets or
// another object holds them. A hole in the catalog proves nothing: Badger passes
// over a damaged block in silence.
func (w *sweeper) mayBeLive(v *meta.View, o keys.Segment) (bool, error) {
	p, _ := v.Partition(o.ID.Topic, o.ID.Partition)
	offset := max(o.Base, p.Start)
	if offset >= p.TieredEnd {
		return false, nil
	}
	for segment, err := range w.Meta.Segments(o.ID.Topic, o.ID.Partition, offset) {
		return segment.Object == o.Name || segment.Base > offset, err
	}
	return true, nil
}

// abortAbandoned ends the uploads that two passes have seen, which is longer than any may take.
func (w *sweeper) abortAbandoned(ctx context.Context) error {
	seen := map[string]bool{}
	var abandoned []bucket.Upload
	for upload, err := range w.Bucket.Unfinished(ctx) {
		if err != nil {
			return err
		}
		_, isSegment := keys.ParseSegment(upload.Key)
		_, isMetadata := keys.ParseMetadata(upload.Key)
		_, ofRound := keys.ParseRound(upload.Key)
		if id := upload.Key + " " + upload.ID; (isSegment || isMetadata || ofRound) && len(seen) < maxSweep {
			if seen[id] = true; w.unfinished[id] {
				abandoned = append(abandoned, upload)
			}
		}
	}
	w.unfinished = seen
	for _, upload := range abandoned {
		if err := w.leased(ctx, func(ctx context.Context) error { return w.Bucket.Abort(ctx, upload) }); err != nil {
			return err
		}
	}
	return nil
}
