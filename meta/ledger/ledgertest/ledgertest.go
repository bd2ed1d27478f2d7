// Package ledgertest gives a coordinator's tests an internal topic in memory.
package ledgertest

import (
	"context"
	"slices"
	"sync"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"firn/meta/ledger"
)

// Topic has one partition, which this node leads. It is its own ledger.Log.
type Topic struct {
	id uuid.UUID

	mu        sync.Mutex
	changed   chan struct{}
	entries   []ledger.Entry
	epochs    []int32 // by offset
	epoch     int32
	committed int64
	horizon   int64
	held      bool
	failure   error
}

// NewTopic returns an empty topic whose appends are committed at once.
func NewTopic() *Topic { return &Topic{id: uuid.New(), changed: make(chan struct{})} }

func (t *Topic) edit(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	if !t.held {
		t.committed = int64(len(t.epochs))
	}
	close(t.changed)
	t.changed = make(chan struct{})
}

// Hold keeps later appends uncommitted, until it is called with false.
func (t *Topic) Hold(held bool) { t.edit(func() { t.held = held }) }

// Fail makes appends fail, until it is called with nil.
func (t *Topic) Fail(err error) { t.edit(func() { t.failure = err }) }

// Elect begins a leader epoch in a log that has lost all from an offset on.
func (t *Topic) Elect(keep int64) {
	t.edit(func() {
		t.epochs, t.epoch, t.held = t.epochs[:min(keep, int64(len(t.epochs)))], t.epoch+1, false
		t.entries = slices.DeleteFunc(t.entries, func(e ledger.Entry) bool { return e.Offset >= keep })
	})
}

// Compact removes entries, and moves the horizon past them.
func (t *Topic) Compact(remove func(ledger.Entry) bool) {
	t.edit(func() {
		t.entries = slices.DeleteFunc(t.entries, func(e ledger.Entry) bool {
			if remove(e) {
				t.horizon = max(t.horizon, e.Offset+1)
			}
			return remove(e)
		})
	})
}

// End writes a producer's marker.
func (t *Topic) End(producer int64, commit bool) {
	t.edit(func() { t.add(ledger.Entry{Producer: producer, Marker: true, Commit: commit}) })
}

// Entries returns the whole log.
func (t *Topic) Entries() []ledger.Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.entries)
}

func (t *Topic) add(e ledger.Entry) {
	e.Offset = int64(len(t.epochs))
	t.entries, t.epochs = append(t.entries, e), append(t.epochs, t.epoch)
}

func (t *Topic) Name() string { return "test" }

func (t *Topic) Isolated() bool { return false }

func (t *Topic) CatchUp(context.Context) error { return nil }

func (t *Topic) Watch() (uuid.UUID, []ledger.Placement, <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.id, []ledger.Placement{{Log: t, Epoch: t.epoch}}, t.changed
}

func (t *Topic) Status() (ledger.Status, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return ledger.Status{HighWatermark: t.committed, End: int64(len(t.epochs)), Horizon: t.horizon}, nil
}

func (t *Topic) EpochAt(offset int64) int32 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if offset < 0 || offset >= int64(len(t.epochs)) {
		return t.epoch
	}
	return t.epochs[offset]
}

func (t *Topic) Read(_ context.Context, from int64, visit func(ledger.Entry)) (int64, error) {
	const atOnce = 1000
	t.mu.Lock()
	defer t.mu.Unlock()
	next := min(from+atOnce, t.committed)
	for _, e := range t.entries {
		if e.Offset >= from && e.Offset < next {
			visit(e)
		}
	}
	return next, nil
}

func (t *Topic) Await(ctx context.Context, offset int64) error {
	for {
		t.mu.Lock()
		committed, changed := t.committed, t.changed
		t.mu.Unlock()
		if committed >= offset {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *Topic) Append(epoch int32, records []ledger.Record) (int64, error) {
	return t.append(epoch, ledger.NoProducer, records)
}

func (t *Topic) Enlist(_ context.Context, epoch int32, in ledger.Transaction) (ledger.Appender, error) {
	return func(records ...ledger.Record) (int64, error) { return t.append(epoch, in.Producer, records) }, nil
}

func (t *Topic) append(epoch int32, producer int64, records []ledger.Record) (end int64, err error) {
	t.edit(func() {
		if err = t.failure; epoch != t.epoch {
			err = kerr.NotCoordinator
		}
		if err != nil {
			return
		}
		for _, r := range records {
			t.add(ledger.Entry{Record: r, Producer: producer})
		}
		end = int64(len(t.epochs))
	})
	return end, err
}
