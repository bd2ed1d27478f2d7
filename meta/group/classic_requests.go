package group

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Protocol is a way to assign that a member supports, with its subscription.
type Protocol struct {
	Name     string
	Metadata []byte
}

// Join asks for a place in the next generation of a classic group.
type Join struct {
	Identity
	Client             Client
	Session, Rebalance time.Duration
	ProtocolType       string
	// Protocols are in the order of preference.
	Protocols []Protocol
	// CanRetryWithID means that the client knows MEMBER_ID_REQUIRED, and CanSkipAssignment that it knows KIP-814.
	CanRetryWithID, CanSkipAssignment bool
}

// Generation is the outcome of a join.
type Generation struct {
	Number                 int32
	ProtocolType, Protocol string
	Leader, MemberID       string
	// Members is for the leader only.
	Members        []Member
	SkipAssignment bool
}

// Member describes a member of a classic group.
type Member struct {
	Identity
	Client               Client
	Metadata, Assignment []byte
}

// Sync asks for a member's assignment. The leader's brings those of all.
type Sync struct {
	Identity
	Generation             int32
	ProtocolType, Protocol *string
	Assignments            map[string][]byte
}

// Join waits for the next generation. With MEMBER_ID_REQUIRED it returns the id to come back with.
func (c *Coordinator) Join(ctx context.Context, id string, req Join) (Generation, error) {
	texts, prefix := []*string{req.InstanceID, &req.ProtocolType, &req.Client.ID}, req.Client.ID
	for i := range req.Protocols {
		texts = append(texts, &req.Protocols[i].Name)
	}
	if err := checkTexts(texts...); err != nil {
		return Generation{}, err
	}
	if id != "" && (req.Session < c.Config.MinSession || req.Session > c.Config.MaxSession) {
		return Generation{}, kerr.InvalidSessionTimeout
	}
	if req.InstanceID != nil {
		prefix = *req.InstanceID
	}
	newID := fmt.Sprintf("%.255s-%s", prefix, uuid.New())
	r := c.wait(ctx, id, func(st *step, w waiter) error { return join(st, &req, newID, w) })
	return r.Generation, r.err
}

// Sync waits for the leader's assignment. Of the generation it returns only the protocol.
func (c *Coordinator) Sync(ctx context.Context, id string, req Sync) (_ Generation, assignment []byte, _ error) {
	r := c.wait(ctx, id, func(st *step, w waiter) error {
		return ifClassic(st, func(g *classic) error { return g.sync(st, &req, w) })
	})
	return r.Generation, r.assignment, r.err
}

// wait makes a decision whose reply may come from a later step.
func (c *Coordinator) wait(ctx context.Context, id string, decide func(*step, waiter) error) (r reply) {
	s, err := c.shardOfNamed(ctx, id)
	if err != nil {
		return reply{err: err}
	}
	w := make(waiter, 1)
	if r.end, r.err = s.with(ctx, id, func(t *turn) error { return decide(&t.step, w) }); r.err == nil {
		select {
		case r = <-w:
		case <-ctx.Done():
		case <-s.log.Context.Done():
		}
	}
	if err = s.log.Await(ctx, r.end); ctx.Err() != nil {
		err = kerr.NotCoordinator
	}
	if err != nil {
		return reply{err: err}
	}
	return r
}

// Heartbeat keeps a member's session, and tells it of a rebalance.
func (c *Coordinator) Heartbeat(ctx context.Context, id string, who Identity, generation int32) error {
	return c.change(ctx, id, func(st *step) error {
		return ifClassic(st, func(g *classic) error { return g.heartbeat(st, who, generation) })
	})
}

// Leave removes members, and returns an outcome for each. Operators use it under the consumer protocol too.
func (c *Coordinator) Leave(ctx context.Context, id string, leavers []Identity) (refusals []error, err error) {
	refusals = make([]error, len(leavers))
	err = c.change(ctx, id, func(st *step) error {
		if st.group != nil {
			st.group.dismiss(st, leavers, refusals)
			return nil
		}
		for i := range refusals {
			refusals[i] = kerr.UnknownMemberID
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return refusals, nil
}

func ifClassic(st *step, use func(*classic) error) error {
	if g, ok := st.group.(*classic); ok {
		return use(g)
	}
	return kerr.UnknownMemberID
}
