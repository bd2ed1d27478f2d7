package txn

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"firn/internal/clock"
	"firn/meta/ledger"
)

const (
	// endingPatience is how long a request waits for markers before the client is told to try again.
	endingPatience = time.Second
	retryPause     = 50 * time.Millisecond
)

// shard coordinates the ids of one partition of the log.
type shard struct {
	*Coordinator
	log *ledger.Shard
	// stored is its part of the coordinator's ids.
	stored *ledger.Share

	mu sync.Mutex
	// active holds the ids that are in a transaction or were used lately. The rest are only in the ledger.
	active  map[string]*entry
	woken   chan struct{}
	workers sync.WaitGroup
}

// entry is an active id.
type entry struct {
	users int // under the shard's mu

	mu     sync.Mutex
	loaded bool
	state  *State // nil if the id is unknown; replaced, never changed
	end    int64  // the offset after the state's record
	used   time.Time
	// ended is set while markers are being written, and closed afterwards.
	ended chan struct{}
}

// decision returns an id's next state, given its present one or nil.
type decision func(*State) (State, error)

func newShard(c *Coordinator, log *ledger.Shard) *shard {
	everyKey := []byte{}
	return &shard{Coordinator: c, log: log, stored: log.Share(&c.ids, everyKey), active: map[string]*entry{}, woken: make(chan struct{}, 1)}
}

// roomFor refuses a new id that would be one too many.
func (s *shard) roomFor(id string) error {
	if s.stored.Fits(ledger.Weight(encodeKey(id))) {
		return nil
	}
	s.refusals.Do(func() {
		s.Log.Warn("new transactional ids are refused; raise max.transactional.ids or lower transactional.id.expiration.ms", "transactional_id", id)
	})
	return fmt.Errorf("%w: the broker has as many transactional ids as max.transactional.ids allows (%d)", kerr.PolicyViolation, s.MaxIDs)
}

// with calls use while it holds the entry of an id. Loading the entry resumes what an earlier leader left.
func (s *shard) with(ctx context.Context, id string, use func(*entry) error) (err error) {
	s.mu.Lock()
	e := s.active[id]
	if e == nil {
		e = &entry{}
		s.active[id] = e
		select {
		case s.woken <- struct{}{}:
		default:
		}
	}
	e.users++
	s.mu.Unlock()
	defer s.leave(id, e)

	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.loaded {
		if e.state, err = s.read(ctx, id); err != nil {
			return err
		}
		e.loaded = true
		s.finishIfEnding(id, e)
	}
	return use(e)
}

func (s *shard) leave(id string, e *entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// With no user left, nobody can hold the entry's lock.
	if e.users--; e.users == 0 && e.state == nil {
		delete(s.active, id)
	}
}

// change returns an id's state after a decision, once that is committed.
func (s *shard) change(ctx context.Context, id string, decide decision) (next State, err error) {
	var end int64
	var ended <-chan struct{}
	err = s.with(ctx, id, func(e *entry) error {
		if waitFor := e.ended; waitFor != nil {
			e.mu.Unlock()
			awaitMarkers(ctx, waitFor)
			e.mu.Lock()
		}
		e.used = time.Now()
		if next, err = decide(e.state); err == nil {
			err = s.store(id, e, next)
		}
		end, ended = e.end, e.ended
		return err
	})
	// A refusal too can rest on a record that the next leader will not have.
	if failure := s.log.Await(ctx, end); failure != nil {
		return next, failure
	}
	if err != nil {
		// Most refusals are the end of a producer, which may only have moved on under the next leader.
		return next, cmp.Or(s.log.Confirm(ctx), err)
	}
	if ended != nil {
		awaitMarkers(ctx, ended)
	}
	return next, nil
}

func awaitMarkers(ctx context.Context, ended <-chan struct{}) {
	select {
	case <-ended:
	case <-ctx.Done():
	case <-time.After(endingPatience):
	}
}

// store appends a state unless it is the present one.
func (s *shard) store(id string, e *entry, next State) error {
	if e.state != nil && bytes.Equal(e.state.encode(), next.encode()) {
		return nil
	}
	next.Updated = time.Now().UnixMilli()
	end, err := s.log.Append(ledger.Record{Key: encodeKey(id), Value: next.encode()})
	if errors.Is(err, kerr.MessageTooLarge) {
		return fmt.Errorf("%w: the transaction has too many partitions", kerr.InvalidRequest)
	} else if err != nil {
		return err
	}
	if e.state == nil {
		s.stored.Add(ledger.Weight(encodeKey(id)))
	}
	e.state, e.end = &next, end
	s.finishIfEnding(id, e)
	return nil
}

// finishIfEnding starts the second phase of a decided transaction.
func (s *shard) finishIfEnding(id string, e *entry) {
	if e.state == nil || !e.state.ending() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.log.Context.Err() == nil {
		e.ended = make(chan struct{})
		e.users++
		state, end := *e.state, e.end
		s.workers.Go(func() { s.finish(id, e, state, end) })
	}
}

func (s *shard) finish(id string, e *entry, state State, decided int64) {
	defer s.leave(id, e)
	ctx, left := s.log.Context, state.Partitions
	marker := Marker{state.Producer, state.Phase == prepareCommit, state.bumps, s.log.Epoch, decided}
	s.persist("cannot finish a transaction yet", func() (err error) {
		if err := s.log.Await(ctx, decided); err != nil {
			return err
		}
		if left, err = s.WriteMarkers(ctx, marker, left); len(left) > 0 {
			return fmt.Errorf("transactional id %q waits for %d partitions: %w", id, len(left), err)
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		if err = s.store(id, e, state.complete()); err == nil {
			close(e.ended)
			e.ended = nil
		}
		return err
	})
}

// persist calls try until it succeeds or the leadership ends.
func (s *shard) persist(warning string, try func() error) {
	const firstWarning, warnEvery = 200, 1200
	for failures := 1; ; failures++ {
		err := try()
		if err == nil || !clock.Sleep(s.log.Context, retryPause) {
			return
		}
		if failures%warnEvery == firstWarning {
			s.Log.Warn(warning, "err", err)
		}
	}
}

// read returns an id's stored state, or nil.
func (s *shard) read(ctx context.Context, id string) (state *State, err error) {
	err = s.log.Read(ctx, func(snapshot *ledger.Snapshot) error {
		value, err := snapshot.Get(encodeKey(id))
		if value != nil {
			state = new(State)
			_, *state, err = decode(encodeKey(id), value)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return state, nil
}

func (s *shard) scan(ctx context.Context, visit func(id string, state State)) error {
	return s.log.Read(ctx, func(snapshot *ledger.Snapshot) error {
		for record, err := range snapshot.Scan(nil) {
			if err != nil {
				return err
			}
			id, state, err := decode(record.Key, record.Value)
			if err != nil {
				return err
			}
			visit(id, state)
		}
		return nil
	})
}
