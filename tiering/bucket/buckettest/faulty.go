package buckettest

import (
	"context"
	"io"
	"iter"
	"strings"
	"sync"

	"firn/tiering/bucket"
)

// Faulty wraps a bucket to count, delay and fail its calls. They are named
// "put", "get", "list", "delete", "unfinished" and "abort". The key of a list is
// its prefix, and each key of a Delete is a call of its own.
type Faulty struct {
	inner bucket.Bucket

	mu     sync.Mutex
	hook   func(ctx context.Context, op, key string) error
	after  func(op, key string) error
	counts map[call]int
}

type call struct{ op, key string }

// NewFaulty returns a wrapper that passes everything on until it is given a hook.
func NewFaulty(b bucket.Bucket) *Faulty { return &Faulty{inner: b, counts: map[call]int{}} }

// SetHook installs a function that runs before each call and may block. If it
// returns an error, the call fails without reaching the bucket. Nil removes it.
func (f *Faulty) SetHook(hook func(ctx context.Context, op, key string) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = hook
}

// SetAfter installs a function that runs after each put, delete and abort that
// worked. The call reports its error, as if the reply was lost. Nil removes it.
func (f *Faulty) SetAfter(after func(op, key string) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.after = after
}

// Count returns how many such calls were made, failed ones included.
func (f *Faulty) Count(op string) int { return f.CountUnder(op, "") }

// CountUnder is Count for the keys with a prefix.
func (f *Faulty) CountUnder(op, prefix string) (total int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for c, count := range f.counts {
		if c.op == op && strings.HasPrefix(c.key, prefix) {
			total += count
		}
	}
	return total
}

func (f *Faulty) before(ctx context.Context, op, key string) error {
	f.mu.Lock()
	f.counts[call{op, key}]++
	hook := f.hook
	f.mu.Unlock()
	if hook == nil {
		return nil
	}
	return hook(ctx, op, key)
}

func (f *Faulty) write(ctx context.Context, op string, keys []string, do func() error) error {
	for _, key := range keys {
		if err := f.before(ctx, op, key); err != nil {
			return err
		}
	}
	if err := do(); err != nil {
		return err
	}
	f.mu.Lock()
	after := f.after
	f.mu.Unlock()
	if after == nil {
		return nil
	}
	for _, key := range keys {
		if err := after(op, key); err != nil {
			return err
		}
	}
	return nil
}

func (f *Faulty) Put(ctx context.Context, key string, body bucket.Body) error {
	return f.write(ctx, "put", []string{key}, func() error { return f.inner.Put(ctx, key, body) })
}

func (f *Faulty) Delete(ctx context.Context, keys ...string) error {
	return f.write(ctx, "delete", keys, func() error { return f.inner.Delete(ctx, keys...) })
}

func (f *Faulty) Abort(ctx context.Context, upload bucket.Upload) error {
	return f.write(ctx, "abort", []string{upload.Key}, func() error { return f.inner.Abort(ctx, upload) })
}

func (f *Faulty) Get(ctx context.Context, key string, off, n int64) (io.ReadCloser, error) {
	if err := f.before(ctx, "get", key); err != nil {
		return nil, err
	}
	return f.inner.Get(ctx, key, off, n)
}

func (f *Faulty) List(ctx context.Context, prefix string) iter.Seq2[bucket.Object, error] {
	return func(yield func(bucket.Object, error) bool) {
		if err := f.before(ctx, "list", prefix); err != nil {
			yield(bucket.Object{}, err)
			return
		}
		f.inner.List(ctx, prefix)(yield)
	}
}

func (f *Faulty) Unfinished(ctx context.Context) iter.Seq2[bucket.Upload, error] {
	return func(yield func(bucket.Upload, error) bool) {
		if err := f.before(ctx, "unfinished", ""); err != nil {
			yield(bucket.Upload{}, err)
			return
		}
		f.inner.Unfinished(ctx)(yield)
	}
}

// Close closes the wrapped bucket.
func (f *Faulty) Close() { bucket.Close(f.inner) }
