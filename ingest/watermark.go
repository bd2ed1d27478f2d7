package ingest

import (
	"context"
	"slices"

	"firn/ingest/batch"
	"firn/ingest/journal"
)

// HighWatermark is the end of the records that consumers may see: those that
// every in-sync replica has synced or, without sync.before.ack, written.
func (p *Partition) HighWatermark() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.watermark
}

// Watch sends to wake, without blocking, whenever the high watermark moves or
// the partition goes out of service.
func (p *Partition) Watch(wake chan<- struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers[wake] = struct{}{}
}

// Unwatch ends a Watch.
func (p *Partition) Unwatch(wake chan<- struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.watchers, wake)
}

// Await returns once the high watermark has reached offset.
func (p *Partition) Await(ctx context.Context, offset int64) error {
	return p.await(ctx, func() bool { return p.watermark >= offset })
}

// await returns once a condition holds, which it checks under mu.
func (p *Partition) await(ctx context.Context, condition func() bool) error {
	holds := func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return condition()
	}
	if holds() {
		return nil
	}
	wake := make(chan struct{}, 1)
	p.Watch(wake)
	defer p.Unwatch(wake)
	for !holds() {
		if err := p.Err(); err != nil {
			return err
		}
		select {
		case <-wake:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (p *Partition) advance(watermark, synced int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if watermark > p.watermark || synced > p.synced {
		p.watermark, p.synced = max(p.watermark, watermark), max(p.synced, synced)
		p.unsettled = slices.DeleteFunc(p.unsettled, func(u unsettled) bool { return u.end <= p.watermark })
		p.notifyLocked()
	}
}

func (p *Partition) notifyLocked() {
	for wake := range p.watchers {
		signal(wake)
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// place is a point between two batches: in the segment at base, at byte pos and before offset.
type place struct{ base, pos, offset int64 }

// journalSource is a partition as the journal sees it.
type journalSource Partition

// Pending covers only the active segment: a roll has synced all before it.
func (s *journalSource) Pending() journal.Write {
	p := (*Partition)(s)
	active := p.log.Active()
	info := active.Info()
	if p.durable.base != info.Base {
		p.durable = place{base: info.Base, offset: info.Base}
	}
	w := journal.Write{
		Target:  journal.Target{Topic: p.id.Topic, Partition: p.id.Partition, Folder: p.nonce, Base: info.Base},
		Segment: active, From: p.durable.pos, To: info.Size,
		Intact: func(data []byte) bool { return batch.Intact(data, p.durable.offset) },
	}
	w.Done = func(err error) {
		if err != nil {
			p.fail(err)
		} else if p.log.Err() == nil {
			p.durable.pos, p.durable.offset = info.Size, info.End
			p.advance(info.End, info.End)
		}
	}
	return w
}

func (s *journalSource) Fail(err error) { (*Partition)(s).fail(err) }
