package kafkaapi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/broker/auth"
	"firn/ingest"
	"firn/ingest/batch"
	"firn/meta/txn"
)

// How much a producer waits for.
const (
	acksAll    = -1
	acksNone   = 0
	acksLeader = 1
)

// write is one partition of a produce.
type write struct {
	reply *kmsg.ProduceResponseTopicPartition
	err   error

	ref   topicRef
	topic string
	hot   *ingest.Partition
	batch batch.Batch // until it is appended
	guard ingest.Guard
	end   int64
}

// beginProduce appends the batches. Only the wait for their sync is left to the answer.
func beginProduce(c *call, request kmsg.Request) (answer, error) {
	req, resp := request.(*kmsg.ProduceRequest), request.ResponseKind().(*kmsg.ProduceResponse)
	quota := c.meter(auth.ProduceRate)
	var writes []write
	var bytes int64
	resp.Topics = make([]kmsg.ProduceResponseTopic, len(req.Topics))
	for i, t := range req.Topics {
		replies := make([]kmsg.ProduceResponseTopicPartition, len(t.Partitions))
		writes = slices.Grow(writes, len(replies))
		resp.Topics[i] = kmsg.ProduceResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: replies}
		for j, p := range t.Partitions {
			w := write{reply: &replies[j], ref: topicRef{t.Topic, t.TopicID, req.Version >= 13}}
			w.reply.Default()
			w.reply.Partition = p.Partition
			w.err = c.prepare(&w, req, p.Records)
			writes, bytes = append(writes, w), bytes+int64(len(p.Records))
		}
	}
	c.Traffic.Produced.Add(bytes)
	resp.ThrottleMillis = throttleMillis(quota, bytes)
	for c.enlist(req, writes); slices.ContainsFunc(writes, write.voided); {
		c.enlist(req, writes)
	}
	var failure error
	for i := range writes {
		if w := &writes[i]; w.append(req.Acks) != nil {
			failure = w.err
		}
	}
	if req.Acks == acksNone {
		if failure != nil { // a closed connection is all that this producer can notice
			return nil, fmt.Errorf("with acks=0: %w", failure)
		}
		return nil, nil
	}
	timeout := req.TimeoutMillis
	c.settled = req.Acks != acksAll || !slices.ContainsFunc(writes, write.uncommitted)
	return func() kmsg.Response {
		if !c.settled {
			c.awaitCommits(writes, timeout)
		}
		var leaders []kmsg.MetadataResponseBroker
		for _, w := range writes {
			if r := w.reply; w.err != nil {
				w.refuse(c.codeFor(w.err, resp.Version >= 4))
				if resp.Version >= 10 {
					r.CurrentLeader.LeaderID, r.CurrentLeader.LeaderEpoch = c.redirect(r.ErrorCode, w.ref, r.Partition, &leaders)
				}
			}
		}
		for _, b := range leaders {
			resp.Brokers = append(resp.Brokers, kmsg.ProduceResponseBroker(b))
		}
		return resp
	}, nil
}

// refuse leaves no offset in the reply, since Java takes one for success.
func (w write) refuse(code int16) {
	r := w.reply
	r.BaseOffset, r.LogAppendTime, r.ErrorCode, r.ErrorMessage = -1, batch.NoTime, code, message(w.err)
	if culprit, ok := errors.AsType[batch.RecordError](w.err); ok {
		r.ErrorRecords = []kmsg.ProduceResponseTopicPartitionErrorRecord{{RelativeOffset: culprit.Index, ErrorMessage: r.ErrorMessage}}
	}
	if w.guard.Refusal != nil || code == kerr.CorruptMessage.Code || code == kerr.MessageTooLarge.Code {
		r.LogStartOffset = -1 // as from Kafka, which refuses these before it looks at the log
	}
}

func (w write) uncommitted() bool { return w.err == nil && w.hot.HighWatermark() < w.end }

func (c *call) awaitCommits(writes []write, timeoutMillis int32) {
	ctx, cancel := c.within(timeoutMillis)
	defer cancel()
	for i := range writes {
		if w := &writes[i]; w.uncommitted() {
			c.flush()
			if w.err = w.hot.Await(ctx, w.end); errors.Is(w.err, ingest.ErrTooFewReplicas) {
				w.err = kerr.NotEnoughReplicasAfterAppend
			}
		}
	}
}

func (c *call) prepare(w *write, req *kmsg.ProduceRequest, records []byte) error {
	t, err := c.topic(opWrite, w.ref)
	if req.TransactionID != nil {
		err = cmp.Or(c.onTransaction(opWrite, *req.TransactionID), err)
	}
	if err != nil {
		return err
	}
	if req.Acks < acksAll || req.Acks > acksLeader {
		return refuse(kerr.InvalidRequiredAcks, "acks must be -1, 0 or 1, not %d.", req.Acks)
	}
	if err := refuseInternal(t.Name, "write to"); err != nil {
		return err
	}
	if w.hot, err = c.hot(t, w.reply.Partition); err != nil {
		return err
	}
	if w.batch, err = batch.Parse(records); err != nil {
		return err
	}
	switch {
	case w.batch.Codec() == batch.Zstd && req.Version < 7:
		return refuse(kerr.UnsupportedCompressionType, "zstd needs Produce version 7 or later.")
	case w.batch.Transactional() && req.TransactionID == nil:
		return refuse(kerr.TransactionalIDAuthorizationFailed, "The batch is transactional, but the request has no transactional id.")
	}
	w.topic = t.Name
	if p, ok := c.Meta.View().Partition(t.ID, w.reply.Partition); ok {
		w.reply.LogStartOffset = p.Start // clients look at it after a sequence error too
	}
	return nil
}

// enlist asks the coordinator, in one call, about the partitions on which the request
// would open a transaction. Later versions have it add them (KIP-890).
func (c *call) enlist(req *kmsg.ProduceRequest, writes []write) {
	var opening []*write
	var partitions []txn.Partition
	for i := range writes {
		w := &writes[i]
		if w.err != nil || !w.batch.Transactional() {
			continue
		}
		if w.guard = w.hot.Guard(w.batch.Producer()); w.guard.Open {
			continue
		}
		if len(opening) > 0 && w.batch.Producer() != opening[0].batch.Producer() {
			w.err = refuse(kerr.InvalidProducerIDMapping, "The request holds the transactions of several producers.")
			continue
		}
		opening, partitions = append(opening, w), append(partitions, txn.Partition{Topic: w.topic, Number: w.reply.Partition})
	}
	if len(opening) == 0 {
		return
	}
	ctx, cancel := c.within(req.TimeoutMillis)
	defer cancel()
	refusals := c.Enlist(ctx, *req.TransactionID, txn.Producer(opening[0].batch.Producer()), partitions, req.Version >= 12)
	for i, w := range opening {
		w.guard.Refusal = refusalToProduce(refusals[partitions[i]], req.Version)
	}
}

func (w write) voided() bool {
	return w.err == nil && w.guard.Refusal == nil && w.batch.Transactional() && w.hot.Voided(w.batch.Producer(), w.guard)
}

// refusalToProduce turns a coordinator's error into one that a producer expects of a partition.
func refusalToProduce(err error, version int16) error {
	switch {
	case errors.Is(err, kerr.ProducerFenced):
		return kerr.InvalidProducerEpoch
	case errors.Is(err, kerr.TransactionAbortable) && version < 11:
		return refuse(kerr.InvalidTxnState, "The partition was not added to the transaction.")
	case errors.Is(err, kerr.ConcurrentTransactions) && version >= 12:
		return err
	case errors.Is(err, kerr.ConcurrentTransactions), kerr.IsRetriable(err):
		return refuse(kerr.NotEnoughReplicas, "Cannot check the transaction just now: %v", err)
	}
	return err
}

func (w *write) append(acks int16) error {
	if w.err == nil {
		if acks == acksAll {
			w.guard.Refusal = cmp.Or(w.guard.Refusal, w.hot.CanCommit())
		}
		var receipt ingest.Receipt
		receipt, w.err = w.hot.AppendGuarded(w.batch, w.guard)
		w.reply.BaseOffset, w.reply.LogAppendTime, w.end = receipt.Base, receipt.AppendTime, receipt.End
	}
	w.batch = nil
	return w.err
}
