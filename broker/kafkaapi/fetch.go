package kafkaapi

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"firn/broker/auth"
	"firn/ingest"
	"firn/ingest/batch"
	"firn/meta"
	"firn/tiering"
)

const (
	minFetchVersion = 4
	readCommitted   = 1
	// maxFetchSpans bounds the files that one reply holds open. The partitions that
	// it leaves out come first in the next fetch.
	maxFetchSpans = 1024
)

// fetch is a fetch in progress.
type fetch struct {
	*call
	req     *kmsg.FetchRequest
	session *fetchSession
	results []fetched // by the session's partitions
	wake    chan struct{}
	quota   auth.Meter
	// traced has the span of a fetch that has gone to the bucket, if traces are wanted.
	traced context.Context
}

// fetched is the outcome for one partition.
type fetched struct {
	tiering.Slice
	log *tiering.Log
	err error
	// nearer is set if the consumer should read from a replica in its own rack.
	nearer *int32
	// diverging is set if the client has records that this log does not.
	diverging *kmsg.FetchResponseTopicPartitionDivergingEpoch
}

func beginFetch(c *call, request kmsg.Request) (answer, error) {
	return func() kmsg.Response {
		f := fetch{call: c, req: request.(*kmsg.FetchRequest), wake: make(chan struct{}, 1), quota: c.meter(auth.FetchRate), traced: context.Background()}
		defer func() { trace.SpanFromContext(f.traced).End() }()
		resp := request.ResponseKind().(*kmsg.FetchResponse)
		var err error
		if f.session, err = c.sessions.open(f.req, c.who.Name, time.Now()); err != nil {
			resp.ErrorCode = c.code(err)
			return resp
		}
		defer c.sessions.close(f.session)
		f.results = make([]fetched, len(f.session.partitions))
		if !f.read() && f.req.MaxWaitMillis > 0 {
			f.wait()
		}
		return f.reply(resp)
	}, nil
}

// wait reads again whenever there may be more, until there is enough or time is up.
func (f *fetch) wait() {
	for _, result := range f.results {
		if result.log == nil {
			continue
		}
		if hot, err := result.log.Hot(); err == nil {
			hot.Watch(f.wake)
			defer hot.Unwatch(f.wake)
		}
	}
	deadline := time.NewTimer(time.Duration(f.req.MaxWaitMillis) * time.Millisecond)
	defer deadline.Stop()
	for !f.read() {
		select {
		case <-f.wake:
		case <-deadline.C:
			return
		case <-f.reading.Done():
			return
		}
	}
}

// read replaces the results, and reports whether they are worth sending now.
func (f *fetch) read() (ready bool) {
	room := f.quota.Cap(int64(min(f.req.MaxBytes, f.Config.FetchMaxBytes)))
	var total int64
	var spans int
	var cutShort bool
	for i, p := range f.session.partitions {
		want := batch.Want{From: p.FetchOffset, MaxBytes: min(int64(p.PartitionMaxBytes), room-total), AtLeastOne: total == 0}
		want.Committed = f.req.IsolationLevel == readCommitted
		if spans == maxFetchSpans {
			want.MaxBytes = 0
		}
		stale := f.results[i].Records
		result := f.readPartition(p, want)
		stale.Release()
		if result.Records.Len > 0 {
			total, spans = total+result.Records.Len, spans+1
		}
		// A bucket that is down waits its turn, or the client would ask again in a tight loop.
		ready = ready || result.diverging != nil || result.nearer != nil || result.err != nil && !errors.Is(result.err, tiering.ErrCold)
		cutShort = cutShort || result.More
		f.results[i] = result
	}
	return ready || len(f.results) == 0 || total >= int64(f.req.MinBytes) || total > 0 && cutShort
}

func (f *fetch) readPartition(p *fetchPartition, want batch.Want) (r fetched) {
	if f.req.Version < minFetchVersion {
		return fetched{err: kerr.UnsupportedVersion}
	}
	var state meta.Partition
	if r.log, state, r.err = f.replica(opRead, p.topic, p.Partition, p.CurrentLeaderEpoch); r.err != nil {
		return r
	}
	self := f.Config.NodeID
	if state.Leader != self && f.req.Version >= 11 && slices.Contains(state.ISR, self) {
		// A follower may be behind what the consumer has read elsewhere.
		if r.Slice, r.err = f.readLog(r.log, want); errors.Is(r.err, tiering.ErrOutOfRange) && want.From > r.End {
			r.err = kerr.OffsetNotAvailable
		}
		return r
	}
	if _, r.err = r.log.Leading(); r.err != nil {
		return r
	}
	if r.nearer = f.nearerReplica(state); r.nearer != nil {
		want.MaxBytes, want.AtLeastOne = 0, false
	}
	if p.LastFetchedEpoch != noEpoch {
		var hot *ingest.Partition
		if r.Bounds, hot, r.err = r.log.Bounds(); r.err != nil {
			return r
		}
		switch epoch, end := hot.Epochs().End(p.LastFetchedEpoch, r.Start, r.End); {
		case f.Config.Bucket.ReadOnly && p.FetchOffset > r.End && (end < 0 || end == r.End):
			r.err = tiering.ErrNotYet // the consumer has come from the cluster itself
			return r
		case end < 0 || p.FetchOffset < r.Start:
			r.err = tiering.ErrOutOfRange
			return r
		case epoch < p.LastFetchedEpoch || end < p.FetchOffset:
			r.diverging = &kmsg.FetchResponseTopicPartitionDivergingEpoch{Epoch: epoch, EndOffset: end}
			return r
		}
	}
	r.Slice, r.err = f.readLog(r.log, want)
	return r
}

func (f *fetch) readLog(log *tiering.Log, want batch.Want) (tiering.Slice, error) {
	if tracer := f.Telemetry.Tracer; tracer != nil && !trace.SpanContextFromContext(f.traced).IsValid() && log.IsCold(want.From) {
		f.traced, _ = tracer.Start(f.traced, "cold fetch", trace.WithSpanKind(trace.SpanKindServer),
			trace.WithAttributes(attribute.String("messaging.client.id", f.clientID), attribute.String("user.name", f.who.Name)))
	}
	return log.Read(f.traced, want, f.wake)
}

// nearerReplica returns a follower in the consumer's rack, unless the leader is there too (KIP-392).
func (f *fetch) nearerReplica(p meta.Partition) *int32 {
	if f.req.Rack == "" || f.req.Rack == f.Config.Rack {
		return nil
	}
	brokers := f.Meta.View().Brokers
	if i := slices.IndexFunc(p.ISR, func(id int32) bool { return brokers[id].Rack == f.req.Rack }); i >= 0 {
		return &p.ISR[i]
	}
	return nil
}

func (f *fetch) reply(resp *kmsg.FetchResponse) *fetchReply {
	reply := &fetchReply{FetchResponse: resp}
	resp.SessionID = f.session.id
	var topic topicRef
	var bytes int64
	var leaders []kmsg.MetadataResponseBroker
	for i, p := range f.session.partitions {
		result := f.results[i]
		out := f.describe(p, result)
		out.CurrentLeader.LeaderID, out.CurrentLeader.LeaderEpoch = f.redirect(out.ErrorCode, p.topic, p.Partition, &leaders)
		if isNews := p.note(out, result.Records.Len > 0); !isNews && f.session.incremental {
			result.Records.Release()
			continue
		}
		out.RecordBatches, bytes = reply.hold(result.Records), bytes+result.Records.Len
		f.Traffic.served(result.Slice)
		if len(resp.Topics) == 0 || p.topic != topic {
			topic = p.topic
			resp.Topics = append(resp.Topics, kmsg.FetchResponseTopic{Topic: topic.name, TopicID: topic.id})
		}
		last := &resp.Topics[len(resp.Topics)-1]
		last.Partitions = append(last.Partitions, out)
	}
	for i := 0; resp.Version >= 16 && i < len(leaders); i++ {
		resp.Brokers = append(resp.Brokers, kmsg.FetchResponseBroker(leaders[i]))
	}
	resp.ThrottleMillis = throttleMillis(f.quota, bytes)
	return reply
}

func (f *fetch) describe(p *fetchPartition, result fetched) kmsg.FetchResponseTopicPartition {
	out := kmsg.NewFetchResponseTopicPartition()
	out.Partition, out.HighWatermark = p.Partition, -1
	if out.ErrorCode = f.codeFor(result.err, f.req.Version >= 6); result.err != nil {
		return out
	}
	out.HighWatermark, out.LastStableOffset, out.LogStartOffset = result.HighWatermark, result.Stable, result.Start
	if f.req.IsolationLevel == readCommitted {
		out.AbortedTransactions = make([]kmsg.FetchResponseTopicPartitionAbortedTransaction, len(result.Aborts))
		for i, a := range result.Aborts {
			out.AbortedTransactions[i].ProducerID, out.AbortedTransactions[i].FirstOffset = a.Producer, a.First
		}
	}
	if result.nearer != nil {
		out.PreferredReadReplica = *result.nearer
	}
	if result.diverging != nil {
		out.DivergingEpoch = *result.diverging
	}
	return out
}
