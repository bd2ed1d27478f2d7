package journal

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"firn/internal/envelope"
	"firn/internal/vfs"
)

// recoverFiles replays both files and returns them empty. An entry only puts
// bytes back where they were, so order and repetition do not matter.
func recoverFiles(o Options) (files []*file, err error) {
	if err := vfs.MkdirAll(o.FS, o.Dir); err != nil {
		return nil, err
	}
	for _, name := range []string{"0.journal", "1.journal"} {
		path := filepath.Join(o.Dir, name)
		f := &file{limit: o.FileBytes}
		if f.File, err = o.FS.Edit(path); errors.Is(err, fs.ErrNotExist) {
			f.File, err = o.FS.Create(path)
		}
		if err == nil {
			files = append(files, f)
			if err = f.replay(o); err == nil {
				err = f.reset()
			}
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("recovering %s: %w", path, err), closeAll(files))
		}
	}
	if err := o.FS.SyncDir(o.Dir); err != nil {
		return nil, errors.Join(err, closeAll(files))
	}
	return files, nil
}

func closeAll(files []*file) (err error) {
	for _, f := range files {
		err = errors.Join(err, f.Close())
	}
	return err
}

func (f *file) replay(o Options) error {
	size, err := f.Size()
	if err != nil {
		return err
	}
	header := make([]byte, fileHeaderSize)
	if _, err := f.ReadAt(header, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if f.salt, err = format().Unwrap(header); err != nil {
		// A header is written whole or not at all, and before any entry.
		if size <= fileHeaderSize && errors.Is(err, envelope.ErrDamaged) {
			return nil
		}
		return fmt.Errorf("its header is %w; it may hold acknowledged records, and removing it gives them up", err)
	}

	segments := restorer{o: o, open: map[Target]vfs.File{}}
	in := bufio.NewReaderSize(io.NewSectionReader(f, firstEntry, math.MaxInt64-firstEntry), entryHeaderSize+directBytes)
	for {
		e, err := f.next(in)
		if e != nil {
			err = segments.restore(e)
		}
		if e == nil || err != nil {
			return errors.Join(err, segments.finish())
		}
	}
}

// next returns the next entry, which is valid until the next call, or nil at the end.
func (f *file) next(in *bufio.Reader) (entry, error) {
	data, err := in.Peek(entryHeaderSize)
	if err == nil {
		size := entry(data).dataSize()
		if size >= directBytes {
			return nil, nil
		}
		data, err = in.Peek(entryHeaderSize + size)
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil, nil
	case err != nil || binary.BigEndian.Uint32(data) != f.checksum(data):
		return nil, err
	}
	_, err = in.Discard(len(data))
	return data, err
}

// maxRestoring bounds the segments that are open during a replay.
const maxRestoring = 2048

type restorer struct {
	o    Options
	open map[Target]vfs.File
}

func (r *restorer) restore(e entry) error {
	segment := r.open[e.target()]
	if segment == nil {
		path, ok := r.o.Locate(e.target())
		if !ok {
			return nil
		}
		if len(r.open) == maxRestoring {
			if err := r.finish(); err != nil {
				return err
			}
		}
		var err error
		if segment, err = r.o.FS.Edit(path); errors.Is(err, fs.ErrNotExist) {
			return nil // released or expired since
		} else if err != nil {
			return err
		}
		r.open[e.target()] = segment
	}
	_, err := segment.WriteAt(e[entryHeaderSize:], e.pos())
	return err
}

// finish syncs and closes the open segments.
func (r *restorer) finish() error {
	var syncs errgroup.Group
	syncs.SetLimit(parallelSyncs)
	for _, segment := range r.open {
		syncs.Go(func() error { return errors.Join(segment.Sync(), segment.Close()) })
	}
	clear(r.open)
	return syncs.Wait()
}
