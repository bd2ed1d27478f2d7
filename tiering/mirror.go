package tiering

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"firn/ingest"
	"firn/internal/clock"
	"firn/internal/envelope"
	"firn/meta"
	"firn/meta/controller"
	"firn/tiering/bucket"
	"firn/tiering/point"
)

const (
	// looksPerInterval is how often a replay node looks for a new point, in the time between two.
	looksPerInterval = 4
	// editsPerChange bounds the catalog entries in one entry of the Raft log.
	editsPerChange = 2000

	cannotFollow = "cannot follow the bucket, so this node falls behind its cluster"
)

var errNoPoint = errors.New("the cluster has made no restore point yet; check that its bucket.max.lag.ms is not -1")

// mirror makes a replay node follow the restore points of another cluster. The
// catalog is copied to the node's own metadata, and the tails to its local logs.
type mirror struct {
	*Store
	metadata point.Metadata
	// shown is the point that the metadata reflects, and filled the last one that every log has reached.
	shown, filled *point.Point
}

// chooseSource ties a new replay node to the cluster in its bucket.
func (s *Store) chooseSource(ctx context.Context) error {
	if s.Meta.View().Cluster.ID != "" {
		return nil
	}
	var claim point.Claim
	if err := s.insist(ctx, func(ctx context.Context) (err error) {
		claim, err = point.NewestClaim(ctx, s.Bucket)
		return err
	}); err != nil {
		return err
	}
	return s.Meta.Update(ctx, func(*meta.View) (change meta.Change, _ error) {
		change.PutCluster(meta.Cluster{ID: fmt.Sprintf("%.22s", rand.Text()), Generation: 1, Replays: claim.Cluster})
		return change, nil
	})
}

// hopeless reports whether a replay node must not start after an error.
func hopeless(err error) bool {
	return errors.Is(err, errWrongBucket) || errors.Is(err, envelope.ErrTooNew)
}

// insist repeats a step of a replay node's first start for as long as waiting can help.
func (s *Store) insist(ctx context.Context, try func(context.Context) error) (err error) {
	s.retry(ctx, "waiting for the bucket", func(ctx context.Context) error {
		if err = try(ctx); errors.Is(err, point.ErrNoCluster) {
			err = s.wrongBucket("%v to replay; check bucket.url", err)
		}
		if hopeless(err) || errors.Is(err, bucket.ErrRefused) {
			return nil
		}
		return err
	})
	return err
}

// begin returns once there is something to serve. A node that has served before does not wait for a bucket that is down.
func (m *mirror) begin(ctx context.Context) error {
	if m.Meta.View().Published.Index == 0 {
		if err := m.insist(ctx, m.show); err != nil {
			return err
		}
	} else if err := m.probe(ctx); hopeless(err) {
		return err
	} else if err != nil {
		m.warn.of(err, cannotFollow)
		return nil
	}
	err := m.follow(ctx)
	if hopeless(err) {
		return err
	}
	m.warn.of(err, cannotFollow)
	return nil
}

// probe checks that the bucket answers, and holds the cluster that this node replays.
func (m *mirror) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	claim, err := point.NewestClaim(ctx, m.Bucket)
	if source := m.Meta.View().Cluster.Replays; errors.Is(err, point.ErrNoCluster) || err == nil && claim.Cluster != source {
		return m.wrongBucket("does not hold cluster %s, which this data folder replays; set bucket.url as before, or use an empty log.dirs", source)
	}
	return err
}

func (m *mirror) run(ctx context.Context) {
	for clock.Sleep(ctx, m.Config.Bucket.PointInterval()/looksPerInterval) {
		m.retry(ctx, cannotFollow, m.follow)
	}
}

func (m *mirror) follow(ctx context.Context) error {
	if err := m.show(ctx); err != nil || m.filled == m.shown {
		return err
	}
	logs := slices.DeleteFunc(m.All(), func(l *Log) bool { return !l.mirrors })
	fillings, err := m.fill(ctx, m.shown, logs, m.tailsFor)
	for _, f := range fillings {
		if err == nil && f.err != nil {
			err = fmt.Errorf("%s: %w", f.label, f.err)
		}
	}
	if err == nil {
		m.filled = m.shown
	}
	return err
}

// tailsFor leaves out the tails that were read for an earlier point, unless a log has gone back.
func (m *mirror) tailsFor(from map[ingest.ID]int64) []point.Tail {
	old, tails := m.filled, m.shown.Tails
	if old == nil || old.Generation != m.shown.Generation || old.Term != m.shown.Term {
		return tails
	}
	for id, offset := range from {
		if offset < old.Mark(id).End {
			return tails
		}
	}
	return slices.DeleteFunc(slices.Clone(tails), func(t point.Tail) bool { return t.Number() <= old.Number })
}

// show copies the metadata of the newest point that is not damaged.
func (m *mirror) show(ctx context.Context) error {
	names, err := point.List(ctx, m.Bucket)
	if err != nil {
		return err
	}
	failure := errNoPoint
	for _, name := range names {
		if m.shown != nil && name.Compare(m.shown.Round) <= 0 {
			return m.markPublished(ctx)
		}
		p, err := point.Read(ctx, m.Bucket, m.Meta.View().Cluster.Replays, name)
		var image *meta.Image
		if err == nil {
			image, err = m.metadata.Of(ctx, p)
		}
		if err == nil {
			err = m.copy(ctx, image)
		}
		if err == nil {
			m.shown = p
			return m.markPublished(ctx)
		} else if failure = err; !errors.Is(err, point.ErrDamaged) {
			break
		}
		m.warn.of(err, "passing over a restore point")
	}
	return failure
}

// copy puts new segments in the catalog first, so that the rest can change in one step.
func (m *mirror) copy(ctx context.Context, image *meta.Image) error {
	for {
		added, rest, err := controller.Mirror(m.Meta.View(), m.Meta.Segments, image, m.Config.NodeID)
		if err != nil || len(rest) == 0 {
			return err
		}
		for _, change := range append(slices.Collect(slices.Chunk(added, editsPerChange)), rest) {
			if err := m.Meta.Update(ctx, func(*meta.View) (meta.Change, error) { return change, nil }); err != nil {
				return err
			}
		}
		m.Sync()
	}
}

// markPublished empties the outbox, which on this node nobody publishes.
func (m *mirror) markPublished(ctx context.Context) error {
	if v := m.Meta.View(); v.Index > v.Published.Index {
		return m.Meta.MarkPublished(ctx, meta.Publication{Position: v.Position})
	}
	return nil
}
