package cache

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"
)

const (
	// maxEntries bounds the memory that tiny chunks can take. It is 2 TiB of full ones.
	maxEntries = 1 << 18
	// maxChunkSize is far above any real chunk, and stops a wrong size early.
	maxChunkSize = 1 << 31
	// maxWaiters bounds the channels that one chunk wakes.
	maxWaiters = 256
)

// objectID stands for an object's name, which may not fit in a file's.
type objectID [16]byte

func idOf(object string) objectID {
	sum := sha256.Sum256([]byte(object))
	return objectID(sum[:])
}

// key identifies a chunk.
type key struct {
	object       objectID
	offset, size int64
	crc          uint32
}

func keyOf(chunk Chunk) (key, error) {
	if chunk.Offset < 0 || chunk.Size < 0 || chunk.Size > maxChunkSize {
		return key{}, chunk.fail(fmt.Errorf("a chunk has at most %d bytes and no negative numbers", maxChunkSize))
	}
	return key{idOf(chunk.Object), chunk.Offset, chunk.Size, chunk.CRC}, nil
}

func (c Chunk) fail(err error) error {
	return fmt.Errorf("read %d bytes at %d of %s: %w", c.Size, c.Offset, c.Object, err)
}

// state is how far an entry's bytes have come.
type state uint8

const (
	absent      state = iota
	queued            // for a download slot and for room
	downloading       // from here on, the entry counts as used space
	unchecked         // its file has to match the checksum before it is served
	checking
	ready
)

// entry is what is known of one chunk. Its list says who wants it.
type entry struct {
	key
	name    string // of the object; empty until the chunk is asked for
	state   state
	serial  uint64    // of its file
	checked time.Time // when the file last matched the checksum
	pins    int       // leases and workers that are using the file
	dropped bool      // no longer in the cache; the file goes with the last pin
	cancel  context.CancelFunc
	cause   trace.Span // of its latest reader, or nil

	list       *list
	prev, next *entry
	touched    time.Time // when a reader last showed interest

	waiters
	failure *failure

	servedTo  int64     // where the last lease ended
	heldSince time.Time // when the current readers got their first lease
	repeated  bool      // it was read in more than one pass

	window        int      // chunks to read ahead of this one; zero unless a sequential reader is expected
	following     nextFunc // set while it is being read
	plannedWindow int
	plannedAt     time.Time
}

func (e *entry) chunk() Chunk { return Chunk{e.name, e.offset, e.size, e.crc} }

func (e *entry) hasFile() bool { return e.state >= downloading }

// waiters are the channels to wake when a download ends.
type waiters []chan<- struct{}

// await registers a channel. At the bound the oldest goes, as its fetch has
// most likely ended.
func (w *waiters) await(wake chan<- struct{}) {
	if wake == nil || slices.Contains(*w, wake) {
		return
	}
	if len(*w) == maxWaiters {
		*w = slices.Delete(*w, 0, 1)
	}
	*w = append(*w, wake)
}

func (w *waiters) wake() {
	for _, waiter := range *w {
		select {
		case waiter <- struct{}{}:
		default:
		}
	}
	*w = nil
}

// entryFor finds or makes an entry. The caller puts a new one on a list.
func (c *Cache) entryFor(k key) (*entry, error) {
	if e := c.entries[k]; e != nil {
		return e, nil
	}
	if len(c.entries) >= maxEntries && !c.evictOne() {
		return nil, ErrBusy
	}
	e := &entry{key: k}
	c.entries[k] = e
	return e, nil
}

// reserve gives an entry its space and the name of a file to fill.
func (c *Cache) reserve(e *entry) {
	e.state, e.serial = downloading, c.files.nextSerial()
	c.used += e.size
}

// unreserve takes back the space and the file of an entry that is not pinned.
func (c *Cache) unreserve(e *entry) {
	if e.hasFile() {
		c.used -= e.size
		c.files.discard(fileName(e.key, e.serial))
	}
	e.state = absent
}

// drop takes an entry out of the cache. Whoever waits for it will ask again.
func (c *Cache) drop(e *entry) {
	if e.dropped {
		return
	}
	e.dropped = true
	delete(c.entries, e.key)
	e.unlist()
	c.dequeue(e)
	e.wake()
	if e.cancel != nil {
		e.cancel()
	}
	if e.pins == 0 {
		c.unreserve(e)
	} else {
		c.leaving += e.size
	}
}

func (c *Cache) unpin(e *entry) {
	if e.pins--; e.pins == 0 && e.dropped {
		c.leaving -= e.size
		c.unreserve(e)
	}
}
