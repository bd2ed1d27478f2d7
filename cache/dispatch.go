package cache

import (
	"context"
	"io"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"
)

const (
	maxDownloads = 24
	// maxAheadDownloads keeps some slots free for readers that wait.
	maxAheadDownloads = 20
	// maxChecks is apart from the downloads, so that what is on disk can be
	// served while the bucket hangs.
	maxChecks = 4
	// maxQueued bounds each queue.
	maxQueued = 4096
	// demandLife is how long after it last asked a reader counts as waiting.
	demandLife = time.Second
)

// queues holds the work that has not started, in order of arrival.
type queues struct {
	demanded, planned, toCheck []*entry
	downloadSlots, checkSlots  int // in use
}

// enqueue sees to it that a claimed entry becomes ready, unless its queue is full.
func (c *Cache) enqueue(e *entry) bool {
	queue, next := &c.planned, queued
	switch {
	case e.state == unchecked:
		queue, next = &c.toCheck, checking
	case e.state != absent:
		return true
	case e.list == &c.reading:
		queue = &c.demanded
	}
	if len(*queue) >= maxQueued {
		return false
	}
	*queue, e.state = append(*queue, e), next
	return true
}

func (c *Cache) dequeue(e *entry) {
	isIt := func(other *entry) bool { return other == e }
	switch e.state {
	case queued:
		c.demanded, c.planned = slices.DeleteFunc(c.demanded, isIt), slices.DeleteFunc(c.planned, isIt)
		e.state = absent
	case checking:
		c.toCheck = slices.DeleteFunc(c.toCheck, isIt)
	}
}

// dispatch starts all the work that has a slot and room.
func (c *Cache) dispatch() {
	if c.closed() {
		return
	}
	for len(c.toCheck) > 0 && c.checkSlots < maxChecks {
		c.startCheck(take(&c.toCheck, 0))
	}
	now := time.Now()
	for c.downloadSlots < maxDownloads {
		e := c.admit(now)
		if e == nil {
			return
		}
		c.startDownload(e)
	}
}

// admit makes room for the next download and takes it off its queue. A reader
// that waits is never overtaken, so a large chunk cannot starve. One that has
// stopped asking keeps its place, and meanwhile gets only what is spare.
func (c *Cache) admit(now time.Time) *entry {
	if i := c.firstWaiting(now); i >= 0 {
		if c.makeRoom(c.demanded[i].size) {
			return take(&c.demanded, i)
		}
		return nil
	}
	for _, queue := range []*[]*entry{&c.demanded, &c.planned} {
		if len(*queue) > 0 && c.downloadSlots < maxAheadDownloads && c.makeSpareRoom((*queue)[0].size) {
			return take(queue, 0)
		}
	}
	return nil
}

func (c *Cache) firstWaiting(now time.Time) int {
	return slices.IndexFunc(c.demanded, func(e *entry) bool { return now.Sub(e.touched) < demandLife })
}

func take(queue *[]*entry, i int) *entry {
	e := (*queue)[i]
	*queue = slices.Delete(*queue, i, i+1)
	return e
}

// unblock gives the room of abandoned chunks to readers that wait. It runs on
// the clock and not within Get: a fetch that comes back after a pause asks for
// its partitions one by one, and must not evict those that it has yet to reach.
func (c *Cache) unblock(now time.Time) {
	for !c.closed() && c.downloadSlots < maxDownloads && c.firstWaiting(now) >= 0 && c.evictAbandoned(now) {
		c.dispatch()
	}
	// A long poll shows that it still waits by asking again.
	for _, e := range c.demanded {
		if now.Sub(e.touched) >= demandLife {
			e.wake()
		}
	}
}

func (c *Cache) startDownload(e *entry) {
	ctx, cancel := context.WithCancel(trace.ContextWithSpan(c.ctx, e.cause))
	c.reserve(e)
	e.cancel = cancel
	e.pins++
	c.downloadSlots++
	chunk, name := e.chunk(), fileName(e.key, e.serial)
	c.workers.Go(func() {
		defer cancel()
		err := c.files.write(name, func(file io.WriterAt) error { return c.download(ctx, chunk, file) })
		if err != nil && ctx.Err() == nil {
			c.log.Warn("cannot cache a chunk", "object", chunk.Object, "offset", chunk.Offset, "error", err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.downloadSlots--
		e.cancel = nil
		c.unpin(e)
		switch now := time.Now(); {
		case e.dropped:
		case err == nil:
			c.becomeReady(e, now)
		default:
			e.failure = e.failure.again(chunk.fail(err), now)
			e.failure.unseen = e.list == &c.reading
			c.unreserve(e)
			c.noted.touch(e, now)
			e.wake()
		}
		c.dispatch()
	})
}

func (c *Cache) startCheck(e *entry) {
	e.pins++
	c.checkSlots++
	name := fileName(e.key, e.serial)
	c.workers.Go(func() {
		err := c.files.check(name, e.key)
		if err != nil {
			c.logDamage(name, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.checkSlots--
		c.unpin(e)
		switch {
		case e.dropped:
		case err == nil:
			c.becomeReady(e, time.Now())
		case e.pins > 0: // a Load has the file open
			c.drop(e)
		default:
			if c.unreserve(e); !c.enqueue(e) {
				c.drop(e)
			}
		}
		c.dispatch()
	})
}

// becomeReady touches the entry, so that the wait does not count as idleness.
func (c *Cache) becomeReady(e *entry, now time.Time) {
	e.state, e.checked, e.failure = ready, now, nil
	e.list.touch(e, now)
	e.wake()
}

func (c *Cache) logDamage(name string, err error) {
	c.log.Warn("a cached chunk is unusable and will be downloaded again", "file", c.files.path(name), "error", err)
}
