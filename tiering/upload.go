package tiering

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/ingest/segment"
	"firn/meta"
	"firn/meta/controller"
	"firn/tiering/bucket"
	"firn/tiering/keys"
)

var errPut = errors.New("writing to the bucket")

// queue hands the log to the upload workers, unless they have it or it must wait.
func (l *Log) queue() {
	if !l.queued.CompareAndSwap(false, true) {
		return
	}
	if time.Now().After(l.retryAt) {
		select {
		case l.store.uploads <- l:
			return
		default:
		}
	}
	l.queued.Store(false)
}

func (s *Store) runUploads(ctx context.Context) {
	for {
		var l *Log
		select {
		case <-ctx.Done():
			return
		case l = <-s.uploads:
		}
		commit, err := l.upload(ctx)
		if commit == nil {
			l.endUpload(err)
		} else {
			select {
			case s.uploaded <- proposal{commit, l.endUpload}:
			case <-ctx.Done():
			}
		}
		if errors.Is(err, errPut) {
			// Each attempt reads a whole segment first, so wait until the bucket answers.
			s.retry(ctx, "uploads wait for the bucket", s.checkClaim)
		}
	}
}

func (l *Log) endUpload(err error) {
	if err == nil {
		l.backoff = backoff{}
	} else {
		l.retryAt = time.Now().Add(l.backoff.next())
		l.report(err, "an upload failed and will be tried again")
	}
	l.queued.Store(false)
	l.store.askForMaintenance()
}

// upload writes the log's next sealed segment to the bucket, if it has one, and returns what adds it to the catalog.
func (l *Log) upload(ctx context.Context) (decision, error) {
	ctx, cancel := context.WithTimeout(ctx, l.store.Config.Bucket.UploadTimeout)
	defer cancel()
	began := l.store.Meta.View()
	s, hot, err := l.status()
	if errors.Is(err, errBehind) {
		return nil, l.catchUp(ctx)
	} else if err != nil {
		return nil, err
	}
	next, ok := s.nextUpload()
	if !ok {
		return nil, nil
	}
	if next.Base > s.Covered() {
		return nil, l.missing(s.Covered())
	}
	leader := l.leader(hot)
	view, err := hot.Find(next.Base)
	if errors.Is(err, segment.ErrNotLocal) {
		return nil, nil // it has just expired
	} else if err != nil {
		return nil, err
	}
	defer view.Close()

	body, index, err := l.prepare(hot, view, max(view.Base, s.TieredEnd))
	if err != nil {
		return nil, l.hotError(hot, view, err)
	}
	entry, err := l.put(ctx, began, body, index)
	if err != nil {
		return nil, err
	}
	entry.FirstAppend, entry.LastAppend = view.FirstAppend, view.LastAppend
	entry.LastEpoch = -1
	if _, last, err := view.Run().Locate(view.End - 1); err == nil && last.Count() > 0 {
		entry.LastEpoch = last.LeaderEpoch()
	}
	beganAt := began.Index // so that the view can be freed
	return func(v *meta.View) (meta.Change, error) {
		if p, ok := v.Partition(leader.Topic, leader.Partition); ok && entry.End <= p.Start {
			return nil, nil // it expired on the way
		}
		return controller.CommitSegment(v, leader, entry, beganAt)
	}, nil
}

// put writes a segment's two objects under a new name, and returns its entry for the catalog.
func (l *Log) put(ctx context.Context, began *meta.View, body bucket.Body, x *index) (meta.Segment, error) {
	encoded, err := x.encode()
	if err != nil {
		return meta.Segment{}, err
	}
	entry := meta.Segment{
		Base: x.Base, End: x.End, Size: x.Size, MaxTime: x.MaxTime,
		Object: keys.NewSegment(began, l.label, x.Base), IndexSize: int64(len(encoded)), IndexCRC: batch.Checksum(0, encoded),
	}
	if err = l.store.Bucket.Put(ctx, entry.Object+keys.ExtLog, body); err == nil {
		err = l.store.Bucket.Put(ctx, entry.Object+keys.ExtIndex, bucket.Bytes(encoded))
	}
	if err != nil {
		return entry, fmt.Errorf("%w: %w", errPut, err)
	}
	return entry, nil
}

// prepare returns a sealed segment from an offset on, with its index. Replicas
// roll at different offsets, so the catalog may end inside a local segment.
func (l *Log) prepare(hot *ingest.Partition, view *segment.View, from int64) (body bucket.Body, x *index, err error) {
	run := view.Run()
	pos, err := checkedFrom(hot, view, from)
	if err != nil {
		return body, nil, err
	}
	body = bucket.Body{ReaderAt: io.NewSectionReader(run.File, pos, run.Size-pos), Size: run.Size - pos}
	if pos == 0 {
		body.Path = view.Path()
	}
	if x, err = l.buildIndex(body, from, view.End, view.Rewritten()); err != nil {
		return body, nil, err
	}
	x.aborts = view.Aborts(x.Base, x.End)
	x.State, err = view.Closing()
	return body, x, err
}
