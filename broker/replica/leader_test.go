package replica

import (
	"testing"

	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/internal/config"
	"firn/meta"
)

// feeding is a feed to follower 2 without a connection. The test takes the turns of both goroutines.
type feeding struct {
	*pair
	feeder feeder
	feed   *feed
}

func startFeed(t *testing.T, team ingest.Team) *feeding {
	f := &feeding{pair: newPair(t), feeder: feeder{&Manager{}, newStream[*feed](nil, 0), map[uint32]*feed{}}}
	_, hot := f.replica(0, make(history, 20)) // several segments
	hot.LeadTeam(present, config.Topic{}, team)
	f.feed = &feed{request: request{Follower: 2, Process: "new"}, hot: hot, state: func() (meta.Partition, error) { return f.state, nil }}
	f.feed.Epoch = present
	f.feeder.begin(f.feed)
	t.Cleanup(f.feed.end)
	return f
}

// requireSent gives the feed its turn, which it must have asked for.
func (f *feeding) requireSent(kind byte) {
	f.t.Helper()
	f.feeder.mu.Lock()
	marked := len(f.feeder.marked)
	clear(f.feeder.marked)
	f.feeder.mu.Unlock()
	require.Equal(f.t, 1, marked)
	f.feeder.out = nil
	require.NoError(f.t, f.feeder.send(f.feed))
	require.Equal(f.t, kind, f.feeder.out[0])
}

// copyAll sends the whole log, and then takes the follower's confirmation.
func (f *feeding) copyAll() {
	for f.feed.next < f.feed.hot.End() {
		f.requireSent(kindRecords)
	}
	require.NoError(f.t, f.feeder.receive(message{kind: kindConfirm, offset: f.feed.next}))
}

func TestAFeedEndsWhenCompactionRemovesATombstoneAheadOfIt(t *testing.T) {
	f := startFeed(t, ingest.Team{Followers: []int32{2}})
	f.requireSent(kindRecords)
	f.state.Horizon = f.feed.next
	f.requireSent(kindRecords)
	f.state.Horizon = f.feed.next + 1
	f.requireSent(kindRefused)
}

func TestAFeedEndsWhenItsConfirmationDoesNotStand(t *testing.T) {
	t.Run("the leader does not know the follower yet", func(t *testing.T) {
		f := startFeed(t, ingest.Team{})
		f.copyAll()
		f.requireSent(kindRefused)
	})
	for name, void := range map[string]func(*ingest.Partition){
		"the follower leaves the ISR":      func(hot *ingest.Partition) { hot.LeadTeam(present, config.Topic{}, ingest.Team{Followers: []int32{2}}) },
		"an earlier process is heard late": func(hot *ingest.Partition) { hot.Confirm(present, 2, "old", 1) },
	} {
		t.Run(name, func(t *testing.T) {
			f := startFeed(t, ingest.Team{Followers: []int32{2}, InSync: []int32{2}})
			f.copyAll()
			f.requireSent(kindRecords)
			void(f.feed.hot)
			f.requireSent(kindRefused)
		})
	}
}
