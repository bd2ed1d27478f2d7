package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"firn/meta/ledger"
)

// kmsg lacks the records of the consumer protocol. All have version 0 and are
// flexible, and each of their structures has at most tag 0.

func memberKey(kind int16, id, member string) []byte {
	return kbin.AppendString(groupKey(kind, id), member)
}

func beginValue() []byte { return kbin.AppendInt16(nil, 0) }

// endStruct appends tag 0, or no tag for nil.
func endStruct(out, tagged []byte) []byte {
	if tagged == nil {
		return append(out, 0)
	}
	return append(kbin.AppendUvarint(append(out, 1, 0), uint32(len(tagged))), tagged...)
}

// readTags returns a reader of tag 0, which reads as zeros if there is none.
func readTags(in *kbin.Reader) *kbin.Reader {
	var tagged kbin.Reader
	for n := in.Uvarint(); n > 0 && in.Ok(); n-- {
		if tag, data := in.Uvarint(), in.Span(int(in.Uvarint())); tag == 0 {
			tagged.Src = data
		}
	}
	return &tagged
}

func (g *consumer) encodeEpoch() []byte {
	return endStruct(kbin.AppendInt32(beginValue(), g.epoch), kbin.AppendInt64(nil, g.hash))
}

func encodeTargetEpoch(epoch int32, now time.Time) []byte {
	return endStruct(kbin.AppendInt32(beginValue(), epoch), kbin.AppendInt64(nil, now.UnixMilli()))
}

func (m *consumerMember) encodeSubscription() []byte {
	out := kbin.AppendCompactNullableString(beginValue(), m.InstanceID)
	out = kbin.AppendCompactNullableString(out, m.rack)
	out = kbin.AppendCompactString(out, m.client.ID)
	out = kbin.AppendCompactString(out, m.client.Host)
	out = kbin.AppendCompactArrayLen(out, len(m.names))
	for _, name := range m.names {
		out = kbin.AppendCompactString(out, name)
	}
	out = kbin.AppendCompactString(out, m.regex)
	out = kbin.AppendInt32(out, m.rebalanceMs)
	return endStruct(kbin.AppendCompactNullableString(out, m.assignor), nil)
}

func (m *consumerMember) readSubscription(in *kbin.Reader) {
	m.InstanceID, m.rack = in.CompactNullableString(), in.CompactNullableString()
	m.client = Client{in.CompactString(), in.CompactString()}
	for range in.CompactArrayLen() {
		m.names = append(m.names, in.CompactString())
	}
	m.regex, m.rebalanceMs, m.assignor = text(in.CompactNullableString()), in.Int32(), in.CompactNullableString()
}

func encodeTarget(target partitions) []byte {
	return endStruct(appendPartitions(beginValue(), target, false), nil)
}

func (m *consumerMember) readTarget(in *kbin.Reader) { m.target = readPartitions(in) }

func (h holding) encodeHolding() []byte {
	out := kbin.AppendInt8(kbin.AppendInt32(kbin.AppendInt32(beginValue(), h.epoch), h.previous), h.progress)
	return endStruct(appendPartitions(appendPartitions(out, h.assigned, true), h.revoked, true), nil)
}

func (m *consumerMember) readHolding(in *kbin.Reader) {
	m.holding = holding{in.Int32(), in.Int32(), in.Int8(), readPartitions(in), readPartitions(in)}
}

func appendPartitions(out []byte, ps partitions, withEpochs bool) []byte {
	list := ps.byTopic()
	out = kbin.AppendCompactArrayLen(out, len(list))
	for _, t := range list {
		out = kbin.AppendCompactArrayLen(kbin.AppendUuid(out, t.ID), len(t.Partitions))
		epochs := kbin.AppendCompactArrayLen(nil, len(t.Partitions))
		for _, number := range t.Partitions {
			out, epochs = kbin.AppendInt32(out, number), kbin.AppendInt32(epochs, ps[partition{t.ID, number}])
		}
		if !withEpochs {
			epochs = nil
		}
		out = endStruct(out, epochs)
	}
	return out
}

func readPartitions(in *kbin.Reader) partitions {
	ps := partitions{}
	for range in.CompactArrayLen() {
		id := in.Uuid()
		var numbers []int32
		for range in.CompactArrayLen() {
			numbers = append(numbers, in.Int32())
		}
		epochs := readTags(in)
		epochs.CompactArrayLen()
		for _, number := range numbers {
			ps[partition{id, number}] = epochs.Int32()
		}
	}
	return ps
}

func (g *consumer) tombstones() []ledger.Record {
	return []ledger.Record{{Key: groupKey(kindTargetEpoch, g.id)}, {Key: groupKey(kindEpoch, g.id)}}
}

func readValue(r ledger.Record, read func(*kbin.Reader)) error {
	in := kbin.Reader{Src: r.Value}
	version := in.Int16()
	if read(&in); version != 0 || !in.Ok() {
		return illegible(r.Key)
	}
	return nil
}

// readConsumer returns a stored group of the consumer protocol, or nil.
func readConsumer(id string, snapshot *ledger.Snapshot) (*consumer, error) {
	readOne := func(kind int16, read func(*kbin.Reader)) (found bool, err error) {
		r := ledger.Record{Key: groupKey(kind, id)}
		if r.Value, err = snapshot.Get(r.Key); r.Value == nil {
			return false, err
		}
		return true, readValue(r, read)
	}
	g := newConsumer(id)
	found, err := readOne(kindEpoch, func(in *kbin.Reader) { g.epoch, g.hash = in.Int32(), readTags(in).Int64() })
	if err != nil || !found {
		return nil, err
	}
	readEach := func(kind int16, read func(*consumerMember, *kbin.Reader)) {
		// A member's subscription is written first and removed last, so without any there is nothing else.
		if err != nil || kind != kindSubscription && g.idle() {
			return
		}
		err = scan(snapshot, groupKey(kind, id), func(r ledger.Record) error {
			_, key := splitKey(r.Key)
			member := key.String()
			m := g.members[member]
			if m == nil {
				m = &consumerMember{Identity: Identity{MemberID: member}}
			}
			defer g.add(m)
			return readValue(r, func(in *kbin.Reader) { read(m, in) })
		})
	}
	_, err = readOne(kindTargetEpoch, func(in *kbin.Reader) { g.targetEpoch = in.Int32() })
	readEach(kindSubscription, (*consumerMember).readSubscription)
	readEach(kindTarget, (*consumerMember).readTarget)
	readEach(kindAssignment, (*consumerMember).readHolding)
	if err != nil {
		return nil, err
	}
	return g, nil
}
