package kafkaapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/txn"
)

func (c *call) endTxn(req *kmsg.EndTxnRequest, resp *kmsg.EndTxnResponse) {
	ctx, cancel := c.within(0)
	defer cancel()
	if resp.ErrorCode = c.code(c.onTransaction(opWrite, req.TransactionalID)); resp.ErrorCode != 0 {
		return
	}
	next, err := c.Txns.End(ctx, req.TransactionalID, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, req.Commit, req.Version >= 5)
	resp.ProducerID, resp.ProducerEpoch, resp.ErrorCode = next.ID, next.Epoch, c.txnCode(err, req.Version >= 2)
}
