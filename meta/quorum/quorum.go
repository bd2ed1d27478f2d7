// Package quorum is a thin wrapper of hashicorp/raft: a replicated log that
// feeds a state machine. A single node is a group of one voter.
package quorum

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"golang.org/x/time/rate"

	"firn/internal/peer"
)

const (
	// electionTimeout leaves time within three seconds to replace the leaders of partitions too.
	electionTimeout = 400 * time.Millisecond

	keptSnapshots = 2
)

// Options configure a Node.
type Options struct {
	Dir    string
	NodeID int32
	// Peers is started with this node's name, and with Addresses.
	Peers     *peer.Network
	Addresses func(peer.ID) []string
	// Lone means that no other node may vote.
	Lone bool
	FSM  raft.FSM
	// Verify fails for a command whose bytes have changed.
	Verify func(command []byte) error
	// Applied is the index of the last entry that FSM already holds.
	Applied uint64
	Log     *slog.Logger
}

// Node is one member of the group, or waits to become one.
type Node struct {
	Self peer.ID
	// ownCalls is all that a lone voter's Raft hears, since members without a vote only answer.
	ownCalls chan raft.RPC

	started   chan struct{} // closed once raft is set
	raft      *raft.Raft
	logs      *raftboltdb.BoltStore
	transport *raft.NetworkTransport
	// settledTerm is the last term in which the state machine was seen to hold all earlier entries.
	settledTerm atomic.Uint64
	changed     atomic.Pointer[chan struct{}]
}

// Open starts the node. With a new log it does nothing until Found, or until a leader adds it.
func Open(o Options) (n *Node, err error) {
	n = &Node{started: make(chan struct{})}
	if o.Lone {
		n.ownCalls = make(chan raft.RPC)
	}
	if n.Self, err = identify(o.Dir, o.NodeID, o.Applied > 0); err != nil {
		return nil, err
	}
	config := raft.DefaultConfig()
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = electionTimeout, electionTimeout, electionTimeout
	config.ShutdownOnRemove = false
	config.Logger = hclog.New(&hclog.LoggerOptions{Level: hclog.Error, DisableTime: true, Output: &logWriter{o.Log, rate.Sometimes{Interval: time.Minute}}})
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(o.Dir, keptSnapshots, config.Logger)
	if err != nil {
		return nil, err
	}
	if n.logs, err = openLog(o); err != nil {
		return nil, err
	}
	if err := n.checkLog(o, snapshots); err != nil {
		return nil, errors.Join(err, n.logs.Close())
	}

	o.Peers.Start(n.Self, o.Addresses)
	var address raft.ServerAddress
	config.LocalID, address = serverOf(n.Self)
	n.transport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: streams{o.Peers.Listen("raft"), o.Peers, address}, MaxPool: 3, MaxRPCsInFlight: 1, Timeout: rpcTimeout, Logger: hclog.NewNullLogger(),
	})
	if n.raft, err = raft.NewRaft(config, o.FSM, n.logs, n.logs, snapshots, transport{n.transport, n}); err != nil {
		return nil, errors.Join(fmt.Errorf("starting Raft in %s: %w", o.Dir, err), n.transport.Close(), n.logs.Close())
	}
	n.changed.Store(new(make(chan struct{})))
	n.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		switch o.Data.(type) {
		case raft.LeaderObservation, raft.RaftState:
			close(*n.changed.Swap(new(make(chan struct{}))))
		}
		return false
	}))
	close(n.started)
	return n, nil
}

// checkLog refuses a log that is behind the state machine, which would skip new entries as applied.
func (n *Node) checkLog(o Options, snapshots raft.SnapshotStore) error {
	last, err := n.logs.LastIndex()
	saved, listErr := snapshots.List()
	if len(saved) > 0 {
		last = max(last, saved[0].Index)
	}
	switch err = cmp.Or(err, listErr); {
	case err != nil:
		return err
	case last < o.Applied:
		return fmt.Errorf("the Raft log in %s is empty or older than the metadata; restore that folder", o.Dir)
	case last == 0:
		// Founding stores a term before the first entry, and refuses to run again if it finds one.
		return n.logs.SetUint64([]byte(keyTerm), 0)
	}
	return nil
}

// Founded reports whether the node has ever been a member of a group.
func (n *Node) Founded() bool { return n.raft.LastIndex() > 0 }

// Found starts a new group, in which this node is the only voter.
func (n *Node) Found() error {
	id, address := serverOf(n.Self)
	return n.raft.BootstrapCluster(raft.Configuration{Servers: []raft.Server{{ID: id, Address: address}}}).Error()
}

// ElectAlone spares a lone voter the wait for a leader that cannot exist. It needs Options.Lone.
func (n *Node) ElectAlone() error {
	answer := make(chan raft.RPCResponse, 1)
	n.ownCalls <- raft.RPC{Command: &raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}, RespChan: answer}
	return (<-answer).Error
}

// Term returns the current term, and whether this node leads in it.
func (n *Node) Term() (term uint64, leading bool) {
	<-n.started
	term = n.raft.CurrentTerm()
	return term, n.raft.State() == raft.Leader && n.raft.CurrentTerm() == term
}

// Leader returns the leader as far as this node knows.
func (n *Node) Leader() (id peer.ID, known bool) {
	_, name := n.raft.LeaderWithID()
	return idOf(name), name != ""
}

// Changed returns a channel that is closed when the leader or this node's role next changes.
func (n *Node) Changed() <-chan struct{} { return *n.changed.Load() }

// AwaitLeader waits until a leader is known.
func (n *Node) AwaitLeader(ctx context.Context) (peer.ID, error) {
	for {
		changed := n.Changed()
		if id, known := n.Leader(); known {
			return id, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return peer.ID{}, fmt.Errorf("no controller has been elected: %w", ctx.Err())
		}
	}
}

// Lead fails unless this node leads. It returns once the state machine holds every committed entry.
func (n *Node) Lead() error {
	term, leading := n.Term()
	if !leading {
		return raft.ErrNotLeader
	}
	if n.settledTerm.Load() == term {
		return nil
	}
	if err := n.raft.Barrier(0).Error(); err != nil {
		return err
	}
	n.settledTerm.Store(term)
	return nil
}

// Verify asks the others whether this node still leads. One that has been paused or cut off cannot know by itself.
func (n *Node) Verify() error { return n.raft.VerifyLeader().Error() }

// Declined reports whether an error means that a command was never taken, because the lead has passed or is passing.
func Declined(err error) bool {
	return errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress)
}

// Propose commits a command and returns the state machine's answer to it.
// After an error the command may still take effect.
func (n *Node) Propose(command []byte) (any, error) {
	future := n.raft.Apply(command, 0)
	if err := future.Error(); err != nil {
		return nil, err
	}
	if len(n.Members()) > 1 {
		n.raft.Barrier(0) // followers hear of a commit only with the next entry, or after a pause
	}
	return future.Response(), nil
}

// Snapshot saves the state machine now, and drops the entries that it covers.
func (n *Node) Snapshot() error {
	usual := n.raft.ReloadableConfig()
	thorough := usual
	thorough.TrailingLogs = 0
	return errors.Join(n.raft.ReloadConfig(thorough), n.raft.Snapshot().Error(), n.raft.ReloadConfig(usual))
}

// Close stops the node.
func (n *Node) Close() error { return errors.Join(n.raft.Shutdown().Error(), n.logs.Close()) }

// logWriter passes Raft's errors on sparingly: it has one for every call to a node that is down.
type logWriter struct {
	logger *slog.Logger
	seldom rate.Sometimes
}

func (w *logWriter) Write(line []byte) (int, error) {
	text := strings.TrimSpace(strings.TrimPrefix(string(line), "[ERROR]"))
	w.logger.Debug("raft: " + text)
	if !strings.HasPrefix(text, "failed to get log") || !strings.Contains(text, raft.ErrLogNotFound.Error()) { // then it sends a snapshot
		w.seldom.Do(func() { w.logger.Warn("raft: " + text) })
	}
	return len(line), nil
}
