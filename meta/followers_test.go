package meta_test

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"firn/internal/peer"
	"firn/meta"
	"firn/meta/controller"
)

// member is a store on the network. The first leads, and the others follow
// without a vote, so that no slow machine can cause an election.
type member struct {
	*store
	peers   *peer.Network
	address string
}

func newLeader(t *testing.T) *member {
	t.Parallel()
	m := newMember(t, 1)
	m.update(func(v *meta.View) (meta.Change, error) {
		return controller.Register(v, meta.Broker{ID: 1}, "cluster", nil), nil
	})
	return m
}

func newMember(t *testing.T, id int32) *member {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	logger := slog.New(slog.NewTextHandler(t.Output(), nil))
	m := &member{&store{t: t}, peer.New(peer.Options{Listener: listener, Log: logger}), listener.Addr().String()}
	m.Store, err = meta.Open(t.Context(), meta.Options{Dir: t.TempDir(), NodeID: id, Log: logger, Peers: m.peers, InCluster: id != 1})
	require.NoError(t, err)
	t.Cleanup(func() {
		m.peers.Close()
		m.close()
	})
	return m
}

func (m *member) admit(other *member) *member {
	m.Introduce(other.peers.Self(), other.address)
	other.Introduce(m.peers.Self(), m.address)
	require.NoError(m.t, m.Quorum().Add(other.peers.Self()))
	return other
}

func TestUpdatesFromAllNodesTakeEffectOnceEach(t *testing.T) {
	const deciders, each = 2, 8
	leader := newLeader(t)
	members := []*member{leader, leader.admit(newMember(t, 2)), leader.admit(newMember(t, 3))}
	var taken sync.Map
	var updates sync.WaitGroup
	for i := range deciders * len(members) {
		m := members[i%len(members)]
		updates.Go(func() {
			for range each {
				var mine int64
				assert.NoError(t, m.Update(t.Context(), func(v *meta.View) (change meta.Change, _ error) {
					cluster := v.Cluster
					mine, cluster.NextProducerID = cluster.NextProducerID, cluster.NextProducerID+1
					change.PutCluster(cluster)
					return change, nil
				}))
				_, twice := taken.LoadOrStore(mine, true)
				assert.False(t, twice, "%d was given out twice", mine)
				assert.Greater(t, m.View().Cluster.NextProducerID, mine, "a node sees its own change")
			}
		})
	}
	updates.Wait()
	for _, m := range members {
		require.NoError(t, m.CatchUp(t.Context()))
		require.EqualValues(t, deciders*len(members)*each, m.View().Cluster.NextProducerID)
	}
}

func TestADeciderThatOutstaysItsTurnBlocksNobodyAndDecidesAgain(t *testing.T) {
	leader := newLeader(t)
	follower := leader.admit(newMember(t, 2))
	var saw []bool
	follower.update(func(v *meta.View) (change meta.Change, _ error) {
		if saw = append(saw, v.Topic("t") != nil); len(saw) == 1 {
			leader.createTopic("t", 1)
		}
		change.PutDefaults("", nil)
		return change, nil
	})
	require.Equal(t, []bool{false, true}, saw)
}

func TestASnapshotBringsUpAFollowerWhoseReadersNeverSeeHalfACatalog(t *testing.T) {
	leader, rng := newLeader(t), rand.New(rand.NewPCG(4, 4))
	kept := controller.Leader{Topic: leader.createTopic("kept", 1)}
	leader.upload(kept)
	leader.churn(rng, 10)
	follower := leader.admit(newMember(t, 2))
	require.NoError(t, follower.CatchUp(t.Context()))
	require.NoError(t, leader.Quorum().Remove(follower.peers.Self()))
	leader.churn(rng, 30)
	require.NoError(t, leader.SnapshotRaft())

	reading, stop := context.WithCancel(t.Context())
	var reader sync.WaitGroup
	reader.Go(func() {
		for found := true; found && reading.Err() == nil; {
			found = false
			for _, err := range follower.Segments(kept.Topic, 0, 0) {
				found = err == nil || errors.Is(err, meta.ErrUnavailable)
			}
			assert.True(t, found, "the catalog seems empty")
		}
	})
	fresh := newMember(t, 3)
	for _, m := range []*member{follower, fresh} {
		assert.NoError(t, leader.admit(m).Await(t.Context(), leader.View().Index))
	}
	stop()
	reader.Wait()

	fresh.createTopic("after", 1)
	for _, m := range []*member{leader, follower} {
		require.NoError(t, m.CatchUp(t.Context()))
		require.Equal(t, fresh.contents(), m.contents())
	}
}

func TestUpdatesRideOutAHandOverOfTheLead(t *testing.T) {
	first := newLeader(t)
	second := first.admit(newMember(t, 2))
	require.NoError(t, second.CatchUp(t.Context()))
	require.NoError(t, first.Quorum().SetVote(second.peers.Self(), true))
	decided := 0
	first.update(func(*meta.View) (change meta.Change, _ error) {
		if decided++; decided == 1 {
			require.NoError(t, first.Quorum().HandOver(second.peers.Self()))
		}
		change.PutDefaults("", map[string]string{"log.retention.ms": "1"})
		return change, nil
	})
	require.NoError(t, second.CatchUp(t.Context()))
	require.Equal(t, "1", second.View().Defaults[""]["log.retention.ms"])
}
