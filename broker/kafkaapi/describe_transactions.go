package kafkaapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/txn"
)

func (c *call) describeTransactions(req *kmsg.DescribeTransactionsRequest, resp *kmsg.DescribeTransactionsResponse) {
	ctx, cancel := c.within(0)
	defer cancel()
	for _, id := range distinct(req.TransactionalIDs, itself) {
		var s txn.State
		err := c.onTransaction(opDescribe, id)
		if err == nil {
			s, err = c.Txns.Describe(ctx, id)
		}
		reply := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: c.code(err)}
		if err == nil {
			reply.State, reply.TimeoutMillis, reply.StartTimestamp = s.Phase.String(), s.TimeoutMs, s.Started
			reply.ProducerID, reply.ProducerEpoch = s.ID, s.Epoch
			for _, t := range s.Topics() {
				if c.onTopic(opDescribe, t.Topic) == nil {
					reply.Topics = append(reply.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic(t))
				}
			}
		}
		resp.TransactionStates = append(resp.TransactionStates, reply)
	}
}
