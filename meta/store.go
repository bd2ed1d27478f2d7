// Package meta holds what the cluster knows: brokers, topics, settings and the
// catalog of segments in the bucket. It is a key-value state machine under Raft,
// kept in Badger.
//
// Invariants:
//   - The Raft log and its snapshots are the truth. Badger is rebuilt from them if it is damaged.
//   - A change takes effect only on the very view that it was decided on.
//   - An error means unknown: the change may still take effect.
package meta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"path/filepath"

	"github.com/google/uuid"

	"firn/internal/vfs"
	"firn/meta/internal/kv"
	"firn/meta/quorum"
)

// ErrUnavailable means that the metadata cannot be read or changed just now.
var ErrUnavailable = errors.New("the cluster's metadata is unavailable")

// Options configure a Store. Badger and Raft always use the real disk.
type Options struct {
	Dir    string
	NodeID int32
	Log    *slog.Logger
}

// Store is this node's copy of the metadata.
type Store struct {
	dir     string
	machine *machine
	node    *quorum.Node
	turn    chan struct{} // held while deciding and proposing
}

// Open returns once the view holds every committed change.
func Open(ctx context.Context, o Options) (*Store, error) {
	s := &Store{dir: o.Dir, machine: &machine{logger: o.Log}, turn: make(chan struct{}, 1)}
	raftDir := filepath.Join(o.Dir, "raft")
	if err := vfs.MkdirAll(vfs.OS{}, raftDir); err != nil {
		return nil, err
	}
	if err := kv.CheckRoom(s.dir); err != nil {
		return nil, err
	}
	db, err := kv.Open(filepath.Join(o.Dir, "catalog"), true, o.Log, s.machine.load)
	if err != nil {
		return nil, err
	}
	s.node, err = quorum.Open(quorum.Options{Dir: raftDir, NodeID: o.NodeID, FSM: s.machine, Applied: s.machine.applied, Log: o.Log})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if err = (vfs.OS{}).SyncDir(raftDir); err == nil {
		err = s.lead(ctx, func() error { return nil })
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close stops Raft and closes the database.
func (s *Store) Close() error { return errors.Join(s.node.Close(), s.machine.db.Close()) }

// View returns the current metadata.
func (s *Store) View() *View { return s.machine.view.Load() }

// Watch returns the current metadata, and a channel that is closed when it is outdated.
func (s *Store) Watch() (*View, <-chan struct{}) {
	s.machine.mu.Lock()
	defer s.machine.mu.Unlock()
	return s.View(), s.machine.changed
}

// Update commits the change that decide derives from the latest view. Decisions
// take turns, so the catalog too stands still while decide runs.
func (s *Store) Update(ctx context.Context, decide func(*View) (Change, error)) error {
	return s.lead(ctx, func() error {
		v := s.View()
		change, err := decide(v)
		if err != nil || len(change) == 0 {
			return err
		}
		return s.propose(command{After: v.Index, Change: change})
	})
}

func (s *Store) lead(ctx context.Context, act func() error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err := s.node.Lead(ctx)
	if err == nil {
		s.machine.mu.Lock()
		err = s.machine.failure
		s.machine.mu.Unlock()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return act()
}

func (s *Store) propose(c command) error {
	err := kv.CheckRoom(s.dir)
	if err == nil {
		var answer any
		if answer, err = s.node.Propose(commandFormat().WrapJSON(c)); answer != nil {
			err = answer.(error)
		}
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return nil
}

// Segments yields, in order, a partition's segments that end after offset.
func (s *Store) Segments(topic uuid.UUID, partition int32, offset int64) iter.Seq2[Segment, error] {
	return func(yield func(Segment, error) bool) {
		txn := s.machine.db.NewTransaction(false)
		defer txn.Discard()
		for pair, err := range kv.Scan(txn, segmentPrefix(topic, partition), segmentKey(topic, partition, offset+1)) {
			var segment Segment
			if err == nil {
				err = json.Unmarshal(pair.Value, &segment)
			}
			if err != nil {
				err = fmt.Errorf("%w: reading the catalog: %w", ErrUnavailable, err)
			}
			if !yield(segment, err) || err != nil {
				return
			}
		}
	}
}
