package bucket

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// minPartSize is also the largest object that is sent in one request.
	minPartSize = 16 << 20
	// maxParts is the most that S3 takes for one object.
	maxParts      = 10_000
	parallelParts = 4
	// abortTimeout is short because shutdown waits for it. What it leaves behind
	// shows in Unfinished.
	abortTimeout   = 3 * time.Second
	copyBufferSize = 256 << 10
)

// part is the payload of one request.
type part struct {
	number    int
	body      Body
	off, size int64
	crc       string // CRC32C in base64
	etag      string // set once the store has the part
}

func (p part) reader() *io.SectionReader { return io.NewSectionReader(p.body, p.off, p.size) }

// newPart reads the range once to checksum it. That is far cheaper than the
// SHA-256 that the SDKs would compute, and a checksum in a header works with
// more stores than one in a trailer.
func newPart(number int, body Body, off, size int64) (part, error) {
	p := part{number: number, body: body, off: off, size: size}
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	if size > 0 {
		n, err := io.CopyBuffer(sum, p.reader(), make([]byte, min(size, copyBufferSize)))
		if err == nil && n < size {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return p, fmt.Errorf("read the body at byte %d: %w", off+n, err)
		}
	}
	p.crc = base64.StdEncoding.EncodeToString(sum.Sum(nil))
	return p, nil
}

func (b *s3Bucket) Put(ctx context.Context, key string, body Body) error {
	if err := checkKey(key); err != nil {
		return b.fail("put", key, err)
	}
	put := b.putWhole
	if body.Size > minPartSize {
		put = b.putInParts
	}
	return b.fail("put", key, b.transport.uploads.explainUpload(put(ctx, key, body), body.Size))
}

func (b *s3Bucket) putWhole(ctx context.Context, key string, body Body) error {
	whole, err := newPart(1, body, 0, body.Size)
	if err != nil {
		return err
	}
	return b.sdk.put(ctx, b.prefix+key, whole)
}

func (b *s3Bucket) putInParts(ctx context.Context, key string, body Body) error {
	id, err := b.sdk.startUpload(ctx, b.prefix+key)
	if err != nil {
		return err
	}
	parts, err := b.putParts(ctx, b.prefix+key, id, body)
	if err == nil {
		err = b.sdk.finishUpload(ctx, b.prefix+key, id, parts)
	}
	if err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	return errors.Join(err, b.Abort(ctx, Upload{Key: key, ID: id}))
}

func (b *s3Bucket) putParts(ctx context.Context, fullKey, id string, body Body) ([]part, error) {
	size := max(minPartSize, (body.Size+maxParts-1)/maxParts)
	parts := make([]part, (body.Size+size-1)/size)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelParts)
	for i := range parts {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			off := int64(i) * size
			p, err := newPart(i+1, body, off, min(size, body.Size-off))
			if err == nil {
				p.etag, err = b.sdk.putPart(ctx, fullKey, id, p)
			}
			if err != nil {
				return fmt.Errorf("part %d of %d: %w", i+1, len(parts), err)
			}
			parts[i] = p
			return nil
		})
	}
	return parts, group.Wait()
}

// requestsToPut is how many requests an object of an ordinary size takes.
func requestsToPut(size int64) int64 {
	if size <= minPartSize {
		return 1
	}
	return 2 + (size+minPartSize-1)/minPartSize
}
