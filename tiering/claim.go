package tiering

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"firn/internal/clock"
	"firn/internal/envelope"
	"firn/meta"
	"firn/tiering/bucket"
	"firn/tiering/keys"
	"firn/tiering/point"
)

const (
	// startPatience is how long a start waits for the bucket before it goes on without.
	startPatience = 3 * time.Second
	// requestTimeout bounds a small request to the bucket.
	requestTimeout = 30 * time.Second
)

var errWrongBucket = errors.New("wrong bucket")

func (s *Store) wrongBucket(format string, args ...any) error {
	return fmt.Errorf("%w: %s %s", errWrongBucket, s.Config.Bucket.URL, fmt.Sprintf(format, args...))
}

// claimAtStart fails only if waiting cannot help. A bucket that has worked
// before and now refuses is an outage, and local data must stay available.
func (p *publisher) claimAtStart(ctx context.Context) error {
	var leading bool
	if p.term, leading = p.Meta.Quorum().Term(); !leading {
		p.term = 0
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	err := p.claim(ctx)
	neverWorked := p.Meta.View().Published.Index == 0
	if errors.Is(err, errWrongBucket) && p.inControl() || errors.Is(err, bucket.ErrRefused) && neverWorked {
		return err
	}
	p.warn.of(err, waitingForBucket)
	return nil
}

// claim makes sure that the bucket is this cluster's, taking it if it is nobody's.
func (p *publisher) claim(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	v := p.Meta.View()
	ours, err := p.readClaims(ctx, v.Cluster)
	if err == nil && ours {
		err = p.checkVersion(ctx, v.Cluster)
	} else if err == nil {
		err = p.takeBucket(ctx, v)
	}
	if err == nil {
		err = p.checkHistory(ctx, v)
	}
	if err == nil {
		p.hasChecked = true
		p.noteClaim()
	}
	return err
}

func (s *Store) noteClaim() { s.claiming.Do(func() { close(s.claimed) }) }

// CheckBucket refuses the bucket of a node that is not the controller, if it is
// not the one that the controller has claimed. It passes a bucket that is down.
func (s *Store) CheckBucket(ctx context.Context) error {
	if s.Config.Bucket.ReadOnly {
		return s.chooseSource(ctx)
	}
	if _, leading := s.Meta.Quorum().Term(); leading || s.Meta.View().Published.Index == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	var absent error
	for {
		switch err := s.lookForClaim(ctx); {
		case errors.Is(err, errUnclaimed):
			absent = s.wrongBucket("does not hold this cluster's claim; check that bucket.endpoint names the same store as on the other nodes")
		case errors.Is(err, errWrongBucket):
			return err
		case ctx.Err() == nil:
			s.warn.of(err, waitingForBucket)
			return nil
		}
		if !clock.Sleep(ctx, firstBackoff) { // the controller may be moving to it right now
			return absent
		}
	}
}

var errUnclaimed = errors.New("the controller has not claimed the bucket yet")

func (s *Store) lookForClaim(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	self := s.Meta.View().Cluster
	ours, err := s.readClaims(ctx, self)
	if err != nil || !ours {
		return cmp.Or(err, errUnclaimed)
	}
	if err = s.checkVersion(ctx, self); err == nil {
		s.noteClaim()
	}
	return err
}

// findClaim lets a node that is not the controller use the bucket, once the controller has.
func (s *Store) findClaim(ctx context.Context) {
	var wait backoff
	for pause := time.Duration(0); !s.hasClaim() && clock.Sleep(ctx, pause); pause = firstBackoff {
		if _, leading := s.Meta.Quorum().Term(); leading || s.Meta.View().Published.Index == 0 {
			continue
		}
		if err := s.lookForClaim(ctx); err != nil {
			s.warn.of(err, waitingForBucket)
			clock.Sleep(ctx, wait.next())
		}
	}
}

// checkClaim confirms that the bucket is still this cluster's, at this generation.
func (s *Store) checkClaim(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ours, err := s.readClaims(ctx, s.Meta.View().Cluster)
	if err == nil && !ours {
		return s.wrongBucket("no longer holds this cluster's claim")
	}
	return err
}

func (s *Store) readClaims(ctx context.Context, self meta.Cluster) (ours bool, err error) {
	for object, err := range s.Bucket.List(ctx, keys.Claims) {
		switch c, ok := keys.ParseClaim(object.Key); {
		case err != nil:
			return false, err
		case !ok:
		case c.ID != self.ID:
			return false, s.wrongBucket("belongs to cluster %s, and this data folder to cluster %s; give each cluster a bucket.url of its own", c.ID, self.ID)
		case c.Generation > self.Generation:
			return false, s.superseded(c.Generation)
		default:
			ours = ours || c.Generation == self.Generation
		}
	}
	return ours, nil
}

func (s *Store) checkVersion(ctx context.Context, self meta.Cluster) error {
	_, err := point.ReadClaim(ctx, s.Bucket, self)
	if errors.Is(err, point.ErrDamaged) || errors.Is(err, envelope.ErrTooNew) {
		return s.wrongBucket("cannot be used: %v", err)
	}
	return err
}

// watchClaim ends this process once a restore or a recovery has taken its place.
// What it acknowledged from then on would never reach the bucket.
func (s *Store) watchClaim(ctx context.Context) {
	next := s.Meta.View().Cluster
	next.Generation++
	for clock.Sleep(ctx, cmp.Or(s.Config.Bucket.PointInterval(), requestTimeout)) {
		look, cancel := context.WithTimeout(ctx, requestTimeout)
		_, err := bucket.ReadAll(look, s.Bucket, keys.Claim(next), 0, -1)
		if cancel(); err == nil {
			s.Evict(s.superseded(next.Generation))
			return
		}
	}
}

func (s *Store) superseded(by int64) error {
	return s.wrongBucket("has passed to generation %d of this cluster, and this data folder is of generation %d", by, s.Meta.View().Cluster.Generation)
}

// takeBucket needs no conditional write: the claim's key names the cluster, so
// of two that race at least the later one sees the other's, and withdraws.
func (s *Store) takeBucket(ctx context.Context, v *meta.View) error {
	for t := range v.Topics() {
		if slices.ContainsFunc(t.Partitions, func(p meta.Partition) bool { return p.TieredBytes > 0 }) {
			return s.wrongBucket("does not hold the segments that this cluster has uploaded; set bucket.url as before, or first copy every object from there")
		}
	}
	for _, prefix := range []string{keys.Published, keys.Segments, keys.Points, keys.Tails} {
		for object, err := range s.Bucket.List(ctx, prefix) {
			if err != nil {
				return err
			}
			return s.wrongBucket("holds objects that are not this cluster's, such as %s; choose an unused prefix", object.Key)
		}
	}
	err := point.Claim{Cluster: v.Cluster.ID, Generation: v.Cluster.Generation}.Write(ctx, s.Bucket)
	if err != nil {
		return err
	}
	if _, err = s.readClaims(ctx, v.Cluster); errors.Is(err, errWrongBucket) {
		return errors.Join(err, s.Bucket.Delete(ctx, keys.Claim(v.Cluster)))
	}
	return err
}

// checkHistory refuses a data folder that was rolled back. It would take the
// segments that were uploaded since for orphans, and delete them.
func (p *publisher) checkHistory(ctx context.Context, v *meta.View) error {
	var newest meta.Position
	hasSnapshot, deltas := false, 0
	for object, err := range p.Bucket.List(ctx, keys.In(keys.Published, v.Cluster.Generation)) {
		if err != nil {
			return err
		}
		at, ok := keys.ParseMetadata(object.Key)
		if !ok {
			continue
		}
		newest = at
		if at.Index == v.Published.Snapshot && object.Key == keys.Metadata(v.Cluster.Generation, at, true) {
			hasSnapshot = true
		} else if at.Index > v.Published.Snapshot && at.Index <= v.Published.Index {
			deltas++
		}
	}
	p.needSnapshot = !hasSnapshot || deltas < v.Published.Deltas || newest.Index < v.Published.Index
	if newest.Index < v.Published.Index || newest == v.Published.Position {
		return nil
	}
	if known, err := p.Meta.Unpublished(newest); err != nil || known {
		return err
	}
	return p.wrongBucket("has newer metadata than the data folder, which must be an old copy; start from the latest one")
}
