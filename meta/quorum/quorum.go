// Package quorum is a thin wrapper of hashicorp/raft: a replicated log that
// feeds a state machine. A single node is a group of one voter.
package quorum

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

const (
	// loneTimeout is Raft's election timeout. A lone voter has nobody to wait
	// for, and the default would add over a second to every start.
	loneTimeout = 25 * time.Millisecond

	keptSnapshots = 2
)

// Options configure a Node.
type Options struct {
	Dir    string
	NodeID int32
	FSM    raft.FSM
	// Applied is the index of the last entry that FSM already holds.
	Applied uint64
	Log     *slog.Logger
}

// Node is one member of the group.
type Node struct {
	raft *raft.Raft
	logs *raftboltdb.BoltStore
	// settledTerm is the last term in which the state machine was seen to hold all earlier entries.
	settledTerm uint64
}

func logPath(dir string) string { return filepath.Join(dir, "raft.db") }

// Open starts the node, founding a group of one if dir holds none.
func Open(o Options) (*Node, error) {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(strconv.Itoa(int(o.NodeID)))
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = loneTimeout, loneTimeout, loneTimeout
	config.Logger = hclog.New(&hclog.LoggerOptions{Level: hclog.Error, DisableTime: true, Output: logWriter{o.Log}})
	_, transport := raft.NewInmemTransport(raft.ServerAddress(config.LocalID))

	snapshots, err := raft.NewFileSnapshotStoreWithLogger(o.Dir, keptSnapshots, config.Logger)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(logPath(o.Dir)); errors.Is(err, fs.ErrNotExist) {
		if o.Applied > 0 {
			return nil, fmt.Errorf("the Raft log in %s is missing; restore that folder", o.Dir)
		}
		if err := bootstrap(o.Dir, config, snapshots, transport); err != nil {
			return nil, fmt.Errorf("founding the Raft group in %s: %w", o.Dir, err)
		}
	}
	n := &Node{}
	if n.logs, err = raftboltdb.NewBoltStore(logPath(o.Dir)); err != nil {
		return nil, fmt.Errorf("opening %s: %w", logPath(o.Dir), err)
	}
	// A state machine that is ahead of the log would skip new entries as applied.
	// Starting adds entries, so this comes first.
	if last, err := n.logs.LastIndex(); err != nil || last < max(o.Applied, 1) {
		err = cmp.Or(err, fmt.Errorf("the Raft log in %s is empty or older than the metadata; restore that folder", o.Dir))
		return nil, errors.Join(err, n.logs.Close())
	}
	if n.raft, err = raft.NewRaft(config, o.FSM, n.logs, n.logs, snapshots, transport); err != nil {
		return nil, errors.Join(fmt.Errorf("starting Raft in %s: %w", o.Dir, err), n.logs.Close())
	}
	if voter := n.raft.GetConfiguration().Configuration().Servers[0].ID; voter != config.LocalID {
		return nil, errors.Join(fmt.Errorf("the data folder belongs to node %s, but node.id is %d", voter, o.NodeID), n.Close())
	}
	return n, nil
}

// bootstrap takes several writes, so it makes them under another name.
func bootstrap(dir string, config *raft.Config, snapshots raft.SnapshotStore, transport raft.Transport) error {
	temp := logPath(dir) + ".tmp"
	if err := os.RemoveAll(temp); err != nil {
		return err
	}
	logs, err := raftboltdb.NewBoltStore(temp)
	if err != nil {
		return err
	}
	self := raft.Server{ID: config.LocalID, Address: transport.LocalAddr()}
	err = raft.BootstrapCluster(config, logs, logs, snapshots, transport, raft.Configuration{Servers: []raft.Server{self}})
	if err = errors.Join(err, logs.Close()); err != nil {
		return err
	}
	return os.Rename(temp, logPath(dir))
}

// Lead returns once this node leads and its state machine holds every committed
// entry. Calls to Lead and Propose must take turns.
func (n *Node) Lead(ctx context.Context) error {
	for n.raft.State() != raft.Leader {
		if n.raft.State() == raft.Shutdown {
			return raft.ErrRaftShutdown
		}
		select {
		case <-n.raft.LeaderCh():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if term := n.raft.CurrentTerm(); term != n.settledTerm {
		if err := n.raft.Barrier(0).Error(); err != nil {
			return err
		}
		n.settledTerm = term
	}
	return nil
}

// Propose commits a command and returns the state machine's answer to it.
// After an error the command may still take effect.
func (n *Node) Propose(command []byte) (any, error) {
	future := n.raft.Apply(command, 0)
	if err := future.Error(); err != nil {
		return nil, err
	}
	return future.Response(), nil
}

// Snapshot saves the state machine now, so that older entries may be dropped.
func (n *Node) Snapshot() error { return n.raft.Snapshot().Error() }

// Close stops the node.
func (n *Node) Close() error { return errors.Join(n.raft.Shutdown().Error(), n.logs.Close()) }

type logWriter struct{ logger *slog.Logger }

func (w logWriter) Write(line []byte) (int, error) {
	w.logger.Error("raft: " + strings.TrimSpace(strings.TrimPrefix(string(line), "[ERROR]")))
	return len(line), nil
}
