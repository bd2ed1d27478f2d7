package ingest

import (
	"cmp"
	"context"
	"slices"

	"firn/ingest/batch"
	"firn/ingest/journal"
)

// progress is how far a log has come, from its end down to what is committed.
type progress struct {
	end    int64
	synced int64
	// mustSync follows the last batch that counts only once it is synced.
	mustSync int64
	// held is the end of what this replica vouches for.
	held int64
	// known is a high watermark that another node has reached.
	known     int64
	watermark int64
}

// HighWatermark is the end of the records that consumers may see: those that
// every in-sync replica has synced or, without sync.before.ack, written.
func (p *Partition) HighWatermark() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.watermark
}

// Watch sends to wake, without blocking, whenever the high watermark moves, the
// role changes or the partition goes out of service.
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

// Listen calls notify whenever there may be something to tell another replica.
// It runs under the partition's lock, so it must only take note.
func (p *Partition) Listen(key any, notify func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listeners[key] = notify
}

// Unlisten ends a Listen.
func (p *Partition) Unlisten(key any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.listeners, key)
}

// Await returns once the high watermark has reached offset. That holds even if
// another broker has come to lead: a log that loses records is closed and opened
// as a new Partition, so the offset still belongs to the same record.
func (p *Partition) Await(ctx context.Context, offset int64) error {
	if p.HighWatermark() >= offset {
		return nil
	}
	wake := make(chan struct{}, 1)
	p.Watch(wake)
	defer p.Unwatch(wake)
	for {
		err := cmp.Or(p.Err(), p.CanCommit())
		if p.HighWatermark() >= offset {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case <-wake:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// appended notes a batch that is in the log.
func (p *Partition) appended(end int64, mustSync bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.end = end; mustSync {
		p.mustSync = end
	}
	if p.advanceLocked(); p.leading {
		p.tellLocked()
	}
}

// advanceLocked draws the consequences of a change in the progress or the team.
func (p *Partition) advanceLocked() {
	held := max(p.held, p.synced)
	if p.synced >= p.mustSync {
		held = max(held, p.end)
	}
	committed := p.known
	// A log that is closed hears of no change in its team, so another may lead by now.
	if p.leading && !p.shortLocked() && p.log.Err() == nil {
		confirmed := held
		for _, f := range p.followers {
			if f.inSync || f.joining != "" {
				confirmed = min(confirmed, f.held)
			}
		}
		committed = max(committed, confirmed)
	}
	if held > p.held {
		if p.held = held; !p.leading {
			p.tellLocked()
		}
	}
	if committed = min(committed, held); committed > p.watermark {
		p.watermark = committed
		p.unsettled = slices.DeleteFunc(p.unsettled, func(u unsettled) bool { return u.end <= committed })
		if p.wakeLocked(); p.leading {
			p.tellLocked()
		}
	}
}

func (p *Partition) notifyLocked() {
	p.wakeLocked()
	p.tellLocked()
}

func (p *Partition) wakeLocked() {
	for wake := range p.watchers {
		signal(wake)
	}
}

func (p *Partition) tellLocked() {
	for _, notify := range p.listeners {
		notify()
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
			p.mu.Lock()
			defer p.mu.Unlock()
			p.synced = info.End
			p.advanceLocked()
		}
	}
	return w
}

func (s *journalSource) Fail(err error) { (*Partition)(s).fail(err) }
