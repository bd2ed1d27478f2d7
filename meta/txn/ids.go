package txn

import (
	"context"
	"sync"

	"firn/meta"
	"firn/meta/controller"
)

// idBlock is how many producer ids one change of the metadata reserves.
const idBlock = 1000

// ProducerIDs gives out ids from blocks that it reserves for this process.
type ProducerIDs struct {
	Meta *meta.Store

	mu        sync.Mutex
	next, end int64
}

// Take returns an id that has never been used.
func (p *ProducerIDs) Take(ctx context.Context) (int64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next == p.end {
		var first int64
		err := p.Meta.Update(ctx, func(v *meta.View) (change meta.Change, _ error) {
			first, change = controller.ReserveProducerIDs(v, idBlock)
			return change, nil
		})
		if err != nil {
			return 0, err
		}
		p.next, p.end = first, first+idBlock
	}
	p.next++
	return p.next - 1, nil
}
