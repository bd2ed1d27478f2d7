package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"
)

const (
	// maxAttempts is how often an SDK sends one request before it gives up.
	maxAttempts = 3
	// maxDeleteKeys is the most that S3 takes in one request.
	maxDeleteKeys = 1000
)

// sdk is the S3 requests that Firn makes, with full keys. Whatever can be
// decided once for both SDKs is in s3Bucket instead. Error replies come back as
// *storeError.
type sdk interface {
	createBucket(ctx context.Context) error
	put(ctx context.Context, key string, p part) error
	startUpload(ctx context.Context, key string) (id string, err error)
	putPart(ctx context.Context, key, id string, p part) (etag string, err error)
	finishUpload(ctx context.Context, key, id string, parts []part) error
	abortUpload(ctx context.Context, key, id string) error
	// get sends byteRange, unless it is empty, as the Range header.
	get(ctx context.Context, key, byteRange string) (reply, error)
	// list may end early and silently once ctx is done.
	list(ctx context.Context, prefix string) iter.Seq2[Object, error]
	// listUploads returns a page of the whole bucket's uploads, and the marker
	// of the next page if there is one.
	listUploads(ctx context.Context, marker Upload) (page []Upload, next *Upload, err error)
	// delete passes the keys that the store could not remove to failed.
	delete(ctx context.Context, keys []string, failed func(key string, err error)) error
}

// reply is a successful answer to a GET.
type reply struct {
	body         io.ReadCloser
	length       int64 // negative if unknown
	contentRange string
}

// s3Bucket is a prefix of an S3 bucket.
type s3Bucket struct {
	sdk       sdk
	transport *transport
	downloads *pace
	name      string
	prefix    string // empty, or ends in "/"
}

func (b *s3Bucket) Close() { b.transport.base.CloseIdleConnections() }

func (b *s3Bucket) fail(op, key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s s3://%s/%s%s: %w", op, b.name, b.prefix, key, err)
}

// pageTimeout bounds a request that moves no object, with all its attempts. It
// catches the store that trickles a reply for ever.
func (b *s3Bucket) pageTimeout() time.Duration { return (maxAttempts + 1) * b.transport.stall }

// briefly runs one such request.
func (b *s3Bucket) briefly(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, b.pageTimeout())
	defer cancel()
	return request(ctx)
}

func (b *s3Bucket) create(ctx context.Context) error {
	err := b.briefly(ctx, b.sdk.createBucket)
	if hasCode(err, "BucketAlreadyOwnedByYou") {
		return nil
	}
	return b.fail("create", "", err)
}

func (b *s3Bucket) List(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		if err := b.list(ctx, prefix, yield); err != nil {
			yield(Object{}, b.fail("list", prefix, err))
		}
	}
}

func (b *s3Bucket) list(ctx context.Context, prefix string, yield func(Object, error) bool) error {
	if err := checkPrefix(prefix); err != nil {
		return err
	}
	dog := newWatchdog(ctx, b.pageTimeout())
	defer dog.close()
	for object, err := range b.sdk.list(dog.ctx, b.prefix+prefix) {
		if err != nil {
			return dog.explain(err)
		}
		dog.pause()
		// Web consoles make an empty object that ends in "/" to show a folder.
		if key, ok := strings.CutPrefix(object.Key, b.prefix); ok && !strings.HasSuffix(object.Key, "/") {
			if !yield(Object{Key: key, Size: object.Size}, nil) {
				return nil
			}
		}
		dog.resume()
	}
	return dog.explain(dog.ctx.Err())
}

func (b *s3Bucket) Delete(ctx context.Context, keys ...string) error {
	var failures keyFailures
	for page := range slices.Chunk(keys, maxDeleteKeys) {
		var full []string
		for _, key := range page {
			if err := checkKey(key); err != nil {
				failures.add(key, err)
			} else {
				full = append(full, b.prefix+key)
			}
		}
		if len(full) == 0 {
			continue
		}
		err := b.briefly(ctx, func(ctx context.Context) error {
			return b.sdk.delete(ctx, full, func(key string, err error) {
				if !errors.Is(err, ErrNotFound) {
					failures.add(strings.TrimPrefix(key, b.prefix), err)
				}
			})
		})
		if err != nil {
			return b.fail("delete from", "", errors.Join(err, failures.err()))
		}
	}
	return b.fail("delete from", "", failures.err())
}

// Unfinished lists the whole bucket's uploads and picks ours, because MinIO
// takes any other prefix than the empty one for a whole key.
func (b *s3Bucket) Unfinished(ctx context.Context) iter.Seq2[Upload, error] {
	return func(yield func(Upload, error) bool) {
		for marker := new(Upload); marker != nil; {
			var page []Upload
			from := *marker
			err := b.briefly(ctx, func(ctx context.Context) (err error) {
				page, marker, err = b.sdk.listUploads(ctx, from)
				return err
			})
			if hasCode(err, "NoSuchUpload") {
				return // how some stores say that there are none
			} else if err == nil && marker != nil && *marker == from {
				err = errors.New("the store keeps sending the same page")
			}
			if err != nil {
				yield(Upload{}, b.fail("list uploads in", "", err))
				return
			}
			for _, upload := range page {
				var ours bool
				if upload.Key, ours = strings.CutPrefix(upload.Key, b.prefix); ours && !yield(upload, nil) {
					return
				}
			}
		}
	}
}

func (b *s3Bucket) Abort(ctx context.Context, upload Upload) error {
	err := checkKey(upload.Key)
	if err == nil && upload.ID == "" {
		// Without one, the request could be taken for a DELETE of the object.
		err = errors.New("the upload has no id")
	}
	if err == nil {
		err = b.briefly(ctx, func(ctx context.Context) error {
			return b.sdk.abortUpload(ctx, b.prefix+upload.Key, upload.ID)
		})
	}
	if hasCode(err, "NoSuchUpload") {
		return nil
	}
	return b.fail("abort the upload of", upload.Key, err)
}
