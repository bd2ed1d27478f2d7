package quorum

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"firn/internal/peer"
)

const (
	rpcTimeout = 2 * time.Second
	retryPause = 50 * time.Millisecond
)

// streams lets Raft use the network between nodes.
type streams struct {
	net.Listener
	peers *peer.Network
	self  raft.ServerAddress
}

func (s streams) Addr() net.Addr  { return s }
func (s streams) Network() string { return "firn" }
func (s streams) String() string  { return string(s.self) }

func (s streams) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	return s.peers.Dial(context.Background(), peer.Target{ID: idOf(address)}, "raft")
}

// transport keeps offering entries to a member that is away. Raft would back
// off for up to ten seconds, which a restarted node would then have to wait.
type transport struct {
	*raft.NetworkTransport
	node *Node
}

func (t transport) Consumer() <-chan raft.RPC {
	if t.node.ownCalls != nil {
		return t.node.ownCalls
	}
	return t.NetworkTransport.Consumer()
}

func (t transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	for {
		err := t.NetworkTransport.AppendEntries(id, target, req, resp)
		if heartbeat := req.PrevLogEntry == 0 && len(req.Entries) == 0; err == nil || heartbeat {
			return err
		}
		time.Sleep(retryPause)
		if term, leading := t.node.Term(); !leading || term != req.Term || !t.node.has(idOf(id)) {
			return err
		}
	}
}
