package cache

import (
	"context"
	"iter"
	"time"
)

const (
	// A window starts at firstWindow chunks and grows by windowGrowth with each
	// chunk that the reader enters.
	firstWindow  = 2
	windowGrowth = 4
	maxWindow    = 16
	// aheadShare divides the room that hot chunks leave into the budget for
	// read-ahead. The rest holds what is being read, and what was just read for
	// the sake of readers close behind.
	aheadShare = 2
	// replanAfter is how often a reader that stays on one chunk renews its claims.
	replanAfter = time.Second
	maxPlans    = 256
	planTimeout = time.Minute
)

type nextFunc = func(ctx context.Context) iter.Seq2[Chunk, error]

// plan is one walk over the chunks that follow the one being read.
type plan struct {
	origin *entry
	window int
	share  int64 // bytes that this reader may have ahead of it
	chunks int
	bytes  int64
}

// aheadBudget never takes the room that readers need for the chunks that they are
// on, or for the next where that could only be noted.
func (c *Cache) aheadBudget() int64 {
	return max(min((c.limit-c.hot.bytes)/aheadShare, c.limit-c.reading.bytes-c.noted.bytes), 0)
}

// fairShare splits the budget among the readers that are sequential, or may turn
// out to be once their first chunk has come.
func (c *Cache) fairShare() int64 {
	var readers int64
	for e := range c.reading.all() {
		if e.window > 0 || e.heldSince.IsZero() {
			readers++
		}
	}
	return c.aheadBudget() / max(readers, 1)
}

// readAhead keeps the window of a chunk that is being read claimed.
func (c *Cache) readAhead(e *entry, now time.Time) {
	if e.window > 0 && (e.window != e.plannedWindow || now.Sub(e.plannedAt) >= replanAfter) {
		c.startPlan(e, now)
	}
}

func (c *Cache) startPlan(e *entry, now time.Time) {
	if e.following == nil || c.plans == maxPlans || c.closed() {
		return
	}
	e.plannedWindow, e.plannedAt = e.window, now
	p, next := &plan{origin: e, window: e.window}, e.following
	if p.window > 0 {
		p.share = c.fairShare()
	}
	c.plans++
	c.workers.Go(func() {
		ctx, cancel := context.WithTimeout(c.ctx, planTimeout)
		defer cancel()
		// The reader meets any error itself when it gets there.
		for chunk, err := range next(ctx) {
			if err != nil || !c.advance(p, chunk) {
				break
			}
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.plans--
	})
}

// advance takes the next chunk of a plan, and reports whether it wants another.
func (c *Cache) advance(p *plan, chunk Chunk) bool {
	k, err := keyOf(chunk)
	if err != nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed() {
		return false
	}
	e, err := c.entryFor(k)
	if err != nil {
		return false
	}
	now := time.Now()
	if e.name = chunk.Object; e.state == absent {
		e.cause = p.origin.cause
	}
	p.chunks++
	p.bytes += e.size
	// Once the reader has moved on, this plan could fetch what it has passed.
	claimed := p.window > 0 && p.origin.list == &c.reading && c.claimAhead(e, p, now)
	switch {
	case claimed || p.chunks == 1:
		c.expect(e, min(max(p.window*windowGrowth, firstWindow), maxWindow), p.chunks == 1, now)
	case e.list == nil:
		c.drop(e)
	}
	c.dispatch()
	return claimed && p.chunks < p.window
}

// claimAhead protects a chunk and has it fetched, if the budget allows.
func (c *Cache) claimAhead(e *entry, p *plan, now time.Time) bool {
	switch {
	case e.list == &c.reading:
		return true
	case e.list == &c.ahead:
	case p.bytes > p.share || c.ahead.bytes+e.size > c.aheadBudget() || e.failure.stands(now):
		return false
	}
	c.ahead.touch(e, now)
	e.doubt(now)
	if !c.enqueue(e) {
		c.drop(e)
	}
	return !e.dropped
}

// expect leaves on a chunk the window that its reader will have there.
func (c *Cache) expect(e *entry, window int, isNext bool, now time.Time) {
	switch {
	case e.dropped:
		return
	case e.list == &c.reading:
		// The reader may have got here before the plan did.
		if isNext && window > e.window {
			e.window = window
			c.readAhead(e, now)
		}
		return
	case e.state == absent:
		c.noted.touch(e, now)
	case e.list == &c.ahead:
		c.ahead.touch(e, now)
	}
	e.window, e.touched = max(e.window, window), now
}
