package group

import (
	"bytes"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/ledger"
)

// The records are Kafka's. A key begins with its kind and the group's id.
const (
	kindOffset       = 1
	kindClassic      = 2
	kindEpoch        = 3
	kindSubscription = 5
	kindTargetEpoch  = 6
	kindTarget       = 7
	kindAssignment   = 8

	offsetVersion, classicVersion = 4, 4
	// tagState is Firn's own, and Kafka's readers pass over it. It holds the state of a classic group in a rebalance.
	tagState = 10_000
)

func kindPrefix(kind int16) []byte { return kbin.AppendInt16(nil, kind) }

// groupKey is the key of a record that a group has one of, and the prefix of those that it has many of.
func groupKey(kind int16, id string) []byte { return kbin.AppendString(kindPrefix(kind), id) }

// splitKey returns the group of a key, and a reader of the rest.
func splitKey(key []byte) (id string, rest kbin.Reader) {
	rest.Src = key
	rest.Int16()
	id = rest.String()
	return id, rest
}

func illegible(key []byte) error {
	id, _ := splitKey(key)
	return fmt.Errorf("a record of kind %d of group %q is damaged or too new", key[1], id)
}

func offsetKey(id string, p Partition) []byte {
	return kbin.AppendInt32(kbin.AppendString(groupKey(kindOffset, id), p.Topic), p.Number)
}

func (o Offset) record(id string, now time.Time) ledger.Record {
	v := kmsg.OffsetCommitValue{
		Version: offsetVersion, Offset: o.Offset, LeaderEpoch: o.LeaderEpoch, Metadata: o.Metadata,
		CommitTimestamp: now.UnixMilli(), TopicID: o.TopicID,
	}
	return ledger.Record{Key: offsetKey(id, o.Partition), Value: v.AppendTo(nil)}
}

type storedOffset struct {
	Offset
	group     string
	committed time.Time
}

func decodeOffset(r ledger.Record) (storedOffset, error) {
	var v kmsg.OffsetCommitValue
	id, key := splitKey(r.Key)
	p := Partition{key.String(), key.Int32()}
	if v.ReadFrom(r.Value) != nil || v.Version > offsetVersion || !key.Ok() {
		return storedOffset{}, illegible(r.Key)
	}
	return storedOffset{Offset{p, v.TopicID, v.Offset, v.LeaderEpoch, v.Metadata}, id, time.UnixMilli(v.CommitTimestamp)}, nil
}

// scan visits the records whose keys have a prefix, until the first error.
func scan(snapshot *ledger.Snapshot, prefix []byte, visit func(ledger.Record) error) error {
	for record, err := range snapshot.Scan(prefix) {
		if err == nil {
			err = visit(record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func scanOffsets(snapshot *ledger.Snapshot, prefix []byte, visit func(storedOffset) error) error {
	return scan(snapshot, prefix, func(r ledger.Record) error {
		o, err := decodeOffset(r)
		if err != nil {
			return err
		}
		return visit(o)
	})
}

// encode leaves out the newcomers. They have been told nothing, and would join again.
func (g *classic) encode() []byte {
	v := kmsg.GroupMetadataValue{
		Version: classicVersion, ProtocolType: g.protocolType, Generation: g.generation, CurrentStateTimestamp: g.since.UnixMilli(),
	}
	for _, m := range inOrder(g.members) {
		if m.newcomer {
			continue
		}
		v.Members = append(v.Members, kmsg.GroupMetadataValueMember{
			MemberID: m.MemberID, InstanceID: m.InstanceID, ClientID: m.client.ID, ClientHost: m.client.Host,
			RebalanceTimeoutMillis: int32(m.rebalance.Milliseconds()), SessionTimeoutMillis: int32(m.session.Milliseconds()),
			Subscription: m.metadata(g.protocol), Assignment: m.assignment,
		})
	}
	if len(v.Members) > 0 {
		v.Protocol, v.Leader = &g.protocol, &g.leader
	}
	if g.state == statePreparing || g.state == stateCompleting {
		v.UnknownTags.Set(tagState, []byte(g.state))
	}
	return v.AppendTo(nil)
}

func (g *classic) tombstones() []ledger.Record {
	return []ledger.Record{{Key: groupKey(kindClassic, g.id)}}
}

// readClassic returns a stored classic group, or nil.
func readClassic(id string, snapshot *ledger.Snapshot) (*classic, error) {
	key := groupKey(kindClassic, id)
	value, err := snapshot.Get(key)
	if err != nil || value == nil {
		return nil, err
	}
	g, err := decodeClassic(ledger.Record{Key: key, Value: value})
	if err != nil {
		return nil, err
	}
	for _, m := range g.members { // or the last of them would keep the whole record in memory
		m.protocols[0].Metadata, m.assignment = bytes.Clone(m.protocols[0].Metadata), bytes.Clone(m.assignment)
	}
	return g, nil
}

// decodeClassic returns a group that shares the record's bytes.
func decodeClassic(r ledger.Record) (*classic, error) {
	var v kmsg.GroupMetadataValue
	if v.ReadFrom(r.Value) != nil || v.Version > classicVersion || len(v.Members) > 0 && (v.Protocol == nil || v.Leader == nil) {
		return nil, illegible(r.Key)
	}
	id, _ := splitKey(r.Key)
	g := newClassic(id, time.UnixMilli(v.CurrentStateTimestamp))
	g.generation, g.protocolType, g.dirty = v.Generation, v.ProtocolType, false
	for _, m := range v.Members {
		g.state, g.protocol, g.leader = stateStable, *v.Protocol, *v.Leader
		g.add(&classicMember{
			Identity: Identity{m.MemberID, m.InstanceID}, client: Client{m.ClientID, m.ClientHost},
			session: millis(m.SessionTimeoutMillis), rebalance: millis(m.RebalanceTimeoutMillis),
			protocols: []Protocol{{g.protocol, m.Subscription}}, assignment: m.Assignment,
		})
	}
	v.UnknownTags.Each(func(tag uint32, data []byte) {
		if tag == tagState {
			g.state = string(data)
		}
	})
	return g, nil
}
