package group

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	// newcomerPatience bounds the first join of a member, whose client may have given up and come back under another id.
	newcomerPatience = 5 * time.Minute
	// maxInvited bounds the member ids that a group has handed out and not yet seen again.
	maxInvited = 10_000
)

// join lets a member in, and replies to w unless it returns an error. NewID is the id for one that has none.
func join(st *step, req *Join, newID string, w waiter) error {
	g, ok := st.group.(*classic)
	switch {
	case ok:
	case st.group != nil && !st.group.idle():
		return fmt.Errorf("%w: the group's members use the consumer protocol", kerr.InconsistentGroupProtocol)
	case req.MemberID != "":
		return kerr.UnknownMemberID
	default:
		g = newClassic(st.id, st.now)
	}
	if !g.supports(req) {
		return kerr.InconsistentGroupProtocol
	}
	if err := cmp.Or(st.room.forGroup(), g.roomToJoin(st, req)); err != nil {
		if _, invited := g.invited[req.MemberID]; invited { // or the others would wait for it
			delete(g.invited, req.MemberID)
			g.settle(st)
		}
		return err
	}
	if !ok {
		st.found(g)
	}
	defer g.settle(st)

	holder := g.members[g.instances.holder(req.InstanceID)]
	_, invited := g.invited[req.MemberID]
	switch {
	case req.MemberID == "" && holder != nil:
		g.replace(st, holder, req, newID, w)
		return nil
	case req.MemberID != "" && (!invited || req.InstanceID != nil):
		return g.rejoin(st, req, w)
	}
	delete(g.invited, req.MemberID)
	switch {
	case g.full(st):
		return kerr.GroupMaxSizeReached
	case invited:
		g.welcome(st, req, req.MemberID, w)
	case req.InstanceID != nil || !req.CanRetryWithID:
		g.welcome(st, req, newID, w)
	case len(g.invited) >= maxInvited:
		return kerr.CoordinatorLoadInProgress
	default:
		g.invited[newID] = st.after(req.Session)
		st.answer(&w, reply{Generation: Generation{MemberID: newID}, err: kerr.MemberIDRequired})
	}
	return nil
}

func (g *classic) supports(req *Join) bool {
	if len(g.members) == 0 {
		return req.ProtocolType != "" && len(req.Protocols) > 0
	}
	shared := g.shared()
	return req.ProtocolType == g.protocolType && slices.ContainsFunc(req.Protocols, func(p Protocol) bool { return shared[p.Name] })
}

// full counts, during a rebalance, only those who have joined. So a group shrinks to a lowered limit.
func (g *classic) full(st *step) bool {
	count := 0
	for _, m := range g.members {
		if g.state != statePreparing || m.joining != nil {
			count++
		}
	}
	return count >= st.config.MaxSize
}

func (m *classicMember) update(req *Join) {
	m.client, m.session, m.rebalance, m.protocols = req.Client, req.Session, req.Rebalance, nil
	for _, p := range req.Protocols {
		m.protocols = append(m.protocols, Protocol{p.Name, bytes.Clone(p.Metadata)})
	}
}

func (g *classic) welcome(st *step, req *Join, id string, w waiter) {
	m := &classicMember{Identity: Identity{id, req.InstanceID}, newcomer: true, joining: w, expires: st.after(newcomerPatience)}
	if m.update(req); len(g.members) == 0 {
		g.protocolType, g.leader = req.ProtocolType, id
	}
	g.add(m)
	if g.state == statePreparing && st.now.Before(g.gathering) {
		g.gathering = st.after(st.config.InitialDelay)
	}
	g.rebalance(st)
}

func (g *classic) rejoin(st *step, req *Join, w waiter) error {
	m, err := g.find(req.Identity)
	if err != nil {
		return err
	}
	if g.state == statePreparing && m.joining == nil && g.full(st) {
		g.expel(st, m)
		return kerr.GroupMaxSizeReached
	}
	unchanged := slices.EqualFunc(m.protocols, req.Protocols, func(a, b Protocol) bool {
		return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
	})
	// Such a member has only lost its reply. But a leader joins in order to assign again.
	if unchanged && (g.state == stateCompleting || g.state == stateStable && m.MemberID != g.leader) {
		st.answer(&w, reply{Generation: g.generationFor(m)})
		m.touch(st)
		return nil
	}
	m.update(req)
	st.answer(&m.joining, reply{err: kerr.RebalanceInProgress}) // the client has given up on that one
	m.joining = w
	g.rebalance(st)
	return nil
}

// replace gives a static member that has restarted a new id, which fences the old one.
func (g *classic) replace(st *step, m *classicMember, req *Join, newID string, w waiter) {
	oldLeader := g.leader
	if g.drop(st, m, kerr.FencedInstanceID); g.leader == m.MemberID {
		g.leader = newID
	}
	m.MemberID = newID
	m.update(req)
	g.add(m)
	// While the leader is assigning, it knows only the old id.
	if g.state != stateStable || g.electProtocol() != g.protocol {
		m.joining = w
		g.rebalance(st)
		return
	}
	m.touch(st)
	g.dirty = true
	told := g.generationFor(m)
	if told.SkipAssignment = g.leader == newID && req.CanSkipAssignment; !told.SkipAssignment {
		// An older client would assign, in vain, if it knew that it leads (KIP-814).
		told.Leader, told.Members = oldLeader, nil
	}
	st.answer(&w, reply{Generation: told})
}
