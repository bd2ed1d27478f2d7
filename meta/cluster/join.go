package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"firn/internal/peer"
	"firn/meta"
)

// status is what a node tells anyone about itself.
type status struct {
	peer.ID
	Process string `json:"process"`
	Address string `json:"address"`
	Bucket  string `json:"bucket"`
	// Founded means that it is or was in a cluster, and Cluster is that one's id once it knows it.
	Founded    bool   `json:"founded"`
	Cluster    string `json:"cluster_id"`
	Generation int64  `json:"generation"`
	Backs      *int32 `json:"backs,omitempty"`
}

const (
	callStatus peer.Method[struct{}, status] = "cluster.status"
	callJoin   peer.Method[status, struct{}] = "cluster.join"
)

func (m *Member) status(context.Context, struct{}) (status, error) {
	cluster := m.Meta.View().Cluster
	return status{
		ID: m.Peers.Self(), Process: m.Self.Process, Address: m.Self.Address, Bucket: m.Config.Bucket.URL,
		Founded: m.Meta.Quorum().Founded(), Cluster: cluster.ID, Generation: cluster.Generation, Backs: m.backs.Load(),
	}, nil
}

// Join returns once this node is in the cluster's Raft group and has all its
// metadata. It founds the cluster if that falls to it.
func (m *Member) Join(ctx context.Context) error {
	return m.persist(ctx, "waiting to join the cluster", func(ctx context.Context) error {
		if err := m.tryJoin(ctx); err != nil {
			return err
		}
		return m.Meta.CatchUp(ctx)
	})
}

func (m *Member) tryJoin(ctx context.Context) error {
	if m.Config.Cluster.Lone {
		return nil
	}
	self, _ := m.status(ctx, struct{}{})
	if err := m.survey(ctx, self); err != nil {
		return err
	}
	if _, leading := m.Meta.Quorum().Term(); leading {
		return nil
	}
	_, err := toController(ctx, m, callJoin, self)
	if code, ok := errors.AsType[*kerr.Error](err); ok && !code.Retriable {
		return refusal{err}
	}
	return err
}

// survey asks the voters who they are, and fails until one of them has a cluster.
func (m *Member) survey(ctx context.Context, self status) error {
	voters := m.Config.Cluster.Voters
	if leader, known := m.Meta.Quorum().Leader(); len(voters) == 0 || known && leader != self.ID {
		return nil
	}
	answers, silence := m.poll(ctx, voters)
	if err := checkAnswers(self, answers, voters); err != nil {
		return refusal{err}
	}
	if self.Founded || slices.ContainsFunc(slices.Collect(maps.Values(answers)), func(s status) bool { return s.Founded }) {
		return nil
	}
	if _, present := answers[self.Node]; !present || len(answers) <= len(voters)/2 {
		return fmt.Errorf("%d of the %d voters answer: %w", len(answers), len(voters), silence)
	}
	if self.Backs == nil {
		m.backs.Store(new(choose(answers)))
	}
	if founder, ok := founderOf(answers, len(voters)); !ok || founder != self.Node {
		return errors.New("another voter is to found it")
	}
	// The voters that are down may hold a cluster, and then so does the bucket.
	switch inUse, err := m.BucketInUse(ctx); {
	case inUse && len(answers) == len(voters):
		return refusal{fmt.Errorf("%s belongs to a cluster, and no voter has that cluster's data folder; run firn restore to bring it back, or give each cluster a bucket.url of its own", self.Bucket)}
	case inUse:
		return fmt.Errorf("the bucket shows that it exists, and its voters are down: %w", silence)
	case err != nil && len(answers) < len(voters):
		return fmt.Errorf("neither all voters nor the bucket answer: %w", err)
	}
	m.Log.Info("founding a cluster")
	return m.Meta.Quorum().Found()
}

// Running returns a voter that answers as a member of a cluster's generation, if there is one.
func Running(ctx context.Context, peers *peer.Network, voters map[int32]string, c meta.Cluster) (node int32, found bool) {
	answers, _ := (&Member{Options: Options{Peers: peers}}).poll(ctx, voters)
	for id, s := range answers {
		if s.Cluster == c.ID && s.Generation == c.Generation {
			return id, true
		}
	}
	return 0, false
}

func (m *Member) poll(ctx context.Context, voters map[int32]string) (answers map[int32]status, silence error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answers, silence = map[int32]status{}, errors.New("this node is not one of them")
	var mu sync.Mutex
	var calls sync.WaitGroup
	for id, address := range voters {
		calls.Go(func() {
			s, err := callStatus.Call(ctx, m.Peers, peer.Target{Address: address}, struct{}{})
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				silence = err
			} else if s.Node != id && s.Process != m.Self.Process {
				silence = fmt.Errorf("%s is node %d, not %d", address, s.Node, id)
			} else {
				answers[id] = s
			}
		})
	}
	calls.Wait()
	return answers, silence
}

// checkAnswers finds what rules this node out. Where voters disagree, the majority is right.
func checkAnswers(self status, answers map[int32]status, voters map[int32]string) error {
	var otherCluster, otherBucket []status
	for id, s := range answers {
		switch {
		case id == self.Node && s.Process != self.Process:
			return duplicate(id, voters[id])
		case id != s.Node:
			return fmt.Errorf("controller.quorum.voters has node %d at this node's address, %s, but node.id is %d", id, voters[id], self.Node)
		case s.Cluster != self.Cluster && s.Cluster != "" && self.Cluster != "":
			otherCluster = append(otherCluster, s)
		case s.Bucket != self.Bucket:
			otherBucket = append(otherBucket, s)
		}
	}
	for _, others := range [][]status{otherCluster, otherBucket} {
		if len(others) > len(voters)/2 {
			return mismatch(self, others[0])
		}
	}
	return nil
}

func duplicate(id int32, address string) error {
	return peer.Refuse(kerr.DuplicateBrokerRegistration, "node.id %d is in use by the broker that runs at %s; give this node an id of its own", id, address)
}

// mismatch returns why a node does not belong with a member of a cluster, or nil.
func mismatch(node, member status) error {
	switch {
	case node.Cluster != "" && member.Cluster != "" && node.Cluster != member.Cluster:
		return peer.Refuse(kerr.InconsistentClusterID, "the data folder belongs to cluster %s, and node %d to cluster %s; start this node with an empty log.dirs, or with that cluster's voters",
			node.Cluster, member.Node, member.Cluster)
	case node.Cluster != "" && node.Generation < member.Generation:
		return peer.Refuse(kerr.InconsistentClusterID, "the data folder is of generation %d of the cluster, which has since been restored or recovered; start this node with an empty log.dirs", node.Generation)
	case node.Bucket != member.Bucket:
		return peer.Refuse(kerr.InvalidConfig, "bucket.url is %s here and %s on node %d; all nodes need the same", node.Bucket, member.Bucket, member.Node)
	}
	return nil
}

// choose returns the founder that a voter backs, once and for all: the lowest
// that anybody backs already, or else the lowest that answers.
func choose(answers map[int32]status) int32 {
	var backed []int32
	for _, s := range answers {
		if s.Backs != nil {
			backed = append(backed, *s.Backs)
		}
	}
	if len(backed) == 0 {
		backed = slices.Collect(maps.Keys(answers))
	}
	return slices.Min(backed)
}

// founderOf returns the voter that a majority backs. If all have chosen and there
// is no majority, none can come about, and the lowest id founds.
func founderOf(answers map[int32]status, voters int) (founder int32, ok bool) {
	backers, chosen := map[int32]int{}, 0
	for _, s := range answers {
		if s.Backs != nil {
			chosen++
			if backers[*s.Backs]++; backers[*s.Backs] > voters/2 {
				return *s.Backs, true
			}
		}
	}
	return slices.Min(slices.Collect(maps.Keys(answers))), chosen == voters
}
