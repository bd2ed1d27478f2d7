package txn

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The records are Kafka's. Its readers pass over the one tag that Firn adds.
const (
	valueVersion = 1
	tagResumable = 10_000
	// bumpingVersion is the transaction version under which markers have an epoch of their own.
	bumpingVersion = 2
)

func encodeKey(id string) []byte { return (&kmsg.TxnMetadataKey{TransactionalID: id}).AppendTo(nil) }

func (s State) encode() []byte {
	v := kmsg.NewTxnMetadataValue()
	v.Version, v.ProducerID, v.ProducerEpoch, v.TimeoutMillis, v.State = valueVersion, s.ID, s.Epoch, s.TimeoutMs, s.Phase
	v.StartTimestamp, v.LastUpdateTimestamp, v.PreviousProducerID, v.NextProducerID = s.Started, s.Updated, s.previousID, s.nextID
	if s.bumps {
		v.ClientTransactionVersion = bumpingVersion
	}
	if s.resumable != none {
		v.UnknownTags.Set(tagResumable, binary.BigEndian.AppendUint16(nil, uint16(s.resumable)))
	}
	v.Topics = s.Topics()
	return v.AppendTo(nil)
}

// Topics returns the partitions by topic.
func (s State) Topics() (topics []kmsg.TxnMetadataValueTopic) {
	for i, p := range s.Partitions {
		if i == 0 || p.Topic != s.Partitions[i-1].Topic {
			topics = append(topics, kmsg.TxnMetadataValueTopic{Topic: p.Topic})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, p.Number)
	}
	return topics
}

func decode(key, value []byte) (id string, s State, err error) {
	var k kmsg.TxnMetadataKey
	var v kmsg.TxnMetadataValue
	if err = k.ReadFrom(key); err == nil {
		err = v.ReadFrom(value)
	}
	if err != nil || v.Version > valueVersion {
		return "", s, fmt.Errorf("the state of transactional id %q is damaged or too new (version %d)", k.TransactionalID, v.Version)
	}
	s = State{
		Producer: Producer{v.ProducerID, v.ProducerEpoch}, Phase: v.State, TimeoutMs: v.TimeoutMillis,
		Started: v.StartTimestamp, Updated: v.LastUpdateTimestamp, bumps: v.ClientTransactionVersion >= bumpingVersion,
		previousID: v.PreviousProducerID, nextID: v.NextProducerID, resumable: none,
	}
	v.UnknownTags.Each(func(tag uint32, data []byte) {
		if tag == tagResumable && len(data) == 2 {
			s.resumable = int16(binary.BigEndian.Uint16(data))
		}
	})
	for _, t := range v.Topics {
		for _, number := range t.Partitions {
			s.Partitions = append(s.Partitions, Partition{t.Topic, number})
		}
	}
	return k.TransactionalID, s, nil
}
