package cut

import (
	"sync"
	"time"

	"firn/tiering/keys"
)

// freezeLease bounds how long a controller that has gone can hold transactions up.
const freezeLease = 2 * time.Second

// Gate holds back appends to the transaction log while a cut is taken. Its zero value is open.
type Gate struct {
	appends sync.RWMutex

	mu    sync.Mutex
	round keys.Round
	lapse *time.Timer // set while it is closed
}

// Pass waits until the gate is open, and keeps it so until done is called.
func (g *Gate) Pass() (done func()) {
	g.appends.RLock()
	return g.appends.RUnlock
}

func (g *Gate) close(round keys.Round) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lapse != nil {
		g.lapse.Stop()
	} else {
		g.appends.Lock()
	}
	g.round, g.lapse = round, time.AfterFunc(freezeLease, func() { g.open(round) })
}

// open reports whether the gate was still closed for the round.
func (g *Gate) open(round keys.Round) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lapse == nil || g.round != round {
		return false
	}
	g.lapse.Stop()
	g.lapse = nil
	g.appends.Unlock()
	return true
}
