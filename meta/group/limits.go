package group

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"firn/meta/ledger"
)

// What things are taken to need in memory, in bytes, beside their texts.
const (
	groupBytes     = 1 << 10
	memberBytes    = 512
	itemBytes      = 96 // a protocol, a topic or an id that was handed out
	partitionBytes = 48
	// leastMemberBytes is set aside for every member, so that an ordinary one can always rebalance.
	leastMemberBytes = 2 << 10
)

// room is what a decision asks before it makes the broker hold more.
type room interface {
	// forGroup refuses to found the step's group.
	forGroup() error
	// forNewcomer refuses sooner than forGrowth, which leaves room for the members that there are.
	forNewcomer(bytes int) error
	forGrowth(bytes int) error
}

func (t *turn) forGroup() error {
	if t.group != nil || t.stored.Fits(weightOf(t.id)) {
		return nil
	}
	t.warn("new groups are refused; delete unused ones or raise max.groups", "group", t.id)
	return fmt.Errorf("%w: the broker has as many groups as max.groups allows (%d)", kerr.PolicyViolation, t.MaxGroups)
}

func (t *turn) forNewcomer(bytes int) error {
	return t.forGrowth(bytes + int(t.Config.MemoryBytes/4))
}

func (t *turn) forGrowth(bytes int) error {
	if bytes <= 0 || t.resident.Fits(int64(bytes)) {
		return nil
	}
	t.warn("the members of groups have no memory left; raise group.max.memory.bytes", "group", t.id)
	return fmt.Errorf("%w: the members of this broker's groups have used up group.max.memory.bytes", kerr.GroupMaxSizeReached)
}

func weightOf(id string) int64 { return ledger.Weight(groupKey(kindClassic, id)) }

// tally follows the appended records by which a group exists.
func (t *turn) tally(records []ledger.Record) {
	for _, r := range records {
		kind, exists := r.Key[1], r.Value != nil
		if kind != kindClassic && kind != kindEpoch || exists == t.entry.exists {
			continue
		}
		if t.entry.exists = exists; exists {
			t.stored.Add(weightOf(t.id))
		} else {
			t.stored.Add(-weightOf(t.id))
		}
	}
}

// charge sets what an entry takes of the memory for groups.
func (s *shard) charge(e *entry, bytes int) {
	s.resident.Add(int64(bytes - e.bytes))
	e.bytes = bytes
}

func (who Identity) bytes() int { return memberBytes + len(who.MemberID) + len(text(who.InstanceID)) }

func (g *classic) bytes() int {
	total := groupBytes + len(g.id) + len(g.protocolType) + len(g.protocol)
	for id := range g.invited {
		total += itemBytes + len(id)
	}
	for _, m := range g.members {
		total += m.bytes()
	}
	return total
}

func (m *classicMember) bytes() int {
	total := m.Identity.bytes() + len(m.client.ID) + len(m.assignment)
	for _, p := range m.protocols {
		total += itemBytes + len(p.Name) + len(p.Metadata)
	}
	return max(total, leastMemberBytes)
}

// roomToJoin refuses a join for which there is no memory. The group may be yet to be founded.
func (g *classic) roomToJoin(st *step, req *Join) error {
	after := classicMember{Identity: req.Identity, client: req.Client, protocols: req.Protocols}
	m := g.members[g.instances.complete(req.Identity).MemberID]
	if m == nil {
		return st.room.forNewcomer(after.bytes())
	}
	after.Identity, after.assignment = m.Identity, m.assignment
	return st.room.forGrowth(after.bytes() - m.bytes())
}

func (g *classic) roomToAssign(st *step, assignments map[string][]byte) error {
	growth := 0
	for id, m := range g.members {
		after := *m
		after.assignment = assignments[id]
		growth += after.bytes() - m.bytes()
	}
	return st.room.forGrowth(growth)
}

func (g *consumer) bytes() int {
	total := groupBytes + len(g.id)
	for _, m := range g.members {
		total += m.bytes()
	}
	return total
}

func (m *consumerMember) bytes() int {
	total := m.Identity.bytes() + len(m.client.ID) + len(text(m.rack)) + len(m.regex) +
		itemBytes*(len(m.names)+len(m.visible)) + partitionBytes*(len(m.target)+len(m.assigned)+len(m.revoked))
	for _, name := range m.names {
		total += len(name)
	}
	return max(total, leastMemberBytes)
}

// roomToSubscribe refuses a heartbeat for which there is no memory. The group may be yet to be founded.
func (g *consumer) roomToSubscribe(st *step, req *Beat) error {
	m := g.members[req.MemberID]
	if m == nil {
		m = g.members[g.instances.holder(req.InstanceID)]
	}
	switch {
	case req.Epoch < 0, m == nil && req.Epoch != epochJoin:
		return nil
	case m == nil:
		after := consumerMember{Identity: req.Identity, subscription: subscription{}.with(req)}
		return st.room.forNewcomer(after.bytes())
	}
	after := *m
	after.MemberID, after.subscription = req.MemberID, m.with(req)
	growth := after.bytes() - m.bytes()
	if !after.sameTopics(m.subscription) { // what they bring in partitions shows only afterwards
		growth = max(growth, 1)
	}
	return st.room.forGrowth(growth)
}
