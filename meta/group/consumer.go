package group

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// The states that only the consumer protocol has.
const (
	stateAssigning   = "Assigning"   // the target is out of date
	stateReconciling = "Reconciling" // members are on their way to it
)

// The epochs by which a member joins and leaves.
const (
	epochJoin  = 0
	epochLeave = -1
	// epochAway is that of a static member that means to return. Its partitions wait for it.
	epochAway = -2
)

// consumer is a group whose partitions the coordinator assigns (KIP-848). Its epoch
// rises with each change of members or topics. A target is then worked out, and
// each member moves to its share in its own heartbeats.
type consumer struct {
	id                 string
	epoch, targetEpoch int32
	// hash covers the subscribed topics, so that a change is noticed across a restart too.
	hash      int64
	members   map[string]*consumerMember
	instances instances

	// resolver is nil when the subscriptions have changed.
	resolver *resolver
}

type consumerMember struct {
	Identity
	subscription
	holding
	target partitions
	// visible is what its regular expression matched at its last heartbeat, of the topics
	// that it may see. It is nil until the member has been heard by this coordinator.
	visible map[string]bool

	expires time.Time
	// revokeBy counts while the member is revoking.
	revokeBy time.Time
}

// subscription is what a member has said of itself.
type subscription struct {
	client      Client
	rack        *string
	names       []string // sorted
	regex       string
	assignor    *string
	rebalanceMs int32
}

// with takes in the fields that a heartbeat has.
func (s subscription) with(req *Beat) subscription {
	s.client, s.rack, s.assignor = req.Client, cmp.Or(req.Rack, s.rack), cmp.Or(req.Assignor, s.assignor)
	if req.RebalanceMs != unchangedTimeout {
		s.rebalanceMs = req.RebalanceMs
	}
	if req.Topics != nil { // the clone frees the places of repeated names
		s.names = slices.Clone(slices.Compact(slices.Sorted(slices.Values(req.Topics))))
	}
	if req.Regex != nil {
		s.regex = *req.Regex
	}
	return s
}

func (s subscription) sameTopics(other subscription) bool {
	return slices.Equal(s.names, other.names) && s.regex == other.regex
}

func newConsumer(id string) *consumer {
	return &consumer{id: id, members: map[string]*consumerMember{}, instances: instances{}}
}

func (g *consumer) summary() Summary {
	s := Summary{ID: g.id, Type: typeConsumer, ProtocolType: consumerProtocolType, State: stateStable}
	for _, m := range g.members {
		if m.progress != settled || m.epoch != g.targetEpoch {
			s.State = stateReconciling
		}
	}
	if g.idle() {
		s.State = stateEmpty
	} else if g.epoch > g.targetEpoch {
		s.State = stateAssigning
	}
	return s
}

func (g *consumer) idle() bool { return len(g.members) == 0 }

// abandon has nothing to do, since no heartbeat waits for another.
func (g *consumer) abandon(*step, error) {}

func (g *consumer) resume(st *step) {
	for _, m := range g.members {
		if m.expires = st.after(st.config.ConsumerSession); m.progress == revoking {
			m.revokeBy = st.after(millis(m.rebalanceMs))
		}
	}
}

// heartbeat is every request of a member. NewID is the id for one that has none.
func heartbeat(st *step, req *Beat, newID string) (Pulse, error) {
	g, ok := st.group.(*consumer)
	if !ok {
		if req.Epoch != epochJoin || st.group != nil && st.group.summary().State != stateEmpty {
			return Pulse{}, notFound(st, typeConsumer)
		}
		g = newConsumer(st.id)
	}
	if err := cmp.Or(st.room.forGroup(), g.roomToSubscribe(st, req)); err != nil {
		return Pulse{}, err
	}
	if !ok {
		st.found(g)
	}
	if req.Epoch < 0 {
		return Pulse{MemberID: req.MemberID, Epoch: req.Epoch}, g.leave(st, req)
	}
	m, arrived, err := g.identify(st, req, cmp.Or(req.MemberID, newID))
	if err != nil {
		return Pulse{}, err
	}
	m.expires = st.after(st.config.ConsumerSession)
	g.subscribe(st, m, req, arrived)
	if g.epoch > g.targetEpoch {
		g.retarget(st)
	}
	before := m.holding
	if m.holding = g.reconcile(m, req.Owned); !m.equal(before) {
		st.write(memberKey(kindAssignment, g.id, m.MemberID), m.encodeHolding())
		if m.progress == revoking {
			m.revokeBy = st.after(millis(m.rebalanceMs))
		}
	}
	pulse := Pulse{MemberID: m.MemberID, Epoch: m.epoch, Interval: st.config.ConsumerHeartbeat}
	// A client sends all its fields after any failure, such as a lost reply.
	if req.Epoch == epochJoin || req.complete() || !maps.Equal(m.assigned, before.assigned) {
		pulse.Assignment = m.assigned.byTopic()
	}
	return pulse, nil
}

// identify returns the member that has sent a heartbeat, and whether it is new to the group.
func (g *consumer) identify(st *step, req *Beat, id string) (m *consumerMember, arrived bool, err error) {
	if req.Epoch != epochJoin {
		if m, err = g.find(req.Identity); err == nil {
			err = m.checkEpoch(req.Epoch, req.Owned)
		}
		return m, false, err
	}
	m, holder := g.members[id], g.members[g.instances.holder(req.InstanceID)]
	switch {
	case holder != nil && holder != m && holder.epoch != epochAway:
		return nil, false, fmt.Errorf("%w: member %s still has the instance id", kerr.UnreleasedInstanceID, holder.MemberID)
	case m != nil && holder != m && (req.InstanceID != nil || m.InstanceID != nil):
		return nil, false, fmt.Errorf("%w: the member cannot change its instance id", kerr.InvalidRequest)
	case holder != nil && holder.epoch == epochAway:
		g.succeed(st, holder, id)
		return holder, false, nil
	case m != nil: // it was fenced, or has lost the reply to its join
		return m, false, nil
	case len(g.members) >= st.config.ConsumerMaxSize:
		return nil, false, fmt.Errorf("%w: group.consumer.max.size is %d", kerr.GroupMaxSizeReached, st.config.ConsumerMaxSize)
	}
	m = &consumerMember{Identity: Identity{id, req.InstanceID}}
	g.add(m)
	return m, true, nil
}

func (g *consumer) find(who Identity) (*consumerMember, error) {
	if err := g.instances.check(who); err != nil {
		return nil, err
	}
	return g.member(who.MemberID)
}

func (g *consumer) member(id string) (*consumerMember, error) {
	if m := g.members[id]; m != nil {
		return m, nil
	}
	return nil, kerr.UnknownMemberID
}

func (g *consumer) add(m *consumerMember) {
	g.members[m.MemberID] = m
	g.instances.add(m.Identity)
}

// succeed hands the place of a static member that is away to its new process.
func (g *consumer) succeed(st *step, m *consumerMember, id string) {
	old := m.MemberID
	delete(g.members, old)
	m.MemberID, m.epoch, m.previous = id, epochJoin, epochJoin
	g.add(m)
	// The old records go last. If they stay, that member times out.
	st.write(memberKey(kindSubscription, g.id, id), m.encodeSubscription())
	st.write(memberKey(kindTarget, g.id, id), encodeTarget(m.target))
	if st.write(memberKey(kindAssignment, g.id, id), m.encodeHolding()); old != id {
		g.erase(st, old)
	}
}

// subscribe updates what a member has said of itself, and raises the epoch if the target no longer fits.
func (g *consumer) subscribe(st *step, m *consumerMember, req *Beat, arrived bool) {
	before := m.subscription
	m.subscription = before.with(req)
	outdated := arrived || !m.sameTopics(before) || text(m.assignor) != text(before.assignor)
	if outdated {
		g.resolver = nil
	}
	resolver := g.resolve(st.topics)
	if sees := resolver.look(m, req.MaySee); outdated || sees || resolver.hash != g.hash {
		g.hash = resolver.hash
		g.raiseEpoch(st)
	}
	if outdated || m.client != before.client || text(m.rack) != text(before.rack) || m.rebalanceMs != before.rebalanceMs {
		st.write(memberKey(kindSubscription, g.id, m.MemberID), m.encodeSubscription())
	}
}

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

// raiseEpoch is written before its cause, so that no cut between the two can leave a stale target in force.
func (g *consumer) raiseEpoch(st *step) {
	g.epoch++
	st.write(groupKey(kindEpoch, g.id), g.encodeEpoch())
}

func (g *consumer) retarget(st *step) {
	members, resolver := inOrder(g.members), g.resolve(st.topics)
	claims := make([]claim, len(members))
	for i, m := range members {
		claims[i] = claim{m.Identity, resolver.topicsOf(m), m.target}
	}
	for i, target := range assignorNamed(g.assignor())(claims) {
		if m := members[i]; !maps.Equal(m.target, target) {
			m.target = target
			st.write(memberKey(kindTarget, g.id, m.MemberID), encodeTarget(target))
		}
	}
	g.targetEpoch = g.epoch
	st.write(groupKey(kindTargetEpoch, g.id), encodeTargetEpoch(g.targetEpoch, st.now))
}

// assignor returns the one that most members ask for.
func (g *consumer) assignor() string {
	votes := map[string]int{}
	for _, m := range g.members {
		votes[text(m.assignor)]++
	}
	if votes[assignorRange] > votes[assignorUniform] {
		return assignorRange
	}
	return assignorUniform
}

func (g *consumer) leave(st *step, req *Beat) error {
	m, err := g.find(req.Identity)
	if err != nil {
		return err
	}
	if req.Epoch == epochLeave {
		g.expel(st, m)
		return nil
	}
	m.holding = m.away()
	st.write(memberKey(kindAssignment, g.id, m.MemberID), m.encodeHolding())
	return nil
}

func (g *consumer) dismiss(st *step, leavers []Identity, refusals []error) {
	for i, who := range leavers {
		var m *consumerMember
		if m, refusals[i] = g.find(g.instances.complete(who)); m != nil {
			g.expel(st, m)
		}
	}
}

// expel frees the partitions of members at once. The next heartbeat works out the target.
func (g *consumer) expel(st *step, gone ...*consumerMember) {
	for _, m := range gone {
		delete(g.members, m.MemberID)
		g.instances.remove(m.Identity)
	}
	g.resolver = nil
	g.hash = g.resolve(st.topics).hash
	g.raiseEpoch(st)
	for _, m := range gone {
		g.erase(st, m.MemberID)
	}
}

func (g *consumer) erase(st *step, member string) {
	for _, kind := range []int16{kindAssignment, kindTarget, kindSubscription} {
		st.write(memberKey(kind, g.id, member), nil)
	}
}

func (g *consumer) expire(st *step) {
	gone := slices.DeleteFunc(inOrder(g.members), func(m *consumerMember) bool {
		return !st.passed(m.expires) && (m.progress != revoking || !st.passed(m.revokeBy))
	})
	if len(gone) > 0 {
		g.expel(st, gone...)
	}
}

// admit lets a member that is behind commit for the partitions that it has held since its epoch (KIP-1251).
func (g *consumer) admit(_ *step, c *Commit) error {
	if c.Generation < 0 && g.idle() || c.anonymous() && c.Transaction != nil {
		return nil
	}
	m, err := g.member(c.MemberID)
	switch {
	case err != nil:
		return err
	case c.Transaction == nil && !c.KnowsEpochs:
		return kerr.UnsupportedVersion
	case c.Generation == m.epoch:
		return nil
	case c.Generation > m.epoch:
		return kerr.StaleMemberEpoch
	}
	for _, o := range c.Offsets {
		if since, held := m.since(partition{o.TopicID, o.Number}); !held || since > c.Generation {
			return kerr.StaleMemberEpoch
		}
	}
	return nil
}

func (g *consumer) admitFetch(member *string, epoch int32) error {
	m, err := g.member(text(member))
	if err == nil && m.epoch != epoch {
		return kerr.StaleMemberEpoch
	}
	return err
}

func (g *consumer) reads(known *topics) func(string) bool {
	subscribed := g.resolve(known).subscribed
	return func(topic string) bool { return subscribed[topic] }
}
