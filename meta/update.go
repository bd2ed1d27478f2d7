package meta

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"firn/internal/clock"
	"firn/internal/peer"
	"firn/meta/internal/kv"
	"firn/meta/quorum"
)

// Any node can decide. It asks the Raft leader for the turn, waits until its own
// view is the leader's, and sends the change. The turn only spares deciders from
// voiding each other's changes, so it can lapse without harm.
const (
	callTurn    peer.Method[struct{}, grant]  = "meta.turn"
	callLatest  peer.Method[struct{}, grant]  = "meta.latest"
	callPropose peer.Method[proposal, uint64] = "meta.propose"
	callAwait   peer.Method[uint64, struct{}] = "meta.await"

	turnLease = 500 * time.Millisecond
	// updateTimeout bounds an update whose caller sets no earlier deadline.
	updateTimeout = 30 * time.Second
	// callTimeout bounds one call to a leader that may have gone silent.
	callTimeout = 2 * time.Second
	// spreadTimeout bounds the wait for a broker that is silent, and not yet fenced.
	spreadTimeout = time.Second
	retryPause    = 10 * time.Millisecond
)

type grant struct {
	Token uint64 `json:"token"`
	Index uint64 `json:"index"`
}

// proposal ends a turn. It is answered with the index of the view that has the command, or 0 if it is void.
type proposal struct {
	Token   uint64   `json:"token"`
	Command *command `json:"command,omitempty"`
}

// turn is a lock that lapses.
type turn struct {
	held chan struct{}

	mu    sync.Mutex
	token uint64
	lapse *time.Timer // runs while the turn is granted and unused
}

// Update commits the change that decide derives from the latest view, and returns
// once this node's view has it. Decide may run more than once. Decisions take
// turns, so the catalog too stands still while it runs.
func (s *Store) Update(ctx context.Context, decide func(*View) (Change, error)) error {
	ctx, cancel := context.WithTimeout(ctx, updateTimeout)
	defer cancel()
	select {
	case s.deciding <- struct{}{}:
		defer func() { <-s.deciding }()
	case <-ctx.Done():
		return unavailable(ctx.Err())
	}
	for {
		leader, token, err := s.askLeader(ctx, callTurn)
		if err != nil {
			return unavailable(err)
		}
		v, p := s.View(), proposal{Token: token}
		change, refusal := decide(v)
		if refusal == nil && len(change) > 0 {
			p.Command = &command{After: v.Index, Change: change}
		}
		index, err := call(ctx, s, callPropose, leader, p)
		switch {
		case p.Command == nil:
			return refusal
		case err != nil:
			return unavailable(err)
		case index > 0:
			return unavailable(s.Await(ctx, index))
		}
		time.Sleep(retryPause)
	}
}

// CatchUp returns once the view has every change that was committed before the call.
func (s *Store) CatchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, updateTimeout)
	defer cancel()
	_, _, err := s.askLeader(ctx, callLatest)
	return unavailable(err)
}

// Spread waits a little for every broker in service to have this node's view.
func (s *Store) Spread(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, spreadTimeout)
	defer cancel()
	var calls sync.WaitGroup
	v := s.View()
	for id, b := range v.Brokers {
		if id != s.peers.Self().Node && !b.Fenced {
			calls.Go(func() { _, _ = callAwait.Call(ctx, s.peers, b.Peer(), v.Index) }) // the change stands either way
		}
	}
	calls.Wait()
}

// askLeader returns once the view has reached the index in the answer.
func (s *Store) askLeader(ctx context.Context, method peer.Method[struct{}, grant]) (leader peer.ID, token uint64, err error) {
	for {
		if leader, err = s.node.AwaitLeader(ctx); err != nil {
			return leader, 0, err
		}
		g, err := call(ctx, s, method, leader, struct{}{})
		if err == nil {
			return leader, g.Token, s.Await(ctx, g.Index)
		} else if errors.Is(err, errHalted) {
			return leader, 0, err
		}
		if !clock.Sleep(ctx, retryPause) {
			return leader, 0, errors.Join(ctx.Err(), err)
		}
	}
}

func call[Request, Response any](ctx context.Context, s *Store, m peer.Method[Request, Response], to peer.ID, req Request) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return m.Call(ctx, s.peers, peer.Target{ID: to}, req)
}

// Await returns once the view has reached an index.
func (s *Store) Await(ctx context.Context, index uint64) error {
	for {
		v, outdated := s.Watch()
		if v.Index >= index {
			return nil
		}
		select {
		case <-outdated:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Store) acquire(ctx context.Context) error {
	select {
	case s.turn.held <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	err := s.node.Lead()
	if err == nil {
		err = s.machine.halted()
	}
	if err != nil {
		s.release()
	}
	return err
}

func (s *Store) release() { <-s.turn.held }

func (s *Store) grantTurn(ctx context.Context, _ struct{}) (grant, error) {
	if err := s.acquire(ctx); err != nil {
		return grant{}, err
	}
	s.turn.mu.Lock()
	defer s.turn.mu.Unlock()
	s.turn.token++
	s.turn.lapse = time.AfterFunc(turnLease, s.release)
	return grant{s.turn.token, s.View().Index}, nil
}

// tellLatest grants no turn. It waits for one, since a follower may have applied the change of the last already.
func (s *Store) tellLatest(ctx context.Context, _ struct{}) (grant, error) {
	if err := s.acquire(ctx); err != nil {
		return grant{}, err
	}
	s.release()
	return grant{Index: s.View().Index}, s.node.Verify()
}

func (s *Store) commit(ctx context.Context, p proposal) (index uint64, err error) {
	s.turn.mu.Lock()
	held := p.Token == s.turn.token && s.turn.lapse != nil && s.turn.lapse.Stop()
	s.turn.mu.Unlock()
	if !held && p.Command == nil {
		return 0, nil
	} else if !held {
		if err := s.acquire(ctx); quorum.Declined(err) {
			return 0, nil
		} else if err != nil {
			return 0, err
		}
	}
	defer s.release()
	if p.Command == nil {
		return 0, nil
	}
	if err := kv.CheckRoom(s.dir); err != nil {
		return 0, err
	}
	answer, err := s.node.Propose(commandFormat().WrapJSON(p.Command))
	if answer != nil {
		err = answer.(error)
	}
	if errors.Is(err, errOvertaken) || quorum.Declined(err) {
		return 0, nil
	}
	return s.View().Index, err
}

func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
