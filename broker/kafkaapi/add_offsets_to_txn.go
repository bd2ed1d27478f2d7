package kafkaapi

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta"
	"firn/meta/ledger"
	"firn/meta/txn"
)

func (c *call) addOffsetsToTxn(req *kmsg.AddOffsetsToTxnRequest, resp *kmsg.AddOffsetsToTxnResponse) {
	ctx, cancel := c.within(0)
	defer cancel()
	if resp.ErrorCode = c.code(cmp.Or(c.onTransaction(opWrite, req.TransactionalID), c.onGroup(opRead, req.Group))); resp.ErrorCode != 0 {
		return
	}
	offsets, err := c.internalTopic(meta.OffsetsTopic)
	if err == nil {
		p := txn.Partition{Topic: offsets.Name, Number: ledger.PartitionOf(req.Group, len(offsets.Partitions))}
		err = c.Txns.Enlist(ctx, req.TransactionalID, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, []txn.Partition{p}, true)[p]
	}
	resp.ErrorCode = c.txnCode(err, req.Version >= 2)
}
