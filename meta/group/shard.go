package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"firn/meta/ledger"
)

const (
	// keepActive is how long a group without members stays in memory after its last use,
	// unless half of the memory for groups is taken.
	keepActive = 30 * time.Second
	retryPause = time.Second
	// batchBytes is where a run of records is cut into batches, at half the usual max.message.bytes.
	batchBytes = 512 << 10
)

// shard coordinates the groups of one partition of the log.
type shard struct {
	*Coordinator
	log *ledger.Shard
	// stored and resident are its parts of the coordinator's groups and memory.
	stored, resident *ledger.Share
	// These are of the topics before the first request, which may come earlier than Run.
	firstOutdated  <-chan struct{}
	firstDeletions int

	mu sync.Mutex
	// active holds the groups that have members or were used lately. The rest are only in the ledger.
	active map[string]*entry
	// ringing counts the alarms that are being handled.
	ringing sync.WaitGroup
}

// entry is an active group.
type entry struct {
	users int // under the shard's mu

	mu     sync.Mutex
	loaded bool
	group  group
	end    int64 // the offset after the last record of its state
	used   time.Time
	exists bool // in the log
	bytes  int  // as charged
	// The alarm is set for due. An entry without one goes when its last user leaves.
	alarm *time.Timer
	due   time.Time
}

// turn is the hold on a group for one step. Work that must read or append in the
// middle of its decision does so through this.
type turn struct {
	step
	*shard
	entry *entry
	// failure is why the group's memory no longer matches the log.
	failure error
}

func newShard(c *Coordinator, log *ledger.Shard) *shard {
	_, outdated := c.Watch()
	return &shard{
		Coordinator: c, log: log, active: map[string]*entry{}, firstOutdated: outdated, firstDeletions: c.currentTopics().deletions,
		stored: log.Share(&c.groups, kindPrefix(kindClassic), kindPrefix(kindEpoch)), resident: log.Share(&c.memory),
	}
}

// change makes a decision, and returns once the state on which it ended is committed.
func (s *shard) change(ctx context.Context, id string, decide decision) error {
	return s.work(ctx, id, func(t *turn) error { return decide(&t.step) })
}

// work is change for a decision that needs the log.
func (s *shard) work(ctx context.Context, id string, use func(*turn) error) error {
	end, err := s.with(ctx, id, use)
	return s.await(ctx, end, err)
}

// await returns an outcome once it may be told. A refusal too can rest on records that are not yet safe.
func (s *shard) await(ctx context.Context, end int64, outcome error) error {
	if err := s.log.Await(ctx, end); err != nil {
		return err
	}
	if errors.Is(outcome, kerr.FencedInstanceID) { // the one refusal that ends a consumer
		return cmp.Or(s.log.Confirm(ctx), outcome)
	}
	return outcome
}

// with calls use while it holds a group, and carries out the step. It returns the offset to wait for.
func (s *shard) with(ctx context.Context, id string, use func(*turn) error) (end int64, err error) {
	e := s.enter(id)
	defer s.leave(id, e)
	e.mu.Lock()
	defer e.mu.Unlock()

	t := &turn{step: step{id: id, now: time.Now(), config: &s.Config, group: e.group}, shard: s, entry: e}
	t.room = t
	defer t.finish()
	if !e.loaded {
		if t.failure = t.load(ctx); t.failure != nil {
			return 0, t.failure
		}
	}
	t.topics = s.currentTopics()
	if err = use(t); t.flush() != nil {
		return 0, t.failure
	}
	return e.end, err
}

func (s *shard) enter(id string) *entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.active[id]
	if e == nil {
		e = &entry{}
		s.active[id] = e
	}
	e.users++
	return e
}

func (s *shard) leave(id string, e *entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// With no user left, nobody can hold the entry's lock.
	if e.users--; e.users == 0 && e.due.IsZero() {
		delete(s.active, id)
	}
}

func (t *turn) load(ctx context.Context) error {
	return t.log.Read(ctx, func(snapshot *ledger.Snapshot) (err error) {
		t.now = time.Now() // the wait is not the members' fault
		t.group, err = restore(&t.step, snapshot)
		t.entry.exists, t.resized = t.group != nil, true
		return err
	})
}

// flush appends the step's records so far.
func (t *turn) flush() error {
	for len(t.records) > 0 && t.failure == nil {
		count, size := 0, 0
		for ; count < len(t.records) && size < batchBytes; count++ {
			size += len(t.records[count].Key) + len(t.records[count].Value)
		}
		t.failure = t.append(t.records[:count])
		t.records, t.entry.used = t.records[count:], t.now
	}
	return t.failure
}

// append writes records in one batch if they fit. Otherwise a crash may leave only
// the first of them, so decisions write in an order in which that does no harm.
func (t *turn) append(records []ledger.Record) error {
	end, err := t.log.Append(records...)
	switch half := len(records) / 2; {
	case err == nil:
		t.entry.end = end
		t.tally(records)
	case !errors.Is(err, kerr.MessageTooLarge):
	case half == 0:
		t.warn("a group's state does not fit a record; raise max.message.bytes of __consumer_offsets", "group", t.id, "err", err)
		err = fmt.Errorf("%w: the group's state does not fit a record", kerr.UnknownServerError)
	default:
		if err = t.append(records[:half]); err == nil {
			err = t.append(records[half:])
		}
	}
	return err
}

// finish releases the step's replies, and decides when the group is looked at next.
func (t *turn) finish() {
	e := t.entry
	if t.failure != nil && t.group != nil {
		t.group.abandon(&t.step, t.failure)
	}
	for _, a := range t.answers {
		if a.end = e.end; t.failure != nil {
			a.reply = reply{err: t.failure}
		}
		a.to <- a.reply
	}
	if e.group, e.loaded = t.group, true; t.resized && t.group != nil {
		t.charge(e, t.group.bytes())
	}
	switch {
	case t.log.Context.Err() != nil:
		t.forget(e)
	case t.failure != nil: // the log may have members that nobody else would time out
		t.forget(e)
		t.setAlarm(t.now.Add(retryPause))
	case t.group == nil || t.group.idle() && (t.now.Sub(e.used) >= keepActive || t.resized && !t.resident.Fits(t.Config.MemoryBytes/2)):
		t.forget(e)
	default:
		t.wakeBy(t.now.Add(keepActive))
		t.setAlarm(t.wake)
	}
}

func (s *shard) forget(e *entry) {
	s.charge(e, 0)
	if e.alarm != nil {
		e.alarm.Stop()
	}
	e.group, e.loaded, e.due = nil, false, time.Time{}
}

// setAlarm never puts an alarm off, since a step does not look at every deadline.
func (t *turn) setAlarm(due time.Time) {
	e, s, id := t.entry, t.shard, t.id
	switch {
	case e.alarm == nil:
		e.alarm = time.AfterFunc(time.Until(due), func() { s.ring(id) })
	case e.due.IsZero() || due.Before(e.due):
		e.alarm.Reset(time.Until(due))
	default:
		return
	}
	e.due = due
}

func (s *shard) ring(id string) {
	s.mu.Lock()
	if s.log.Context.Err() != nil {
		s.mu.Unlock()
		return
	}
	s.ringing.Add(1)
	s.mu.Unlock()
	defer s.ringing.Done()
	if err := s.wakeUp(id); err != nil && s.log.Context.Err() == nil {
		s.warn("cannot check a group's timeouts; trying again", "group", id, "err", err)
	}
}

// wakeUp looks at all of a group's deadlines.
func (s *shard) wakeUp(id string) error {
	_, err := s.with(s.log.Context, id, func(t *turn) error {
		if t.entry.due = (time.Time{}); t.group != nil {
			t.group.expire(&t.step)
			t.resized = true
		}
		return nil
	})
	return err
}

// restore returns a stored group, or nil. Its members' sessions start afresh.
func restore(st *step, snapshot *ledger.Snapshot) (group, error) {
	if g, err := readClassic(st.id, snapshot); err != nil {
		return nil, err
	} else if g != nil {
		g.resume(st)
		return g, nil
	}
	g, err := readConsumer(st.id, snapshot)
	if err != nil || g == nil {
		return nil, err
	}
	g.resume(st)
	return g, nil
}
