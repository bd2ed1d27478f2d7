package replica

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"firn/ingest"
	"firn/internal/clock"
	"firn/meta"
)

const redialPause = 50 * time.Millisecond

var errLinkDown = errors.New("no connection to the leader")

// link is this broker's connection to one leader, over as many streams as it takes.
type link struct {
	*Manager
	leader meta.Broker
	stop   context.CancelFunc
	// A send on wanted makes the link dial, and sessions then hands the session to whoever asks.
	wanted   chan struct{}
	sessions chan *session
}

// session is the follower's end of a stream.
type session struct {
	*stream[*subscription]
	ended chan struct{}

	mu            sync.Mutex
	last          uint32
	subscriptions map[uint32]*subscription
}

type subscription struct {
	number uint32
	epoch  int32
	hot    *ingest.Partition
	// accepted is set once the leader has found that the log fits its own.
	accepted  atomic.Bool
	confirmed int64 // the sending goroutine's
	outcome   chan outcome
}

// outcome is what ended a subscription.
type outcome struct {
	message
	err error
}

func (m *Manager) startLink(ctx context.Context, leader meta.Broker) *link {
	l := &link{Manager: m, leader: leader, wanted: make(chan struct{}), sessions: make(chan *session)}
	ctx, l.stop = context.WithCancel(ctx)
	m.workers.Go(func() {
		for {
			select {
			case <-l.wanted:
			case <-ctx.Done():
				return
			}
			l.Log.Debug("the stream from a leader has ended", "leader", leader.ID, "err", l.connect(ctx))
			clock.Sleep(ctx, redialPause)
		}
	})
	return l
}

func (l *link) connect(ctx context.Context) (err error) {
	conn, err := l.Peers.Dial(ctx, l.leader.Peer(), service)
	if err != nil {
		return err
	}
	s := &session{stream: newStream[*subscription](conn, l.Config.Cluster.ReplicaLag), ended: make(chan struct{}), subscriptions: map[uint32]*subscription{}}
	go func() {
		defer close(s.ended)
		err = s.run(ctx, s.receive, s.confirm)
	}()
	for {
		select {
		case l.sessions <- s:
		case <-s.ended:
			return err
		}
	}
}

// follow copies into hot until the leader ends the subscription, and returns its last word.
func (l *link) follow(ctx context.Context, hot *ingest.Partition, req request) (message, error) {
	var s *session
	for s == nil {
		select {
		case s = <-l.sessions:
		case l.wanted <- struct{}{}:
		case <-ctx.Done():
			return message{}, ctx.Err()
		}
	}
	payload, err := json.Marshal(req)
	if err != nil {
		return message{}, err
	}
	sub := &subscription{epoch: req.Epoch, hot: hot, confirmed: -1, outcome: make(chan outcome, 1)}
	s.mu.Lock()
	s.last++
	sub.number, s.subscriptions[s.last] = s.last, sub
	s.mu.Unlock()
	hot.Listen(sub, func() { s.mark(sub) })
	s.post(message{kind: kindFollow, subscription: sub.number, payload: payload})
	defer s.post(message{kind: kindLeave, subscription: sub.number})
	defer hot.Unlisten(sub)

	select {
	case o := <-sub.outcome:
		return o.message, o.err
	case <-s.ended:
		return message{}, errLinkDown
	case <-ctx.Done():
		s.end(sub, outcome{})
		return message{}, ctx.Err()
	}
}

func (s *session) end(sub *subscription, o outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.subscriptions[sub.number] == sub {
		delete(s.subscriptions, sub.number)
		sub.outcome <- o
	}
}

func (s *session) receive(m message) error {
	s.mu.Lock()
	sub := s.subscriptions[m.subscription]
	s.mu.Unlock()
	switch {
	case sub == nil: // it has ended, and the leader has yet to hear of it
	case m.kind != kindRecords:
		m.payload = bytes.Clone(m.payload)
		s.end(sub, outcome{message: m})
	default:
		if err := sub.hot.Copy(sub.epoch, m.payload, m.offset); err != nil {
			s.end(sub, outcome{err: fmt.Errorf("cannot store the leader's records: %w", err)})
		} else if !sub.accepted.Swap(true) {
			s.mark(sub)
		}
	}
	return nil
}

func (s *session) confirm(sub *subscription) error {
	if held, err := sub.hot.Held(sub.epoch); err != nil {
		s.end(sub, outcome{err: err})
	} else if sub.accepted.Load() && held > sub.confirmed {
		sub.confirmed = held
		s.put(message{kind: kindConfirm, subscription: sub.number, offset: held})
	}
	return nil
}
