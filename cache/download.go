package cache

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"firn/internal/clock"
	"firn/internal/telemetry"
)

const (
	maxAttempts  = 3
	attemptPause = 50 * time.Millisecond
	// A download, with all its attempts, gets minDeadline and the time that its
	// bytes take at minBytesPerSecond.
	minDeadline       = 30 * time.Second
	minBytesPerSecond = 128 << 10
	// A failure is repeated to readers for a time that doubles between these.
	minBackoff = 250 * time.Millisecond
	maxBackoff = 4 * time.Second
)

// diskError is a failure to keep the bytes, which downloading again will not mend.
type diskError struct{ error }

func (e diskError) Unwrap() error { return e.error }

// download streams a chunk into dst, and succeeds only if it was intact.
func (c *Cache) download(ctx context.Context, chunk Chunk, dst io.WriterAt) (err error) {
	ctx, span := telemetry.Step(ctx, "cache download")
	defer func() { span.Finish(err) }()
	ctx, cancel := context.WithTimeout(ctx, minDeadline+time.Duration(chunk.Size/minBytesPerSecond)*time.Second)
	defer cancel()
	for attempt := 1; ; attempt++ {
		err := c.downloadOnce(ctx, chunk, dst)
		if _, ours := errors.AsType[diskError](err); err == nil || ours || attempt == maxAttempts || ctx.Err() != nil {
			return err
		}
		if !clock.Sleep(ctx, time.Duration(attempt)*attemptPause) {
			return err
		}
	}
}

func (c *Cache) downloadOnce(ctx context.Context, chunk Chunk, dst io.WriterAt) error {
	c.downloads.Add(1)
	body, err := c.source.Get(ctx, chunk.Object, chunk.Offset, chunk.Size)
	if err != nil {
		return err
	}
	defer body.Close()
	return c.files.verify(body, chunk.Size, chunk.CRC, func(piece []byte, off int64) error {
		c.downloadedBytes.Add(int64(len(piece)))
		if _, err := dst.WriteAt(piece, off); err != nil {
			return diskError{err}
		}
		return nil
	})
}

// ErrChecksum says that the bytes of a chunk are not the ones that were uploaded.
var ErrChecksum = errors.New("the bytes do not match their checksum")

const bufferSize = 128 << 10

// verify passes size bytes of r to use, piece by piece, and then checks them.
func (f *files) verify(r io.Reader, size int64, want uint32, use func(piece []byte, off int64) error) error {
	buf, ok := f.buffers.Get().(*[bufferSize]byte)
	if !ok {
		buf = new([bufferSize]byte)
	}
	defer f.buffers.Put(buf)
	var crc uint32
	for off := int64(0); off < size; off += bufferSize {
		piece := buf[:min(bufferSize, size-off)]
		if _, err := io.ReadFull(r, piece); err == io.EOF {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		crc = crc32.Update(crc, crc32.MakeTable(crc32.Castagnoli), piece)
		if err := use(piece, off); err != nil {
			return err
		}
	}
	if crc != want {
		return fmt.Errorf("%w: CRC32C is %08x and should be %08x", ErrChecksum, crc, want)
	}
	return nil
}

// failure spares the source a request for every fetch while it is down.
type failure struct {
	err     error
	backoff time.Duration
	until   time.Time
	// unseen holds the error past its time for a reader that asks rarely, which
	// would otherwise hear "pending" for ever.
	unseen bool
}

// again returns the failure that follows f, which is nil before the first.
func (f *failure) again(err error, now time.Time) *failure {
	backoff := minBackoff
	if f != nil {
		backoff = min(2*f.backoff, maxBackoff)
	}
	return &failure{err: err, backoff: backoff, until: now.Add(backoff)}
}

// stands reports whether it is too early to try again.
func (f *failure) stands(now time.Time) bool { return f != nil && (f.unseen || now.Before(f.until)) }
