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
	"sync"

	"github.com/google/uuid"

	"firn/internal/peer"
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
	// Peers is nil for a node that talks to no other. Open starts it.
	Peers *peer.Network
	// InCluster means that other nodes may vote. Voters are their configured addresses.
	InCluster bool
	Voters    map[int32]string
}

// Store is this node's copy of the metadata.
type Store struct {
	dir        string
	machine    *machine
	node       *quorum.Node
	peers      *peer.Network
	introduced sync.Map // addresses by peer.ID, of nodes that have yet to register them

	deciding chan struct{} // held during an Update
	turn     turn
}

// Open starts this node's Raft. A lone node founds its group if need be, and
// Open returns once its view holds every committed change. The view of any other
// may be old until CatchUp has returned.
func Open(ctx context.Context, o Options) (*Store, error) {
	s := &Store{dir: o.Dir, machine: &machine{logger: o.Log}, peers: o.Peers, deciding: make(chan struct{}, 1), turn: turn{held: make(chan struct{}, 1)}}
	if s.peers == nil {
		s.peers = peer.New(peer.Options{Log: o.Log})
	}
	raftDir := raftFolder(o.Dir)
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
	s.node, err = quorum.Open(quorum.Options{
		Dir: raftDir, NodeID: o.NodeID, Lone: !o.InCluster, FSM: s.machine, Applied: s.machine.applied, Log: o.Log, Peers: s.peers,
		Verify: func(command []byte) error {
			_, err := commandFormat().Unwrap(command)
			return err
		},
		Addresses: func(id peer.ID) []string { return append(s.addresses(id), o.Voters[id.Node]) },
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	callTurn.Handle(s.peers, s.grantTurn)
	callLatest.Handle(s.peers, s.tellLatest)
	callAwait.Handle(s.peers, func(ctx context.Context, index uint64) (struct{}, error) { return struct{}{}, s.Await(ctx, index) })
	callPropose.Handle(s.peers, s.commit)
	if err = (vfs.OS{}).SyncDir(raftDir); err == nil && !o.InCluster {
		err = s.startAlone(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func raftFolder(dir string) string { return filepath.Join(dir, "raft") }

func (s *Store) startAlone(ctx context.Context) error {
	if !s.node.Founded() {
		if err := s.node.Found(); err != nil {
			return err
		}
	}
	for _, m := range s.node.Members() {
		if m.Voter != (m.ID == s.node.Self) {
			return fmt.Errorf("the data folder belongs to a cluster in which node %d has a say; set controller.quorum.voters as before", m.Node)
		}
	}
	if err := s.node.ElectAlone(); err != nil {
		return err
	}
	return s.CatchUp(ctx)
}

func (s *Store) addresses(id peer.ID) (known []string) {
	if address, ok := s.introduced.Load(id); ok {
		known = append(known, address.(string))
	}
	if b := s.View().Brokers[id.Node]; b.Directory == id.Directory {
		known = append(known, b.Address)
	}
	return known
}

// Introduce makes a node reachable before it has registered.
func (s *Store) Introduce(id peer.ID, address string) { s.introduced.Store(id, address) }

// Peers returns the way to other nodes.
func (s *Store) Peers() *peer.Network { return s.peers }

// Quorum returns this node's Raft.
func (s *Store) Quorum() *quorum.Node { return s.node }

// AwaitControl returns once this node is the Raft leader and its view is current.
// It controls the cluster while its quorum stays in that term.
func (s *Store) AwaitControl(ctx context.Context) (term uint64, err error) {
	for ctx.Err() == nil {
		changed := s.node.Changed()
		if term, leading := s.node.Term(); leading && s.node.Lead() == nil {
			return term, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return 0, ctx.Err()
}

// Close stops Raft and closes the database.
func (s *Store) Close() error { return errors.Join(s.node.Close(), s.machine.db.Close()) }

// Err returns why this node's view will never change again, or nil.
func (s *Store) Err() error { return s.machine.halted() }

// View returns the current metadata.
func (s *Store) View() *View { return s.machine.view.Load() }

// Watch returns the current metadata, and a channel that is closed when it is outdated.
func (s *Store) Watch() (*View, <-chan struct{}) {
	s.machine.mu.Lock()
	defer s.machine.mu.Unlock()
	return s.View(), s.machine.changed
}

// Segments yields, in order, a partition's segments that end after offset.
func (s *Store) Segments(topic uuid.UUID, partition int32, offset int64) iter.Seq2[Segment, error] {
	return func(yield func(Segment, error) bool) {
		txn, err := s.machine.read()
		if err != nil {
			yield(Segment{}, err)
			return
		}
		defer txn.close()
		for pair, err := range kv.Scan(txn.Txn, segmentPrefix(topic, partition), segmentKey(topic, partition, offset+1)) {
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
