package cache

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"time"

	"go.opentelemetry.io/otel/trace"

	"firn/internal/vfs"
)

const (
	// maxLeases bounds the files that readers hold open.
	maxLeases = 4096
	// checkLife is how long a file is trusted after it matched its checksum.
	// Without it, one that rots would fail its consumers until a restart.
	checkLife = 5 * time.Minute
)

// Read asks for a chunk.
type Read struct {
	Chunk Chunk
	// From is where in the chunk the reader is about to read, or a little before.
	From int64
	// Wake gets one non-blocking send when it is worth asking again: the chunk is
	// ready, has failed, or has been queued so long that the cache wants to know
	// whether anyone still waits.
	Wake chan<- struct{}
	// Cause is the span, if any, below which the downloads for this reader are traced.
	Cause trace.Span
	// Next yields the chunks that follow, across objects. It may block and may
	// call Load; only the cache's own goroutines run it. Nil means no read-ahead.
	Next func(ctx context.Context) iter.Seq2[Chunk, error]
}

// Lease is an open chunk, which stays on disk until it is released.
type Lease struct {
	cache *Cache
	entry *entry // nil once released
	file  vfs.File
	from  int64
}

// Get never waits for a download or a check. It returns a lease, ErrPending, or
// the error of the last download, which it repeats briefly before trying again.
func (c *Cache) Get(r Read) (*Lease, error) {
	k, err := keyOf(r.Chunk)
	if err != nil {
		return nil, err
	}
	lease, err := c.lease(k, r)
	if errors.Is(err, errFileLost) {
		lease, err = c.lease(k, r) // starts the download
	}
	return lease, err
}

var errFileLost = errors.New("its file in the cache was removed or cut short")

func (c *Cache) lease(k key, r Read) (*Lease, error) {
	e, name, err := c.claim(k, r)
	if err != nil {
		return nil, err
	}
	lease := &Lease{cache: c, entry: e, from: r.From}
	if lease.file, err = c.files.open(name, k.size); err != nil {
		c.logDamage(name, err)
		lease.end(c.drop)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errWrongSize) {
			err = errFileLost
		}
		return nil, r.Chunk.fail(err)
	}
	c.hits.Add(1)
	return lease, nil
}

// claim notes that a reader wants a chunk, and pins it if it is ready.
func (c *Cache) claim(k key, r Read) (e *entry, file string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed() {
		return nil, "", ErrClosed
	}
	if e, err = c.entryFor(k); err != nil {
		return nil, "", err
	}
	now := time.Now()
	if e.failure.stands(now) {
		e.failure.unseen = false
		return nil, "", e.failure.err
	}
	if e.list != &c.reading {
		c.arrive(e, r.From, now)
	}
	e.name, e.following, e.cause = r.Chunk.Object, r.Next, r.Cause
	c.reading.touch(e, now)
	e.doubt(now)
	if !c.enqueue(e) {
		c.drop(e)
		return nil, "", ErrBusy
	}
	c.readAhead(e, now)
	if e.state != ready {
		e.await(r.Wake)
		c.dispatch()
		return nil, "", ErrPending
	}
	if c.leases == maxLeases {
		return nil, "", ErrBusy
	}
	if e.heldSince.IsZero() {
		e.heldSince = now
	}
	c.leases++
	e.pins++
	return e, fileName(k, e.serial), nil
}

// arrive handles the first reader of a chunk that had none.
func (c *Cache) arrive(e *entry, from int64, now time.Time) {
	if from > 0 || now.Sub(e.touched) >= claimLife {
		e.window = 0 // this is not the sequential reader that was expected
	}
	if e.state <= downloading {
		c.misses.Add(1)
	}
	if e.state == queued {
		c.dequeue(e) // as read-ahead, to be queued as demand
	}
}

// doubt asks for another check of a file that has not had one for long.
func (e *entry) doubt(now time.Time) {
	if e.state == ready && e.pins == 0 && now.Sub(e.checked) >= checkLife {
		e.state = unchecked
	}
}

// File holds exactly the chunk's bytes. The caller must not close it.
func (l *Lease) File() vfs.File { return l.file }

// Release ends the lease. End is how far into the chunk the reader was served,
// or zero if it was sent nothing. Later calls do nothing.
func (l *Lease) Release(end int64) {
	var spent string
	l.end(func(e *entry) {
		if l.cache.served(e, l.from, end); e.list == &l.cache.cold {
			spent = fileName(e.key, e.serial)
		}
	})
	if spent != "" {
		l.cache.files.evictLater(spent)
	}
}

// Discard ends the lease of a chunk that the reader found damaged, so that it is
// downloaded again.
func (l *Lease) Discard() { l.end(l.cache.drop) }

func (l *Lease) end(outcome func(*entry)) {
	c, e := l.cache, l.entry
	if e == nil {
		return
	}
	l.entry = nil
	if l.file != nil {
		l.file.Close()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leases--
	if c.unpin(e); !e.dropped {
		outcome(e)
	}
	c.dispatch()
}

// served learns from a lease what kind of reader had it. Within one pass each
// lease ends further on than the last, and starts no later than that one ended.
func (c *Cache) served(e *entry, from, end int64) {
	now := time.Now()
	c.reading.touch(e, now)
	if end <= 0 {
		return
	}
	if end <= e.servedTo {
		e.repeated = true
	} else if e.servedTo > 0 && from <= e.servedTo {
		e.window = max(e.window, firstWindow)
	}
	e.servedTo = end
	c.readAhead(e, now)
	if end < e.size {
		return
	}
	if e.window == 0 {
		c.startPlan(e, now) // only to learn where this reader would go next
	}
	if e.pins == 0 {
		c.retire(e)
	}
}
