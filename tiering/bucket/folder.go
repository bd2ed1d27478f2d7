package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"firn/internal/vfs"
)

// folder keeps each object in a file whose path is the key, so no key may also
// be a folder of another. It holds no lock: processes may share it.
type folder struct {
	fs   vfs.FS
	root string

	uploads, downloads *pace
}

func openFolder(f *folder) (Bucket, error) {
	if err := vfs.MkdirAll(f.fs, f.root); err != nil {
		return nil, f.fail("create", "", err)
	}
	if err := f.checkRoot(); err != nil {
		return nil, f.fail("open", "", err)
	}
	return f, nil
}

func (f *folder) path(key string) string { return filepath.Join(f.root, key) }

func (f *folder) fail(op, key string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		err = fmt.Errorf("%w: %w (let Firn's user read and write the bucket's folder)", ErrRefused, err)
	}
	return fmt.Errorf("%s file://%s: %w", op, f.path(key), err)
}

// checkRoot keeps a lost disk from passing for an empty bucket.
func (f *folder) checkRoot() error {
	info, err := f.fs.Stat(f.root)
	if isAbsent(err) || err == nil && !info.IsDir {
		return fmt.Errorf("%w: there is no folder %s (mount its disk, or correct bucket.url)", ErrRefused, f.root)
	}
	return err
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (f *folder) Get(ctx context.Context, key string, off, n int64) (io.ReadCloser, error) {
	fail := func(err error) error { return f.fail("get", key, err) }
	if err := errors.Join(checkRead(key, off), ctx.Err()); err != nil {
		return nil, fail(err)
	}
	file, err := f.open(key)
	if err != nil {
		return nil, fail(err)
	}
	size, err := file.Size()
	if err == nil {
		n, err = lengthAt(size, off, n)
	}
	if err != nil {
		file.Close()
		return nil, fail(err)
	}
	return &exactReader{f.downloads.slow(ctx, fileReader{ctx, io.NewSectionReader(file, off, n), file}, nil), n, fail}, nil
}

func (f *folder) open(key string) (vfs.File, error) {
	info, err := f.fs.Stat(f.path(key))
	if err == nil && !info.IsDir {
		var file vfs.File
		if file, err = f.fs.Open(f.path(key)); err == nil {
			return file, nil
		}
	}
	if err == nil || isAbsent(err) {
		if err = f.checkRoot(); err == nil {
			err = ErrNotFound
		}
	}
	return nil, err
}

// fileReader stops when its context does, as the body of an HTTP reply would.
type fileReader struct {
	ctx context.Context
	r   io.Reader
	io.Closer
}

func (r fileReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.r.Read(p)
}

func (f *folder) List(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		err := checkPrefix(prefix)
		if err == nil {
			_, err = f.walk(ctx, prefix, func(file Object) bool {
				return strings.Contains(file.Key, uploadMark) || yield(file, nil)
			})
		}
		if err != nil {
			yield(Object{}, f.fail("list", prefix, err))
		}
	}
}

// walk visits the files below prefix in key order for as long as visit asks for more.
func (f *folder) walk(ctx context.Context, prefix string, visit func(Object) bool) (more bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	entries, err := f.fs.List(f.path(prefix))
	if isAbsent(err) {
		return true, f.checkRoot()
	} else if err != nil {
		return false, err
	}
	// The key "a/x" sorts after "a.x", though the name "a" sorts before it.
	for i := range entries {
		if entries[i].IsDir {
			entries[i].Name += "/"
		}
	}
	slices.SortFunc(entries, func(a, b vfs.Info) int { return strings.Compare(a.Name, b.Name) })
	for _, entry := range entries {
		switch key := prefix + entry.Name; {
		case key == "lost+found/": // the bucket is a disk of its own, and only root may look here
			continue
		case entry.IsDir:
			more, err = f.walk(ctx, key, visit)
		default:
			more = visit(Object{Key: key, Size: entry.Size})
		}
		if !more || err != nil {
			return false, err
		}
	}
	return true, nil
}

func (f *folder) Delete(ctx context.Context, keys ...string) error {
	var failures keyFailures
	dirs := map[string]bool{}
	for _, key := range keys {
		if err := ctx.Err(); err != nil {
			return f.fail("delete from", "", err)
		}
		err := checkKey(key)
		if err == nil {
			err = f.remove(key)
		}
		if err != nil {
			failures.add(key, err)
		} else {
			dirs[path.Dir(key)] = true
		}
	}
	sorted := slices.Sorted(maps.Keys(dirs))
	err := f.syncUp(sorted...)
	if err == nil {
		for _, dir := range sorted {
			f.prune(dir)
		}
	}
	return f.fail("delete from", "", errors.Join(failures.err(), err))
}

// remove removes the file of a key, if there is one.
func (f *folder) remove(key string) error {
	info, err := f.fs.Stat(f.path(key))
	if err == nil && !info.IsDir {
		err = f.fs.Remove(f.path(key))
	}
	if isAbsent(err) {
		return nil
	}
	return err
}

// syncUp syncs folders and all above them in the bucket, each once. The ones
// above may have been made or pruned by a call that has not synced them yet.
func (f *folder) syncUp(dirs ...string) error {
	synced := map[string]bool{}
	for _, dir := range dirs {
		for ; !synced[dir]; dir = path.Dir(dir) {
			synced[dir] = true
			err := f.fs.SyncDir(f.path(dir))
			if isAbsent(err) {
				err = f.checkRoot()
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// prune removes dir and the folders above it while they are empty. One that
// stays, or comes back after a power cut, does no harm.
func (f *folder) prune(dir string) {
	for ; dir != "."; dir = path.Dir(dir) {
		if info, err := f.fs.Stat(f.path(dir)); err != nil || !info.IsDir || f.fs.Remove(f.path(dir)) != nil {
			return
		}
	}
}
