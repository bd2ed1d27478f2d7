package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math/rand/v2"
	"path"
	"strings"
	"time"

	"firn/internal/vfs"
)

const (
	// uploadMark joins a key and an upload's id in the name of a file that is
	// not an object yet. The file lies beside its key, which keeps the folders
	// above it from being pruned.
	uploadMark = "~upload-"
	// uploadIDFormat holds the start in Unix milliseconds, and a random number.
	uploadIDFormat = "%x-%x"
	// maxStageAttempts bounds how often a Put remakes folders that a Delete
	// pruned before the Put had a file in them.
	maxStageAttempts = 100
)

func (f *folder) Put(ctx context.Context, key string, body Body) error {
	if err := errors.Join(checkKey(key), ctx.Err()); err != nil {
		return f.fail("put", key, err)
	}
	temp := key + uploadMark + fmt.Sprintf(uploadIDFormat, time.Now().UnixMilli(), rand.Uint32())
	err := f.stage(ctx, temp, body)
	if err == nil {
		err = f.fs.Rename(f.path(temp), f.path(key))
	}
	// A rename keeps both names if they are links to one file. Whatever cannot
	// be removed shows in Unfinished.
	_ = f.fs.Remove(f.path(temp))
	if err != nil {
		f.prune(path.Dir(key))
		return f.fail("put", key, f.uploads.explainUpload(err, body.Size))
	}
	return f.fail("put", key, f.syncUp(path.Dir(key)))
}

// stage leaves the body, synced, in the file temp.
func (f *folder) stage(ctx context.Context, temp string, body Body) (err error) {
	for range maxStageAttempts {
		var file vfs.File
		if err = f.makeDirs(path.Dir(temp)); err == nil {
			if f.link(body, temp) {
				// A link counts in full, so that the rate means the same on any disk.
				return f.uploads.wait(ctx, body.Size, nil)
			}
			file, err = f.fs.Create(f.path(temp))
		}
		if err == nil {
			return errors.Join(f.fill(ctx, file, body), file.Close())
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := f.checkRoot(); err != nil {
			return err
		}
	}
	return err
}

// makeDirs never makes the root, which may be where a lost disk was mounted.
func (f *folder) makeDirs(dir string) error {
	if dir == "." {
		return nil
	}
	if err := f.makeDirs(path.Dir(dir)); err != nil {
		return err
	}
	if err := f.fs.Mkdir(f.path(dir)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// link reports whether temp now names the body's own file. If not, for whatever
// reason, a copy will do.
func (f *folder) link(body Body, temp string) bool {
	if body.Path == "" {
		return false
	}
	info, err := f.fs.Stat(body.Path)
	return err == nil && info.Size == body.Size && f.fs.Link(body.Path, f.path(temp)) == nil
}

func (f *folder) fill(ctx context.Context, file vfs.File, body Body) error {
	buf := make([]byte, min(body.Size, copyBufferSize))
	for off := int64(0); off < body.Size; off += int64(len(buf)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		buf = buf[:min(int64(len(buf)), body.Size-off)]
		if n, err := body.ReadAt(buf, off); n < len(buf) {
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			return fmt.Errorf("read the body at byte %d: %w", off+int64(n), err)
		}
		if err := f.uploads.wait(ctx, int64(len(buf)), nil); err != nil {
			return err
		}
		if _, err := file.WriteAt(buf, off); err != nil {
			return err
		}
	}
	return file.Sync()
}

func (f *folder) Unfinished(ctx context.Context) iter.Seq2[Upload, error] {
	return func(yield func(Upload, error) bool) {
		_, err := f.walk(ctx, "", func(file Object) bool {
			key, id, _ := strings.Cut(file.Key, uploadMark)
			return !isUploadID(id) || yield(Upload{Key: key, ID: id}, nil)
		})
		if err != nil {
			yield(Upload{}, f.fail("list uploads in", "", err))
		}
	}
}

func isUploadID(id string) bool {
	var millis, random int64
	_, err := fmt.Sscanf(id, uploadIDFormat, &millis, &random)
	return err == nil && id == fmt.Sprintf(uploadIDFormat, millis, random)
}

func (f *folder) Abort(ctx context.Context, upload Upload) error {
	err := errors.Join(checkKey(upload.Key), ctx.Err())
	if !isUploadID(upload.ID) {
		err = fmt.Errorf("%q is not the id of an upload", upload.ID)
	}
	if err == nil {
		if err = f.remove(upload.Key + uploadMark + upload.ID); err == nil {
			f.prune(path.Dir(upload.Key))
		}
	}
	return f.fail("abort the upload of", upload.Key, err)
}
