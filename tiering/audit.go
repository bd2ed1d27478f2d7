package tiering

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"firn/cache"
	"firn/ingest"
	"firn/ingest/batch"
	"firn/ingest/segment"
	"firn/internal/clock"
	"firn/internal/peer"
	"firn/meta"
	"firn/tiering/bucket"
	"firn/tiering/cut"
	"firn/tiering/keys"
	"firn/tiering/point"
)

// How damage in the bucket is undone. An object is read back by a replica that still has
// its records, and stored again with the very same bytes, so nothing that refers to it changes.

// suspectPause keeps a consumer that retries from starting one audit after another.
const suspectPause = time.Second

// auditRequest asks a replica to check the objects of some offsets, as far as it has them on disk.
type auditRequest struct {
	ingest.ID
	point.Range
}

// The answer is the offset from which it has done so.
const callAudit peer.Method[auditRequest, int64] = "tiering.audit"

// everyAudit begins at a random moment, so that frequent restarts neither prevent nor multiply audits.
func (s *Store) everyAudit(ctx context.Context, audit func(context.Context) error) {
	interval := s.Config.Bucket.AuditInterval
	for pause := rand.N(interval + 1); interval > 0 && clock.Sleep(ctx, pause); pause = interval {
		s.warn.of(audit(ctx), "cannot finish an audit of the bucket")
	}
}

func (s *Store) runAudits(ctx context.Context) {
	s.everyAudit(ctx, func(ctx context.Context) (err error) {
		for _, l := range s.All() {
			if p, _ := l.State(); p.Leader == s.Config.NodeID {
				err = errors.Join(err, s.audit(ctx, auditRequest{l.ID(), point.Range{From: p.Start, End: p.TieredEnd}}))
			}
		}
		return err
	})
}

// suspect has a segment audited if a failed read may be its objects' fault.
func (s *Store) suspect(entry meta.Segment, err error) {
	name, ok := keys.ParseSegment(entry.Object + keys.ExtLog)
	signs := []error{bucket.ErrNotFound, cache.ErrChecksum, io.ErrUnexpectedEOF, batch.ErrCorrupt}
	if ok && slices.ContainsFunc(signs, func(sign error) bool { return errors.Is(err, sign) }) {
		select {
		case s.suspects <- auditRequest{name.ID, point.Range{From: entry.Base, End: entry.End}}:
		default:
		}
	}
}

func (s *Store) followSuspects(ctx context.Context) {
	for clock.Sleep(ctx, suspectPause) {
		select {
		case req := <-s.suspects:
			s.warn.of(s.audit(ctx, req), "cannot check an object that a read has failed on")
		case <-ctx.Done():
		}
	}
}

// audit leaves to each further replica what the ones before no longer have.
func (s *Store) audit(ctx context.Context, req auditRequest) (failure error) {
	v := s.Meta.View()
	p, _ := v.Partition(req.Topic, req.Partition)
	for _, id := range p.ISR {
		if req.From >= req.End {
			break
		}
		// Each object may take as long as its upload, and a replica has few that are large.
		call, cancel := context.WithTimeout(ctx, max(s.Config.Bucket.AuditInterval, s.Config.Bucket.UploadTimeout))
		from, err := callAudit.Call(call, s.Meta.Peers(), v.Brokers[id].Peer(), req)
		if cancel(); err == nil {
			req.End, failure = min(req.End, from), nil
		} else {
			failure = err
		}
	}
	return failure
}

func (s *Store) auditLocal(ctx context.Context, req auditRequest) (from int64, failure error) {
	l, err := s.Log(req.Topic, req.Partition)
	if err != nil {
		return 0, err
	}
	bounds, hot, err := l.Bounds()
	if err != nil {
		return 0, err
	}
	from = req.End
	for next := max(req.From, bounds.LocalStart); next < min(req.End, bounds.TieredEnd); {
		entry, err := l.segmentAt(next)
		if err != nil {
			return 0, err
		}
		if next = entry.End; entry.Base < localStart(hot) || entry.End > bounds.HighWatermark {
			continue
		}
		var loss error
		visitor := point.Visitor{Take: func(ingest.ID, []byte) {}, Lose: func(lost point.Loss) { loss = lost.Cause }}
		if err := ReadSegment(ctx, s.Bucket, l.ID(), entry, point.Range{From: entry.Base, End: entry.End}, visitor); err != nil {
			return 0, err
		}
		if from = min(from, entry.Base); loss == nil {
			continue
		}
		if err := l.uploadAgain(ctx, hot, entry); err != nil {
			failure = fmt.Errorf("%w, and cannot be uploaded again: %w", loss, err)
		} else {
			s.Logger.Warn("uploaded an object again", "partition", l.label, "cause", loss)
		}
	}
	return from, failure
}

var errOtherCopy = errors.New("this replica's copy does not give the same bytes")

// uploadAgain stores only what the catalog's checksum vouches for. The index has the producers
// as the uploader saw them, so any replica can make the .log again, and only that one the index.
func (l *Log) uploadAgain(ctx context.Context, hot *ingest.Partition, entry meta.Segment) error {
	ctx, cancel := context.WithTimeout(ctx, l.store.Config.Bucket.UploadTimeout)
	defer cancel()
	var views []*segment.View
	var parts []bucket.Body
	for next := entry.Base; next < entry.End; { // replicas roll at different offsets
		view, err := hot.Find(next)
		if err != nil {
			return err
		}
		defer view.Close()
		pos, size, _, err := view.Run().Cut(batch.Want{From: next, Until: entry.End, MaxBytes: view.Size})
		if err != nil {
			return l.hotError(hot, view, err)
		}
		next, views = view.End, append(views, view)
		parts = append(parts, bucket.Body{ReaderAt: io.NewSectionReader(view.Run().File, pos, size), Size: size})
	}
	body := bucket.Join(parts)
	own, err := l.buildIndex(body, entry.Base, entry.End, true)
	if err != nil {
		return err
	}
	stored, err := downloadIndex(ctx, l.store.Bucket, entry)
	if errors.Is(err, point.ErrDamaged) {
		stored, err = own, l.putIndexAgain(ctx, own, views, entry)
	}
	if err != nil {
		return err
	} else if own.Size != stored.Size || !slices.Equal(own.chunks, stored.chunks) {
		return errOtherCopy
	}
	return l.store.Bucket.Put(ctx, entry.Object+keys.ExtLog, body)
}

func (l *Log) putIndexAgain(ctx context.Context, x *index, views []*segment.View, entry meta.Segment) (err error) {
	x.aborts = views[0].Aborts(x.Base, x.End)
	if x.State, err = views[len(views)-1].Closing(); err != nil {
		return err
	}
	encoded, err := x.encode()
	if err != nil {
		return err
	} else if batch.Checksum(0, encoded) != entry.IndexCRC {
		return errOtherCopy
	}
	return l.store.Bucket.Put(ctx, entry.Object+keys.ExtIndex, bucket.Bytes(encoded))
}

// auditPoint has the metadata published afresh, and records shipped afresh, if a restore could not read them.
func (p *publisher) auditPoint(ctx context.Context, keeper *cut.Keeper) error {
	v := p.Meta.View()
	image, err := (&point.Metadata{Bucket: p.Bucket}).Newest(ctx, v.Cluster.Generation)
	if err == nil && image.Index < v.Published.Index {
		err = point.Missing("the latest publication")
	}
	if errors.Is(err, point.ErrDamaged) {
		p.Logger.Warn("publishing the metadata again", "cause", err)
		select {
		case p.renew <- struct{}{}:
		case <-ctx.Done():
		}
	} else if err != nil {
		return err
	}
	if p.Config.Bucket.MaxLag == 0 {
		return nil
	}
	names, err := point.List(ctx, p.Bucket)
	if err != nil {
		return err
	} else if len(names) < 2 { // the newest has a twin
		keeper.Renew(ctx, nil)
		return nil
	}
	latest, err := point.Read(ctx, p.Bucket, v.Cluster.ID, names[0])
	if errors.Is(err, point.ErrDamaged) {
		keeper.Renew(ctx, nil)
	}
	if err != nil {
		return err
	}
	from := map[ingest.ID]int64{}
	for t := range v.Topics() {
		for i, state := range t.Partitions {
			from[ingest.ID{Topic: t.ID, Partition: int32(i)}] = state.Covered()
		}
	}
	var lost []ingest.ID
	err = ReadRest(ctx, p.Bucket, latest, latest.Tails, from, point.Visitor{Take: func(ingest.ID, []byte) {}, Lose: func(loss point.Loss) {
		// Its tail may have been swept since, for good reason.
		if state, ok := p.Meta.View().Partition(loss.Topic, loss.Partition); ok && loss.End > state.Covered() {
			p.warn.of(loss.Cause, "shipping unsealed records again")
			lost = append(lost, loss.ID)
		}
	}})
	if len(lost) > 0 {
		keeper.Renew(ctx, lost)
	}
	return err
}
