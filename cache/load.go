package cache

import (
	"context"
	"io"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"
)

const (
	// maxLoadDownloads is apart from the other downloads, whose read-ahead waits
	// for these.
	maxLoadDownloads = 8
	maxLoads         = 4096
	// maxRecentBytes bounds the loads that stay in memory for a caller that gave
	// up and will be back, in case the disk has no room for them.
	maxRecentBytes = 16 << 20
)

// load is the download of a chunk into memory. It needs no room on disk, so no
// amount of other chunks can hold it up.
type load struct {
	key
	waiters
	done    chan struct{} // closed once the fields below are set
	data    []byte
	failure *failure
	ended   time.Time
}

type loads struct {
	loadOf      map[key]*load
	loadSlots   chan struct{}
	recent      []*load // that have ended, oldest first
	recentBytes int64
}

func newLoads() loads {
	return loads{loadOf: map[key]*load{}, loadSlots: make(chan struct{}, maxLoadDownloads)}
}

// Load returns the bytes of a small chunk, such as an index. A download that it
// starts outlives ctx, and serves a later call.
func (c *Cache) Load(ctx context.Context, chunk Chunk) ([]byte, error) {
	return c.load(ctx, chunk, nil, func(done <-chan struct{}) error {
		select {
		case <-done:
			return nil
		case <-ctx.Done():
			return chunk.fail(ctx.Err())
		}
	})
}

// Poll is Load for a caller that must not wait for the source. While the chunk
// is on its way it returns ErrPending, and later sends to wake.
func (c *Cache) Poll(ctx context.Context, chunk Chunk, wake chan<- struct{}) ([]byte, error) {
	return c.load(ctx, chunk, wake, func(<-chan struct{}) error { return ErrPending })
}

// load calls wait only if the download has yet to end.
func (c *Cache) load(ctx context.Context, chunk Chunk, wake chan<- struct{}, wait func(done <-chan struct{}) error) ([]byte, error) {
	k, err := keyOf(chunk)
	if err != nil {
		return nil, err
	}
	if data, ok := c.loadFromDisk(k); ok {
		c.hits.Add(1)
		return data, nil
	}
	l, err := c.joinLoad(trace.SpanFromContext(ctx), k, chunk, wake)
	if err != nil {
		return nil, err
	}
	select {
	case <-l.done:
	default:
		if err := wait(l.done); err != nil {
			return nil, err
		}
	}
	if l.failure != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		l.failure.unseen = false
		return nil, l.failure.err
	}
	return slices.Clone(l.data), nil
}

func (c *Cache) loadFromDisk(k key) ([]byte, bool) {
	c.mu.Lock()
	e := c.entries[k]
	if e == nil || e.state < unchecked || c.closed() {
		c.mu.Unlock()
		return nil, false
	}
	name := fileName(k, e.serial)
	c.pinForLoad(e)
	c.mu.Unlock()

	data := make(memory, k.size)
	err := c.files.read(name, k, func(piece []byte, off int64) error {
		_, err := data.WriteAt(piece, off)
		return err
	})
	if err != nil {
		c.logDamage(name, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	e.repeated = true
	c.unpinForLoad(e, err)
	return data, err == nil
}

// pinForLoad puts the entry among the claimed ones, where all that are pinned belong.
func (c *Cache) pinForLoad(e *entry) {
	e.pins++
	c.reading.touch(e, time.Now())
	e.servedTo = e.size
}

func (c *Cache) unpinForLoad(e *entry, err error) {
	if c.unpin(e); err != nil {
		c.drop(e)
	} else if !e.dropped && e.pins == 0 && e.state != checking {
		c.retire(e)
	}
	c.dispatch()
}

func (c *Cache) joinLoad(cause trace.Span, k key, chunk Chunk, wake chan<- struct{}) (*load, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.loadOf[k]
	switch {
	case c.closed():
		return nil, ErrClosed
	case last != nil && (last.failure == nil || last.failure.stands(time.Now())):
		if last.ended.IsZero() {
			last.await(wake)
		}
		return last, nil
	case last == nil && len(c.loadOf)-len(c.recent) >= maxLoads:
		return nil, ErrBusy
	}
	var lastFailure *failure
	if last != nil {
		lastFailure = last.failure
		c.forgetLoads(func(l *load) bool { return l == last })
	}
	l := &load{key: k, done: make(chan struct{})}
	l.await(wake)
	c.loadOf[k] = l
	c.misses.Add(1)
	c.workers.Go(func() { c.runLoad(trace.ContextWithSpan(c.ctx, cause), l, chunk, lastFailure) })
	return l, nil
}

func (c *Cache) runLoad(ctx context.Context, l *load, chunk Chunk, lastFailure *failure) {
	var data memory
	err := ErrClosed
	select {
	case <-c.ctx.Done():
	case c.loadSlots <- struct{}{}:
		data = make(memory, chunk.Size)
		if err = c.download(ctx, chunk, data); err == nil {
			c.keep(l.key, data)
		}
		<-c.loadSlots
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	l.ended = time.Now()
	if err == nil {
		l.data = data
	} else {
		l.failure = lastFailure.again(chunk.fail(err), l.ended)
		l.failure.unseen = true
	}
	close(l.done)
	l.wake()
	c.recent = append(c.recent, l)
	c.recentBytes += int64(len(l.data))
	c.expireLoads(l.ended)
}

// keep writes a loaded chunk to disk if there is room to spare.
func (c *Cache) keep(k key, data []byte) {
	c.mu.Lock()
	if c.entries[k] != nil || !c.makeSpareRoom(k.size) {
		c.mu.Unlock()
		return
	}
	e, err := c.entryFor(k)
	if err != nil {
		c.mu.Unlock()
		return
	}
	c.reserve(e)
	c.pinForLoad(e)
	name := fileName(k, e.serial)
	c.mu.Unlock()

	err = c.files.write(name, func(file io.WriterAt) error {
		_, err := file.WriteAt(data, 0)
		return err
	})
	if err != nil {
		c.log.Warn("cannot cache a chunk", "error", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && !e.dropped {
		c.becomeReady(e, time.Now())
	}
	c.unpinForLoad(e, err)
}

// expireLoads keeps the newest load whatever its size.
func (c *Cache) expireLoads(now time.Time) {
	for len(c.recent) > 0 {
		l := c.recent[0]
		crowded := len(c.recent) > maxLoads || len(c.recent) > 1 && c.recentBytes > maxRecentBytes
		if !crowded && now.Sub(l.ended) < claimLife {
			return
		}
		c.recent = slices.Delete(c.recent, 0, 1)
		c.forgetLoad(l)
	}
}

// forgetLoads forgets the ended loads that match.
func (c *Cache) forgetLoads(match func(*load) bool) {
	c.recent = slices.DeleteFunc(c.recent, func(l *load) bool {
		matched := match(l)
		if matched {
			c.forgetLoad(l)
		}
		return matched
	})
}

func (c *Cache) forgetLoad(l *load) {
	delete(c.loadOf, l.key)
	c.recentBytes -= int64(len(l.data))
}

// memory is a file of fixed size.
type memory []byte

func (m memory) WriteAt(p []byte, off int64) (int, error) { return copy(m[off:], p), nil }
