package kafkaapi

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/txn"
)

func (c *call) initProducerID(req *kmsg.InitProducerIDRequest, resp *kmsg.InitProducerIDResponse) {
	ctx, cancel := c.within(0)
	defer cancel()
	if resp.ErrorCode = c.code(c.onProducer(req.TransactionalID)); resp.ErrorCode != 0 {
		resp.ProducerID, resp.ProducerEpoch = -1, -1
		return
	}
	p, err := c.Txns.Init(ctx, req.TransactionalID, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, req.TransactionTimeoutMillis)
	resp.ProducerID, resp.ProducerEpoch, resp.ErrorCode = p.ID, p.Epoch, c.txnCode(err, req.Version >= 4)
}

// onProducer gives an idempotent producer its id if it may write anywhere (KIP-679).
func (c *call) onProducer(transactionalID *string) error {
	if transactionalID != nil {
		return c.onTransaction(opWrite, *transactionalID)
	}
	if c.Authorizer.AllowsAny(c.who, opWrite, kmsg.ACLResourceTypeTopic) {
		return nil
	}
	return c.onCluster(opIdempotentWrite)
}

// txnCode is code for a client that may be too old to know PRODUCER_FENCED.
func (s *Server) txnCode(err error, knowsFenced bool) int16 {
	if errors.Is(err, kerr.ProducerFenced) && !knowsFenced {
		return kerr.InvalidProducerEpoch.Code
	}
	return s.code(err)
}
