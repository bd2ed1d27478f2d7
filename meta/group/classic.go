package group

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
)

// The states of a group, by Kafka's names. Empty and Stable are under both protocols.
const (
	stateEmpty      = "Empty"
	statePreparing  = "PreparingRebalance"  // members are joining
	stateCompleting = "CompletingRebalance" // the leader is assigning
	stateStable     = "Stable"
)

// consumerProtocolType is the protocol type whose subscriptions the coordinator can read.
const consumerProtocolType = "consumer"

// classic is a group in which a member assigns the partitions. Each change of its state is recorded.
type classic struct {
	id           string
	state        string
	since        time.Time
	generation   int32
	protocolType string
	protocol     string
	leader       string
	members      map[string]*classicMember
	instances    instances
	// invited are the ids that were handed out with MEMBER_ID_REQUIRED, and until when they are good.
	invited map[string]time.Time

	// deadline is when the members must have joined or, afterwards, synced.
	deadline time.Time
	// gathering is until when a group that was empty waits for more members (KIP-134).
	gathering time.Time
	dirty     bool
}

type classicMember struct {
	Identity
	client             Client
	session, rebalance time.Duration
	protocols          []Protocol
	assignment         []byte

	expires          time.Time
	joining, syncing waiter
	// newcomer means that it has been in no generation, and owesSync that it has not asked for its assignment in this one.
	newcomer, owesSync bool
}

func newClassic(id string, now time.Time) *classic {
	return &classic{
		id: id, state: stateEmpty, since: now, dirty: true,
		members: map[string]*classicMember{}, instances: instances{}, invited: map[string]time.Time{},
	}
}

func (g *classic) summary() Summary {
	return Summary{ID: g.id, Type: typeClassic, ProtocolType: g.protocolType, State: g.state}
}

func (g *classic) idle() bool { return g.state == stateEmpty && len(g.invited) == 0 }

// resume gives the members of a stored group their full time again.
func (g *classic) resume(st *step) {
	for _, m := range g.members {
		m.touch(st)
		m.owesSync = g.state == stateCompleting
	}
	if g.state == statePreparing || g.state == stateCompleting {
		g.deadline = st.after(g.rebalanceTimeout())
	}
}

func (m *classicMember) touch(st *step) { m.expires = st.after(m.session) }

// metadata returns what a member sent for a protocol.
func (m *classicMember) metadata(protocol string) []byte {
	for _, p := range m.protocols {
		if p.Name == protocol {
			return p.Metadata
		}
	}
	return nil
}

func (g *classic) find(who Identity) (*classicMember, error) {
	if err := g.instances.check(who); err != nil {
		return nil, err
	}
	if m := g.members[who.MemberID]; m != nil {
		return m, nil
	}
	return nil, kerr.UnknownMemberID
}

// current is find for a request that must be of the present generation.
func (g *classic) current(who Identity, generation int32) (*classicMember, error) {
	m, err := g.find(who)
	if err == nil && generation != g.generation {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}

func (g *classic) add(m *classicMember) {
	g.members[m.MemberID] = m
	g.instances.add(m.Identity)
}

// drop takes a member out, and gives its waiting requests an error.
func (g *classic) drop(st *step, m *classicMember, why error) {
	st.answer(&m.joining, reply{err: why})
	st.answer(&m.syncing, reply{err: why})
	delete(g.members, m.MemberID)
	g.instances.remove(m.Identity)
}

func (g *classic) expel(st *step, m *classicMember) {
	g.drop(st, m, kerr.UnknownMemberID)
	g.rebalance(st)
}

func (g *classic) become(st *step, state string) { g.state, g.since, g.dirty = state, st.now, true }

func (g *classic) rebalanceTimeout() (longest time.Duration) {
	for _, m := range g.members {
		longest = max(longest, m.rebalance)
	}
	return longest
}

// rebalance has all members join again, unless they are doing so.
func (g *classic) rebalance(st *step) {
	if g.state == statePreparing {
		return
	}
	for _, m := range g.members {
		if m.owesSync = false; m.syncing != nil {
			st.answer(&m.syncing, reply{err: kerr.RebalanceInProgress})
			m.touch(st)
		}
	}
	g.deadline, g.gathering = st.after(g.rebalanceTimeout()), time.Time{}
	if g.state == stateEmpty {
		g.gathering = st.after(st.config.InitialDelay)
	}
	g.become(st, statePreparing)
}

// settle ends every decision that may have changed the group.
func (g *classic) settle(st *step) {
	if g.state == statePreparing && (st.passed(g.deadline) || g.allJoined(st)) {
		g.nextGeneration(st)
	}
	if st.resized = true; g.dirty {
		st.write(groupKey(kindClassic, g.id), g.encode())
		g.dirty = false
	}
}

func (g *classic) allJoined(st *step) bool {
	for _, m := range g.members {
		if m.joining == nil {
			return false
		}
	}
	return len(g.invited) == 0 && (len(g.members) == 0 || st.passed(g.gathering))
}

// nextGeneration goes on without the members that have not joined. Static ones keep their place.
func (g *classic) nextGeneration(st *step) {
	var joined []*classicMember
	for _, m := range inOrder(g.members) {
		if m.joining != nil {
			joined = append(joined, m)
		} else if m.InstanceID == nil {
			g.drop(st, m, kerr.UnknownMemberID)
		}
	}
	if len(g.members) == 0 {
		g.generation, g.protocol, g.leader = g.generation+1, "", ""
		g.become(st, stateEmpty)
		return
	}
	if len(joined) == 0 { // nobody can lead, until one returns or their sessions end
		g.deadline = st.after(max(g.rebalanceTimeout(), retryPause))
		return
	}
	if leader := g.members[g.leader]; leader == nil || leader.joining == nil {
		g.leader = joined[0].MemberID
	}
	g.generation, g.protocol, g.deadline = g.generation+1, g.electProtocol(), st.after(g.rebalanceTimeout())
	g.become(st, stateCompleting)
	for _, m := range g.members {
		m.newcomer, m.owesSync, m.assignment = false, true, nil
	}
	for _, m := range joined {
		st.answer(&m.joining, reply{Generation: g.generationFor(m)})
		m.touch(st)
	}
}

// shared returns the names of the protocols that every member supports.
func (g *classic) shared() map[string]bool {
	var names map[string]bool
	for _, m := range g.members {
		kept := map[string]bool{}
		for _, p := range m.protocols {
			if names == nil || names[p.Name] {
				kept[p.Name] = true
			}
		}
		names = kept
	}
	return names
}

// electProtocol lets each member vote for its favourite among the shared protocols. The leader breaks a tie.
func (g *classic) electProtocol() (winner string) {
	shared, votes := g.shared(), map[string]int{}
	for _, m := range g.members {
		if i := slices.IndexFunc(m.protocols, func(p Protocol) bool { return shared[p.Name] }); i >= 0 {
			votes[m.protocols[i].Name]++
		}
	}
	most := 0
	for _, p := range g.members[g.leader].protocols {
		if votes[p.Name] > most {
			winner, most = p.Name, votes[p.Name]
		}
	}
	return winner
}

// generationFor returns what a member is told of the present generation.
func (g *classic) generationFor(m *classicMember) Generation {
	told := Generation{Number: g.generation, ProtocolType: g.protocolType, Protocol: g.protocol, Leader: g.leader, MemberID: m.MemberID}
	if m.MemberID == g.leader {
		told.Members = g.describeMembers(true)
	}
	return told
}

func (g *classic) describeMembers(withData bool) (members []Member) {
	for _, m := range inOrder(g.members) {
		described := Member{Identity: m.Identity, Client: m.client}
		if withData {
			described.Metadata, described.Assignment = m.metadata(g.protocol), m.assignment
		}
		members = append(members, described)
	}
	return members
}

func (g *classic) sync(st *step, req *Sync, w waiter) error {
	m, err := g.current(req.Identity, req.Generation)
	switch {
	case err != nil:
		return err
	case req.ProtocolType != nil && *req.ProtocolType != g.protocolType, req.Protocol != nil && *req.Protocol != g.protocol:
		return kerr.InconsistentGroupProtocol
	case g.state == statePreparing:
		return kerr.RebalanceInProgress
	case g.state != stateStable && m.MemberID == g.leader:
		if err := g.roomToAssign(st, req.Assignments); err != nil {
			return err
		}
	}
	st.answer(&m.syncing, reply{err: kerr.RebalanceInProgress}) // the client has given up on that one
	m.syncing, m.owesSync = w, false
	if g.state == stateStable {
		g.handOut(st, m)
	} else if m.MemberID == g.leader {
		g.become(st, stateStable)
		for id, m := range g.members {
			m.assignment = bytes.Clone(req.Assignments[id])
			g.handOut(st, m)
		}
	}
	g.settle(st)
	return nil
}

func (g *classic) handOut(st *step, m *classicMember) {
	if m.syncing != nil {
		st.answer(&m.syncing, reply{Generation: Generation{ProtocolType: g.protocolType, Protocol: g.protocol}, assignment: m.assignment})
		m.touch(st)
	}
}

func (g *classic) heartbeat(st *step, who Identity, generation int32) error {
	m, err := g.current(who, generation)
	if err != nil {
		return err
	}
	if m.touch(st); g.state == statePreparing {
		return kerr.RebalanceInProgress
	}
	return nil
}

func (g *classic) dismiss(st *step, leavers []Identity, refusals []error) {
	for i, who := range leavers {
		who = g.instances.complete(who)
		var m *classicMember
		if _, invited := g.invited[who.MemberID]; invited {
			delete(g.invited, who.MemberID)
		} else if m, refusals[i] = g.find(who); m != nil {
			g.expel(st, m)
		}
	}
	g.settle(st)
}

func (g *classic) expire(st *step) {
	maps.DeleteFunc(g.invited, func(_ string, until time.Time) bool { return st.passed(until) })
	var gone []*classicMember
	for _, m := range g.members {
		// A member cannot send heartbeats while it waits for a reply.
		waiting := m.syncing != nil || m.joining != nil && !m.newcomer
		if !waiting && st.passed(m.expires) || m.owesSync && st.passed(g.deadline) {
			gone = append(gone, m)
		}
	}
	for _, m := range gone {
		g.expel(st, m)
	}
	g.settle(st)
}

func (g *classic) abandon(st *step, why error) {
	for _, m := range g.members {
		g.drop(st, m, why)
	}
}

func (g *classic) admit(st *step, c *Commit) error {
	switch {
	case c.Generation < 0 && g.state == stateEmpty:
		return nil
	case c.anonymous() && c.Transaction != nil: // from before KIP-447
		return nil
	}
	m, err := g.current(c.Identity, c.Generation)
	switch {
	case err != nil || c.Transaction != nil:
		return err
	case g.state == stateCompleting:
		return kerr.RebalanceInProgress
	}
	m.touch(st)
	return nil
}

func (g *classic) reads(*topics) func(string) bool {
	names, legible := map[string]bool{}, len(g.members) == 0 || g.protocolType == consumerProtocolType
	for _, m := range g.members {
		for _, p := range m.protocols {
			// Every version of a subscription begins with its number and the topics.
			in := kbin.Reader{Src: p.Metadata}
			in.Int16()
			for range in.ArrayLen() {
				names[in.String()] = true
			}
			legible = legible && in.Ok()
		}
	}
	return func(topic string) bool { return !legible || names[topic] }
}
