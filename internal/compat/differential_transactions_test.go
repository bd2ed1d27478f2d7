//go:build realparts

package compat

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

func transactionScript() []func(*side) {
	return []func(*side){
		tryInitProducerID, tryAddToTransaction, tryTxnOffsetCommit, tryEndTxn, tryWriteTxnMarkers,
		tryDescribeProducers, tryDescribeTransactions, tryListTransactions,
	}
}

// watched returns a new producer whose state afterwards is part of the case.
func (s *side) watched() *producer {
	p := s.newProducer()
	s.then = func() kmsg.Response {
		p.awaitRest()
		return s.send(s.txnCoordinator, p.describeRequest(), false)
	}
	return p
}

func tryInitProducerID(s *side) {
	type request = *kmsg.InitProducerIDRequest
	t := s.newTopic(1)
	var p *producer
	resume := func(r request) { r.ProducerID, r.ProducerEpoch = p.ID, p.Epoch }
	try(s, s.txnCoordinator, func() request { p = s.watched(); return p.initRequest() }, cases[request]{
		"at another node":      elsewhere[request](s),
		"a new id":             func(r request) { r.TransactionalID = new(s.newName()) },
		"no id":                func(r request) { r.TransactionalID = nil },
		"an empty id":          func(r request) { r.TransactionalID = new("") },
		"no timeout":           func(r request) { r.TransactionTimeoutMillis = 0 },
		"a long timeout":       func(r request) { r.TransactionTimeoutMillis = 1 << 30 },
		"after a commit":       func(request) { p.write(t); p.end(true) },
		"resuming":             resume,
		"resuming when fenced": func(r request) { p.fence(); p.fence(); resume(r) },
		"resuming another":     func(r request) { resume(r); r.ProducerID++ },
		"half a producer":      func(r request) { r.ProducerEpoch = 0 },

		"InitProducerId for an id with an open transaction": func(request) { p.write(t); s.final = true },
	})
}

func tryAddToTransaction(s *side) {
	type (
		partitions = *kmsg.AddPartitionsToTxnRequest
		offsets    = *kmsg.AddOffsetsToTxnRequest
	)
	t := s.newTopic(1)
	var p *producer
	try(s, s.txnCoordinator, func() partitions { p = s.watched(); return p.addRequest(t) }, cases[partitions]{
		"at another node":      elsewhere[partitions](s),
		"again":                func(partitions) { p.add(t) },
		"fenced":               func(partitions) { p.fence() },
		"another producer":     func(r partitions) { r.ProducerID++ },
		"an unknown id":        func(r partitions) { r.TransactionalID = absent().name },
		"an empty id":          func(r partitions) { r.TransactionalID = "" },
		"an unknown topic":     func(r partitions) { r.Topics[0].Topic = absent().name },
		"an unknown partition": func(r partitions) { r.Topics[0].Partitions = []int32{0, 7} },
	})
	try(s, s.txnCoordinator, func() offsets { p = s.watched(); return p.addOffsetsRequest("any") }, cases[offsets]{
		"at another node":  elsewhere[offsets](s),
		"fenced":           func(offsets) { p.fence() },
		"another producer": func(r offsets) { r.ProducerID++ },
		"an unknown id":    func(r offsets) { r.TransactionalID = absent().name },
	})
}

func tryTxnOffsetCommit(s *side) {
	type request = *kmsg.TxnOffsetCommitRequest
	var p *producer
	as := func(join func() member, generations int32) func(request) {
		return func(r request) {
			m := join()
			r.Group, r.MemberID, r.Generation = m.group, m.id, m.generation+generations
		}
	}
	classic := func() member { return s.stable(nil) }
	try(s, s.groupCoordinator, func() request {
		p = s.newProducer()
		r := p.commitRequest(s.newName())
		s.then = func() kmsg.Response {
			s.send(s.txnCoordinator, p.endRequest(true), false)
			p.awaitRest()
			return s.send(s.groupCoordinator, fetchOffsets(r.Group, s.history), false)
		}
		return r
	}, cases[request]{
		"at another node":       elsewhere[request](s),
		"a member":              as(classic, 0),
		"another generation":    as(classic, 1),
		"a consumer":            as(s.consumer, 0),
		"a consumer's next":     as(s.consumer, 1),
		"an unknown member":     func(r request) { as(classic, 0)(r); r.MemberID = "stranger" },
		"an unknown group":      func(r request) { r.MemberID, r.Generation = "stranger", 3 },
		"fenced":                func(request) { p.fence() },
		"after its transaction": func(request) { p.end(true) },
		"an unknown topic":      func(r request) { r.Topics[0].Topic, r.Topics[0].TopicID = absent().name, absent().id },
		"an unknown partition":  func(r request) { r.Topics[0].Partitions[0].Partition = 7 },
	})
}

func tryEndTxn(s *side) {
	type request = *kmsg.EndTxnRequest
	t := s.newTopic(1)
	var p *producer
	repeated := func(first, second bool) func(request) {
		return func(r request) {
			r.Version, r.Commit = s.version, first
			ask[kmsg.Response](s, s.txnCoordinator, r)
			p.awaitRest()
			r.Commit = second
		}
	}
	unopened := func(commit bool) func(request) {
		return func(r request) { p = s.watched(); *r = *p.endRequest(commit) }
	}
	try(s, s.txnCoordinator, func() request { p = s.watched(); p.write(t); return p.endRequest(true) }, cases[request]{
		"at another node":         elsewhere[request](s),
		"an abort":                func(r request) { r.Commit = false },
		"a commit again":          repeated(true, true),
		"an abort again":          repeated(false, false),
		"an abort after a commit": repeated(true, false),
		"a commit after an abort": repeated(false, true),
		"a commit of nothing":     unopened(true),
		"an abort of nothing":     unopened(false),
		"fenced":                  func(request) { p.fence() },
		"a later epoch":           func(r request) { r.ProducerEpoch += 5 },
		"another producer":        func(r request) { r.ProducerID++ },
		"an unknown id":           func(r request) { r.TransactionalID = absent().name },
		"an empty id":             func(r request) { r.TransactionalID = "" },
	})
}

func tryWriteTxnMarkers(s *side) {
	type request = *kmsg.WriteTxnMarkersRequest
	try(s, 1, func() request {
		t, p := s.newTopic(1), s.newProducer()
		p.write(t)
		stable := listOffsets(t, -1)
		stable.IsolationLevel = 1
		s.observe(1, stable)
		return &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{
			{ProducerID: p.ID, ProducerEpoch: p.Epoch, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: t.name, Partitions: []int32{0}}}},
		}}
	}, cases[request]{
		"at a follower":    elsewhere[request](s),
		"an unknown topic": func(r request) { r.Markers[0].Topics[0].Topic = absent().name },

		"WriteTxnMarkers that commits": func(r request) { r.Markers[0].Committed = true },
	})
}

func tryDescribeProducers(s *side) {
	type request = *kmsg.DescribeProducersRequest
	open := s.newTopic(1)
	s.newProducer().write(open)
	try(s, 1, func() request {
		return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: s.history.name, Partitions: []int32{0}}}}
	}, cases[request]{
		"an unknown topic":     func(r request) { r.Topics[0].Topic = absent().name },
		"an invalid name":      func(r request) { r.Topics[0].Topic = "a b" },
		"an unknown partition": func(r request) { r.Topics[0].Partitions[0] = 7 },

		"The time of a producer's last write": func(r request) { r.Topics[0].Topic = open.name },
	})
}

func tryDescribeTransactions(s *side) {
	type request = *kmsg.DescribeTransactionsRequest
	try(s, s.txnCoordinator, func() request { return s.newProducer().describeRequest() }, cases[request]{
		"at another node": elsewhere[request](s),
		"an unknown id":   func(r request) { r.TransactionalIDs[0] = absent().name },
		"an empty id":     func(r request) { r.TransactionalIDs[0] = "" },
	})
}

func tryListTransactions(s *side) {
	type request = *kmsg.ListTransactionsRequest
	t, idle, open, ended := s.newTopic(1), s.newProducer(), s.newProducer(), s.newProducer()
	open.write(t)
	ended.write(t)
	ended.end(true)
	try(s, s.txnCoordinator, func() request {
		return &kmsg.ListTransactionsRequest{DurationFilterMillis: -1, ProducerIDFilters: []int64{idle.ID, open.ID, ended.ID}}
	}, cases[request]{
		"at another node":    elsewhere[request](s),
		"by state":           func(r request) { r.StateFilters = []string{"Ongoing", "Empty"} },
		"an unknown state":   func(r request) { r.StateFilters = []string{"Asleep"} },
		"long ones":          func(r request) { r.DurationFilterMillis = 100 * timeoutMs },
		"by pattern":         func(r request) { r.TransactionalIDPattern = &open.name },
		"an invalid pattern": func(r request) { r.TransactionalIDPattern = new("(") },
	})
}
