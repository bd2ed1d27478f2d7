package controller

import (
	"iter"

	"firn/meta"
)

// ReplaceSegments swaps neighbours in the catalog for the one segment that
// compaction made of them, behind the same fence as CommitSegment. Old names
// their objects, and catalog yields the segments that end after s.Base.
func ReplaceSegments(v *meta.View, l Leader, old []string, s meta.Segment, began uint64, catalog iter.Seq2[meta.Segment, error]) (meta.Change, error) {
	p, err := l.check(v)
	if err != nil {
		return nil, err
	}
	if began < v.Cluster.UploadFence {
		return nil, refuse(ErrSegment, "the rewrite is past its deadline")
	}
	var change meta.Change
	s.After = v.Index
	change.PutSegment(l.Topic, l.Partition, s) // first, so that no part of the change leaves a hole
	end := s.Base
	for found, err := range catalog {
		if err != nil {
			return nil, err
		}
		if len(old) == 0 || found.Object != old[0] || found.Base != end || found.End <= p.Start {
			break
		}
		old, end, p.TieredBytes = old[1:], found.End, p.TieredBytes-found.Size
		if end != s.End {
			change.DropSegment(l.Topic, l.Partition, end)
		}
	}
	if len(old) > 0 || end != s.End {
		return nil, refuse(ErrSegment, "the segments for offsets %d to %d have changed since they were read", s.Base, s.End)
	}
	p.TieredBytes, p.Rewritten, p.Rewrites = p.TieredBytes+s.Size, max(p.Rewritten, s.End), p.Rewrites+1
	change.PutPartition(l.Topic, l.Partition, p)
	return change, nil
}

// RaiseHorizon announces that tombstones and markers before offset are about to go.
func RaiseHorizon(v *meta.View, l Leader, offset int64) (change meta.Change, err error) {
	p, err := l.check(v)
	if err == nil && offset > p.Horizon {
		p.Horizon = offset
		change.PutPartition(l.Topic, l.Partition, p)
	}
	return change, err
}

// RecordCompaction stores the progress of a pass.
func RecordCompaction(v *meta.View, l Leader, progress meta.Compaction) (change meta.Change, err error) {
	p, err := l.check(v)
	if err == nil {
		p.Compaction = progress
		change.PutPartition(l.Topic, l.Partition, p)
	}
	return change, err
}
