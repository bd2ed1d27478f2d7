package kafkaapi

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest"
	"firn/ingest/batch"
)

// How much a producer waits for.
const (
	acksAll    = -1
	acksNone   = 0
	acksLeader = 1
)

// appended is a batch that is in a log and may not be durable yet.
type appended struct {
	hot   *ingest.Partition
	end   int64
	reply *kmsg.ProduceResponseTopicPartition
}

// beginProduce appends the batches. Only the wait for their sync is left to the answer.
func beginProduce(c *call, request kmsg.Request) (answer, error) {
	req, resp := request.(*kmsg.ProduceRequest), request.ResponseKind().(*kmsg.ProduceResponse)
	var waits []appended
	var failure error
	resp.Topics = make([]kmsg.ProduceResponseTopic, len(req.Topics))
	for i, t := range req.Topics {
		replies := make([]kmsg.ProduceResponseTopicPartition, len(t.Partitions))
		resp.Topics[i] = kmsg.ProduceResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: replies}
		for j, p := range t.Partitions {
			replies[j].Default()
			replies[j].Partition = p.Partition
			if wait, err := c.append(req, topicRef{t.Topic, t.TopicID, req.Version >= 13}, p.Records, &replies[j]); err != nil {
				c.failProduce(req.Version, &replies[j], err)
				failure = err
			} else if req.Acks == acksAll {
				waits = append(waits, wait)
			}
		}
	}
	if req.Acks == acksNone {
		if failure != nil { // a closed connection is all that this producer can notice
			return nil, fmt.Errorf("with acks=0: %w", failure)
		}
		return nil, nil
	}
	timeout := req.TimeoutMillis
	return func() kmsg.Response {
		ctx, cancel := c.within(timeout)
		defer cancel()
		for _, wait := range waits {
			if wait.hot.HighWatermark() < wait.end {
				c.flush()
			}
			if err := wait.hot.Await(ctx, wait.end); err != nil {
				c.failProduce(resp.Version, wait.reply, err)
			}
		}
		return resp
	}, nil
}

func (c *call) append(req *kmsg.ProduceRequest, topic topicRef, records []byte, reply *kmsg.ProduceResponseTopicPartition) (appended, error) {
	if req.Acks < acksAll || req.Acks > acksLeader {
		return appended{}, refuse(kerr.InvalidRequiredAcks, "acks must be -1, 0 or 1, not %d.", req.Acks)
	}
	log, err := c.log(topic, reply.Partition, noEpoch)
	if err != nil {
		return appended{}, err
	}
	state, err := log.State()
	if err != nil {
		return appended{}, err
	}
	hot, err := log.Hot()
	if err != nil {
		return appended{}, err
	}
	b, err := batch.Parse(records)
	if err != nil {
		return appended{}, err
	}
	if b.Codec() == batch.Zstd && req.Version < 7 {
		return appended{}, refuse(kerr.UnsupportedCompressionType, "zstd needs Produce version 7 or later.")
	}
	// After UNKNOWN_PRODUCER_ID or a sequence error, clients look at the log's start.
	reply.LogStartOffset = state.Start
	receipt, err := hot.Append(b)
	reply.BaseOffset, reply.LogAppendTime = receipt.Base, receipt.AppendTime
	return appended{hot, receipt.End, reply}, err
}

// failProduce leaves no offset in the reply: Java takes one for success.
func (c *call) failProduce(version int16, reply *kmsg.ProduceResponseTopicPartition, err error) {
	reply.BaseOffset, reply.LogAppendTime = -1, batch.NoTime
	reply.ErrorCode, reply.ErrorMessage = c.codeFor(err, version >= 4), message(err)
}
