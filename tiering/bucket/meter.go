package bucket

import (
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"firn/internal/telemetry"
)

// listPage is how many keys S3 lists in one request.
const listPage = 1000

// Usage is what a node has asked of the bucket since it started.
type Usage struct {
	// Writes and Reads count requests by S3's two price classes: each part of an upload and each page of a listing is a write.
	Writes, Reads        int64
	Uploaded, Downloaded int64
	// ReadTime is the sum of the reads' times to the first byte.
	ReadTime time.Duration
	// Errors are by operation.
	Errors map[string]int64
	// Failure is the latest error if nothing has succeeded since FailingSince.
	Failure      string
	FailingSince time.Time
}

// Meter is a Bucket that counts, times and traces the calls to another.
type Meter struct {
	Bucket
	timers map[string]telemetry.Timer

	mu    sync.Mutex
	usage Usage
}

// NewMeter wraps a bucket.
func NewMeter(b Bucket, t *telemetry.Telemetry) *Meter {
	m := &Meter{Bucket: b, timers: map[string]telemetry.Timer{}, usage: Usage{Errors: map[string]int64{}}}
	for _, op := range []string{"get", "put", "list", "delete"} {
		m.timers[op] = t.Timer("firn.bucket.request.duration", "Calls to the bucket. A get or a list is timed to its first result.", attribute.String("operation", op))
		m.usage.Errors[op] = 0
	}
	return m
}

// Usage returns the figures so far.
func (m *Meter) Usage() Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	u := m.usage
	u.Errors = maps.Clone(u.Errors)
	return u
}

// note counts an outcome. A missing key is an answer, and a call that its owner gave up is none.
func (m *Meter) note(ctx context.Context, op string, err error, count func(*Usage)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch u := &m.usage; {
	case err == nil, errors.Is(err, ErrNotFound):
		u.Failure, u.FailingSince = "", time.Time{}
		count(u)
	case !errors.Is(ctx.Err(), context.Canceled):
		if u.Errors[op]++; u.Failure == "" {
			u.FailingSince = time.Now()
		}
		u.Failure = err.Error()
	}
}

func (m *Meter) Put(ctx context.Context, key string, body Body) error {
	defer m.timers["put"].Since(time.Now())
	err := m.Bucket.Put(ctx, key, body)
	m.note(ctx, "put", err, func(u *Usage) { u.Writes, u.Uploaded = u.Writes+requestsToPut(body.Size), u.Uploaded+body.Size })
	return err
}

func (m *Meter) Get(ctx context.Context, key string, off, n int64) (io.ReadCloser, error) {
	began := time.Now()
	defer m.timers["get"].Since(began)
	_, span := telemetry.Step(ctx, "bucket GET", attribute.String("key", key), attribute.Int64("offset", off), attribute.Int64("bytes", n))
	body, err := m.Bucket.Get(ctx, key, off, n)
	m.note(ctx, "get", err, func(u *Usage) { u.Reads, u.ReadTime = u.Reads+1, u.ReadTime+time.Since(began) })
	if err != nil {
		span.Finish(err)
		return nil, err
	}
	span.AddEvent("first byte")
	return &meteredBody{ReadCloser: body, done: func(bytes int64, err error) {
		span.Finish(err)
		m.note(ctx, "get", err, func(u *Usage) { u.Downloaded += bytes })
	}}, nil
}

type meteredBody struct {
	io.ReadCloser
	done  func(bytes int64, err error)
	bytes int64
	err   error
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.bytes += int64(n); err != io.EOF {
		b.err = err
	}
	return n, err
}

func (b *meteredBody) Close() error {
	b.done(b.bytes, b.err)
	b.bytes, b.err = 0, nil
	return b.ReadCloser.Close()
}

func (m *Meter) List(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		var listed int64
		var failure error
		began := time.Now()
		answered := sync.OnceFunc(func() { m.timers["list"].Since(began) })
		for object, err := range m.Bucket.List(ctx, prefix) {
			answered()
			if listed, failure = listed+1, err; !yield(object, err) {
				break
			}
		}
		answered()
		m.note(ctx, "list", failure, func(u *Usage) { u.Writes += 1 + listed/listPage })
	}
}

func (m *Meter) Delete(ctx context.Context, keys ...string) error {
	if len(keys) == 0 {
		return nil
	}
	defer m.timers["delete"].Since(time.Now())
	err := m.Bucket.Delete(ctx, keys...)
	m.note(ctx, "delete", err, func(*Usage) {}) // S3 charges nothing for it
	return err
}
