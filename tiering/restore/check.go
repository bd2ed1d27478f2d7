package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"firn/ingest"
	"firn/meta"
	"firn/tiering"
	"firn/tiering/bucket"
	"firn/tiering/keys"
	"firn/tiering/point"
)

// parallelChecks bounds the partitions that are checked at once.
const parallelChecks = 16

func readPoint(ctx context.Context, metadata *point.Metadata, cluster string, name keys.Point) (*point.Point, *meta.Image, error) {
	p, err := point.Read(ctx, metadata.Bucket, cluster, name)
	if err != nil {
		return nil, nil, err
	}
	image, err := metadata.Of(ctx, p)
	return p, image, err
}

// partitions yields every partition, by the name of its topic.
func partitions(image *meta.Image) iter.Seq2[ingest.ID, meta.Partition] {
	return func(yield func(ingest.ID, meta.Partition) bool) {
		for _, t := range topics(image) {
			for i, p := range t.Partitions {
				if !yield(ingest.ID{Topic: t.ID, Partition: int32(i)}, p) {
					return
				}
			}
		}
	}
}

func topics(image *meta.Image) []*meta.Topic {
	return slices.SortedFunc(image.Topics(), func(a, b *meta.Topic) int { return cmp.Compare(a.Name, b.Name) })
}

// eachCatalog checks the partitions that have segments side by side.
func eachCatalog(ctx context.Context, image *meta.Image, check func(context.Context, ingest.ID, []meta.Segment) error) error {
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(parallelChecks)
	for id := range partitions(image) {
		if catalog := image.Catalog(id.Topic, id.Partition); len(catalog) > 0 {
			checks.Go(func() error { return check(ctx, id, catalog) })
		}
	}
	return checks.Wait()
}

// findings gathers losses, each once.
type findings struct {
	mu     sync.Mutex
	losses map[string]point.Loss
}

func (f *findings) add(loss point.Loss) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.losses == nil {
		f.losses = map[string]point.Loss{}
	}
	// Neighbouring extents of one object are one loss.
	key := fmt.Sprint(loss.ID, loss.Cause)
	if known, ok := f.losses[key]; ok {
		loss.Base, loss.End = min(loss.Base, known.Base), max(loss.End, known.End)
	}
	f.losses[key] = loss
}

func (f *findings) sorted() []point.Loss {
	return slices.SortedFunc(maps.Values(f.losses), func(a, b point.Loss) int {
		return cmp.Or(slices.Compare(a.Topic[:], b.Topic[:]), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Base, b.Base), cmp.Compare(a.Cause.Error(), b.Cause.Error()))
	})
}

func describe(image *meta.Image, losses []point.Loss) (sentences []string) {
	for _, loss := range losses {
		sentences = append(sentences, loss.Describe(image.TopicByID(loss.Topic).Name))
	}
	return sentences
}

// checkGaps finds the offsets that a catalog leaves out.
func (f *findings) checkGaps(image *meta.Image) {
	for id, p := range partitions(image) {
		next := p.Start
		for _, s := range append(slices.Clip(image.Catalog(id.Topic, id.Partition)), meta.Segment{Base: p.TieredEnd}) {
			if s.Base > next {
				f.add(point.Loss{ID: id, Base: next, End: s.Base, Cause: errors.New("the catalog has no segment for them")})
			}
			next = max(next, s.End)
		}
	}
}

// lookForSegments compares the catalog with a listing.
func (f *findings) lookForSegments(ctx context.Context, l *listing, image *meta.Image) error {
	f.checkGaps(image)
	return eachCatalog(ctx, image, func(ctx context.Context, id ingest.ID, catalog []meta.Segment) error {
		// A partition has a folder for every generation in which it was uploaded.
		listed := map[string]bool{}
		for _, s := range catalog {
			if folder := path.Dir(path.Dir(s.Object)) + "/"; !listed[folder] && l.faults(s) != nil {
				listed[folder] = true
				if err := l.add(ctx, folder); err != nil {
					return err
				}
			}
			for _, cause := range l.faults(s) {
				f.add(point.Loss{ID: id, Base: s.Base, End: s.End, Cause: cause})
			}
		}
		return nil
	})
}

// readLastIndexes verifies the indexes that hold the partitions' producers and epochs.
func (f *findings) readLastIndexes(ctx context.Context, b bucket.Bucket, image *meta.Image) error {
	return eachCatalog(ctx, image, func(ctx context.Context, id ingest.ID, catalog []meta.Segment) error {
		last := catalog[len(catalog)-1]
		return tiering.ReadSegment(ctx, b, id, last, point.Range{From: last.Base, End: last.End}, point.Visitor{Lose: f.add})
	})
}

// discard takes batches that are read only for their checksums.
func discard(ingest.ID, []byte) {}

// readRest checks what a point has beyond the catalog. Without take it reads only directories and indexes.
func (f *findings) readRest(ctx context.Context, b bucket.Bucket, p *point.Point, image *meta.Image, take func(ingest.ID, []byte)) error {
	from := map[ingest.ID]int64{}
	for id, state := range partitions(image) {
		from[id] = state.Covered()
	}
	return tiering.ReadRest(ctx, b, p, p.Tails, from, point.Visitor{Take: take, Lose: f.add})
}
