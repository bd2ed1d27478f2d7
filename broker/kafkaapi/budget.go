package kafkaapi

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// stallTime is how long a connection may sit on memory while that is short.
	stallTime = time.Second
	// evictInterval is how often such connections are looked for.
	evictInterval = 100 * time.Millisecond
)

// budget is memory that connections share. When it is short, takers wait and the
// largest holders that have stalled lose their connections. One taker at a time
// may overdraw, so that requests which are all half read cannot wait for each other.
type budget struct {
	size int64

	mu        sync.Mutex
	used      int64
	holders   map[*lease]struct{}
	overdrawn *lease
	freed     chan struct{} // closed at the next release, if anybody waits
	evictedAt time.Time
}

func newBudget(size int64) *budget { return &budget{size: size, holders: map[*lease]struct{}{}} }

// lease is one request's or reply's share of a budget.
type lease struct {
	*budget
	evict func()

	held    int64
	since   time.Time
	waiting bool
}

// takeIfAmple takes memory only from the first half of the budget.
func (l *lease) takeIfAmple(n int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	ample := l.used+n <= l.size/2
	if ample {
		l.add(n)
	}
	return ample
}

func (l *lease) take(ctx context.Context, n int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.used+n > l.size && l.overdrawn != l {
		if l.overdrawn == nil {
			l.overdrawn = l
			break
		}
		if err := l.wait(ctx); err != nil {
			return err
		}
	}
	l.add(n)
	return nil
}

// charge counts memory that is in use already.
func (l *lease) charge(n int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.add(n); l.used > l.size {
		l.evictStalled()
	}
}

func (l *lease) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.used, l.held = l.used-l.held, 0
	if delete(l.holders, l); l.overdrawn == l {
		l.overdrawn = nil
	}
	if l.freed != nil {
		close(l.freed)
		l.freed = nil
	}
}

// The rest is called with mu held.

func (l *lease) add(n int64) {
	l.used, l.held, l.since, l.waiting = l.used+n, l.held+n, time.Now(), false
	l.holders[l] = struct{}{}
}

func (l *lease) wait(ctx context.Context) error {
	l.waiting = true
	if l.evictStalled(); l.freed == nil {
		l.freed = make(chan struct{})
	}
	freed := l.freed
	l.mu.Unlock()
	defer l.mu.Lock()
	select {
	case <-freed:
	case <-time.After(evictInterval):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// evictStalled aims to have a quarter of the budget free.
func (b *budget) evictStalled() {
	now := time.Now()
	if now.Sub(b.evictedAt) < evictInterval {
		return
	}
	b.evictedAt = now
	var stalled []*lease
	for l := range b.holders {
		if !l.waiting && now.Sub(l.since) > stallTime {
			stalled = append(stalled, l)
		}
	}
	slices.SortFunc(stalled, func(a, b *lease) int { return cmp.Compare(b.held, a.held) })
	excess := b.used - b.size*3/4
	for _, l := range stalled {
		if excess > 0 || l == b.overdrawn {
			excess -= l.held
			l.evict()
		}
	}
}
