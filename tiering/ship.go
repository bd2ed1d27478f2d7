package tiering

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/ingest/segment"
	"firn/internal/clock"
	"firn/tiering/cut"
	"firn/tiering/keys"
	"firn/tiering/point"
)

const (
	// A tail is closed at tailBytes, and an extent at extentBytes.
	tailBytes, extentBytes = 128 << 20, 4 << 20
	// heavyBytes in a round fill a segment before its time is up. Such partitions get
	// tails of their own, which a trickling partition would keep alive for hours.
	heavyBytes = 1 << 20
	// stillBusy is how lately a segment must have grown to be waited for.
	stillBusy  = time.Second
	uploadPoll = 20 * time.Millisecond
)

// reflect returns once the partitions reflect the metadata with an index.
func (s *Store) reflect(ctx context.Context, index uint64) error {
	err := s.Meta.Await(ctx, index)
	s.Sync()
	return err
}

// note says how far a partition reaches. A replica that cannot tell what is committed answers with all that it has.
func (s *Store) note(q cut.Question) (n cut.Note, _ error) {
	l, err := s.Log(q.Topic, q.Partition)
	if err != nil {
		return n, err
	}
	hot, err := l.Hot()
	if err != nil {
		return n, err
	}
	settled := hot.Settled()
	if n.End, n.Stable = hot.Stable(); q.Whole || !settled {
		n.End = hot.End()
	}
	n.Epochs, n.Folder, n.Untiered = hot.Epochs().Between(q.Covered, n.End), hot.Folder(), !hot.Config().Tiered
	if epoch, _ := hot.Term(); epoch != q.Epoch {
		return n, errors.New("its leader is changing")
	}
	return n, nil
}

// parcel is an order on its way. Its mark is how far that has got.
type parcel struct {
	cut.Order
	mark  *point.Mark
	log   *Log
	hot   *ingest.Partition
	bytes int64 // at the start, roughly
	err   error
}

func (p *parcel) settled() bool { return p.err != nil || p.mark.End >= p.End }

// ship writes tails until every order is in the bucket, one way or another.
func (s *Store) ship(ctx context.Context, shipment cut.Shipment) (d cut.Delivery) {
	ctx, cancel := context.WithTimeout(ctx, shipment.Patience+s.Config.Bucket.UploadTimeout)
	defer cancel()
	select {
	case s.shipping <- struct{}{}:
		defer func() { <-s.shipping }()
	case <-ctx.Done():
		return cut.Delivery{Failure: ctx.Err().Error()}
	}
	d.Receipts = make([]point.Mark, len(shipment.Orders))
	parcels := make([]*parcel, len(shipment.Orders))
	var bytes int64
	for i, o := range shipment.Orders {
		d.Receipts[i].End = o.From
		parcels[i] = s.newParcel(o, &d.Receipts[i])
		bytes += parcels[i].bytes
	}
	if s.cramped(bytes) {
		return cut.Delivery{NoRoom: true}
	}
	err := s.shipParcels(ctx, shipment, slices.Clone(parcels), &d)
	for _, p := range parcels {
		if err == nil && p.err != nil {
			err = fmt.Errorf("partition %d of topic %s: %w", p.Partition, p.topicName(), p.err)
		}
	}
	if err != nil {
		d.Failure = fmt.Sprintf("broker %d cannot ship its records: %v", s.Config.NodeID, err)
	}
	return d
}

func (p *parcel) topicName() string {
	if p.log == nil {
		return p.Topic.String()
	}
	return p.log.label.TopicName
}

func (s *Store) newParcel(o cut.Order, mark *point.Mark) *parcel {
	p := &parcel{Order: o, mark: mark}
	if p.log, p.err = s.Log(o.Topic, o.Partition); p.err == nil {
		p.hot, p.err = p.log.Hot()
	}
	if p.err != nil {
		return p
	}
	if p.hot.Folder() != o.Folder {
		p.err = errors.New("its log has been cut since")
	}
	for _, local := range p.hot.Segments() {
		if info := local.Info(); info.End > o.From && info.Base < o.End {
			p.bytes += int64(float64(info.Size) * float64(min(info.End, o.End)-max(info.Base, o.From)) / float64(info.End-info.Base))
		}
	}
	return p
}

func (s *Store) shipParcels(ctx context.Context, shipment cut.Shipment, open []*parcel, d *cut.Delivery) error {
	if !s.hasClaim() {
		if err := s.lookForClaim(ctx); err != nil {
			return err
		}
	}
	for deadline := time.Now().Add(shipment.Patience); ; {
		var light, heavy []*parcel
		for _, p := range open {
			switch p.skipUploaded(); {
			case p.settled():
			case p.bytes < heavyBytes:
				light = append(light, p)
			case !p.worthAwaiting(time.Until(deadline)):
				heavy = append(heavy, p)
			}
		}
		if open = slices.DeleteFunc(open, (*parcel).settled); len(open) == 0 {
			return nil
		}
		if light == nil {
			light = heavy
		}
		if light == nil && !clock.Sleep(ctx, uploadPoll) {
			return ctx.Err()
		}
		if err := s.writeTail(ctx, shipment.Round, light, d); err != nil {
			return err
		}
	}
}

// skipUploaded moves past what has been deleted or uploaded since the metadata was
// pinned. A rewrite does not count: it may lack a record for the sake of one after the cut.
func (p *parcel) skipUploaded() {
	if p.settled() {
		return
	}
	state, err := p.log.State()
	if p.err = err; err != nil || state.Covered() <= p.mark.End {
		return
	}
	uploads, end := p.mark.Segments, p.TieredEnd
	if len(uploads) > 0 {
		end = uploads[len(uploads)-1].End
	}
	for s, err := range p.log.catalog(end) {
		if p.err = err; err != nil || end >= p.End {
			break
		}
		uploads, end = append(uploads, s), s.End
	}
	p.log.store.Meta.Watch() // a change that has reached the catalog is in the view after this
	if state, err = p.log.State(); cmp.Or(p.err, err) != nil {
		p.err = cmp.Or(p.err, err)
		return
	}
	if state.Rewritten <= p.TieredEnd {
		p.mark.Segments, p.mark.End = uploads, max(p.mark.End, end)
	}
	p.mark.Start, p.mark.End = state.Start, min(max(p.mark.End, state.Start), p.End)
}

// worthAwaiting reports whether the next records should be uploaded in their segment
// before time is up. That is how a very busy partition's bytes go up only once.
func (p *parcel) worthAwaiting(left time.Duration) bool {
	s, _, err := p.log.status()
	if err != nil || left <= 0 || !s.leading || !s.Tiered || s.Compact {
		return false
	}
	a := s.active()
	if p.mark.End < a.Base {
		_, due := s.nextUpload()
		return due
	}
	// Half the time is for filling the segment, and half for its upload.
	perMs := float64(a.Size) / float64(max(s.now-a.FirstAppend, 1))
	return s.now-a.LastAppend < stillBusy.Milliseconds() && perMs*float64(left.Milliseconds())/2 >= float64(s.SegmentBytes-a.Size)
}

// writeTail writes one object with the parcels' next records, as far as they fit.
func (s *Store) writeTail(ctx context.Context, round keys.Round, parcels []*parcel, d *cut.Delivery) error {
	var extents []point.Extent
	var data []io.ReaderAt
	var size int64
	reached := map[*parcel]int64{}
	for _, p := range parcels {
		for next := p.mark.End; next < p.End && size < tailBytes && p.err == nil; {
			view, err := p.hot.Find(next)
			if err != nil {
				// It may have been uploaded and released just now.
				before := p.mark.End
				if p.skipUploaded(); p.mark.End == before {
					p.err = err
				}
				break
			}
			defer view.Close()
			e, pos, err := extentOf(p.hot, view, p.ID, point.Range{From: next, End: p.End})
			if err != nil {
				p.err = p.log.hotError(p.hot, view, err)
				break
			}
			extents, data = append(extents, e), append(data, io.NewSectionReader(view.Run().File, pos, int64(e.Size)))
			next, reached[p], size = e.End, e.End, size+int64(e.Size)
		}
	}
	if len(extents) == 0 {
		return nil
	}
	tail, err := point.WriteTail(ctx, s.Bucket, round, extents, data)
	if err != nil {
		return err
	}
	d.Tails = append(d.Tails, tail)
	for p, end := range reached {
		p.mark.End = max(p.mark.End, end)
	}
	return nil
}

// extentOf verifies the first batches of a range, so that damage on local disk does not pass for a backup.
func extentOf(hot *ingest.Partition, view *segment.View, id ingest.ID, r point.Range) (e point.Extent, pos int64, _ error) {
	run := view.Run()
	pos, size, _, err := run.Cut(batch.Want{From: r.From, Until: r.End, MaxBytes: extentBytes, AtLeastOne: true})
	if err == nil {
		err = hot.Check(view, r.From, pos, size)
	}
	if err != nil {
		return e, 0, err
	}
	e = point.Extent{ID: id, Base: r.From, End: r.From, Size: uint32(size)}
	scanner := batch.NewScanner(run.File, pos, pos+size, batch.Stream)
	for scanner.Next() {
		b, err := scanner.Batch()
		if err == nil && (scanner.Pos() > pos || b.BaseOffset() > r.From) {
			err = b.Follows(e.End, view.Rewritten())
		}
		if err != nil {
			return e, 0, err
		}
		e.End, e.CRC = b.EndOffset(), batch.Checksum(e.CRC, b)
	}
	if e.End <= e.Base {
		return e, 0, cmp.Or(scanner.Err(), fmt.Errorf("%w: no batch lies between offsets %d and %d", batch.ErrCorrupt, r.From, r.End))
	}
	return e, pos, scanner.Err()
}
