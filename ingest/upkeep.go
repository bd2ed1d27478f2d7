package ingest

import (
	"context"
	"errors"
	"time"
)

const (
	// A partition gets a checkpoint when this much data or time has gone by
	// without one. That bounds what a restart reads and what a roll must sync.
	checkpointBytes = 64 << 20
	checkpointAge   = time.Minute

	// parallelCheckpoints bounds the checkpoints that Close writes at once.
	parallelCheckpoints = 16

	// tidyInterval is how often idle files are closed and producers expired.
	tidyInterval = 10 * time.Second
	// Batches are served unverified for one or two times ageInterval, while they are likely to be in memory.
	ageInterval = 5 * time.Minute
)

func (s *Store) runUpkeep(ctx context.Context) {
	tidy, age := time.NewTicker(tidyInterval), time.NewTicker(ageInterval)
	defer tidy.Stop()
	defer age.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.upkeepDue:
		case <-age.C:
			for _, p := range s.partitions() {
				p.log.Age()
			}
		case now := <-tidy.C:
			for _, p := range s.partitions() {
				p.tidy(now.Add(-s.opts.ProducerExpiry))
			}
		}
		for _, p := range s.partitions() {
			if ctx.Err() == nil && p.checkpointDue(time.Now()) {
				if err := p.checkpoint(); errors.Is(err, ErrStorage) && p.log.Err() == nil {
					p.logger.Warn("cannot write a checkpoint; trying again later", "err", err)
				}
			}
		}
	}
}

func (p *Partition) tidy(expireBefore time.Time) {
	p.log.CloseIdle()
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	p.state.Producers.expire(expireBefore.UnixMilli())
}

func (p *Partition) checkpointDue(now time.Time) bool {
	unsaved := p.log.Unsaved()
	due := unsaved >= checkpointBytes || !p.unsavedSince.IsZero() && now.Sub(p.unsavedSince) >= checkpointAge
	if due || unsaved == 0 {
		p.unsavedSince = time.Time{}
	} else if p.unsavedSince.IsZero() {
		p.unsavedSince = now
	}
	return due
}

func (p *Partition) checkpoint() error {
	p.writeMu.Lock()
	write := p.log.Checkpoint()
	p.writeMu.Unlock()
	return p.storageError(write())
}
