// Package cache keeps chunks of bucket objects on local disk, shares their
// downloads and reads ahead of sequential readers.
//
// Invariants:
//   - No byte is served before its chunk has matched its checksum in this
//     process, so nothing is ever synced and any file may be lost.
//   - Files and downloads in flight stay within the limit, or pass it by one
//     chunk when nothing can be freed. A leased file is never taken away.
//   - A chunk that is being read, or is about to be, is not evicted for another
//     while its reader shows signs of life. New demand waits instead.
//   - Readers have no identity. All that is known of them is kept on the chunks.
//   - One lock guards all state, and is never held across I/O.
package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"firn/internal/clock"
	"firn/internal/vfs"
)

var (
	// ErrPending says that the chunk is on its way: ask again when woken.
	ErrPending = errors.New("the chunk is not in the cache yet")
	// ErrBusy says that a bound on waiting or open chunks was reached.
	ErrBusy = errors.New("too many cold reads at once: try again shortly")
	// ErrClosed is what a closed cache answers.
	ErrClosed = errors.New("the cache is closed")
)

// Chunk is a range of an object. Objects never change and names are never reused.
type Chunk struct {
	Object       string
	Offset, Size int64
	CRC          uint32 // CRC32C
}

// Source is where chunks come from.
type Source interface {
	Get(ctx context.Context, key string, off, n int64) (io.ReadCloser, error)
}

// Options configures a Cache.
type Options struct {
	FS     vfs.FS
	Dir    string
	Bytes  int64
	Source Source
	Log    *slog.Logger
}

// Stats is a cache's size, and what it has done since it was opened.
type Stats struct {
	// Bytes counts downloads in flight at their full size.
	Bytes, Limit int64
	// Hits counts the reads that were served from disk. Misses counts the waits
	// for a download, each once however often its readers ask.
	Hits, Misses int64
	// Downloads counts requests to the source, failed ones included.
	Downloads, DownloadedBytes int64
}

// Cache is safe for concurrent use.
type Cache struct {
	files  *files
	source Source
	log    *slog.Logger

	ctx     context.Context // done once the cache is closed
	cancel  context.CancelFunc
	workers sync.WaitGroup

	hits, misses, downloads, downloadedBytes atomic.Int64

	mu      sync.Mutex
	limit   int64
	used    int64 // by entries that have a file or are getting one
	leaving int64 // the part of used that is dropped but still pinned
	entries map[key]*entry
	lists
	queues
	loads
	leases, plans int
}

// Open takes over the chunks in o.Dir without reading them.
func Open(o Options) (*Cache, error) {
	c := &Cache{
		source:  o.Source,
		log:     cmp.Or(o.Log, slog.New(slog.DiscardHandler)),
		limit:   max(o.Bytes, 0),
		entries: map[key]*entry{},
		loads:   newLoads(),
	}
	c.files = &files{fs: o.FS, dir: o.Dir, log: c.log}
	found, err := c.files.scan()
	if err != nil {
		return nil, fmt.Errorf("open the cache in %s: %w", o.Dir, err)
	}
	for _, file := range found {
		if old := c.entries[file.key]; old != nil {
			c.drop(old)
		}
		e, err := c.entryFor(file.key)
		if err != nil {
			return nil, err
		}
		e.serial, e.state = file.serial, unchecked
		c.used += e.size
		c.cold.push(e)
	}
	c.trim()
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.workers.Go(c.tend)
	return c, nil
}

// Close stops all downloads and waits for them. Leases stay valid until released.
func (c *Cache) Close() error {
	c.mu.Lock()
	c.cancel()
	for e := range c.reading.all() {
		e.wake()
	}
	c.mu.Unlock()
	c.workers.Wait()
	c.files.sweep()
	return nil
}

func (c *Cache) closed() bool { return c.ctx.Err() != nil }

// Resize changes the limit, and frees what is above it before it returns.
// Leases and cancelled downloads free theirs as they end.
func (c *Cache) Resize(bytes int64) {
	bytes = max(bytes, 0)
	c.mu.Lock()
	changed := bytes != c.limit && !c.closed()
	if changed {
		c.limit = bytes
		c.trim()
		c.dispatch()
	}
	c.mu.Unlock()
	if changed {
		c.files.sweep()
	}
}

// Forget drops the chunks of objects that were deleted.
func (c *Cache) Forget(objects ...string) {
	gone := make(map[objectID]bool, len(objects))
	for _, object := range objects {
		gone[idOf(object)] = true
	}
	c.mu.Lock()
	for _, e := range c.entries {
		if gone[e.object] && !c.closed() {
			c.drop(e)
		}
	}
	c.forgetLoads(func(l *load) bool { return gone[l.object] })
	c.dispatch()
	c.mu.Unlock()
	c.files.sweep()
}

// Stats returns the current figures.
func (c *Cache) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Stats{
		Bytes: c.used, Limit: c.limit,
		Hits: c.hits.Load(), Misses: c.misses.Load(),
		Downloads: c.downloads.Load(), DownloadedBytes: c.downloadedBytes.Load(),
	}
}

// Held returns the chunks that are on disk and have been asked for since Open. Of the others only a hash of the name is known.
func (c *Cache) Held() (chunks []Chunk) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		if e.name != "" && e.state >= unchecked {
			chunks = append(chunks, e.chunk())
		}
	}
	return chunks
}

// tendInterval is how often the cache acts on the passing of time, and restInterval how often while it has no readers.
const tendInterval, restInterval = 100 * time.Millisecond, time.Second

func (c *Cache) tend() {
	c.files.sweep()
	for pause := tendInterval; clock.Sleep(c.ctx, pause); c.files.sweep() {
		c.mu.Lock()
		now := time.Now()
		c.expireClaims(now)
		c.expireLoads(now)
		c.trim()
		c.dispatch()
		c.unblock(now)
		if pause = tendInterval; c.reading.oldest == nil && c.ahead.oldest == nil {
			pause = restInterval
		}
		c.mu.Unlock()
	}
}
