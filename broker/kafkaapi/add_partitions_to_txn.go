package kafkaapi

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/txn"
)

func (c *call) addPartitionsToTxn(req *kmsg.AddPartitionsToTxnRequest, resp *kmsg.AddPartitionsToTxnResponse) {
	ctx, cancel := c.within(0)
	defer cancel()
	if req.Version < 4 {
		t := kmsg.AddPartitionsToTxnRequestTransaction{TransactionalID: req.TransactionalID, ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch}
		for _, topic := range req.Topics {
			t.Topics = append(t.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic(topic))
		}
		req.Transactions = append(req.Transactions, t)
	}
	for _, t := range req.Transactions {
		refusals, reply := c.addPartitions(ctx, t), kmsg.AddPartitionsToTxnResponseTransaction{TransactionalID: t.TransactionalID}
		for _, topic := range t.Topics {
			batched, single := kmsg.AddPartitionsToTxnResponseTransactionTopic{Topic: topic.Topic}, kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}
			for _, number := range topic.Partitions {
				code := c.txnCode(refusals[txn.Partition{Topic: topic.Topic, Number: number}], req.Version >= 2)
				p := kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: number, ErrorCode: code}
				single.Partitions = append(single.Partitions, p)
				batched.Partitions = append(batched.Partitions, kmsg.AddPartitionsToTxnResponseTransactionTopicPartition(p))
			}
			reply.Topics, resp.Topics = append(reply.Topics, batched), append(resp.Topics, single)
		}
		resp.Transactions = append(resp.Transactions, reply)
	}
}

// addPartitions adds all of a transaction's partitions or none.
func (c *call) addPartitions(ctx context.Context, t kmsg.AddPartitionsToTxnRequestTransaction) map[txn.Partition]error {
	var partitions []txn.Partition
	refusals, unknown := map[txn.Partition]error{}, false
	for _, topic := range t.Topics {
		for _, number := range topic.Partitions {
			p := txn.Partition{Topic: topic.Topic, Number: number}
			partitions, refusals[p] = append(partitions, p), kerr.OperationNotAttempted
			if found := c.Meta.View().Topic(p.Topic); found == nil || number < 0 || int(number) >= len(found.Partitions) {
				refusals[p], unknown = kerr.UnknownTopicOrPartition, true
			}
		}
	}
	if unknown {
		return refusals
	}
	return c.Txns.Enlist(ctx, t.TransactionalID, txn.Producer{ID: t.ProducerID, Epoch: t.ProducerEpoch}, partitions, !t.VerifyOnly)
}
