package txn

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"firn/meta/ledger"
)

const (
	// checkInterval is how often open transactions are checked for their timeouts.
	checkInterval = 500 * time.Millisecond
	// keepActive is how long an id stays in memory after its last use.
	keepActive = 10 * time.Second
	// blockerAge is how long a transaction may last while it keeps a short disk from emptying.
	blockerAge = 10 * time.Second
)

// Run resumes the transactions that an earlier leader left, and then times them out and expires ids.
func (s *shard) Run() {
	ctx := s.log.Context
	s.persist("cannot resume the open transactions yet", func() error {
		return s.forEach(State.open, func(string, *entry) error { return nil })
	})
	cleanup := time.NewTicker(s.Config.CleanupInterval)
	defer cleanup.Stop()
	var check <-chan time.Time // nil while no id is active
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-s.woken:
			if check == nil {
				check = time.After(checkInterval)
			}
		case <-check:
			if check = nil; s.checkActive(time.Now()) {
				check = time.After(checkInterval)
			}
		case now := <-cleanup.C:
			if err := s.expireIDs(now); err != nil && ctx.Err() == nil {
				s.Log.Warn("cannot remove expired transactional ids", "err", err)
			}
		}
	}
	s.mu.Lock() // no worker starts after this
	clear(s.active)
	s.mu.Unlock()
	s.workers.Wait()
}

// forEach calls use with the entry of each id whose stored state matches.
func (s *shard) forEach(match func(State) bool, use func(id string, e *entry) error) error {
	var failure error
	err := s.scan(s.log.Context, func(id string, state State) {
		if failure == nil && match(state) {
			failure = s.with(s.log.Context, id, func(e *entry) error { return use(id, e) })
		}
	})
	return errors.Join(err, failure)
}

// checkActive aborts what is overdue, and forgets what is idle. It reports whether any id is left.
func (s *shard) checkActive(now time.Time) bool {
	s.mu.Lock()
	ids := slices.Collect(maps.Keys(s.active))
	s.mu.Unlock()
	for _, id := range ids {
		// After a failure the next check tries again.
		_ = s.with(s.log.Context, id, func(e *entry) error {
			if e.state != nil && e.state.Phase == ongoing {
				return s.abortIfOverdue(id, e, now)
			}
			if now.Sub(e.used) > keepActive {
				s.forget(e)
			}
			return nil
		})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.active) > 0
}

// forget drops an entry from memory, unless something else is using it too.
func (s *shard) forget(e *entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.users == 1 {
		e.state, e.loaded = nil, false
	}
}

func (s *shard) abortIfOverdue(id string, e *entry, now time.Time) error {
	reason, age := "it has timed out", now.Sub(time.UnixMilli(e.state.Started))
	if s.outdated(e.state.Producer) {
		reason = "it was open when the cluster was restored"
	} else if age <= time.Duration(e.state.TimeoutMs)*time.Millisecond {
		if age < blockerAge || !s.blockers.has(e.state.ID, now) {
			return nil
		}
		reason = "it holds back uploads while the disk is short"
	}
	next, err := e.state.abort(true, s.fresh(s.log.Context))
	if err == nil {
		err = s.store(id, e, next)
	}
	if err == nil {
		s.Log.Info("aborting a transaction, because "+reason, "transactional_id", id, "age", age.Round(time.Millisecond))
	}
	return err
}

func (s *shard) expireIDs(now time.Time) error {
	expired := func(state State) bool {
		return !state.open() && now.Sub(time.UnixMilli(state.Updated)) >= s.Config.IDExpiry
	}
	return s.forEach(expired, func(id string, e *entry) error {
		if e.state == nil || !expired(*e.state) {
			return nil
		}
		end, err := s.log.Append(ledger.Record{Key: encodeKey(id)})
		if err == nil {
			e.state, e.end = nil, end
			s.stored.Add(-ledger.Weight(encodeKey(id)))
		}
		return err
	})
}

// blockers are the producers that were lately said to keep a short disk from emptying.
type blockers struct {
	mu    sync.Mutex
	named map[int64]time.Time
}

const blockerMemory = 4 * checkInterval

func (b *blockers) add(producer int64, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.named == nil {
		b.named = map[int64]time.Time{}
	}
	maps.DeleteFunc(b.named, func(_ int64, at time.Time) bool { return now.Sub(at) > blockerMemory })
	b.named[producer] = now
}

func (b *blockers) has(producer int64, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return now.Sub(b.named[producer]) <= blockerMemory
}
