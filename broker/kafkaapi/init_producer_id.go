package kafkaapi

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta"
	"firn/meta/controller"
)

// producerIDBlock is how many ids one change of the metadata reserves.
const producerIDBlock = 1000

func (c *call) initProducerID(req *kmsg.InitProducerIDRequest, resp *kmsg.InitProducerIDResponse) {
	resp.ProducerEpoch = -1
	if req.TransactionalID != nil {
		resp.ErrorCode = kerr.NotCoordinator.Code
		return
	}
	if (req.ProducerID == -1) != (req.ProducerEpoch == -1) {
		resp.ErrorCode = kerr.InvalidRequest.Code
		return
	}
	ctx, cancel := c.within(0)
	defer cancel()
	id, err := c.producerIDs.take(ctx, c.Meta)
	if err != nil {
		resp.ErrorCode = kerr.CoordinatorLoadInProgress.Code // on which every client asks again
		return
	}
	resp.ProducerID, resp.ProducerEpoch = id, 0
}

// producerIDs is the block of ids that this process gives out.
type producerIDs struct {
	mu        sync.Mutex
	next, end int64
}

func (p *producerIDs) take(ctx context.Context, store *meta.Store) (int64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next == p.end {
		var first int64
		err := store.Update(ctx, func(v *meta.View) (change meta.Change, _ error) {
			first, change = controller.ReserveProducerIDs(v, producerIDBlock)
			return change, nil
		})
		if err != nil {
			return 0, err
		}
		p.next, p.end = first, first+producerIDBlock
	}
	p.next++
	return p.next - 1, nil
}
