package tiering

import (
	"context"
	"sync"

	"firn/tiering/cut"
)

// control publishes, keeps restore points and sweeps whenever this node is the controller. A deposed
// one that has yet to notice does no harm: it publishes only committed metadata,
// and deletes only what can never come into use.
func (s *Store) control(ctx context.Context, first *publisher) {
	for {
		term, err := s.Meta.AwaitControl(ctx)
		if err != nil {
			return
		}
		p := first
		if p.term != term {
			p = &publisher{Store: s, term: term}
		}
		p.renew = make(chan struct{})
		during, end := context.WithCancel(ctx)
		var workers sync.WaitGroup
		workers.Go(func() {
			// A point must not pin a publication that the bucket has lost.
			if p.awaitClaim(during) && (!p.needSnapshot || p.persist(during)) {
				keeper := cut.NewKeeper(cut.Options{
					Config: s.Config.Bucket, Meta: s.Meta, Bucket: s.Bucket, CheckClaim: s.checkClaim, Warn: s.warn.of,
					Cramped: func() bool { return s.cramped(0) },
				}, term)
				s.keeper.Store(keeper)
				workers.Go(func() { keeper.Run(during) })
				workers.Go(func() { (&sweeper{Store: s, pins: keeper.Pins}).run(during) })
				workers.Go(func() { p.everyAudit(during, func(ctx context.Context) error { return p.auditPoint(ctx, keeper) }) })
				p.run(during)
			}
		})
		for changed := s.Meta.Quorum().Changed(); ctx.Err() == nil && p.inControl(); changed = s.Meta.Quorum().Changed() {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
		end()
		workers.Wait()
	}
}

func (p *publisher) inControl() bool {
	term, leading := p.Meta.Quorum().Term()
	return leading && term == p.term
}
