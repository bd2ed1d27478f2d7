package ingest

import (
	"errors"
	"slices"
	"time"

	"firn/internal/config"
)

// ErrTooFewReplicas means that nothing can be committed until more replicas are in sync.
var ErrTooFewReplicas = errors.New("fewer replicas are in sync than min.insync.replicas")

// Team is a leader's followers. The zero Team is that of a partition with one replica.
type Team struct {
	Followers, InSync []int32
	// Quorum is how many replicas must be in sync, the leader included.
	Quorum int
	// Committed is an offset that the high watermark is known to have reached.
	Committed int64
}

// follower is what a leader knows of one.
type follower struct {
	process string
	held    int64 // -1 until it has confirmed anything in this epoch
	inSync  bool
	// joining is the process that has been proposed for the ISR, while the outcome is unknown.
	joining string
	// caughtUp is the last time at which the log ended where the follower is now, or before.
	caughtUp time.Time
	goal     int64
	goalSet  time.Time
}

// Lead makes the partition's only replica take appends under a leader epoch and a topic's settings.
func (p *Partition) Lead(epoch int32, cfg config.Topic) { p.LeadTeam(epoch, cfg, Team{}) }

// LeadTeam is Lead with followers. It is called again when anything changes.
func (p *Partition) LeadTeam(epoch int32, cfg config.Topic, team Team) {
	p.assume(epoch, cfg, func() {
		before := p.followers
		if !p.leading || p.epoch != epoch {
			before, p.epochStart = nil, p.end
		}
		p.leading, p.quorum, p.followers = true, team.Quorum, map[int32]*follower{}
		p.epochs = p.state.Epochs.with(epoch, p.end)
		for _, id := range team.Followers {
			f, inSync := before[id], slices.Contains(team.InSync, id)
			if f == nil {
				f = &follower{held: -1}
			}
			if inSync && !f.inSync {
				f.caughtUp, f.goal, f.goalSet = time.Now(), p.end, time.Now()
			} else if !inSync && f.inSync {
				f.held = -1 // it must show afresh that it is there
			}
			f.inSync, p.followers[id] = inSync, f
		}
		p.known = max(p.known, team.Committed)
	})
}

// Follow makes the partition take only the batches of the leader with an epoch.
func (p *Partition) Follow(epoch int32, cfg config.Topic) {
	p.assume(epoch, cfg, func() { p.leading, p.followers, p.epochs = false, nil, p.state.Epochs })
}

func (p *Partition) assume(epoch int32, cfg config.Topic, role func()) {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	role()
	p.epoch, p.config = epoch, cfg
	p.advanceLocked()
	p.notifyLocked()
}

// Leads reports whether the partition is in service as the leader under an epoch.
func (p *Partition) Leads(epoch int32) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.leading && p.epoch == epoch && p.log.Err() == nil
}

// Settled reports whether the high watermark is known to be as high as it has
// ever been. A new leader knows once its followers have what it began with.
func (p *Partition) Settled() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.leading && p.watermark >= p.epochStart
}

// CanCommit returns why a batch that was appended now would not be committed, or nil.
func (p *Partition) CanCommit() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.obstacleLocked()
}

func (p *Partition) obstacleLocked() error {
	switch {
	case !p.leading:
		return nil
	case p.store.isolated.Load():
		return ErrNotLeader
	case p.shortLocked():
		return ErrTooFewReplicas
	}
	return nil
}

func (p *Partition) shortLocked() bool {
	inSync := 1
	for _, f := range p.followers {
		if f.inSync {
			inSync++
		}
	}
	return inSync < p.quorum
}

// Confirm notes that a follower's process holds all before an offset.
func (p *Partition) Confirm(epoch, id int32, process string, offset int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f := p.followers[id]; f != nil && p.epoch == epoch {
		if f.process != process {
			p.tellLocked() // this may be a late word from an earlier process; see Heard
		}
		f.process, f.held = process, offset
		if p.advanceLocked(); !f.inSync && f.joining == "" && p.hasAllLocked(f) {
			signal(p.store.caughtUp)
		}
	}
}

// Heard reports whether a confirmation from a follower's process stands. If not,
// the follower has to confirm again, though it may have nothing new.
func (p *Partition) Heard(id int32, process string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := p.followers[id]
	return f != nil && f.held >= 0 && f.process == process
}

// hasAllLocked reports whether a follower has all that any leader may have committed.
func (p *Partition) hasAllLocked(f *follower) bool { return f.held >= max(p.watermark, p.epochStart) }

// ReviewISR returns the followers to propose for the ISR, with their processes,
// and those to drop. The high watermark waits for the former until Amended.
func (p *Partition) ReviewISR(epoch int32, now time.Time, maxLag time.Duration, inService func(id int32, process string) bool) (add map[int32]string, drop []int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.epoch != epoch {
		return nil, nil
	}
	for id, f := range p.followers {
		switch {
		case !f.inSync && f.joining == "" && p.hasAllLocked(f) && inService(id, f.process):
			f.joining = f.process
		case !f.inSync:
		case f.held >= p.end:
			f.caughtUp, f.goal, f.goalSet = now, p.end, now
		case f.held >= f.goal:
			f.caughtUp, f.goal, f.goalSet = f.goalSet, p.end, now
		case now.Sub(f.caughtUp) > maxLag:
			drop = append(drop, id)
		}
		if f.joining != "" {
			if add == nil {
				add = map[int32]string{}
			}
			add[id] = f.joining
		}
	}
	return add, drop
}

// Amended says that the team reflects the outcome of what ReviewISR proposed.
func (p *Partition) Amended() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.followers {
		f.joining = ""
	}
	p.advanceLocked()
}

// SetIsolated makes every leader refuse writes, as another may have been elected.
func (s *Store) SetIsolated(isolated bool) {
	s.isolated.Store(isolated)
	for _, p := range s.partitions() {
		p.mu.Lock()
		p.notifyLocked()
		p.mu.Unlock()
	}
}

// Isolated reports what SetIsolated was told last.
func (s *Store) Isolated() bool { return s.isolated.Load() }

// CaughtUp receives after a follower outside an ISR has caught up.
func (s *Store) CaughtUp() <-chan struct{} { return s.caughtUp }
