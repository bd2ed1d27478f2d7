package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"

	"golang.org/x/sync/errgroup"

	"firn/ingest"
	"firn/meta"
	"firn/tiering"
	"firn/tiering/bucket"
	"firn/tiering/keys"
	"firn/tiering/point"
)

// parallelSegments bounds the segments that a deep check downloads at once.
const parallelSegments = 4

// Verdict is what Verify finds.
type Verdict struct {
	Cluster    string `json:"cluster_id"`
	Generation int64  `json:"generation"`
	// Points are those that were checked: the newest, and the newest complete one.
	Points   []PointInfo `json:"points"`
	Segments int         `json:"segments"`
	// Faults are sentences that name objects, and the offsets that they cover.
	Faults []string `json:"faults"`
	// Orphans are segments and tails that neither the catalog nor those points refer to.
	Orphans     []string `json:"orphans"`
	OrphanBytes int64    `json:"orphan_bytes"`
}

// Verification configures Verify.
type Verification struct {
	Bucket bucket.Bucket
	// Deep downloads every segment and tail to test its checksums, and tells Progress of the segments' bytes.
	Deep     bool
	Progress func(done, total int64)
}

type verifier struct {
	Verification
	Verdict
	metadata point.Metadata
	listing  *listing
	used     map[string]bool
}

// Verify holds the newest catalog and restore points against the objects. The cluster may be running.
func Verify(ctx context.Context, o Verification) (Verdict, error) {
	claim, err := point.NewestClaim(ctx, o.Bucket)
	if err != nil {
		return Verdict{}, err
	}
	v := &verifier{
		Verification: o, metadata: point.Metadata{Bucket: o.Bucket}, listing: &listing{bucket: o.Bucket}, used: map[string]bool{},
		Verdict: Verdict{Cluster: claim.Cluster, Generation: claim.Generation, Points: []PointInfo{}, Faults: []string{}, Orphans: []string{}},
	}
	if err := v.checkPoints(ctx, nil); err != nil {
		return Verdict{}, err
	}
	// Without the catalog, every segment would pass for an orphan.
	if err = v.checkCatalog(ctx); errors.Is(err, point.ErrDamaged) {
		v.report("the catalog cannot be read: " + err.Error())
	} else if err != nil {
		return Verdict{}, err
	}
	// The points and the catalog share most of their segments.
	seen := map[string]bool{}
	v.Faults = slices.DeleteFunc(v.Faults, func(fault string) bool {
		again := seen[fault]
		seen[fault] = true
		return again
	})
	return v.Verdict, nil
}

func (v *verifier) report(faults ...string) { v.Faults = append(v.Faults, faults...) }

// checkPoints goes back to the first complete point that can be read, as a restore does. A running
// cluster may let go of it meanwhile, so then only those suspects count that the newest has too.
func (v *verifier) checkPoints(ctx context.Context, suspects []string) error {
	names, err := point.List(ctx, v.Bucket)
	if err != nil {
		return err
	}
	for _, name := range names {
		if name.Partial && len(v.Points) > 0 {
			continue
		}
		p, faults, err := v.checkPoint(ctx, name)
		if err != nil {
			return err
		}
		if suspects != nil {
			faults = slices.DeleteFunc(faults, func(fault string) bool { return !slices.Contains(suspects, fault) })
		} else if faults != nil {
			if now, err := point.List(ctx, v.Bucket); err != nil {
				return err
			} else if !slices.Equal(now, names) {
				suspects, v.Points, v.Faults = slices.Concat(v.Faults, faults), v.Points[:0], v.Faults[:0]
				return v.checkPoints(ctx, suspects)
			}
		}
		if v.report(faults...); p != nil {
			if v.Points = append(v.Points, infoOf(p)); !name.Partial {
				break
			}
		}
	}
	return nil
}

// checkPoint returns no point if that, or its metadata, is damaged.
func (v *verifier) checkPoint(ctx context.Context, name keys.Point) (_ *point.Point, faults []string, _ error) {
	p, image, err := readPoint(ctx, &v.metadata, v.Cluster, name)
	if errors.Is(err, point.ErrDamaged) {
		return nil, []string{fmt.Sprintf("restore point %s cannot be read: %v", name, err)}, nil
	} else if err != nil {
		return nil, nil, err
	}
	var found findings
	if err := v.listing.add(ctx, keys.Tails); err != nil {
		return nil, nil, err
	}
	// Only reading a tail of the wrong size tells which offsets it has lost.
	var take func(ingest.ID, []byte)
	if v.Deep || slices.ContainsFunc(p.Tails, func(t point.Tail) bool { return v.listing.fault(t.Key, t.Size) != nil }) {
		take = discard
	}
	if err := errors.Join(found.lookForSegments(ctx, v.listing, image), found.readRest(ctx, v.Bucket, p, image, take)); err != nil {
		return nil, nil, err
	}
	for _, t := range p.Tails {
		v.used[t.Key] = true
	}
	for id := range partitions(image) {
		v.use(image.Catalog(id.Topic, id.Partition))
		v.use(p.Mark(id).Segments)
	}
	return p, describe(image, found.sorted()), nil
}

func (v *verifier) use(segments []meta.Segment) {
	for _, s := range segments {
		v.used[s.Object+keys.ExtLog], v.used[s.Object+keys.ExtIndex] = true, true
	}
}

// newestCatalog passes over a generation that has published nothing yet.
func (v *verifier) newestCatalog(ctx context.Context) (image *meta.Image, err error) {
	for generation := v.Generation; ; generation-- {
		if image, err = v.metadata.Newest(ctx, generation); err != nil || image.Cluster.ID != "" || generation <= 1 {
			return image, err
		}
	}
}

func (v *verifier) checkCatalog(ctx context.Context) error {
	image, err := v.newestCatalog(ctx)
	if err != nil {
		return err
	}
	var found findings
	if err := found.lookForSegments(ctx, v.listing, image); err != nil {
		return err
	}
	if v.Deep {
		if err := v.download(ctx, image, &found); err != nil {
			return err
		}
	}
	// What has expired or been rewritten meanwhile is no loss, and what has been uploaded no orphan.
	later, err := v.newestCatalog(ctx)
	if err != nil {
		return err
	}
	v.report(describe(image, slices.DeleteFunc(found.sorted(), func(loss point.Loss) bool { return outlived(loss, image, later) }))...)
	for id := range partitions(image) {
		v.Segments += len(image.Catalog(id.Topic, id.Partition))
	}
	for id := range partitions(later) {
		v.use(later.Catalog(id.Topic, id.Partition))
	}
	return v.findOrphans(ctx)
}

// outlived reports whether a loss lies in a segment that a later catalog does without.
func outlived(loss point.Loss, image, later *meta.Image) bool {
	was, found := segmentAt(image, loss.ID, loss.Base)
	is, _ := segmentAt(later, loss.ID, loss.Base)
	return found && is != was
}

func segmentAt(image *meta.Image, id ingest.ID, offset int64) (_ meta.Segment, found bool) {
	catalog := image.Catalog(id.Topic, id.Partition)
	i := sort.Search(len(catalog), func(i int) bool { return catalog[i].End > offset })
	if i == len(catalog) || catalog[i].Base > offset {
		return meta.Segment{}, false
	}
	return catalog[i], true
}

func (v *verifier) download(ctx context.Context, image *meta.Image, found *findings) error {
	var mu sync.Mutex
	var done, total int64
	advance := func(bytes int64) {
		mu.Lock()
		defer mu.Unlock()
		done += bytes
		v.Progress(done, total)
	}
	for id := range partitions(image) {
		for _, s := range image.Catalog(id.Topic, id.Partition) {
			total += s.Size
		}
	}
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelSegments)
	for id := range partitions(image) {
		for _, s := range image.Catalog(id.Topic, id.Partition) {
			reads.Go(func() error {
				left := s.Size
				take := func(_ ingest.ID, chunk []byte) {
					left -= int64(len(chunk))
					advance(int64(len(chunk)))
				}
				err := tiering.ReadSegment(ctx, v.Bucket, id, s, point.Range{From: s.Base, End: s.End}, point.Visitor{Take: take, Lose: found.add})
				if err == nil {
					advance(left)
				}
				return err
			})
		}
	}
	return reads.Wait()
}

func (v *verifier) findOrphans(ctx context.Context) error {
	for _, folder := range []string{keys.Segments, keys.Tails} {
		for object, err := range v.Bucket.List(ctx, folder) {
			if err != nil {
				return err
			}
			if !v.used[object.Key] {
				v.Orphans, v.OrphanBytes = append(v.Orphans, object.Key), v.OrphanBytes+object.Size
			}
		}
	}
	return nil
}
