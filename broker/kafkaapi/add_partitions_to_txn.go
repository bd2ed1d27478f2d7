package kafkaapi

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/txn"
)

func (c *call) addPartitionsToTxn(req *kmsg.AddPartitionsToTxnRequest, resp *kmsg.AddPartitionsToTxnResponse) {
	ctx, cancel := c.within(0)
	defer cancel()
	refusals := c.addPartitions(ctx, req)
	for _, t := range req.Topics {
		reply := kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic}
		for _, number := range t.Partitions {
			code := c.txnCode(refusals[txn.Partition{Topic: t.Topic, Number: number}], req.Version >= 2)
			reply.Partitions = append(reply.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: number, ErrorCode: code})
		}
		resp.Topics = append(resp.Topics, reply)
	}
}

// addPartitions adds all of a request's partitions or none.
func (c *call) addPartitions(ctx context.Context, t *kmsg.AddPartitionsToTxnRequest) map[txn.Partition]error {
	var partitions []txn.Partition
	refusals, refused, denial := map[txn.Partition]error{}, false, c.onTransaction(opWrite, t.TransactionalID)
	for _, topic := range t.Topics {
		for _, number := range topic.Partitions {
			p := txn.Partition{Topic: topic.Topic, Number: number}
			partitions, refusals[p] = append(partitions, p), kerr.OperationNotAttempted
			found, err := c.topic(opWrite, topicRef{name: p.Topic})
			if err == nil && (number < 0 || int(number) >= len(found.Partitions)) {
				err = kerr.UnknownTopicOrPartition
			}
			if err = cmp.Or(denial, err); err != nil {
				refusals[p], refused = err, true
			}
		}
	}
	if refused || denial != nil {
		return refusals
	}
	return c.Txns.Enlist(ctx, t.TransactionalID, txn.Producer{ID: t.ProducerID, Epoch: t.ProducerEpoch}, partitions, true)
}
