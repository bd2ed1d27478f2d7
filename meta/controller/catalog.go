package controller

import (
	"iter"

	"github.com/google/uuid"

	"firn/meta"
)

// Leader is a partition's leader as it knows itself.
type Leader struct {
	Topic     uuid.UUID
	Partition int32
	Epoch     int32
}

func (l Leader) check(v *meta.View) (meta.Partition, error) {
	p, ok := v.Partition(l.Topic, l.Partition)
	if !ok {
		return p, refuse(ErrUnknownTopic, "the topic was deleted")
	}
	if p.LeaderEpoch != l.Epoch {
		return p, refuse(ErrStaleLeader, "leader epoch %d has been followed by %d", l.Epoch, p.LeaderEpoch)
	}
	return p, nil
}

// CommitSegment adds an upload to the catalog. This is the fence: whatever it
// refuses is an orphan in the bucket and nothing more. Began is the metadata's
// index when the upload began.
func CommitSegment(v *meta.View, l Leader, s meta.Segment, began uint64) (change meta.Change, err error) {
	p, err := l.check(v)
	if err != nil {
		return nil, err
	}
	// With nothing in the catalog, the first segment may reach back before the log's start.
	fits := s.Base == p.TieredEnd || p.TieredEnd <= p.Start && p.TieredEnd < s.Base && s.Base <= p.Start
	switch {
	case began < v.Cluster.UploadFence:
		return nil, refuse(ErrSegment, "the upload is past its deadline")
	case !fits || s.End <= max(s.Base, p.Start):
		return nil, refuse(ErrSegment, "offsets %d to %d do not continue a log that starts at %d and is uploaded to %d", s.Base, s.End, p.Start, p.TieredEnd)
	}
	s.After = v.Index
	p.TieredEnd, p.TieredEpoch, p.TieredBytes = s.End, s.LastEpoch, p.TieredBytes+s.Size
	change.PutSegment(l.Topic, l.Partition, s)
	change.PutPartition(l.Topic, l.Partition, p)
	return change, nil
}

// AdvanceStart moves a log's start forward and drops the segments that lie
// wholly before it. Catalog yields the partition's segments in order.
func AdvanceStart(v *meta.View, l Leader, start int64, catalog iter.Seq2[meta.Segment, error]) (change meta.Change, err error) {
	p, err := l.check(v)
	if err != nil || start <= p.Start {
		return nil, err
	}
	p.Start = start
	for s, err := range catalog {
		if err != nil {
			return nil, err
		}
		if s.End > start {
			break
		}
		p.TieredBytes -= s.Size
	}
	change.PutPartition(l.Topic, l.Partition, p)
	change.DropSegments(l.Topic, l.Partition, start)
	return change, nil
}

// FenceUploads bars from the catalog every upload that began at or before index.
func FenceUploads(v *meta.View, index uint64) (change meta.Change) {
	if cluster := v.Cluster; cluster.UploadFence <= index {
		cluster.UploadFence = index + 1
		change.PutCluster(cluster)
	}
	return change
}
