package tiering

import (
	"context"
	"sync"
)

// control publishes and sweeps whenever this node is the controller. A deposed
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
		during, end := context.WithCancel(ctx)
		var workers sync.WaitGroup
		workers.Go(func() {
			if p.awaitClaim(during) {
				workers.Go(func() { (&sweeper{Store: s}).run(during) })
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
