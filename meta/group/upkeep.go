package group

import (
	"maps"
	"slices"
	"time"

	"firn/meta/ledger"
)

const (
	// firstSweep is when a new leader looks for the offsets of topics that were
	// deleted before its time. Until then the disk is left to the clients that return.
	firstSweep = time.Minute
	// sweepPause lets topics that are deleted together share a sweep.
	sweepPause = time.Second
)

// Run finds the groups that have members, so that dead ones time out, and then removes what is of no more use.
func (s *shard) Run() {
	defer s.stopAlarms()
	ctx := s.log.Context
	cleanup := time.NewTicker(s.Config.CleanupInterval)
	defer cleanup.Stop()
	resume, sweep := time.After(0), time.After(firstSweep)
	outdated, deletions, sweepIsNear := s.firstOutdated, s.firstDeletions, false
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-resume:
			if err = s.resume(); err != nil {
				resume = time.After(retryPause)
			}
		case <-outdated:
			_, outdated = s.Watch()
			if now := s.currentTopics().deletions; now != deletions && !sweepIsNear {
				deletions, sweep, sweepIsNear = now, time.After(sweepPause), true
			}
		case <-sweep:
			deletions, sweepIsNear = s.currentTopics().deletions, false
			if err = s.sweep(false); err != nil {
				sweep = time.After(firstSweep)
			}
		case <-cleanup.C:
			err = s.sweep(true)
		}
		if err != nil && ctx.Err() == nil {
			s.warn("cannot look after the stored groups; trying again later", "partition", s.log.Partition, "err", err)
		}
	}
}

func (s *shard) stopAlarms() {
	s.mu.Lock() // no alarm is handled after this
	ids := slices.Collect(maps.Keys(s.active))
	s.mu.Unlock()
	s.ringing.Wait()
	for _, id := range ids {
		e := s.enter(id)
		e.mu.Lock()
		s.forget(e)
		e.mu.Unlock()
		s.leave(id, e)
	}
}

func (s *shard) resume() error {
	return s.log.Read(s.log.Context, func(snapshot *ledger.Snapshot) error {
		return scanGroups(snapshot, func(g Summary) error {
			if g.State == stateEmpty {
				return s.log.Context.Err()
			}
			return s.wakeUp(g.ID)
		})
	})
}

// sweep removes the offsets of deleted topics and, in a cleanup, also expired
// offsets and unused groups. Its scan only finds candidates, and holds no group.
func (s *shard) sweep(cleanup bool) error {
	ctx := s.log.Context
	select {
	case s.sweeping <- struct{}{}:
		defer func() { <-s.sweeping }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return s.log.Read(ctx, func(snapshot *ledger.Snapshot) error {
		var pruned *string
		known, now := s.currentTopics(), time.Now()
		err := scanOffsets(snapshot, kindPrefix(kindOffset), func(o storedOffset) error {
			suspect := !known.has(o.Topic, o.TopicID) || cleanup && outlived(o.committed, now, s.Config.OffsetRetention)
			if !suspect || pruned != nil && *pruned == o.group {
				return ctx.Err()
			}
			pruned = new(o.group)
			return s.prune(o.group, cleanup)
		})
		if err != nil || !cleanup {
			return err
		}
		return scanGroups(snapshot, func(g Summary) error {
			if g.State != stateEmpty {
				return ctx.Err()
			}
			for _, err := range snapshot.Scan(groupKey(kindOffset, g.ID)) {
				return err // it has an offset
			}
			return s.prune(g.ID, true)
		})
	})
}

// prune decides on what is stored now. The group is held across the read, or a
// tombstone could land on an offset that was committed in between.
func (s *shard) prune(id string, cleanup bool) error {
	_, err := s.with(s.log.Context, id, func(t *turn) error {
		return s.log.Read(s.log.Context, func(snapshot *ledger.Snapshot) error {
			prefix, expired, kept := groupKey(kindOffset, id), expiry(&t.step), false
			for range snapshot.Staged(prefix) {
				kept = true
			}
			err := scanOffsets(snapshot, prefix, func(o storedOffset) error {
				key := offsetKey(id, o.Partition)
				// A tombstone would cancel a staged offset too.
				if !snapshot.IsStaged(key) && (!t.topics.has(o.Topic, o.TopicID) || cleanup && expired(o)) {
					return t.remove(key)
				}
				kept = true
				return nil
			})
			if err == nil && cleanup && !kept && t.group != nil && t.group.idle() {
				t.found(nil)
			}
			return err
		})
	})
	return err
}

func outlived(since, now time.Time, retention time.Duration) bool {
	return retention > 0 && now.Sub(since) >= retention
}

// expiry returns a test of whether an offset has been out of use for too long (KIP-211, KIP-496).
func expiry(st *step) func(storedOffset) bool {
	retention, reads := st.config.OffsetRetention, func(string) bool { return false }
	if st.group != nil {
		reads = st.group.reads(st.topics)
	}
	spared := false
	if g, ok := st.group.(*classic); ok && g.protocolType != "" {
		spared = g.state != stateStable && (g.state != stateEmpty || !outlived(g.since, st.now, retention))
	}
	return func(o storedOffset) bool {
		return !spared && !reads(o.Topic) && outlived(o.committed, st.now, retention)
	}
}
