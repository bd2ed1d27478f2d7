//go:build realparts

package compat

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch/batchtest"
)

func recordScript() []func(*side) {
	return []func(*side){tryProduce, tryProduceWithIDs, tryFetch, tryListOffsets, tryOffsetForLeaderEpoch, tryDeleteRecords}
}

func tryProduce(s *side) {
	type request = *kmsg.ProduceRequest
	plain, stamped := s.newTopic(1), s.newTopic(1, "message.timestamp.type=LogAppendTime")
	strict := s.newTopic(1, "cleanup.policy=compact", "max.message.bytes=5000", "message.timestamp.before.max.ms=86400000")
	odd := s.newTopic(1, "segment.bytes=1048576", "max.message.bytes=3000000")
	to := func(t topic, edit func(*batchtest.Spec)) func(request) {
		return func(r request) {
			spec := s.batch()
			edit(&spec)
			*r = *produceRequest(t, spec)
		}
	}
	header := func(edit func(*kmsg.RecordBatch)) func(request) {
		return to(plain, func(b *batchtest.Spec) { b.Edit = edit })
	}
	raw := func(t topic, edit func([]byte) []byte) func(request) {
		return func(r request) {
			*r = *produceRequest(t, s.batch())
			r.Topics[0].Partitions[0].Records = edit(r.Topics[0].Partitions[0].Records)
		}
	}
	asIs := func(*batchtest.Spec) {}
	try(s, 1, func() request { return produceRequest(plain, s.batch()) }, cases[request]{
		"at a follower":        elsewhere[request](s),
		"acks=1":               func(r request) { r.Acks = 1 },
		"acks=2":               func(r request) { r.Acks = 2 },
		"an unknown topic":     to(absent(), asIs),
		"an unknown partition": func(r request) { r.Topics[0].Partitions[0].Partition = 7 },
		"a negative partition": func(r request) { r.Topics[0].Partitions[0].Partition = -1 },
		"an internal topic":    func(r request) { r.Topics[0].Topic = "__consumer_offsets" },
		"append time":          to(stamped, asIs),
		"gzip":                 to(plain, func(b *batchtest.Spec) { b.Codec = 1 }),
		"snappy":               to(plain, func(b *batchtest.Spec) { b.Codec = 2 }),
		"lz4":                  to(plain, func(b *batchtest.Spec) { b.Codec = 3 }),
		"zstd":                 to(plain, func(b *batchtest.Spec) { b.Codec = 4 }),
		"no key to compact by": to(strict, func(b *batchtest.Spec) { b.Records[1].Key = "" }),
		"too large":            to(strict, func(b *batchtest.Spec) { b.Records[0].Value = strings.Repeat("x", 6000) }),
		"too old":              to(strict, func(b *batchtest.Spec) { b.Records[2].Time = 1 }),
		"from the future":      to(plain, func(b *batchtest.Spec) { b.Records[2].Time *= 2 }),
		"a wrong count":        header(func(b *kmsg.RecordBatch) { b.NumRecords++ }),
		"a wrong last offset":  header(func(b *kmsg.RecordBatch) { b.LastOffsetDelta++ }),
		"a control batch":      header(func(b *kmsg.RecordBatch) { b.Attributes |= 0x20 }),
		"no records":           header(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta, b.Records = 0, -1, nil }),
		"a base offset":        header(func(b *kmsg.RecordBatch) { b.FirstOffset = 5 }),
		"a wrong checksum":     raw(plain, func(b []byte) []byte { b[17]++; return b }),
		"half a batch":         raw(plain, func(b []byte) []byte { return b[:len(b)/2] }),
		"no batch":             raw(plain, func([]byte) []byte { return []byte{} }),
		"two batches":          raw(plain, func(b []byte) []byte { return slices.Concat(b, b) }),

		"Records in a format older than 0.11": raw(odd, func(b []byte) []byte { b[16] = 1; return b }),
		"A batch larger than `segment.bytes`": to(odd, func(b *batchtest.Spec) { b.Records[0].Value = strings.Repeat("x", 1<<20) }),
	})
}

func tryProduceWithIDs(s *side) {
	type request = *kmsg.ProduceRequest
	t, apart := s.newTopic(1), s.newTopic(1)
	var id int64
	next := func(t topic, epoch int16, sequence int32) request {
		spec := s.batch()
		spec.Producer = &batchtest.Producer{ID: id, Epoch: epoch, Sequence: sequence}
		return produceRequest(t, spec)
	}
	// The oldest versions have no room for a transactional id.
	inTransaction := func(scene func(*producer)) func(request) {
		return func(r request) {
			if s.version >= 3 {
				p := s.newProducer()
				scene(p)
				*r = *p.produceRequest(t)
			}
		}
	}
	try(s, 1, func() request {
		id = ask[*kmsg.InitProducerIDResponse](s, 1, kmsg.NewPtrInitProducerIDRequest()).ProducerID
		ask[kmsg.Response](s, 1, next(t, 1, 0))
		return next(t, 1, batchRecords)
	}, cases[request]{
		"a gap in the sequence":     func(r request) { *r = *next(t, 1, 99) },
		"an old epoch":              func(r request) { *r = *next(t, 0, batchRecords) },
		"a new epoch":               func(r request) { *r = *next(t, 2, 0) },
		"a new epoch in mid-stream": func(r request) { *r = *next(t, 2, batchRecords) },
		"a negative sequence":       func(r request) { *r = *next(t, 1, -2) },
		"an unknown producer":       func(r request) { s.write(apart, s.batch()); *r = *next(apart, 0, 7) },
		"in a transaction":          inTransaction(func(p *producer) { p.add(t) }),
		"before its transaction":    inTransaction(func(*producer) {}),
		"after its transaction":     inTransaction(func(p *producer) { p.write(t); p.end(true) }),
		"fenced":                    inTransaction(func(p *producer) { p.write(t); p.fence() }),

		"The reply to a retried batch": func(r request) { *r = *next(t, 1, 0) },
	})
}

func tryFetch(s *side) {
	type request = *kmsg.FetchRequest
	first := func(r request) *kmsg.FetchRequestTopicPartition { return &r.Topics[0].Partitions[0] }
	from := func(offset int64, isolation int8) func(request) {
		return func(r request) { first(r).FetchOffset, r.IsolationLevel = offset, isolation }
	}
	in := func(t topic) func(request) {
		return func(r request) { r.Topics[0].Topic, r.Topics[0].TopicID, first(r).FetchOffset = t.name, t.id, 0 }
	}
	open, zstd, spec := s.newTopic(1), s.newTopic(1), s.batch()
	s.newProducer().write(open)
	spec.Codec = 4
	s.write(zstd, spec)
	try(s, 1, func() request {
		r, p := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
		// One batch, since a reply may end with a segment.
		p.FetchOffset, p.PartitionMaxBytes = s.random.Int64N(historyEnd), 1
		r.MinBytes, r.MaxWaitMillis = 1, timeoutMs
		r.Topics = []kmsg.FetchRequestTopic{{Topic: s.history.name, TopicID: s.history.id, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
		return r
	}, cases[request]{
		"an aborted batch":      from(10*batchRecords, 1),
		"a marker":              from(11*batchRecords, 0),
		"before the start":      from(-1, 0),
		"past the end":          from(historyEnd+1, 0),
		"at the end":            func(r request) { first(r).FetchOffset, r.MaxWaitMillis = historyEnd, 5 },
		"an open transaction":   func(r request) { in(open)(r); r.IsolationLevel, r.MaxWaitMillis = 1, 5 },
		"uncommitted":           in(open),
		"zstd":                  in(zstd),
		"an unknown topic":      in(absent()),
		"an unknown partition":  func(r request) { first(r).Partition = 7 },
		"the right epoch":       func(r request) { first(r).CurrentLeaderEpoch, first(r).LastFetchedEpoch = 0, 0 },
		"a later epoch":         func(r request) { first(r).CurrentLeaderEpoch = 5 },
		"a log that diverges":   func(r request) { first(r).FetchOffset, first(r).LastFetchedEpoch = historyEnd+5, 0 },
		"a new session":         func(r request) { r.SessionEpoch = 0 },
		"an unknown session":    func(r request) { r.SessionID, r.SessionEpoch = 12345, 3 },
		"no topics":             func(r request) { r.Topics, r.MaxWaitMillis = nil, 5 },
		"no room in the reply":  func(r request) { r.MaxBytes = 1 },
		"a rack without a node": func(r request) { r.Rack = "elsewhere" },

		"The end of a fetch reply":        func(r request) { first(r).FetchOffset, first(r).PartitionMaxBytes = 0, 1000 },
		"A Fetch that names a replica id": func(r request) { r.ReplicaID, r.ReplicaState.ID, s.final = 9, 9, true },
	})
}

func tryListOffsets(s *side) {
	type request = *kmsg.ListOffsetsRequest
	open, empty := s.newTopic(1), s.newTopic(1)
	s.newProducer().write(open)
	of := func(t topic, timestamp int64) func(request) {
		return func(r request) { *r = *listOffsets(t, timestamp) }
	}
	const latest, earliest, maxTimestamp, earliestLocal, latestTiered = -1, -2, -3, -4, -5
	try(s, 1, func() request { return listOffsets(s.history, latest) }, cases[request]{
		"at a follower":          elsewhere[request](s),
		"the start":              of(s.history, earliest),
		"a time":                 func(r request) { of(s.history, s.epoch+s.random.Int64N(290))(r) },
		"before all times":       of(s.history, 0),
		"after all times":        of(s.history, 2*s.epoch),
		"the highest time":       of(s.history, maxTimestamp),
		"the highest of none":    of(empty, maxTimestamp),
		"a time in an empty log": of(empty, s.epoch),
		"an unknown question":    of(s.history, -50),
		"an unknown topic":       of(absent(), latest),
		"the stable end":         func(r request) { of(open, latest)(r); r.IsolationLevel = 1 },
		"an unstable time":       func(r request) { of(open, 0)(r); r.IsolationLevel = 1 },
		"an unknown partition":   func(r request) { r.Topics[0].Partitions[0].Partition = 7 },
		"a later epoch":          func(r request) { r.Topics[0].Partitions[0].CurrentLeaderEpoch = 5 },
		"a partition twice":      func(r request) { r.Topics[0].Partitions = slices.Repeat(r.Topics[0].Partitions, 2) },

		"The tiers of a topic with default settings: local":  of(s.history, earliestLocal),
		"The tiers of a topic with default settings: remote": of(s.history, latestTiered),
	})
}

func tryOffsetForLeaderEpoch(s *side) {
	type request = *kmsg.OffsetForLeaderEpochRequest
	try(s, 1, func() request {
		return &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
			{Topic: s.history.name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1}}},
		}}
	}, cases[request]{
		"at a follower":         elsewhere[request](s),
		"no epoch":              func(r request) { r.Topics[0].Partitions[0].LeaderEpoch = -1 },
		"an epoch yet to come":  func(r request) { r.Topics[0].Partitions[0].LeaderEpoch = 5 },
		"a later current epoch": func(r request) { r.Topics[0].Partitions[0].CurrentLeaderEpoch = 5 },
		"an empty partition":    func(r request) { r.Topics[0].Partitions[0].Partition = 1 },
		"an unknown partition":  func(r request) { r.Topics[0].Partitions[0].Partition = 7 },
		"an unknown topic":      func(r request) { r.Topics[0].Topic = absent().name },
	})
}

func tryDeleteRecords(s *side) {
	type request = *kmsg.DeleteRecordsRequest
	t, compacted, end := s.newTopic(1), s.newTopic(1, "cleanup.policy=compact"), int64(0)
	try(s, 1, func() request {
		s.write(t, s.batch())
		end += batchRecords
		s.observe(1, listOffsets(t, -2))
		return &kmsg.DeleteRecordsRequest{TimeoutMillis: timeoutMs, Topics: []kmsg.DeleteRecordsRequestTopic{
			{Topic: t.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: end - 1}}},
		}}
	}, cases[request]{
		"at a follower":        elsewhere[request](s),
		"all":                  func(r request) { r.Topics[0].Partitions[0].Offset = -1 },
		"none":                 func(r request) { r.Topics[0].Partitions[0].Offset = 0 },
		"past the end":         func(r request) { r.Topics[0].Partitions[0].Offset = end + 1 },
		"a negative offset":    func(r request) { r.Topics[0].Partitions[0].Offset = -5 },
		"an unknown partition": func(r request) { r.Topics[0].Partitions[0].Partition = 7 },
		"an unknown topic":     func(r request) { r.Topics[0].Topic = absent().name },
		"a compacted topic":    func(r request) { r.Topics[0].Topic, r.Topics[0].Partitions[0].Offset = compacted.name, 0 },
	})
}
