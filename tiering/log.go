package tiering

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"firn/ingest"
	"firn/ingest/segment"
	"firn/internal/config"
	"firn/meta"
	"firn/meta/controller"
)

var (
	// ErrOutOfRange means that an offset is certainly not in the log.
	ErrOutOfRange = errors.New("offset out of range")
	// ErrCold means that the bucket or the cache cannot deliver just now.
	ErrCold = errors.New("cannot read from the bucket")
	// ErrNotYet means that a replay node has not come as far as an offset.
	ErrNotYet = fmt.Errorf("%w: the offset is not there yet", ErrCold)

	errRefilling = fmt.Errorf("%w: the local log is taking its newest records from there", ErrCold)
	errBehind    = fmt.Errorf("%w: the local log ends before the bucket's, and waits for the bucket to go on from there", ErrCold)
)

// Log is one partition across all tiers.
type Log struct {
	store   *Store
	label   ingest.Label
	mirrors bool // a partition of the cluster that this node replays
	replica atomic.Pointer[replica]

	// found spares a fetch that asks again and again from reading the catalog each time.
	found atomic.Pointer[foundSegment]

	reshaping sync.Mutex

	// The store's syncMu guards these three.
	assumed meta.Partition // as it was when the replica was last given its role
	config  config.Topic
	removed bool

	// oldest is the first segment of the catalog as maintenance last saw it, after that many rewrites.
	oldest   meta.Segment
	rewrites int64
	cleaning cleaning
	// tidied says that no damaged copy is set aside any more.
	tidied bool
	// seen is the high watermark as maintenance last saw it.
	seen int64
	// queued is set while the log is with the upload workers, who own the two fields
	// after it, and while its local files are compacted.
	queued  atomic.Bool
	backoff backoff
	retryAt time.Time
}

// replica is the local part of a log, or the reason why there is none.
type replica struct {
	*ingest.Partition
	err error
}

// Hot returns the local replica, unless it is out of service.
func (l *Log) Hot() (*ingest.Partition, error) {
	r := l.replica.Load()
	if r.err != nil {
		return nil, r.err
	}
	return r.Partition, r.Err()
}

// Leading is Hot for a partition that this node must lead.
func (l *Log) Leading() (*ingest.Partition, error) {
	for synced := false; ; synced = true {
		p, err := l.State()
		if err != nil {
			return nil, err
		} else if p.Leader != l.store.Config.NodeID {
			return nil, ingest.ErrNotLeader
		}
		hot, err := l.Hot()
		if err == nil && hot.Leads(p.LeaderEpoch) {
			return hot, nil
		} else if synced {
			return nil, cmp.Or(err, ingest.ErrNotLeader)
		}
		l.store.Sync()
	}
}

// ID names the partition.
func (l *Log) ID() ingest.ID { return l.label.ID }

func (l *Log) String() string { return l.label.String() }

// State returns the partition's record in the metadata.
func (l *Log) State() (meta.Partition, error) {
	p, ok := l.store.Meta.View().Partition(l.label.Topic, l.label.Partition)
	if !ok {
		return p, controller.ErrUnknownTopic
	}
	return p, nil
}

// Bounds are the offsets that divide a log.
type Bounds struct {
	// Start is the first readable offset, and LocalStart the first that is read from local disk.
	Start, LocalStart int64
	// TieredEnd follows the last offset that was uploaded.
	TieredEnd int64
	// Stable is the last stable offset: every transaction before it has ended.
	Stable        int64
	HighWatermark int64
	End           int64
}

// Bounds returns the log's bounds and its local replica.
func (l *Log) Bounds() (Bounds, *ingest.Partition, error) {
	p, err := l.State()
	if err != nil {
		return Bounds{}, nil, err
	}
	hot, err := l.Hot()
	if err != nil {
		return Bounds{}, nil, err
	}
	// They only grow, so reading them in this order keeps them in order.
	b := Bounds{Start: p.Start, LocalStart: max(p.Start, p.Rewritten, localStart(hot)), TieredEnd: p.TieredEnd}
	b.HighWatermark, b.Stable = hot.Stable()
	b.Stable, b.End = max(b.Stable, b.Start), hot.End()
	return b, hot, nil
}

// Visible is the end of what a consumer may read.
func (b Bounds) Visible(committed bool) int64 {
	if committed {
		return b.Stable
	}
	return b.HighWatermark
}

func localStart(hot *ingest.Partition) int64 { return hot.Segments()[0].Info().Base }

// hotFrom is the first offset that is read from local disk. A rewrite in the
// bucket supersedes local copies at once, though they stay until it is published.
func (l *Log) hotFrom(hot *ingest.Partition) int64 {
	p, _ := l.State()
	return max(p.Rewritten, localStart(hot))
}

// findHot opens the local segment that holds offset, or fails with segment.ErrNotLocal.
func (l *Log) findHot(hot *ingest.Partition, offset int64) (*segment.View, error) {
	if p, _ := l.State(); offset < p.Rewritten {
		return nil, segment.ErrNotLocal
	}
	return hot.Find(offset)
}

// DeleteBefore moves the log's start forward to offset, in every tier.
func (l *Log) DeleteBefore(ctx context.Context, offset int64) error {
	bounds, hot, err := l.Bounds()
	if err != nil {
		return err
	}
	if offset < 0 || offset > bounds.HighWatermark {
		return fmt.Errorf("%w: cannot delete before %d in a log that ends at %d", ErrOutOfRange, offset, bounds.HighWatermark)
	}
	return l.store.Meta.Update(ctx, func(v *meta.View) (meta.Change, error) {
		return controller.AdvanceStart(v, l.leader(hot), offset, l.catalog(0))
	})
}

func (l *Log) leader(hot *ingest.Partition) controller.Leader {
	epoch, leading := hot.Term()
	if !leading {
		epoch = -1 // which every decision refuses
	}
	return controller.Leader{Topic: l.label.Topic, Partition: l.label.Partition, Epoch: epoch}
}

// catalog yields the segments in the bucket that end after offset.
func (l *Log) catalog(offset int64) iter.Seq2[meta.Segment, error] {
	return l.store.Meta.Segments(l.label.Topic, l.label.Partition, offset)
}

// foundSegment is an entry of the catalog, which holds while the metadata stays at an index.
type foundSegment struct {
	meta.Segment
	index uint64
}

// recentSegmentAt is segmentAt for a reader, who can do with what was true a moment ago.
func (l *Log) recentSegmentAt(offset int64) (meta.Segment, error) {
	index := l.store.Meta.View().Index
	if f := l.found.Load(); f != nil && f.index == index && f.Base <= offset && offset < f.End {
		return f.Segment, nil
	}
	segment, err := l.segmentAt(offset)
	if err == nil {
		l.found.Store(&foundSegment{segment, index})
	}
	return segment, err
}

// segmentAt returns the segment in the bucket that holds offset.
func (l *Log) segmentAt(offset int64) (meta.Segment, error) {
	for segment, err := range l.catalog(offset) {
		if err != nil || segment.Base <= offset {
			return segment, err
		}
		break
	}
	return meta.Segment{}, l.missing(offset)
}

// missing explains why an offset that was in range is in no tier.
func (l *Log) missing(offset int64) error {
	l.store.Meta.Watch() // a change that has reached the catalog is in the view after this
	if p, err := l.State(); err != nil {
		return err
	} else if offset < p.Start {
		return ErrOutOfRange
	}
	err := fmt.Errorf("%w: offset %d of %s is neither on disk nor in the catalog", ingest.ErrStorage, offset, l.label)
	l.store.warn.of(err, "a segment file is missing; restore it, or give it up with DeleteRecords")
	return err
}
