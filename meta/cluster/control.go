package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"firn/internal/clock"
	"firn/internal/peer"
	"firn/meta"
	"firn/meta/controller"
)

const (
	// watchInterval is how often the controller looks for silent brokers, and reviewInterval
	// at everything else while the metadata stands still.
	watchInterval  = 50 * time.Millisecond
	reviewInterval = time.Second
	// An idle cluster's partitions are reviewed for one part in idleShare of the time, and once in longestRest at least.
	idleShare, longestRest = 1000, 10 * time.Second
	// suspectAfter is how late a heartbeat must be for the controller to try the broker's port.
	suspectAfter = heartbeatInterval + 100*time.Millisecond
)

// term is this node's time as the controller.
type term struct {
	*Member
	number uint64

	mu       sync.Mutex
	contacts map[string]*contact   // by process
	admitted map[peer.ID]time.Time // nodes that have joined, and may not have registered
}

// contact is what the controller knows of a broker's process.
type contact struct {
	heard   time.Time
	applied uint64
	// due is the index at the last heartbeat, and caughtUp the latest time whose index it has reached.
	due      uint64
	caughtUp time.Time
	// steadySince is when it was last seen fenced, or first seen at all.
	steadySince time.Time
	probing     bool
	gone        bool
}

// asController serves a method during terms, and refuses it between them.
func asController[Request, Response any](m *Member, method peer.Method[Request, Response], handle func(*term, context.Context, Request) (Response, error)) {
	method.Handle(m.Peers, func(ctx context.Context, req Request) (none Response, _ error) {
		if t := m.acting.Load(); t != nil && t.current() {
			return handle(t, ctx, req)
		}
		return none, kerr.NotController
	})
}

func (m *Member) control(ctx context.Context) {
	for {
		number, err := m.Meta.AwaitControl(ctx)
		if err != nil {
			return
		}
		t := &term{Member: m, number: number, contacts: map[string]*contact{}, admitted: map[peer.ID]time.Time{}}
		if !m.Config.Cluster.Lone {
			m.Log.Info("this node is now the controller", "term", number)
		}
		m.acting.Store(t)
		t.run(ctx)
		m.acting.Store(nil)
	}
}

func (t *term) current() bool {
	number, leading := t.Meta.Quorum().Term()
	return leading && number == t.number
}

// run keeps fencing apart from the slower work, since every failover waits for it.
func (t *term) run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel()
	workers.Go(func() {
		var reviewed *meta.View
		for restUntil := time.Now(); ctx.Err() == nil; {
			v, outdated := t.Meta.Watch()
			began := time.Now()
			err := t.reviewVoters()
			// Reviewing takes time with many partitions, and only the clock changes an idle cluster.
			if v != reviewed || began.After(restUntil) {
				reviewErr := t.decide(ctx, t.review)
				if err = errors.Join(err, reviewErr); reviewErr == nil {
					reviewed, restUntil = v, began.Add(min(idleShare*time.Since(began), longestRest))
				}
			}
			t.warn("the controller cannot act", errors.Join(err, t.recoverAll(ctx)))
			clock.Sleep(ctx, min(max(watchInterval, 4*time.Since(began)), reviewInterval))
			select {
			case <-outdated:
			case <-time.After(reviewInterval):
			case <-ctx.Done():
			}
		}
	})
	for last, pause := time.Now(), watchInterval; clock.Sleep(ctx, pause) && t.current(); last = time.Now() {
		stalled := time.Since(last) - pause
		if pause = watchInterval; t.Config.Cluster.Lone && len(t.Meta.View().Brokers) == 1 {
			pause = reviewInterval // there is nobody to watch
		}
		for _, b := range t.silent(ctx, &workers, stalled) {
			err := t.decide(ctx, func(v *meta.View) meta.Change { return controller.SetFenced(v, b.ID, b.Process, true) })
			if t.warn("cannot fence a broker", err); err == nil {
				t.Log.Warn("fenced a broker that does not answer", "broker", b.ID)
			}
		}
	}
}

// decide commits a change if there is one. Any node may update the metadata, so
// a controller that was deposed has to hold itself back.
func (t *term) decide(ctx context.Context, decide func(*meta.View) meta.Change) error {
	if len(decide(t.Meta.View())) == 0 {
		return nil
	}
	return t.Meta.Update(ctx, func(v *meta.View) (meta.Change, error) {
		if !t.current() {
			return nil, context.Canceled
		}
		return decide(v), nil
	})
}

// contactOf runs under mu. A process that is new to this controller gets a whole session.
func (t *term) contactOf(b meta.Broker) *contact {
	c := t.contacts[b.Process]
	if c == nil {
		c = &contact{heard: time.Now(), steadySince: time.Now()}
		t.contacts[b.Process] = c
	}
	return c
}

func (t *term) hear(_ context.Context, h heartbeat) (none struct{}, _ error) {
	v := t.Meta.View()
	switch b, registered := v.Brokers[h.Node]; {
	case b.Process == h.Process:
		t.mu.Lock()
		defer t.mu.Unlock()
		c := t.contactOf(b)
		if h.Applied >= v.Index {
			c.caughtUp = time.Now()
		} else if h.Applied >= c.due {
			c.caughtUp = c.heard
		}
		c.heard, c.applied, c.due, c.gone = time.Now(), h.Applied, v.Index, false
		return none, nil
	case v.Index < h.Registered:
		return none, kerr.NotController
	case registered:
		return none, peer.Refuse(kerr.StaleBrokerEpoch, "another process, at %s, has taken over node.id %d", b.Address, h.Node)
	}
	return none, peer.Refuse(kerr.BrokerIDNotRegistered, "this node has been decommissioned")
}

// silent returns the brokers to fence. One whose port is closed need not be
// waited for. Time for which this process itself stood still does not count.
func (t *term) silent(ctx context.Context, probes *sync.WaitGroup, stalled time.Duration) (brokers []meta.Broker) {
	t.mu.Lock()
	defer t.mu.Unlock()
	known := map[string]*contact{}
	for _, b := range t.Meta.View().Brokers {
		_, seen := t.contacts[b.Process]
		c := t.contactOf(b)
		if known[b.Process] = c; stalled > suspectAfter {
			c.heard = time.Now()
		}
		switch late := time.Since(c.heard); {
		case b.Fenced:
			c.steadySince, c.gone = time.Now(), false
		case b.ID == t.Self.ID:
		case c.gone || late > t.Config.Cluster.SessionTimeout:
			brokers = append(brokers, b)
		case (late > suspectAfter || !seen) && !c.probing:
			c.probing = true
			probes.Go(func() { t.probe(ctx, b, c) })
		}
	}
	t.contacts = known
	return brokers
}

func (t *term) probe(ctx context.Context, b meta.Broker, c *contact) {
	s, err := t.statusOf(ctx, b)
	t.mu.Lock()
	defer t.mu.Unlock()
	c.probing, c.gone = false, errors.Is(err, peer.ErrGone) || err == nil && s.Process != b.Process
}

func (t *term) statusOf(ctx context.Context, b meta.Broker) (status, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout/2)
	defer cancel()
	return callStatus.Call(ctx, t.Peers, peer.Target{Address: b.Address}, struct{}{})
}

func (t *term) review(v *meta.View) meta.Change {
	type shape struct {
		topic    *meta.Topic
		replicas int
	}
	minISRs, steady := map[shape]int{}, map[int32]bool{}
	t.mu.Lock()
	for id, b := range v.Brokers {
		after := t.Config.Cluster.RebalanceAfter
		steady[id] = after > 0 && time.Since(t.contactOf(b).steadySince) > after
	}
	t.mu.Unlock()
	return controller.Review(v, controller.Policy{
		Steady: func(broker int32) bool { return steady[broker] },
		MinISR: func(topic *meta.Topic, replicas int) int {
			s := shape{topic, replicas}
			if minISRs[s] == 0 {
				minISRs[s] = t.settings(v, topic, replicas).MinInSync
			}
			return minISRs[s]
		},
	})
}
