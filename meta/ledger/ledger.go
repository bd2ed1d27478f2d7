package ledger

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"
	"unicode/utf16"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"firn/internal/clock"
)

const (
	// readyPatience is how long a request waits for a shard that is catching up.
	readyPatience = time.Second
	tidyInterval  = 10 * time.Minute

	// NotLeading is the epoch of a partition that another node leads.
	NotLeading = -1
)

// Placement is this node's part in a partition.
type Placement struct {
	// Log is nil if the node has no replica.
	Log   Log
	Epoch int32
}

// Topic is an internal topic as this node sees it.
type Topic interface {
	Name() string
	// Watch returns the topic's id and partitions, of which it has none before it is
	// created, and a channel that is closed when they may have changed.
	Watch() (id uuid.UUID, partitions []Placement, outdated <-chan struct{})
	// Isolated reports whether this node has been out of touch for so long that others will have taken over.
	Isolated() bool
	// CatchUp returns once Watch shows every change of leader that was made before the call.
	CatchUp(context.Context) error
}

// Role is a coordinator's state for one shard.
type Role interface {
	// Run does the background work, from when the shard can be read. It returns
	// once the shard's context has ended and all that it started has too.
	Run()
}

// Ledger follows an internal topic, and has a role for each partition that this node leads.
type Ledger[R Role] struct {
	db      *DB
	topic   Topic
	newRole func(*Shard) R

	running context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu       sync.Mutex
	outdated <-chan struct{}
	slots    []slot[R]
}

// slot is what runs for one partition.
type slot[R Role] struct {
	replica  *replica
	unfollow func() // returns once it has stopped
	led      *term[R]
}

type term[R Role] struct {
	shard  *Shard
	role   R
	ready  chan struct{}
	resign context.CancelFunc
}

// Start follows a topic until Close. NewRole must not block.
func Start[R Role](db *DB, topic Topic, newRole func(*Shard) R) *Ledger[R] {
	l := &Ledger[R]{db: db, topic: topic, newRole: newRole}
	l.running, l.stop = context.WithCancel(context.Background())
	l.workers.Go(func() {
		tidy := time.NewTicker(tidyInterval)
		defer tidy.Stop()
		for {
			l.mu.Lock()
			l.refresh()
			outdated := l.outdated
			l.mu.Unlock()
			select {
			case <-outdated:
			case <-tidy.C:
				db.tidy()
			case <-l.running.Done():
				return
			}
		}
	})
	return l
}

// Close ends every role and waits for it.
func (l *Ledger[R]) Close() {
	l.mu.Lock()
	l.stop()
	l.mu.Unlock()
	l.workers.Wait()
}

// refresh brings the slots in line with the topic, under mu.
func (l *Ledger[R]) refresh() {
	if l.running.Err() != nil || l.outdated != nil && !closed(l.outdated) {
		return
	}
	id, placements, outdated := l.topic.Watch()
	l.outdated = outdated
	l.slots = append(l.slots, make([]slot[R], max(len(placements)-len(l.slots), 0))...)
	for i, p := range placements {
		s := &l.slots[i]
		if s.led != nil && s.led.shard.Epoch != p.Epoch {
			s.led.resign()
			s.led = nil
		}
		if s.replica != nil && p.Log == nil {
			s.unfollow()
			s.replica = nil
		}
		if s.replica == nil && p.Log != nil {
			s.replica, s.unfollow = l.follow(id, i, p.Log)
		}
		if s.led == nil && p.Epoch != NotLeading {
			s.led = l.lead(&Shard{Partition: int32(i), Epoch: p.Epoch, replica: s.replica, catchUp: l.catchUp})
		}
	}
}

// catchUp ends every term that the cluster has ended.
func (l *Ledger[R]) catchUp(ctx context.Context) error {
	err := l.topic.CatchUp(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refresh()
	return err
}

func (l *Ledger[R]) follow(id uuid.UUID, partition int, log Log) (*replica, func()) {
	name := fmt.Sprint(l.topic.Name(), "-", partition)
	r := &replica{db: l.db, log: log, topic: id, name: name, prefix: name + "/", turn: make(chan struct{}, 1)}
	ctx, cancel := context.WithCancel(l.running)
	stopped := make(chan struct{})
	l.workers.Go(func() {
		defer close(stopped)
		r.follow(ctx)
	})
	return r, func() {
		cancel()
		<-stopped
	}
}

func (l *Ledger[R]) lead(shard *Shard) *term[R] {
	t := &term[R]{shard: shard, ready: make(chan struct{})}
	shard.Context, t.resign = context.WithCancel(l.running)
	t.role = l.newRole(shard)
	l.workers.Go(func() {
		// The snapshot is from before the role's first write, so nothing is counted twice.
		begin := func(snapshot *Snapshot) error {
			close(t.ready)
			for _, share := range shard.uncounted {
				share.count(snapshot)
			}
			return nil
		}
		for shard.Read(shard.Context, begin) != nil {
			if !clock.Sleep(shard.Context, applyPause) {
				return
			}
		}
		t.role.Run()
	})
	return t
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// PartitionOf returns the partition of a group or transactional id. Tools compute
// it too, so it is Kafka's function: Java's hash of the string.
func PartitionOf(key string, partitions int) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(key)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % int32(partitions)
}

// For returns the role that serves a group or transactional id.
func (l *Ledger[R]) For(ctx context.Context, key string) (role R, err error) {
	var t *term[R]
	l.mu.Lock()
	if l.refresh(); len(l.slots) > 0 {
		t = l.slots[PartitionOf(key, len(l.slots))].led
	}
	l.mu.Unlock()
	if t == nil || l.topic.Isolated() {
		return role, kerr.NotCoordinator
	}
	return t.role, t.await(ctx)
}

// All returns every role of this node, once all are ready.
func (l *Ledger[R]) All(ctx context.Context) (roles []R, err error) {
	var terms []*term[R]
	l.mu.Lock()
	l.refresh()
	for _, s := range l.slots {
		if s.led != nil {
			terms = append(terms, s.led)
		}
	}
	l.mu.Unlock()
	for _, t := range terms {
		if t.await(ctx) != nil {
			return nil, kerr.CoordinatorLoadInProgress
		}
		roles = append(roles, t.role)
	}
	return roles, nil
}

func (t *term[R]) await(ctx context.Context) error {
	if !closed(t.ready) {
		select {
		case <-t.ready:
		case <-t.shard.Context.Done():
		case <-ctx.Done():
		case <-time.After(readyPatience):
		}
	}
	switch {
	case t.shard.Context.Err() != nil:
		return kerr.NotCoordinator
	case !closed(t.ready):
		return kerr.CoordinatorLoadInProgress
	}
	return nil
}
