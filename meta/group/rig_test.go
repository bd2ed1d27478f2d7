package group

import (
	"log/slog"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/internal/config"
	"firn/meta"
	"firn/meta/ledger"
	"firn/meta/ledger/ledgertest"
)

const (
	theGroup  = "g"
	session   = 10 * time.Second
	rebalance = time.Minute
)

func testConfig() config.Groups {
	return config.Groups{
		CleanupInterval: 10 * time.Minute, MaxMetadataBytes: 4096, MinSession: time.Second, MaxSession: time.Hour, MaxSize: math.MaxInt32,
		ConsumerSession: session, ConsumerHeartbeat: time.Second, ConsumerMaxSize: math.MaxInt32,
	}
}

// rig is a coordinator with one shard, on a log in memory and under a test's clock.
type rig struct {
	*Coordinator
	t       *testing.T
	options Options
	log     *ledgertest.Topic

	mu       sync.Mutex
	view     *meta.View
	outdated chan struct{}
}

func withRig(t *testing.T, configure func(*Options), test func(*testing.T, *rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		logger := slog.New(slog.NewTextHandler(t.Output(), nil))
		db, err := ledger.Open(t.TempDir(), logger)
		require.NoError(t, err)
		defer db.Close()
		r := &rig{t: t, log: ledgertest.NewTopic(), view: meta.NewView(), outdated: make(chan struct{})}
		if r.options = (Options{Config: testConfig(), DB: db, Topic: r.log, Watch: r.watch, Log: logger}); configure != nil {
			configure(&r.options)
		}
		r.Coordinator = Start(r.options)
		defer func() { r.Close() }()
		test(t, r)
	})
}

func (r *rig) restart() {
	r.Close()
	r.Coordinator = Start(r.options)
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) watch() (*meta.View, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.view, r.outdated
}

func (r *rig) apply(change meta.Change) {
	r.mu.Lock()
	defer r.mu.Unlock()
	view, err := r.view.With(meta.Position{Index: r.view.Index + 1}, change)
	require.NoError(r.t, err)
	close(r.outdated)
	r.view, r.outdated = view, make(chan struct{})
}

func (r *rig) createTopic(name string, count int32) topic {
	var change meta.Change
	t := topic{uuid.New(), name, count}
	change.PutTopic(meta.Topic{ID: t.id, Name: name})
	for number := range count {
		change.PutPartition(t.id, number, meta.Partition{})
	}
	r.apply(change)
	return t
}

func (r *rig) deleteTopic(t topic) {
	var change meta.Change
	change.DropTopic(t.id)
	r.apply(change)
}

// states returns the listing.
func (r *rig) states() map[string]string {
	states := map[string]string{}
	require.NoError(r.t, r.List(r.t.Context(), func(g Summary) { states[g.ID] = g.State }))
	return states
}

func (r *rig) requireState(want string) {
	r.t.Helper()
	require.Equal(r.t, want, r.states()[theGroup])
}

func (r *rig) inMemory() int {
	s, err := r.shardOf(r.t.Context(), theGroup)
	require.NoError(r.t, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.active)
}

// live counts the keys of each kind that compaction would leave. It takes transactions for committed.
func (r *rig) live() map[byte]int {
	values, counts := map[string][]byte{}, map[byte]int{}
	for _, e := range r.log.Entries() {
		values[string(e.Key)] = e.Value
	}
	for key, value := range values {
		if value != nil {
			counts[key[1]]++
		}
	}
	return counts
}

func commitOf(t topic, offset int64) Commit {
	c := Commit{Generation: -1, KnowsEpochs: true}
	for number := range t.partitions {
		c.Offsets = append(c.Offsets, Offset{Partition: Partition{t.name, number}, TopicID: t.id, Offset: offset})
	}
	return c
}

func (r *rig) commit(id string, c Commit) {
	r.t.Helper()
	require.NoError(r.t, r.Commit(r.t.Context(), id, c)())
}

func (r *rig) offset(id string, t topic) int64 {
	fetched, err := r.Fetch(r.t.Context(), id, Fetch{Epoch: -1, Partitions: []Partition{{Topic: t.name}}})
	require.NoError(r.t, err)
	return fetched[0].Offset.Offset
}

// call is a request that may still be waiting.
type call struct {
	t    *testing.T
	done chan error
}

func (r *rig) begin(request func() error) call {
	c := call{r.t, make(chan error, 1)}
	go func() { c.done <- request() }()
	synctest.Wait()
	return c
}

func (c call) waits() {
	c.t.Helper()
	synctest.Wait()
	require.Empty(c.t, c.done, "it should be waiting")
}

func (c call) ends(want error) {
	c.t.Helper()
	synctest.Wait()
	require.Len(c.t, c.done, 1, "it should have ended")
	require.ErrorIs(c.t, <-c.done, want)
}

// peer is the client of a classic member.
type peer struct {
	*rig
	request    Join
	told       Generation
	assignment string
}

func (r *rig) peer(protocols ...string) *peer {
	p := &peer{rig: r, request: Join{Session: session, Rebalance: rebalance, ProtocolType: consumerProtocolType, CanSkipAssignment: true}}
	for _, name := range protocols {
		p.request.Protocols = append(p.request.Protocols, Protocol{name, (&kmsg.ConsumerMemberMetadata{Topics: []string{"read"}}).AppendTo(nil)})
	}
	return p
}

func (r *rig) staticPeer(instance string, protocols ...string) *peer {
	p := r.peer(protocols...)
	p.request.InstanceID = &instance
	return p
}

func (p *peer) join() call {
	c := p.Coordinator
	return p.begin(func() (err error) {
		if p.told, err = c.Join(p.t.Context(), theGroup, p.request); p.told.MemberID != "" {
			p.request.MemberID = p.told.MemberID
		}
		return err
	})
}

// sync has a leader assign to each member its own id.
func (p *peer) sync() call {
	c, req := p.Coordinator, Sync{Identity: p.request.Identity, Generation: p.told.Number, Assignments: map[string][]byte{}}
	for _, m := range p.told.Members {
		req.Assignments[m.MemberID] = []byte(m.MemberID)
	}
	return p.begin(func() error {
		_, assignment, err := c.Sync(p.t.Context(), theGroup, req)
		p.assignment = string(assignment)
		return err
	})
}

func (p *peer) beats(want error) {
	p.t.Helper()
	require.ErrorIs(p.t, p.Heartbeat(p.t.Context(), theGroup, p.request.Identity, p.told.Number), want)
}

// outlast keeps a member's session for a while.
func (p *peer) outlast(d time.Duration) {
	for ; d > 0; d -= session / 2 {
		_ = p.Heartbeat(p.t.Context(), theGroup, p.request.Identity, p.told.Number)
		pass(min(d, session/2))
	}
}

// form makes a stable group, which the first leads.
func form(leader *peer, followers ...*peer) {
	leader.t.Helper()
	leader.join().ends(nil)
	var joins []call
	for _, p := range followers {
		joins = append(joins, p.join())
	}
	for _, c := range append(joins, leader.join()) {
		c.ends(nil)
	}
	for _, p := range append([]*peer{leader}, followers...) {
		p.sync().ends(nil)
	}
}
