package tiering

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/ingest/segment"
	"firn/internal/vfs"
	"firn/meta"
	"firn/meta/controller"
	"firn/tiering/bucket"
	"firn/tiering/cleaner"
)

// scratchName is the file in the data folder that holds a segment while it is rewritten.
const scratchName = "compacting.tmp"

var errNotCompacted = fmt.Errorf("%w: the topic is no longer compacted", context.Canceled)

// rewriter is a log as one pass of the cleaner sees it.
type rewriter struct {
	*Log
	hot    *ingest.Partition
	leader controller.Leader
	before meta.Partition // when the pass began
	// follows means that another node leads, so that only local files are rewritten.
	follows bool
}

// indexOf returns the catalog's entry and the index of a piece in the bucket.
func (r *rewriter) indexOf(ctx context.Context, p cleaner.Piece) (meta.Segment, *index, error) {
	entry, err := r.segmentAt(p.End - 1)
	if err != nil {
		return entry, nil, err
	}
	if entry.Object != p.Object {
		return entry, nil, fmt.Errorf("%w: %s has been replaced", controller.ErrSegment, p.Object)
	}
	x, err := r.store.loadIndex(ctx, entry)
	return entry, x, err
}

func (r *rewriter) Aborts(ctx context.Context, p cleaner.Piece) ([]batch.Abort, error) {
	if p.Object != "" {
		_, x, err := r.indexOf(ctx, p)
		if err != nil {
			return nil, err
		}
		return x.aborts, nil
	}
	view, err := r.hot.Find(p.Base)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	return view.Aborts(p.Base, p.End), nil
}

// Read prefers a local copy that is still current, which costs no download.
func (r *rewriter) Read(ctx context.Context, p cleaner.Piece, from int64, visit func(batch.Batch) error) error {
	view, err := r.hot.Find(from)
	if err == nil {
		defer view.Close()
		if from >= r.before.Rewritten && view.End >= p.End {
			return r.readLocal(view, from, p.End, visit)
		}
	}
	if p.Object == "" {
		return errors.Join(err, segment.ErrNotLocal)
	}
	entry, x, err := r.indexOf(ctx, p)
	if err != nil {
		return err
	}
	// The chunks pass the cache by, so that they take nothing from consumers.
	for n := x.chunkAt(from); n < len(x.chunks); n++ {
		data, err := download(ctx, r.store.Bucket, dataChunk(entry, x, n))
		if err != nil {
			return err
		}
		if err := visitRun(batch.NewScanner(bytes.NewReader(data), 0, int64(len(data)), batch.Stream), from, p.End, visit); err != nil {
			return err
		}
	}
	return nil
}

// readLocal checks the offsets too, since a wrong one would become permanent.
func (r *rewriter) readLocal(view *segment.View, from, until int64, visit func(batch.Batch) error) error {
	run := view.Run()
	pos, first, err := run.Locate(from)
	if err == nil {
		err = r.hot.Check(view, from, pos, run.Size-pos)
	}
	if err == nil {
		end := min(first.BaseOffset(), from)
		err = visitRun(batch.NewScanner(run.File, pos, run.Size, batch.Stream), from, until, func(b batch.Batch) error {
			if err := b.Follows(end, view.Rewritten()); err != nil {
				return err
			}
			end = b.EndOffset()
			return visit(b)
		})
		if err == nil && end < until && (until == view.End || !view.Rewritten()) {
			err = fmt.Errorf("%w: the batches end at offset %d, not %d", batch.ErrCorrupt, end, until)
		}
	}
	if errors.Is(err, batch.ErrCorrupt) {
		return r.hot.Blame(view, err)
	}
	return err
}

// visitRun visits the batches that end after from and no later than until.
func visitRun(s *batch.Scanner, from, until int64, visit func(batch.Batch) error) error {
	for s.Next() && s.Header().EndOffset() <= until {
		b, err := s.Batch()
		if err == nil && b.EndOffset() > from {
			err = visit(b)
		}
		if err != nil {
			return err
		}
	}
	return s.Err()
}

func (r *rewriter) RaiseHorizon(ctx context.Context, offset int64) error {
	return r.store.Meta.Update(ctx, func(v *meta.View) (meta.Change, error) { return controller.RaiseHorizon(v, r.leader, offset) })
}

func (r *rewriter) Replace(ctx context.Context, old []cleaner.Piece, size int64, write func(io.Writer) error) (err error) {
	// Room is taken as the file grows. This only spares a download that cannot be stored.
	if !r.store.hot.HasScratch(size) {
		return cleaner.ErrNoRoom
	}
	file, err := r.store.FS.Create(r.store.scratchPath())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close(), r.store.removeScratch()) }()
	out := &scratch{file: file, room: r.store.hot}
	buffered := bufio.NewWriterSize(out, batch.Stream)

	base, end := old[0].Base, old[len(old)-1].End
	if old[0].Object == "" {
		if base, err = r.copyUploaded(old[0], buffered); err != nil {
			return err
		}
	}
	if err := write(buffered); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	if err := file.Sync(); err != nil { // a folder bucket links the file as it is
		return err
	}
	switch {
	case !r.hot.Config().Compact:
		return errNotCompacted
	case old[0].Object == "":
		return r.hot.Replace(r.store.scratchPath(), base, old[0].Base, end)
	}
	return r.replaceInBucket(ctx, old, bucket.Body{ReaderAt: file, Size: out.size, Path: r.store.scratchPath()})
}

// copyUploaded copies the part of a local segment that lies before its piece,
// which is the catalog's to rewrite. It returns the segment's base.
func (r *rewriter) copyUploaded(p cleaner.Piece, w io.Writer) (int64, error) {
	view, err := r.hot.Find(p.Base)
	if err != nil {
		return 0, err
	}
	defer view.Close()
	pos, _, err := view.Run().Locate(p.Base)
	if err == nil {
		if err := r.hot.Check(view, view.Base, 0, pos); err != nil {
			return 0, r.hot.Blame(view, err)
		}
		_, err = io.CopyN(w, io.NewSectionReader(view.Run().File, 0, pos), pos)
	}
	return view.Base, err
}

func (r *rewriter) replaceInBucket(ctx context.Context, old []cleaner.Piece, body bucket.Body) error {
	first, last := old[0], old[len(old)-1]
	_, closing, err := r.indexOf(ctx, last)
	if err != nil {
		return err
	}
	x, err := r.buildIndex(body, first.Base, last.End, true)
	if err != nil {
		return err
	}
	// No aborted record is left. Only the outcomes of transactions that the state has as open still matter.
	x.State, x.aborts = closing.State, closing.abortsIn(last.End, math.MaxInt64)

	ctx, cancel := context.WithTimeout(ctx, r.store.Config.Bucket.UploadTimeout)
	defer cancel()
	began := r.store.Meta.View()
	entry, err := r.put(ctx, began, body, x)
	if err != nil {
		return err
	}
	entry.FirstAppend, entry.LastAppend = first.FirstAppend, last.LastAppend
	objects := make([]string, len(old))
	for i, p := range old {
		objects[i] = p.Object
	}
	return r.store.Meta.Update(ctx, func(v *meta.View) (meta.Change, error) {
		return controller.ReplaceSegments(v, r.leader, objects, entry, began.Index, r.catalog(entry.Base))
	})
}

func (s *Store) scratchPath() string { return filepath.Join(s.Config.LogDir, scratchName) }

// removeScratch must succeed before the name is used again, as it may be a link to a finished segment.
func (s *Store) removeScratch() error { return s.FS.RemoveAll(s.scratchPath()) }

// scratch writes a temporary file within the room that the disk has.
type scratch struct {
	file vfs.File
	room *ingest.Store
	size int64
}

func (s *scratch) Write(p []byte) (int, error) {
	if s.size+int64(len(p)) > math.MaxUint32 {
		return 0, errors.New("a rewritten segment has outgrown the 4 GiB that an index can address")
	}
	if !s.room.TakeScratch(int64(len(p))) {
		return 0, cleaner.ErrNoRoom
	}
	n, err := s.file.WriteAt(p, s.size)
	s.size += int64(n)
	return n, err
}
