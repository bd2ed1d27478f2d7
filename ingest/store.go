// Package ingest is the hot tier: the partitions on local disk, with their high
// watermarks, leader epochs and producer state.
//
// Invariants:
//   - With sync.before.ack the high watermark covers only durable batches.
//   - A batch that is refused changes nothing in the log.
//   - A partition whose sync failed serves nothing until the broker restarts.
package ingest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"firn/ingest/batch"
	"firn/ingest/journal"
	"firn/ingest/segment"
	"firn/internal/telemetry"
	"firn/internal/vfs"
)

// Options configure a Store.
type Options struct {
	FS  vfs.FS
	Dir string
	// JournalBytes is the disk space of the journal.
	JournalBytes int64
	// Overdraft is how far markers and coordinators may write past the room that producers have.
	Overdraft int64
	// ProducerExpiry is how long a partition remembers a silent producer.
	ProducerExpiry time.Duration
	// MaxProducers is how many producers a partition remembers, or 0 for any number.
	MaxProducers int
	Log          *slog.Logger
	// Syncs times the rounds of syncs.
	Syncs telemetry.Timer
}

// Store holds the partitions of one data folder. Calls that name a partition
// must not run beside others for the same topic name and partition number.
type Store struct {
	opts    Options
	journal *journal.Journal
	decoder *batch.Decoder
	room    atomic.Int64
	sealed  chan struct{}
	// isolated is set while this node cannot know whether it still leads anything.
	isolated atomic.Bool
	caughtUp chan struct{}

	upkeepDue  chan struct{}
	stopUpkeep context.CancelFunc
	upkeep     sync.WaitGroup

	mu      sync.Mutex
	folders map[ID]folder
	open    map[ID]*Partition
}

// OpenStore finds the partitions in a data folder and replays the journal over them.
func OpenStore(o Options) (*Store, error) {
	s := &Store{
		opts: o, decoder: batch.NewDecoder(), open: map[ID]*Partition{},
		sealed: make(chan struct{}, 1), upkeepDue: make(chan struct{}, 1), caughtUp: make(chan struct{}, 1),
	}
	s.room.Store(math.MaxInt64)
	var err error
	if s.folders, err = findFolders(o.FS, o.Dir, o.Log); err != nil {
		return nil, err
	}
	s.journal, err = journal.Open(journal.Options{
		FS: o.FS, Dir: filepath.Join(o.Dir, "journal"), FileBytes: o.JournalBytes / 2, Log: o.Log, Syncs: o.Syncs,
		Locate: func(t journal.Target) (string, bool) {
			f, ok := s.folders[ID{t.Topic, t.Partition}]
			return segment.LogPath(s.dir(f.Label), t.Base), ok && f.Nonce == t.Folder
		},
	})
	if err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, s.stopUpkeep = context.WithCancel(context.Background())
	s.upkeep.Go(func() { s.runUpkeep(ctx) })
	return s, nil
}

// Decoder returns the decoder that all partitions share.
func (s *Store) Decoder() *batch.Decoder { return s.decoder }

// Sealed receives after an append has sealed a segment.
func (s *Store) Sealed() <-chan struct{} { return s.sealed }

// SetRoom sets how many more bytes producers may write.
func (s *Store) SetRoom(bytes int64) { s.room.Store(bytes) }

// TakeScratch takes room for a temporary file, and reports whether there was
// enough. It may use half the overdraft, since on a full disk a rewrite can be
// the only way to make room.
func (s *Store) TakeScratch(bytes int64) bool { return s.take(bytes, s.opts.Overdraft/2) }

// HasScratch reports whether TakeScratch would find enough.
func (s *Store) HasScratch(bytes int64) bool { return s.room.Load() >= bytes-s.opts.Overdraft/2 }

func (s *Store) takeRoom(bytes int64, kind priority) bool {
	if kind == essential {
		return s.take(bytes, s.opts.Overdraft)
	}
	return s.take(bytes, 0)
}

func (s *Store) take(bytes, overdraft int64) bool {
	if s.room.Add(-bytes) >= -overdraft {
		return true
	}
	s.room.Add(bytes)
	return false
}

// Stored lists the partitions that have a folder, open or not.
func (s *Store) Stored() []Label {
	s.mu.Lock()
	defer s.mu.Unlock()
	labels := make([]Label, 0, len(s.folders))
	for _, f := range s.folders {
		labels = append(labels, f.Label)
	}
	return labels
}

// Has reports whether a partition has a folder.
func (s *Store) Has(id ID) bool {
	_, stored, _ := s.lookUp(id)
	return stored
}

// Open recovers a partition, or creates it empty if it has no folder. A
// partition that is open already is returned as it is.
func (s *Store) Open(label Label) (*Partition, error) { return s.openAt(label, 0, nil) }

// Recreate replaces a partition with an empty one that goes on at offset, with
// the state that was saved there.
func (s *Store) Recreate(label Label, offset int64, state json.RawMessage) (*Partition, error) {
	if err := s.Remove(label.ID); err != nil {
		return nil, err
	}
	return s.openAt(label, offset, state)
}

func (s *Store) openAt(label Label, offset int64, saved json.RawMessage) (*Partition, error) {
	id, dir := label.ID, s.dir(label)
	f, stored, p := s.lookUp(id)
	if p != nil {
		return p, nil
	}
	if !stored {
		f = folder{label, rand.Uint64()}
		if err := createFolder(s.opts.FS, dir, f, offset, saved); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrStorage, err)
		}
		s.mu.Lock()
		s.folders[id] = f
		s.mu.Unlock()
	}
	p = &Partition{id: id, nonce: f.Nonce, store: s, logger: s.opts.Log.With("partition", label.String()), epoch: -1}
	p.watchers, p.listeners = map[chan<- struct{}]struct{}{}, map[any]func(){}
	p.state.maxProducers = s.opts.MaxProducers
	var err error
	if p.log, err = segment.Open(s.opts.FS, dir, &p.state, p.logger); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrStorage, err)
	}
	// All that recovery finds is durable. How much of it is committed shows with the role.
	active := p.log.Active().Info()
	p.durable, p.progress = place{active.Base, active.Size, active.End}, progress{end: active.End, synced: active.End, held: active.End}
	p.epochs, p.unsettled = p.state.Epochs, unsettledOf(p.state.Producers)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[id] = p
	return p, nil
}

func (s *Store) dir(label Label) string { return filepath.Join(s.opts.Dir, label.String()) }

func (s *Store) lookUp(id ID) (f folder, stored bool, open *Partition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f, stored = s.folders[id]
	return f, stored, s.open[id]
}

// Remove closes a partition and deletes its folder.
func (s *Store) Remove(id ID) error {
	trash := filepath.Join(s.opts.Dir, trashName, uuid.NewString())
	if err := s.remove(id, trash); err != nil {
		return err
	}
	if err := s.opts.FS.RemoveAll(trash); err != nil {
		return fmt.Errorf("%w: %w", ErrStorage, err)
	}
	return nil
}

// remove closes a partition and moves its folder away.
func (s *Store) remove(id ID, to string) error {
	f, stored, p := s.lookUp(id)
	if !stored {
		return nil
	}
	if p != nil {
		s.mu.Lock()
		delete(s.open, id)
		s.mu.Unlock()
		p.close()
	}
	// A new topic may take the name once it is free, and a second try must not remove that one.
	forget := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.folders, id)
	}
	if err := moveFolder(s.opts.FS, s.dir(f.Label), to, forget); err != nil {
		return fmt.Errorf("%w: %w", ErrStorage, err)
	}
	return nil
}

func (s *Store) partitions() []*Partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.open))
}

// Close syncs and checkpoints every partition, so that the next start reads no records.
func (s *Store) Close() error {
	s.stopUpkeep()
	s.upkeep.Wait()
	var checkpoints errgroup.Group
	checkpoints.SetLimit(parallelCheckpoints)
	for _, p := range s.partitions() {
		checkpoints.Go(p.checkpoint)
	}
	// The journal syncs through the partitions' files, so it closes first.
	err := errors.Join(checkpoints.Wait(), s.journal.Close())
	for _, p := range s.partitions() {
		p.close()
	}
	return err
}
