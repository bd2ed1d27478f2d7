// Package cluster makes nodes into a cluster. Every node founds or joins one,
// registers and sends heartbeats. The Raft leader is also the controller: it
// fences silent brokers and carries out what package controller decides.
//
// Invariants:
//   - A cluster is founded only where neither a peer nor the bucket shows that there is one.
//   - One process at a time is registered under a node id, and any other stops.
//   - A node gets a vote only after it has registered, and so has caught up.
package cluster

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/time/rate"

	"firn/internal/clock"
	"firn/internal/config"
	"firn/internal/peer"
	"firn/meta"
	"firn/meta/controller"
	"firn/meta/quorum"
)

const (
	heartbeatInterval = 200 * time.Millisecond
	// callTimeout bounds a call to a node that may be silent.
	callTimeout = time.Second
	// votePatience is how long a voter holds its start back for its vote.
	votePatience = 5 * time.Second
	retryPause   = 50 * time.Millisecond
)

// Options configure a Member.
type Options struct {
	Config *config.Broker
	Meta   *meta.Store
	Peers  *peer.Network
	// Self is the registration, which Start and Register complete.
	Self meta.Broker
	Log  *slog.Logger

	// BucketInUse reports whether some cluster has claimed the bucket.
	BucketInUse func(context.Context) (bool, error)
	// LogEnd reports on a local replica, as of the view or a later one.
	LogEnd func(controller.Leader) (controller.LogEnd, error)
	// SetIsolated is told when the controller has been out of reach for a session, and when it is back.
	SetIsolated func(bool)
	// Evict is told why this process may not go on.
	Evict func(error)
}

// Member is this node's part in the cluster.
type Member struct {
	Options
	backs    atomic.Pointer[int32] // the node that this one wants to found the cluster
	acting   atomic.Pointer[term]  // set while this node is the controller
	warnings rate.Sometimes

	stopBeating, stopControlling func()
}

// Start answers other nodes, and takes up the controller's work whenever Raft says so.
func Start(o Options) *Member {
	self := o.Peers.Self()
	o.Self.Directory, o.Self.Process, o.Self.Voter = self.Directory, uuid.NewString(), o.Config.Cluster.Voter
	m := &Member{Options: o, warnings: rate.Sometimes{Interval: 10 * time.Second}, stopBeating: func() {}}
	callStatus.Handle(o.Peers, m.status)
	callLogEnds.Handle(o.Peers, m.logEnds)
	asController(m, callJoin, (*term).admit)
	asController(m, callHeartbeat, (*term).hear)
	asController(m, callQuorum, (*term).describe)
	m.stopControlling = background(m.control)
	return m
}

// background runs work until the function that it returns is called, which waits for it.
func background(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// Register makes this process the broker with its id, after Join. Intact says
// whether a replica has all that it ever confirmed.
func (m *Member) Register(ctx context.Context, endpoints map[string]meta.Endpoint, intact func(t *meta.Topic, partition int32) bool) error {
	newCluster, self := uuid.New(), m.Self
	self.Endpoints = endpoints
	err := m.persist(ctx, "cannot register yet", func(ctx context.Context) error {
		// Recovery may have outlasted the admission.
		if err := m.tryJoin(ctx); err != nil {
			return err
		}
		return m.Meta.Update(ctx, func(v *meta.View) (meta.Change, error) {
			return controller.Register(v, self, base64.RawURLEncoding.EncodeToString(newCluster[:]), intact), nil
		})
	})
	if err == nil {
		registered := m.Meta.View().Index
		m.stopBeating = background(func(ctx context.Context) { m.beat(ctx, registered) })
	}
	return err
}

// AwaitCompany holds a new cluster back until most voters vote, so that neither
// its metadata nor its first topics begin with one copy. A voter also waits a
// while for its own vote: once all report ready, any one of them may be lost.
func (m *Member) AwaitCompany(ctx context.Context) error {
	for began := time.Now(); ; {
		voters := slices.DeleteFunc(m.Meta.Quorum().Members(), func(other quorum.Member) bool { return !other.Voter })
		hasVote := slices.ContainsFunc(voters, func(other quorum.Member) bool { return other.ID == m.Peers.Self() })
		formed := len(voters) > len(m.Config.Cluster.Voters)/2 || len(slices.Collect(m.Meta.View().Topics())) > 0
		if formed && (hasVote || !m.Self.Voter || time.Since(began) > votePatience) {
			return nil
		}
		if !clock.Sleep(ctx, retryPause/5) {
			return ctx.Err()
		}
	}
}

type heartbeat struct {
	Node    int32  `json:"node"`
	Process string `json:"process"`
	// Registered and Applied are indexes of the metadata.
	Registered uint64 `json:"registered"`
	Applied    uint64 `json:"applied"`
}

const callHeartbeat peer.Method[heartbeat, struct{}] = "cluster.heartbeat"

func (m *Member) beat(ctx context.Context, registered uint64) {
	for heard, isolated := time.Now(), false; clock.Sleep(ctx, heartbeatInterval); {
		// A node that beats on would be given partitions and never hear of them.
		if err := m.Meta.Err(); err != nil && !m.Config.Cluster.Lone {
			m.Evict(err)
			return
		}
		sent := time.Now()
		_, err := toController(ctx, m, callHeartbeat, heartbeat{m.Self.ID, m.Self.Process, registered, m.Meta.View().Index})
		switch {
		case errors.Is(err, kerr.StaleBrokerEpoch), errors.Is(err, kerr.BrokerIDNotRegistered):
			m.Evict(err)
			return
		case err == nil:
			if heard = sent; m.Meta.View().Brokers[m.Self.ID].Fenced {
				m.warn("cannot return to service yet", m.setFenced(ctx, false))
			}
		}
		// A node that is the only voter has nobody to be cut off from.
		cutOff := err != nil && time.Since(heard) > m.Config.Cluster.SessionTimeout && !m.Config.Cluster.Lone
		if cutOff && !isolated && ctx.Err() == nil {
			m.Log.Warn("no controller answers, so this node takes no writes", "err", err)
			m.SetIsolated(true)
		} else if !cutOff && isolated {
			m.Log.Info("the controller answers again")
			m.SetIsolated(false)
		}
		isolated = cutOff
	}
}

func (m *Member) setFenced(ctx context.Context, fenced bool) error {
	ctx, cancel := context.WithTimeout(ctx, m.Config.Cluster.SessionTimeout)
	defer cancel()
	return m.Meta.Update(ctx, func(v *meta.View) (meta.Change, error) {
		return controller.SetFenced(v, m.Self.ID, m.Self.Process, fenced), nil
	})
}

// HandOver passes this node's partitions and its place as controller to others
// before a clean stop. It reports whether any other broker is up.
func (m *Member) HandOver(ctx context.Context) bool {
	m.stopBeating()
	v := m.Meta.View()
	if !slices.ContainsFunc(slices.Collect(maps.Values(v.Brokers)), func(b meta.Broker) bool { return b.ID != m.Self.ID && !b.Fenced }) {
		return false
	}
	if v.Brokers[m.Self.ID].Process == m.Self.Process {
		if err := m.setFenced(ctx, true); err != nil {
			m.Log.Warn("stopping without handing partitions over", "err", err)
		}
	}
	m.warn("stopping without handing the controller's work over", m.passControl())
	return true
}

// passControl makes another voter the Raft leader, if this node is that and one is up.
func (m *Member) passControl() error {
	raft := m.Meta.Quorum()
	if _, leading := raft.Term(); !leading {
		return nil
	}
	for _, member := range raft.Members() {
		if b := m.Meta.View().Brokers[member.Node]; member.Voter && member.ID != raft.Self && b.Peer().ID == member.ID && b.Voter && !b.Fenced {
			return raft.HandOver(member.ID)
		}
	}
	return nil
}

// Close stops the heartbeats and the controller's work.
func (m *Member) Close() {
	m.stopBeating()
	m.stopControlling()
}

// toController calls the Raft leader. A node that knows of none, because it is
// new or has been removed, asks every node that it has heard of.
func toController[Request, Response any](ctx context.Context, m *Member, method peer.Method[Request, Response], req Request) (resp Response, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	targets := m.acquaintances()
	if leader, known := m.Meta.Quorum().Leader(); known {
		targets = []peer.Target{{ID: leader}}
	}
	var mu sync.Mutex
	var calls sync.WaitGroup
	err, answered := errors.New("no controller is known"), false
	for _, target := range targets {
		calls.Go(func() {
			ctx, cancelOne := context.WithTimeout(ctx, callTimeout)
			defer cancelOne()
			r, callErr := method.Call(ctx, m.Peers, target, req)
			mu.Lock()
			defer mu.Unlock()
			if code, ok := errors.AsType[*kerr.Error](callErr); !answered {
				resp, err = r, callErr
				if answered = callErr == nil || ok && code != kerr.NotController; answered {
					cancel()
				}
			}
		})
	}
	calls.Wait()
	return resp, err
}

func (m *Member) acquaintances() (targets []peer.Target) {
	addresses := slices.AppendSeq(slices.Clone(m.Config.Cluster.Seeds), maps.Values(m.Config.Cluster.Voters))
	for _, b := range m.Meta.View().Brokers {
		addresses = append(addresses, b.Address)
	}
	slices.Sort(addresses)
	for _, address := range slices.Compact(addresses) {
		if address != "" && address != m.Self.Address {
			targets = append(targets, peer.Target{Address: address})
		}
	}
	return targets
}

// refusal is an error that waiting will not heal.
type refusal struct{ error }

// persist calls try until it succeeds or is refused for good.
func (m *Member) persist(ctx context.Context, warning string, try func(context.Context) error) error {
	for began := time.Now(); ; {
		attempt, cancel := context.WithTimeout(ctx, 5*callTimeout)
		err := try(attempt)
		cancel()
		if _, final := errors.AsType[refusal](err); err == nil || final {
			return err
		}
		if !clock.Sleep(ctx, retryPause) {
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		}
		if time.Since(began) > 2*callTimeout {
			m.warn(warning, err)
		}
	}
}

func (m *Member) warn(message string, err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		m.warnings.Do(func() { m.Log.Warn(message, "reason", err) })
	}
}
