package tiering

import (
	"context"
	"math"
	"slices"
	"time"

	"firn/ingest/segment"
	"firn/internal/clock"
	"firn/internal/config"
	"firn/meta"
	"firn/meta/controller"
	"firn/tiering/cleaner"
)

const (
	// compactionInterval is the time between rounds that find nothing to do, and compactionPause between others.
	compactionInterval = time.Second
	compactionPause    = 100 * time.Millisecond
	// failurePenalty times the length of a failed pass goes by before the next, which reads all history again.
	failurePenalty = 4
	// longestRest bounds how long a verdict that nothing is due stands.
	longestRest = time.Hour
)

// cleaning is what the compaction worker remembers of a log.
type cleaning struct {
	// Nothing is due until idleUntil, while the outline stays the same. That spares reading the catalog.
	outline   outline
	idleUntil time.Time

	backoff backoff
	retryAt time.Time

	// own is a follower's progress with its local files. The metadata has only the leader's.
	own meta.Compaction
}

// outline is all, but for the time and the last pass, that decides whether a pass is due.
type outline struct {
	config.Topic
	start, tieredEnd, localEnd int64
	leading                    bool
}

// runCompaction compacts one partition at a time, which bounds memory and temporary space.
func (s *Store) runCompaction(ctx context.Context) {
	for pause := compactionInterval; clock.Sleep(ctx, pause); {
		pause = s.Stretch(compactionInterval)
		for _, l := range s.All() {
			c, started := &l.cleaning, time.Now()
			if ctx.Err() != nil || started.Before(c.retryAt) {
				continue
			}
			switch ran, err := l.compact(ctx); {
			case err != nil:
				c.retryAt = time.Now().Add(c.backoff.next() + failurePenalty*time.Since(started))
				l.report(err, "compaction failed and will be tried again")
			case ran:
				c.backoff, pause = backoff{}, compactionPause
			}
		}
	}
}

// compact runs a pass if one is due.
func (l *Log) compact(ctx context.Context) (ran bool, err error) {
	if hot, err := l.Hot(); err != nil || !hot.Config().Compact {
		return false, nil // it was reported when the log went out of service
	}
	s, hot, err := l.status()
	if err != nil {
		return false, err
	}
	now, local := outline{s.Topic, s.Start, s.TieredEnd, 0, s.leading}, s.compactedLocally()
	if len(local) > 0 {
		now.localEnd = local[len(local)-1].End
	}
	if now == l.cleaning.outline && time.Now().Before(l.cleaning.idleUntil) || s.TieredEnd > s.Start && !l.store.hasClaim() || !s.leading && len(local) == 0 {
		return false, nil
	}
	r := &rewriter{Log: l, hot: hot, leader: l.leader(hot), before: s.Partition, follows: !s.leading}
	if r.follows {
		r.leader.Epoch = s.LeaderEpoch // it raises the horizon too, and changes nothing else
	}
	situation, err := r.situation(s, local)
	if err != nil {
		return false, err
	}
	job, wait := situation.Due()
	if job == nil {
		l.cleaning.outline = now
		l.cleaning.idleUntil = time.Now().Add(time.Duration(min(wait, longestRest.Milliseconds())) * time.Millisecond)
		return false, nil
	}
	l.cleaning.idleUntil = time.Time{}
	return true, r.run(ctx, job)
}

func (s *Store) hasClaim() bool {
	select {
	case <-s.claimed:
		return true
	default:
		return false
	}
}

func (r *rewriter) situation(s status, local []segment.Info) (cleaner.Situation, error) {
	situation := cleaner.Situation{Topic: s.Topic, Limits: r.store.Cleaner, Progress: s.Compaction, Now: s.now}
	end := s.Start
	if r.follows {
		situation.Progress, end = r.cleaning.own, s.Covered()
		if s.TieredEnd > s.Start {
			situation.DeleteRetentionMs = math.MaxInt64 / 2 // older values may be in the bucket, which is the leader's
		}
	}
	if folder := situation.Progress.Folder; folder != 0 && folder != r.hot.Folder() {
		situation.Progress = meta.Compaction{}
	}
	add := func(p cleaner.Piece) error {
		if p.Base > end {
			return r.missing(end) // a tombstone must not go while older values may hide in a hole
		}
		situation.Pieces, end = append(situation.Pieces, p), p.End
		return nil
	}
	for c, err := range r.catalog(end) {
		if err == nil && c.End <= s.TieredEnd {
			info := segment.Info{Base: c.Base, End: c.End, Size: c.Size, FirstAppend: c.FirstAppend, LastAppend: c.LastAppend}
			err = add(cleaner.Piece{Info: info, Object: c.Object})
		}
		if err != nil {
			return situation, err
		}
	}
	for _, info := range local {
		info.Base = max(info.Base, s.TieredEnd) // replicas roll at different offsets
		if err := add(cleaner.Piece{Info: info}); err != nil {
			return situation, err
		}
	}
	return situation, nil
}

func (r *rewriter) run(ctx context.Context, job *cleaner.Job) error {
	if err := r.store.removeScratch(); err != nil { // a pass that failed may have left it
		return err
	}
	// If tiering were switched on meanwhile, an upload could take a segment as it
	// was before its rewrite, and the progress would be wrong about it.
	local := slices.ContainsFunc(job.Pieces, func(p cleaner.Piece) bool { return p.Object == "" })
	if local {
		if !r.queued.CompareAndSwap(false, true) {
			return nil
		}
		defer r.queued.Store(false)
		job.Progress.Folder = r.hot.Folder()
	}
	progress, err := job.Run(ctx, r)
	if err == nil && r.follows {
		r.cleaning.own = progress
	} else if err == nil {
		err = r.store.Meta.Update(ctx, func(v *meta.View) (meta.Change, error) {
			if p, _ := v.Partition(r.leader.Topic, r.leader.Partition); local && p.TieredEnd != r.before.TieredEnd {
				return nil, nil
			}
			return controller.RecordCompaction(v, r.leader, progress)
		})
	}
	if p, _ := r.State(); p.Start >= job.Pieces[0].End {
		return nil // retention has overtaken the pass
	}
	return err
}
