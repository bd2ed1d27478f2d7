package quorum

import (
	"slices"

	"github.com/hashicorp/raft"

	"firn/internal/peer"
)

// Member is a node that gets the log.
type Member struct {
	peer.ID
	Voter bool `json:"voter"`
}

// Members returns the latest configuration that this node knows of.
func (n *Node) Members() (members []Member) {
	<-n.started
	for _, s := range n.raft.GetConfiguration().Configuration().Servers {
		members = append(members, Member{idOf(s.ID), s.Suffrage == raft.Voter})
	}
	return members
}

func (n *Node) has(id peer.ID) bool {
	return slices.ContainsFunc(n.Members(), func(m Member) bool { return m.ID == id })
}

// Add makes a node a member without a vote, unless it is one already. This and
// the calls below work on the leader only.
func (n *Node) Add(id peer.ID) error {
	if n.has(id) {
		return nil
	}
	name, address := serverOf(id)
	return n.raft.AddNonvoter(name, address, 0, rpcTimeout).Error()
}

// SetVote gives or takes a member's vote. It counts at once, so the member should have caught up.
func (n *Node) SetVote(id peer.ID, vote bool) error {
	name, address := serverOf(id)
	if vote {
		return n.raft.AddVoter(name, address, 0, rpcTimeout).Error()
	}
	return n.raft.DemoteVoter(name, 0, rpcTimeout).Error()
}

// Remove ends a membership.
func (n *Node) Remove(id peer.ID) error {
	name, _ := serverOf(id)
	return n.raft.RemoveServer(name, 0, rpcTimeout).Error()
}

// HandOver makes another voter the leader.
func (n *Node) HandOver(to peer.ID) error {
	return n.raft.LeadershipTransferToServer(serverOf(to)).Error()
}
