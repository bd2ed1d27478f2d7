package cut

import (
	"sync"
	"time"

	"firn/tiering/keys"
)

// Exposure is how long one node has had committed records that no complete restore point
// has. It uses only that node's clock, and goes on growing whatever has stopped the rounds.
type Exposure struct {
	mu sync.Mutex
	// since is when the oldest such record was committed, and point the cut of the last complete round.
	since, point time.Time
	// The same two, as they will be if the latest round completes.
	round                keys.Round
	nextSince, nextPoint time.Time
}

// Committed notes that records have been committed, at the given time or later.
func (e *Exposure) Committed(at time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.since.IsZero() {
		e.since = at
	}
	if e.nextSince.IsZero() {
		e.nextSince = at
	}
}

func (e *Exposure) cut(round keys.Round) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.round, e.nextSince, e.nextPoint = round, time.Time{}, time.Now()
}

func (e *Exposure) complete(round keys.Round) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.round == round {
		e.since, e.point = e.nextSince, e.nextPoint
	}
}

// State returns when the oldest record that is not in the bucket was committed, and up to
// when the bucket is known to have everything. Each is zero if there is no such time.
func (e *Exposure) State() (since, point time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.since, e.point
}
