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
	p, err := c.Txns.Init(ctx, req.TransactionalID, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, req.TransactionTimeoutMillis)
	resp.ProducerID, resp.ProducerEpoch, resp.ErrorCode = p.ID, p.Epoch, c.txnCode(err, req.Version >= 4)
}

// txnCode is code for a client that may be too old to know PRODUCER_FENCED.
func (s *Server) txnCode(err error, knowsFenced bool) int16 {
	if errors.Is(err, kerr.ProducerFenced) && !knowsFenced {
		return kerr.InvalidProducerEpoch.Code
	}
	return s.code(err)
}
