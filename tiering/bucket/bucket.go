// Package bucket is Firn's only way to object storage: one small interface, with
// drivers for aws-sdk-go-v2, minio-go and a folder that pass the same tests.
//
// An object is whole or absent. Doubt is never reported as absence: a read or a
// listing that was cut short is an error, and ErrNotFound means that the store
// itself said so about the key. A request that stops making progress fails by
// itself and is repeated only briefly; overall deadlines and long retries are
// the caller's. A bucket sees nothing outside its prefix.
package bucket

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
)

// Bucket stores objects under keys such as "a/b/c", which are relative to the
// bucket's prefix. It is safe for concurrent use.
type Bucket interface {
	// Put stores an object durably. After an error the key may hold the new
	// object, but never a part of it.
	Put(ctx context.Context, key string, body Body) error
	// Get starts reading n bytes at off, or with a negative n all that follow.
	// If there are fewer, Get or the reader fails with io.ErrUnexpectedEOF.
	Get(ctx context.Context, key string, off, n int64) (io.ReadCloser, error)
	// List yields every object below prefix, which is empty or ends in "/",
	// sorted by key. An error ends the sequence.
	List(ctx context.Context, prefix string) iter.Seq2[Object, error]
	// Delete removes any number of objects. A missing one counts as done, and
	// one that cannot be removed does not hold up the others.
	Delete(ctx context.Context, keys ...string) error
	// Unfinished yields the uploads that are running or were abandoned.
	Unfinished(ctx context.Context) iter.Seq2[Upload, error]
	// Abort discards an unfinished upload. A missing one counts as done.
	Abort(ctx context.Context, upload Upload) error
}

var (
	// ErrNotFound says that a key is missing from a bucket that exists.
	ErrNotFound = errors.New("no such object")
	// ErrRefused marks a failure that waiting will not heal: no such bucket,
	// access denied, bad or no credentials, or the wrong region.
	ErrRefused = errors.New("refused")
)

// Body is the contents of an object. It may be read more than once.
type Body struct {
	io.ReaderAt
	Size int64
	// Path optionally names an immutable, synced file with exactly these bytes,
	// which a folder on the same disk links instead of copying.
	Path string
}

// Object is an entry of a listing.
type Object struct {
	Key  string
	Size int64
}

// Upload is a Put that has not finished.
type Upload struct{ Key, ID string }

// Bytes returns a Body that reads b.
func Bytes(b []byte) Body { return Body{ReaderAt: bytes.NewReader(b), Size: int64(len(b))} }

// ReadAll returns the range that Get would stream.
func ReadAll(ctx context.Context, b Bucket, key string, off, n int64) ([]byte, error) {
	r, err := b.Get(ctx, key, off, n)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if n < 0 {
		return io.ReadAll(r)
	}
	data := make([]byte, n)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	return data, nil
}

// Close drops the idle connections of a bucket that is no longer needed.
func Close(b Bucket) {
	if closer, ok := b.(interface{ Close() }); ok {
		closer.Close()
	}
}
