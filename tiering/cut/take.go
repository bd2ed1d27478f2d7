package cut

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"firn/ingest"
	"firn/internal/clock"
	"firn/internal/peer"
	"firn/meta"
	"firn/tiering/keys"
	"firn/tiering/point"
)

const (
	// callTimeout bounds a call to a node that may be silent, but for shipping.
	callTimeout = time.Second
	// maxMissed is how many probes in a row a node may miss while it ships.
	maxMissed = 2
)

// cut is the metadata, and the ends of the partitions, at one moment.
type cut struct {
	round keys.Round
	time  time.Time
	view  *meta.View
	edits meta.Change
	notes map[ingest.ID]noted
	// present are the nodes that took part.
	present map[int32]struct{}
	// flaw is why the notes may not fit together.
	flaw error
}

type noted struct {
	Note
	by int32
}

// callEach asks nodes side by side, and returns the answers and the failures.
func callEach[Request, Response any](ctx context.Context, store *meta.Store, timeout time.Duration, method peer.Method[Request, Response], requests map[int32]Request) (map[int32]Response, map[int32]error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answers, failures := map[int32]Response{}, map[int32]error{}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for node, req := range requests {
		calls.Go(func() {
			to := store.View().Brokers[node].Peer()
			if self := store.Peers().Self(); node == self.Node {
				to = peer.Target{ID: self}
			}
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			if timeout > callTimeout {
				calls.Go(func() { endIfSilent(ctx, cancel, store.Peers(), to) })
			}
			answer, err := method.Call(ctx, store.Peers(), to, req)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failures[node] = fmt.Errorf("broker %d does not answer: %w", node, err)
			} else {
				answers[node] = answer
			}
		})
	}
	calls.Wait()
	return answers, failures
}

// endIfSilent ends a long call to a node that has stopped answering, so that it holds up no point.
func endIfSilent(ctx context.Context, end func(), peers *peer.Network, to peer.Target) {
	for missed := 0; missed < maxMissed; {
		if !clock.Sleep(ctx, callTimeout) {
			return
		}
		probe, cancel := context.WithTimeout(ctx, callTimeout)
		if _, err := callThaw.Call(probe, peers, to, keys.Round{}); err == nil { // which opens no gate
			missed = 0
		} else {
			missed++
		}
		cancel()
	}
	end()
}

func toAll[Request, Value any](nodes map[int32]Value, req Request) map[int32]Request {
	requests := map[int32]Request{}
	for node := range nodes {
		requests[node] = req
	}
	return requests
}

// source returns the one of some nodes that has every committed record of a
// partition and knows of every new one: the leader or, without one, an eligible replica.
func source(p meta.Partition, nodes map[int32]struct{}) (node int32, ok bool) {
	candidates := []int32{p.Leader}
	if p.Leader == meta.NoLeader {
		candidates = p.Eligible
	}
	for _, node := range candidates {
		if _, ok := nodes[node]; ok {
			return node, true
		}
	}
	return 0, false
}

// unmoved reports whether a mark still is all that there is to know of a partition.
func unmoved(m point.Mark, p meta.Partition) bool {
	return m.Untiered || p.Leader == meta.NoLeader && p.LeaderEpoch == m.Final && continuable(m, p)
}

func offline(t *meta.Topic, partition int) error {
	return fmt.Errorf("%s-%d is offline", t.Name, partition)
}

// take makes a cut. Unless a partial one will do, it holds no transaction up for a cut that cannot be complete.
func (k *Keeper) take(ctx context.Context, partialWillDo bool) (*cut, error) {
	v := k.Meta.View()
	present, _ := callEach(ctx, k.Meta, callTimeout, callReady, toAll(v.Brokers, v.Index))
	for t := range v.Topics() {
		for i, p := range t.Partitions {
			if _, ok := source(p, present); !ok && !partialWillDo && !unmoved(k.base.Mark(ingest.ID{Topic: t.ID, Partition: int32(i)}), p) {
				return nil, incomplete{offline(t, i)}
			}
		}
	}

	k.round.Number++
	c := &cut{round: k.round, time: time.Now(), notes: map[ingest.ID]noted{}, present: present}
	frozen, _ := callEach(ctx, k.Meta, callTimeout, callFreeze, toAll(present, c.round))
	var err error
	if c.view, c.edits, err = k.Meta.Pin(); err == nil {
		// An offset is committed after the record that it follows, so offsets are noted first.
		k.note(ctx, c, frozen, true)
		k.note(ctx, c, frozen, false)
		c.flaw = moved(c.view, k.Meta.View())
	}
	held, _ := callEach(context.WithoutCancel(ctx), k.Meta, callTimeout, callThaw, toAll(present, c.round))
	for node := range frozen {
		if !held[node] {
			c.flaw = fmt.Errorf("broker %d did not hold transactions back for the whole cut", node)
		}
	}
	return c, cmp.Or(err, ctx.Err())
}

// note asks about the coordinators' partitions, or about all others.
func (k *Keeper) note(ctx context.Context, c *cut, nodes map[int32]struct{}, internal bool) {
	questions := map[int32]Questions{}
	for t := range c.view.Topics() {
		if meta.Internal(t.Name) != internal {
			continue
		}
		for i, p := range t.Partitions {
			if node, ok := source(p, nodes); ok {
				// A decision that is appended may get its markers during the cut.
				q := Question{ingest.ID{Topic: t.ID, Partition: int32(i)}, p.LeaderEpoch, p.Covered(), t.Name == meta.TransactionsTopic}
				questions[node] = Questions{c.view.Index, append(questions[node].Partitions, q)}
			}
		}
	}
	answers, failures := callEach(ctx, k.Meta, callTimeout, callNote, questions)
	for node, asked := range questions {
		for i, q := range asked.Partitions {
			if i < len(answers[node]) {
				c.notes[q.ID] = noted{answers[node][i], node}
			} else {
				c.notes[q.ID] = noted{Note{Failure: fmt.Sprint(failures[node])}, node}
			}
		}
	}
}

// moved fails if a partition has come to be written by a node that was not asked about it.
func moved(before, after *meta.View) error {
	for t := range after.Topics() {
		old := before.TopicByID(t.ID)
		if old == t {
			continue
		}
		if old == nil || !slices.EqualFunc(old.Partitions, t.Partitions, func(a, b meta.Partition) bool { return a.LeaderEpoch == b.LeaderEpoch }) {
			return fmt.Errorf("the leaders of %s changed during the cut", t.Name)
		}
	}
	return nil
}

// incomplete is why a point is, or would be, partial.
type incomplete struct{ error }

// firstOf returns the failure of the lowest node, or nil.
func firstOf(failures map[int32]error) error {
	if len(failures) == 0 {
		return nil
	}
	return failures[slices.Min(slices.Collect(maps.Keys(failures)))]
}

var errNoRoom = errors.New("the bucket is a folder on the data disk, which is short")
