package kafkaapi

import "github.com/twmb/franz-go/pkg/kmsg"

func (c *call) describeTransactions(req *kmsg.DescribeTransactionsRequest, resp *kmsg.DescribeTransactionsResponse) {
	ctx, cancel := c.within(0)
	defer cancel()
	for _, id := range req.TransactionalIDs {
		s, err := c.Txns.Describe(ctx, id)
		reply := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: c.code(err)}
		if err == nil {
			reply.State, reply.TimeoutMillis, reply.StartTimestamp = s.Phase.String(), s.TimeoutMs, s.Started
			reply.ProducerID, reply.ProducerEpoch = s.ID, s.Epoch
			for _, t := range s.Topics() {
				reply.Topics = append(reply.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic(t))
			}
		}
		resp.TransactionStates = append(resp.TransactionStates, reply)
	}
}
