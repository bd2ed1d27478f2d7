package cache

import (
	"slices"
	"time"
)

const (
	// idleAfter is how long a claimed chunk may go untouched before a reader
	// that has no other room may take its place.
	idleAfter = 3 * time.Second
	// maxTurn is how long a slow reader may keep such a reader waiting.
	maxTurn = 30 * time.Second
	// claimLife is how long a claim outlasts the last sign of its reader.
	claimLife = 10 * time.Second
	// hotShare divides the limit into the most that chunks may take for having
	// been read repeatedly.
	hotShare = 2
)

// lists sorts the entries by who wants them. Each is in order of last touch.
type lists struct {
	// Claimed, in any state but absent.
	reading list // asked for, and not yet read to the end
	ahead   list // in a sequential reader's window
	// Free to evict: they have a file and no pin. A scan passes through cold
	// alone, and so cannot flush hot.
	cold list
	hot  list
	// noted entries are absent, and remember only a failure or a window.
	noted list
}

func (l *list) touch(e *entry, now time.Time) {
	e.touched = now
	l.push(e)
}

// retire ends the claim on an entry that has a file and no pin.
func (c *Cache) retire(e *entry) {
	e.window, e.plannedWindow, e.following, e.heldSince = 0, 0, nil, time.Time{}
	if !e.repeated {
		c.cold.push(e)
		return
	}
	c.hot.push(e)
	c.capHot()
}

// capHot puts what it demotes first in line: everything in cold is either more
// recent, or was read once and may have more readers close behind.
func (c *Cache) capHot() {
	for c.hot.bytes > c.limit/hotShare {
		e := c.hot.oldest
		e.repeated = false
		c.cold.pushOldest(e)
	}
}

func (c *Cache) expireClaims(now time.Time) {
	for _, l := range []*list{&c.reading, &c.ahead, &c.noted} {
		for e := range l.all() {
			if now.Sub(e.touched) < claimLife {
				break
			}
			if !e.hasFile() {
				c.drop(e)
			} else if e.pins == 0 && e.state != checking {
				c.retire(e)
			}
		}
	}
}

// evictOne drops the unclaimed chunk that is worth least, if there is any.
func (c *Cache) evictOne() bool {
	for _, l := range []*list{&c.cold, &c.hot} {
		if l.oldest != nil {
			c.drop(l.oldest)
			return true
		}
	}
	return false
}

// makeRoom is for a reader that waits. It may pass the limit by this one chunk.
func (c *Cache) makeRoom(size int64) bool {
	for c.used+size > c.limit {
		if !c.evictOne() {
			return c.used <= c.limit
		}
	}
	return true
}

// makeSpareRoom is for a chunk that nobody waits for. It evicts only cold ones.
func (c *Cache) makeSpareRoom(size int64) bool {
	if c.used-c.cold.bytes+size > c.limit {
		return false
	}
	for c.used+size > c.limit {
		c.drop(c.cold.oldest)
	}
	return true
}

// evictAbandoned drops a claimed chunk whose reader has left or had its turn.
func (c *Cache) evictAbandoned(now time.Time) bool {
	for _, l := range []*list{&c.ahead, &c.reading} {
		for e := range l.all() {
			hadTurn := !e.heldSince.IsZero() && now.Sub(e.heldSince) >= maxTurn
			if e.hasFile() && e.pins == 0 && (hadTurn || now.Sub(e.touched) >= idleAfter) {
				c.drop(e)
				return true
			}
		}
	}
	return false
}

// trim brings the cache back to its limit. Claims give way here, because the
// disk may be running out, but one chunk is spared so that a reader can advance.
func (c *Cache) trim() {
	c.capHot()
	excess := func() int64 { return c.used - c.leaving - c.limit }
	for excess() > 0 && c.evictOne() {
	}
	for excess() > 0 && c.ahead.bytes > c.limit/aheadShare {
		c.drop(c.ahead.newest)
	}
	if excess() <= 0 {
		return
	}
	claimed := slices.AppendSeq(slices.Collect(c.ahead.all()), c.reading.all())
	claimed = slices.DeleteFunc(claimed, func(e *entry) bool { return !e.hasFile() })
	var spared int64
	for _, e := range claimed {
		spared = max(spared, e.size)
	}
	for _, e := range claimed {
		if leased := e.state == ready && e.pins > 0; excess() > spared && !leased {
			c.drop(e)
		}
	}
}
