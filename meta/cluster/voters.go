package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"firn/internal/peer"
	"firn/meta/quorum"
)

// admissionLife is how long a node that has joined may take to register, or to ask again.
const admissionLife = time.Minute

// admit adds a node to the Raft group without a vote, so that it can catch up and register.
func (t *term) admit(ctx context.Context, node status) (none struct{}, _ error) {
	self, _ := t.status(ctx, none)
	if self.Cluster == "" || self.Generation < node.Generation {
		return none, kerr.NotController
	}
	if err := mismatch(node, self); err != nil {
		return none, err
	}
	if node.Node == self.Node && node.Process != self.Process {
		return none, duplicate(node.Node, self.Address)
	}
	if b, ok := t.Meta.View().Brokers[node.Node]; ok && b.Address != node.Address {
		switch s, err := t.statusOf(ctx, b); {
		case err == nil && s.Node == node.Node && s.Process != node.Process:
			return none, duplicate(node.Node, b.Address)
		case err != nil && !errors.Is(err, peer.ErrGone) && !b.Fenced:
			return none, fmt.Errorf("node %d may still be running at %s", node.Node, b.Address)
		}
	}
	t.mu.Lock()
	t.admitted[node.ID] = time.Now()
	t.mu.Unlock()
	t.Meta.Introduce(node.ID, node.Address)
	return none, t.Meta.Quorum().Add(node.ID)
}

// reviewVoters brings the Raft group in line with the registrations. Members go
// before others get a vote, so that a lost disk never counts towards a larger majority.
func (t *term) reviewVoters() error {
	raft, brokers := t.Meta.Quorum(), t.Meta.View().Brokers
	t.mu.Lock()
	maps.DeleteFunc(t.admitted, func(id peer.ID, at time.Time) bool {
		return brokers[id.Node].Peer().ID == id || time.Since(at) > admissionLife
	})
	admitted := maps.Clone(t.admitted)
	t.mu.Unlock()
	for _, m := range raft.Members() {
		if _, joining := admitted[m.ID]; !joining && m.ID != raft.Self && brokers[m.Node].Peer().ID != m.ID {
			t.Log.Info("removing a node's old data folder from the quorum", "node", m.Node)
			if err := raft.Remove(m.ID); err != nil {
				return err
			}
		}
	}
	for _, m := range raft.Members() {
		var err error
		switch b := brokers[m.Node]; {
		case b.Peer().ID != m.ID || b.Voter == m.Voter || b.Fenced:
		case m.ID == raft.Self:
			err = t.passControl()
		case b.Voter && t.Config.Cluster.Lone:
			err = fmt.Errorf("node %d asks for a vote; restart this node with it in controller.quorum.voters", m.Node)
		default:
			t.Log.Info("changing a node's vote", "node", m.Node, "votes", b.Voter)
			err = raft.SetVote(m.ID, b.Voter)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Quorum is the Raft group as the controller sees it.
type Quorum struct {
	Leader int32  `json:"leader"`
	Term   uint64 `json:"term"`
	// Index is that of the last change.
	Index   uint64     `json:"index"`
	Members []Follower `json:"members"`
}

// Follower is a member of the Raft group.
type Follower struct {
	quorum.Member
	// Applied and Heard are as of its last heartbeat, and zero without one.
	Applied uint64    `json:"applied"`
	Heard   time.Time `json:"heard"`
	// CaughtUp is when the controller last had no more than the member has now.
	CaughtUp time.Time `json:"caught_up"`
}

const callQuorum peer.Method[struct{}, Quorum] = "cluster.quorum"

// Quorum asks the controller about the Raft group.
func (m *Member) Quorum(ctx context.Context) (Quorum, error) {
	return toController(ctx, m, callQuorum, struct{}{})
}

func (t *term) describe(context.Context, struct{}) (Quorum, error) {
	v := t.Meta.View()
	q := Quorum{Leader: t.Self.ID, Term: t.number, Index: v.Index}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range t.Meta.Quorum().Members() {
		f, b := Follower{Member: m}, v.Brokers[m.Node]
		if c := t.contacts[b.Process]; m.Node == q.Leader {
			f.Applied, f.Heard, f.CaughtUp = v.Index, time.Now(), time.Now()
		} else if c != nil && c.applied > 0 && b.Peer().ID == m.ID {
			f.Applied, f.Heard, f.CaughtUp = c.applied, c.heard, c.caughtUp
		}
		q.Members = append(q.Members, f)
	}
	return q, nil
}
