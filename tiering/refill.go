package tiering

import (
	"context"
	"errors"
	"slices"
	"time"

	"firn/ingest"
	"firn/internal/clock"
	"firn/meta"
	"firn/meta/controller"
	"firn/tiering/point"
)

// refilling returns the logs that this node leads, and that wait for the bucket's records.
func (s *Store) refilling() []*Log {
	s.Sync()
	return slices.DeleteFunc(s.All(), func(l *Log) bool { return l.mirrors || !errors.Is(l.replica.Load().err, errRefilling) })
}

// runRefills brings leaders that may lack records up to the latest restore point.
// That is how a restored cluster gets its unsealed records, and one that has lost a disk too.
func (s *Store) runRefills(ctx context.Context) {
	for wait := (backoff{}); ctx.Err() == nil; {
		_, outdated := s.Meta.Watch()
		began := time.Now()
		if logs := s.refilling(); len(logs) == 0 {
			wait = backoff{}
			select {
			case <-outdated:
			case <-time.After(s.Stretch(reopenInterval)):
			case <-ctx.Done():
			}
		} else if err := s.refill(ctx, logs); err != nil {
			s.warn.of(err, "a partition stays out of service until it has its newest records from the bucket; with unclean.leader.election.enable it goes on without damaged ones")
			clock.Sleep(ctx, wait.next()+time.Since(began))
		}
	}
}

func (s *Store) refill(ctx context.Context, logs []*Log) (err error) {
	p := &point.Point{}
	if v := s.Meta.View(); s.Config.Bucket.MaxLag > 0 && !s.Config.Bucket.ReadOnly && v.Published.Index > 0 || v.Cluster.Generation > 1 {
		if p, err = point.Latest(ctx, s.Bucket, v.Cluster); err != nil {
			return err
		}
	}
	fillings, failure := s.fill(ctx, p, logs, func(map[ingest.ID]int64) []point.Tail { return p.Tails })
	var done []controller.Leader
	for id, f := range fillings {
		if f.err == nil {
			done = append(done, controller.Leader{Topic: id.Topic, Partition: id.Partition, Epoch: f.state.LeaderEpoch})
		} else if failure == nil || errors.Is(failure, errMovedOn) {
			failure = f.err
		}
	}
	err = s.Meta.Update(ctx, func(v *meta.View) (meta.Change, error) { return controller.Refilled(v, done), nil })
	return errors.Join(failure, err)
}

// awaitRefills holds a start back a little, so that a small restore is served at once.
func (s *Store) awaitRefills(ctx context.Context) {
	for began := time.Now(); len(s.refilling()) > 0 && time.Since(began) < startPatience && clock.Sleep(ctx, uploadPoll); {
	}
}
