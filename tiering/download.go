package tiering

import (
	"context"
	"errors"
	"fmt"

	"firn/cache"
	"firn/ingest"
	"firn/ingest/batch"
	"firn/internal/ordered"
	"firn/meta"
	"firn/tiering/bucket"
	"firn/tiering/point"
)

// Reads that pass the cache by, so that they take nothing from consumers, or need no node at all.

// parallelChunks is how far ReadSegment reads ahead.
const parallelChunks = 4

func download(ctx context.Context, b bucket.Bucket, c cache.Chunk) ([]byte, error) {
	data, err := point.Fetch(ctx, b, c.Object, c.Offset, c.Size)
	if err == nil && batch.Checksum(0, data) != c.CRC {
		return nil, point.Unreadable(c.Object, fmt.Errorf("wrong checksum in bytes %d to %d", c.Offset, c.Offset+c.Size-1))
	}
	return data, err
}

func downloadIndex(ctx context.Context, b bucket.Bucket, s meta.Segment) (*index, error) {
	data, err := download(ctx, b, indexChunk(s))
	if err != nil {
		return nil, err
	}
	x, err := decodeIndex(data)
	if err != nil {
		return nil, point.Unreadable(indexChunk(s).Object, err)
	}
	return x, nil
}

// ReadSegment verifies a segment's index and gives the visitor the chunks that overlap a range.
func ReadSegment(ctx context.Context, b bucket.Bucket, id ingest.ID, s meta.Segment, r point.Range, v point.Visitor) error {
	lose := func(base, end int64, err error) error {
		if !errors.Is(err, point.ErrDamaged) {
			return err
		}
		v.Lose(point.Loss{ID: id, Base: max(base, r.From), End: min(end, r.End), Cause: err})
		return nil
	}
	x, err := downloadIndex(ctx, b, s)
	if err != nil || v.Take == nil {
		return lose(s.Base, s.End, err)
	}
	type piece struct {
		chunk int
		data  []byte
		err   error
	}
	chunks := func(yield func(int) bool) {
		for n := x.chunkAt(r.From); n <= x.chunkAt(r.End-1) && yield(n); n++ {
		}
	}
	fetch := func(ctx context.Context, n int) piece {
		data, err := download(ctx, b, dataChunk(s, x, n))
		return piece{n, data, err}
	}
	for p := range ordered.Map(ctx, parallelChunks, chunks, fetch) {
		_, base := x.bound(int(x.chunks[p.chunk].Block))
		if p.err == nil {
			v.Take(id, p.data)
		} else if err := lose(base, x.window(p.chunk).end, p.err); err != nil {
			return err
		}
	}
	return nil
}

// ReadRest reads what a point has of partitions beyond their catalogs: from its
// marks' segments, and then from those of its tails that are given.
func ReadRest(ctx context.Context, b bucket.Bucket, p *point.Point, tails []point.Tail, from map[ingest.ID]int64, v point.Visitor) error {
	wanted := map[ingest.ID]point.Range{}
	for id, offset := range from {
		mark := p.Mark(id)
		r := point.Range{From: max(offset, mark.Start), End: mark.End}
		for _, s := range mark.Segments {
			if r.From < min(s.End, r.End) {
				if err := ReadSegment(ctx, b, id, s, r, v); err != nil {
					return err
				}
				r.From = s.End
			}
		}
		if r.From < r.End && !mark.Untiered {
			wanted[id] = r
		}
	}
	return p.Walk(ctx, b, tails, wanted, v)
}
