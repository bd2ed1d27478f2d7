package bucket

import (
	"context"
	"fmt"
	"io"
)

func (b *s3Bucket) Get(ctx context.Context, key string, off, n int64) (io.ReadCloser, error) {
	fail := func(err error) error { return b.fail("get", key, err) }
	if err := checkRead(key, off); err != nil {
		return nil, fail(err)
	}
	// HTTP has no empty range, so one that may be empty starts a byte early.
	first := off
	if n <= 0 && off > 0 {
		first--
	}
	var byteRange string
	switch {
	case n < 0 && off > 0:
		byteRange = fmt.Sprintf("bytes=%d-", first)
	case n > 0 || off > 0:
		byteRange = fmt.Sprintf("bytes=%d-%d", first, off+n-1)
	}
	r, err := b.sdk.get(ctx, b.prefix+key, byteRange)
	if err != nil {
		return nil, fail(err)
	}
	if byteRange != "" {
		n, err = r.checkRange(first, off, n)
	} else if n < 0 {
		n = r.length
	}
	if err == nil && first < off {
		if _, err = io.ReadFull(r.body, make([]byte, 1)); isEnd(err) {
			err = io.ErrUnexpectedEOF
		}
	}
	if err != nil {
		r.body.Close()
		return nil, fail(err)
	}
	return &exactReader{b.downloads.slow(ctx, r.body, nil), n, fail}, nil
}

// checkRange makes sure that the reply starts at first and holds n bytes at off.
// It returns n, or for a negative n the number of bytes that follow off.
func (r reply) checkRange(first, off, n int64) (int64, error) {
	if r.contentRange == "" && off == 0 && r.length == n {
		return n, nil // the range is the whole object
	}
	var from, to, size int64
	if _, err := fmt.Sscanf(r.contentRange, "bytes %d-%d/%d", &from, &to, &size); err != nil || from != first {
		return 0, fmt.Errorf("the store, or a proxy before it, ignored the range from byte %d and sent %q: %w", first, r.contentRange, io.ErrUnexpectedEOF)
	}
	return lengthAt(size, off, n)
}

// lengthAt is the number of bytes that a Get yields from an object of this size.
func lengthAt(size, off, n int64) (int64, error) {
	if off > size || n > size-off {
		return 0, fmt.Errorf("the object has %d bytes and the read needs %d: %w", size, off+max(n, 0), io.ErrUnexpectedEOF)
	}
	if n < 0 {
		return size - off, nil
	}
	return n, nil
}

// exactReader yields a known number of bytes or an error.
type exactReader struct {
	io.ReadCloser
	left int64 // negative if unknown
	fail func(error) error
}

func (r *exactReader) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	if r.left > 0 && int64(len(p)) > r.left {
		p = p[:r.left]
	}
	n, err := r.ReadCloser.Read(p)
	r.left -= int64(n)
	if isEnd(err) && r.left > 0 {
		err = io.ErrUnexpectedEOF
	}
	if err != nil && !isEnd(err) {
		err = r.fail(err)
	}
	return n, err
}

// isEnd reports whether a reader has ended cleanly.
func isEnd(err error) bool {
	return err == io.EOF //nolint:errorlint // an error that wraps io.EOF is a broken connection
}
