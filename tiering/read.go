package tiering

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"firn/cache"
	"firn/ingest"
	"firn/ingest/batch"
	"firn/ingest/segment"
	"firn/internal/telemetry"
	"firn/internal/vfs"
	"firn/meta"
	"firn/tiering/keys"
)

// Slice is the answer to one partition of a fetch.
type Slice struct {
	Bounds
	// Records are whole batches, and must be released.
	Records vfs.Span
	// More reports that wanted batches follow, which a limit or a file's end kept out.
	More bool
	// Cold reports that the records come from the bucket.
	Cold bool
	// Aborts are the aborted transactions among committed Records, by first offset.
	Aborts []batch.Abort

	runEnd int64 // the offset at which the file of Records ends
}

// Read returns visible batches from whichever tier has them, and ignores
// want.Until. It never waits for the bucket: while they are being
// downloaded it returns none, and later sends to wake. Its context only carries a trace.
func (l *Log) Read(ctx context.Context, want batch.Want, wake chan<- struct{}) (Slice, error) {
	bounds, hot, err := l.Bounds()
	if err != nil {
		return Slice{}, err
	}
	slice := Slice{Bounds: bounds}
	switch want.Until = bounds.Visible(want.Committed); {
	case l.mirrors && want.From > bounds.End && want.From >= bounds.Start:
		return slice, ErrNotYet
	case want.From < bounds.Start || want.From > bounds.End:
		return slice, ErrOutOfRange
	case want.From >= want.Until:
		return slice, nil
	case want.MaxBytes < batch.HeaderSize && !want.AtLeastOne:
		slice.More = true
		return slice, nil
	}
	for {
		if err = l.readHot(&slice, hot, want); errors.Is(err, segment.ErrNotLocal) {
			err = l.readCold(ctx, &slice, hot, want, wake)
		}
		// The empty batch that ends a compacted segment is an answer only at the log's end.
		if err != nil || slice.Records.Len != batch.HeaderSize || !slice.More {
			break
		}
		slice.Records.Release()
		slice, want.From = Slice{Bounds: bounds}, slice.runEnd
	}
	if err != nil {
		slice = Slice{Bounds: bounds}
	}
	if errors.Is(err, cache.ErrPending) {
		err = nil
	}
	return slice, err
}

// cut fills in the slice, but for the file of its records.
func (s *Slice) cut(run batch.Run, want batch.Want, aborts func(from, until int64) []batch.Abort) (err error) {
	s.runEnd = run.EndOffset
	if s.Records.Offset, s.Records.Len, s.More, err = run.Cut(want); err != nil || !want.Committed || s.Records.Len == 0 {
		return err
	}
	until, err := run.OffsetAt(s.Records.Offset + s.Records.Len)
	s.Aborts = aborts(want.From, until)
	slices.SortFunc(s.Aborts, func(a, b batch.Abort) int { return cmp.Compare(a.First, b.First) })
	return err
}

func (l *Log) readHot(slice *Slice, hot *ingest.Partition, want batch.Want) error {
	view, err := l.findHot(hot, want.From)
	if err != nil {
		return err
	}
	if err = slice.cut(view.Run(), want, view.Aborts); err == nil {
		err = hot.Check(view, want.From, slice.Records.Offset, slice.Records.Len)
	}
	if err != nil {
		view.Close()
		return l.hotError(hot, view, err)
	}
	slice.Records = view.Span(slice.Records.Offset, slice.Records.Len)
	return nil
}

func (l *Log) readCold(ctx context.Context, slice *Slice, hot *ingest.Partition, want batch.Want, wake chan<- struct{}) error {
	_, lookup := telemetry.Step(ctx, "catalog lookup", attribute.String("topic", l.label.TopicName), attribute.Int("partition", int(l.label.Partition)), attribute.Int64("offset", want.From))
	segment, err := l.recentSegmentAt(want.From)
	if lookup.Finish(err); err != nil {
		return err
	}
	index, err := l.store.pollIndex(ctx, segment, wake)
	if err != nil {
		return err
	}
	n := index.chunkAt(want.From)
	window := index.window(n)
	_, get := telemetry.Step(ctx, "cache read")
	lease, err := l.store.cache.Get(cache.Read{
		Cause: get.Span,
		Chunk: dataChunk(segment, index, n), From: window.BeforeOffset(want.From), Wake: wake,
		Next: func(ctx context.Context) iter.Seq2[cache.Chunk, error] { return l.chunksFrom(ctx, hot, window.end) },
	})
	get.SetAttributes(attribute.Bool("hit", err == nil))
	if get.End(); err != nil {
		return l.store.coldError(segment, err)
	}
	run := batch.Run{File: lease.File(), Size: window.size, EndOffset: window.end, Index: window}
	if err := slice.cut(run, want, index.abortsIn); err != nil {
		lease.Discard()
		return l.store.coldError(segment, err)
	}
	if slice.Records.Len == 0 {
		lease.Release(0) // or the cache would take the next read for a second pass
		slice.Records = vfs.Span{}
		return nil
	}
	end := slice.Records.Offset + slice.Records.Len
	slice.Records.File, slice.Records.Done = lease.File(), func() { lease.Release(end) }
	slice.Cold = true
	return nil
}

// chunksFrom yields the chunks that a reader at offset will need before it reaches local disk.
func (l *Log) chunksFrom(ctx context.Context, hot *ingest.Partition, offset int64) iter.Seq2[cache.Chunk, error] {
	return func(yield func(cache.Chunk, error) bool) {
		for offset := offset; offset < l.hotFrom(hot); {
			var index *index
			segment, err := l.segmentAt(offset)
			if err == nil {
				index, err = l.store.loadIndex(ctx, segment)
			}
			if err != nil {
				yield(cache.Chunk{}, err)
				return
			}
			for n := index.chunkAt(offset); n < len(index.chunks); n++ {
				if !yield(dataChunk(segment, index, n), nil) {
					return
				}
			}
			offset = segment.End
		}
	}
}

func dataChunk(s meta.Segment, x *index, n int) cache.Chunk {
	w := x.window(n)
	return cache.Chunk{Object: s.Object + keys.ExtLog, Offset: w.pos, Size: w.size, CRC: x.chunks[n].CRC}
}

func indexChunk(s meta.Segment) cache.Chunk {
	return cache.Chunk{Object: s.Object + keys.ExtIndex, Size: s.IndexSize, CRC: s.IndexCRC}
}

// pollIndex returns a segment's index, or cache.ErrPending.
func (s *Store) pollIndex(ctx context.Context, segment meta.Segment, wake chan<- struct{}) (*index, error) {
	return s.index(segment, func() ([]byte, error) { return s.cache.Poll(ctx, indexChunk(segment), wake) })
}

// loadIndex waits for a segment's index.
func (s *Store) loadIndex(ctx context.Context, segment meta.Segment) (*index, error) {
	return s.index(segment, func() ([]byte, error) { return s.cache.Load(ctx, indexChunk(segment)) })
}

func (s *Store) index(segment meta.Segment, read func() ([]byte, error)) (*index, error) {
	x, ok := s.indexes.GetIfPresent(segment.Object)
	if ok {
		return x, nil
	}
	data, err := read()
	if err == nil {
		x, err = decodeIndex(data)
	}
	if err != nil {
		return nil, s.coldError(segment, err)
	}
	s.indexes.Set(segment.Object, x)
	return x, nil
}

func (l *Log) hotError(hot *ingest.Partition, view *segment.View, err error) error {
	err = hot.Blame(view, err)
	l.store.askForMaintenance()
	l.store.warn.of(err, "cannot read a local segment", "partition", l.label)
	return err
}

func (s *Store) coldError(segment meta.Segment, err error) error {
	if errors.Is(err, cache.ErrPending) {
		return err
	}
	err = fmt.Errorf("%w: %s, offsets %d to %d: %w", ErrCold, segment.Object, segment.Base, segment.End-1, err)
	s.suspect(segment, err)
	s.warn.of(err, "a read from the bucket failed, and clients are told to retry")
	return err
}
