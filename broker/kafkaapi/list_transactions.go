package kafkaapi

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/internal/pattern"
	"firn/meta/txn"
)

func (c *call) listTransactions(req *kmsg.ListTransactionsRequest, resp *kmsg.ListTransactionsResponse) {
	matches := func(string) bool { return true }
	if expression := req.TransactionalIDPattern; expression != nil && *expression != "" {
		var err error
		if matches, err = pattern.Compile(*expression); err != nil {
			resp.ErrorCode = kerr.InvalidRegularExpression.Code
			return
		}
	}
	for _, state := range req.StateFilters {
		if !slices.Contains(kmsg.TransactionStateStrings(), state) {
			resp.UnknownStateFilters = append(resp.UnknownStateFilters, state)
		}
	}
	ctx, cancel := c.within(0)
	defer cancel()
	now := time.Now().UnixMilli()
	err := c.Txns.List(ctx, func(id string, s txn.State) {
		longEnough := req.DurationFilterMillis < 0 || now-s.Started > req.DurationFilterMillis
		if passes(req.StateFilters, s.Phase.String()) && passes(req.ProducerIDFilters, s.ID) && longEnough && matches(id) && c.onTransaction(opDescribe, id) == nil {
			resp.TransactionStates = append(resp.TransactionStates, kmsg.ListTransactionsResponseTransactionState{
				TransactionalID: id, ProducerID: s.ID, TransactionState: s.Phase.String(),
			})
		}
	})
	if resp.ErrorCode = c.code(err); err != nil {
		resp.TransactionStates = nil
	}
}

// passes reports whether a filter, which lets all through if it is empty, lets a value through.
func passes[T comparable](filter []T, value T) bool {
	return len(filter) == 0 || slices.Contains(filter, value)
}
