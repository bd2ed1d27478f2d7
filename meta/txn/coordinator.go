// Package txn is the transaction coordinator. It commits in two phases: the
// decision goes to its log, and then a marker to each partition.
//
// Invariants:
//   - A client hears of a change only once it is committed to the log.
//   - A deposed coordinator refuses nothing on what it remembers.
//   - No marker is written before its decision is committed, and every decision
//     gets its markers, under this leader or a later one.
//   - An id's next transaction begins only when all markers of the last are durable.
//   - Every error wraps the *kerr.Error that a client is to get.
package txn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/time/rate"

	"firn/internal/config"
	"firn/meta/ledger"
)

// Marker is the outcome of a transaction, for its partitions.
type Marker struct {
	Producer
	Commit bool
	// Bumped means that the epoch is one that none of the transaction's records has.
	Bumped           bool
	CoordinatorEpoch int32
	// Serial grows with each decision under that epoch, and so tells a copy that arrives late.
	Serial int64
}

// Options configure a Coordinator.
type Options struct {
	Config config.Transactions
	// MaxIDs bounds the transactional ids, and is 0 for no limit.
	MaxIDs int
	DB     *ledger.DB
	Topic  ledger.Topic
	// FirstProducerID is the lowest of this generation of the cluster. An earlier producer
	// may have lost records in a restore, so it is fenced and its open transaction aborted.
	FirstProducerID int64
	// NewProducerID returns an id that has never been used.
	NewProducerID func(context.Context) (int64, error)
	// WriteMarkers makes a marker durable in partitions, and returns those for which it must be called again.
	WriteMarkers func(context.Context, Marker, []Partition) (left []Partition, err error)
	Log          *slog.Logger
}

// Coordinator serves the transactional ids whose partitions of the log this node leads.
type Coordinator struct {
	Options
	ledger   *ledger.Ledger[*shard]
	blockers blockers
	ids      ledger.Budget
	refusals rate.Sometimes
}

// Start runs a coordinator until Close.
func Start(o Options) *Coordinator {
	c := &Coordinator{Options: o, ids: ledger.Budget{Limit: int64(o.MaxIDs)}, refusals: rate.Sometimes{Interval: time.Minute}}
	c.ledger = ledger.Start(o.DB, o.Topic, func(log *ledger.Shard) *shard { return newShard(c, log) })
	return c
}

// Close stops the background work. Transactions that are ending are finished by the next leader.
func (c *Coordinator) Close() { c.ledger.Close() }

func (c *Coordinator) fresh(ctx context.Context) freshID {
	return func() (int64, error) {
		id, err := c.NewProducerID(ctx)
		if err != nil {
			return none, fmt.Errorf("%w: %w", kerr.CoordinatorLoadInProgress, err) // on which every client asks again
		}
		return id, nil
	}
}

// Init returns a new producer, which fences all earlier ones of its transactional
// id, if it has one. Holder is the caller's present producer, or none.
func (c *Coordinator) Init(ctx context.Context, id *string, holder Producer, timeoutMs int32) (Producer, error) {
	fresh, refused := c.fresh(ctx), Producer{none, none}
	switch {
	case (holder.ID == none) != (holder.Epoch == none):
		return refused, kerr.InvalidRequest
	case id == nil:
		producer, err := fresh()
		if err != nil {
			return refused, err
		}
		return Producer{ID: producer}, nil
	case timeoutMs <= 0 || time.Duration(timeoutMs)*time.Millisecond > c.Config.MaxTimeout:
		return refused, kerr.InvalidTransactionTimeout
	case c.outdated(holder):
		return refused, kerr.ProducerFenced
	}
	home, err := c.shardOf(ctx, *id)
	if err != nil {
		return refused, err
	}
	for {
		s, err := home.change(ctx, *id, func(s *State) (State, error) {
			switch {
			case s == nil:
				if err := home.roomFor(*id); err != nil {
					return State{}, err
				}
			case !c.outdated(s.Producer) || s.open():
				return s.init(holder, timeoutMs, fresh)
			}
			producer, err := fresh()
			return newState(producer, timeoutMs), err
		})
		if err != nil {
			return refused, err
		} else if !s.ending() {
			return s.Producer, nil
		}
	}
}

// Enlist makes sure that partitions are in a producer's open transaction, and
// returns why for those that are not. With add it adds them, and opens the transaction if need be.
func (c *Coordinator) Enlist(ctx context.Context, id string, p Producer, partitions []Partition, add bool) map[Partition]error {
	s, err := c.change(ctx, id, c.known(p, func(s State) (State, error) {
		if add {
			return s.add(p, partitions, time.Now().UnixMilli())
		}
		return s, s.verify(p, partitions)
	}))
	refusals := map[Partition]error{}
	for _, partition := range partitions {
		if err != nil && (!errors.Is(err, kerr.TransactionAbortable) || !s.has(partition)) {
			refusals[partition] = err
		}
	}
	return refusals
}

// End commits or aborts, and returns the producer of the next transaction. Unless
// the markers are slow it waits for them, so that a reader sees the outcome at once.
func (c *Coordinator) End(ctx context.Context, id string, p Producer, commit, bump bool) (Producer, error) {
	s, err := c.change(ctx, id, c.known(p, func(s State) (State, error) { return s.end(p, commit, bump, c.fresh(ctx)) }))
	if err != nil {
		return Producer{none, none}, err
	}
	return s.successor(), nil
}

func (c *Coordinator) outdated(p Producer) bool { return p.ID >= 0 && p.ID < c.FirstProducerID }

// known makes a producer's decision that refuses an id which has no state.
func (c *Coordinator) known(p Producer, decide func(State) (State, error)) decision {
	return func(s *State) (State, error) {
		if c.outdated(p) {
			return State{}, kerr.ProducerFenced
		} else if s == nil {
			return State{}, kerr.InvalidProducerIDMapping
		}
		return decide(*s)
	}
}

func (c *Coordinator) shardOf(ctx context.Context, id string) (*shard, error) {
	if id == "" || len(id) > math.MaxInt16 {
		return nil, kerr.InvalidRequest
	}
	return c.ledger.For(ctx, id)
}

func (c *Coordinator) change(ctx context.Context, id string, decide decision) (State, error) {
	s, err := c.shardOf(ctx, id)
	if err != nil {
		return State{}, err
	}
	return s.change(ctx, id, decide)
}

// Describe returns the state of a transactional id.
func (c *Coordinator) Describe(ctx context.Context, id string) (state State, err error) {
	s, err := c.shardOf(ctx, id)
	if err != nil {
		return state, err
	}
	stored, err := s.read(ctx, id)
	if err != nil {
		return state, err
	} else if stored == nil {
		return state, kerr.TransactionalIDNotFound
	}
	return *stored, nil
}

// List visits every transactional id that this node coordinates.
func (c *Coordinator) List(ctx context.Context, visit func(id string, s State)) error {
	shards, err := c.ledger.All(ctx)
	for _, s := range shards {
		if err == nil {
			err = s.scan(ctx, visit)
		}
	}
	return err
}

// Cleared returns the partitions of the log that this node leads, and in which
// no producer of an earlier generation has a transaction left to end.
func (c *Coordinator) Cleared(ctx context.Context) (partitions []int32, _ error) {
	shards, err := c.ledger.All(ctx)
	for _, s := range shards {
		busy := false
		if err := s.scan(ctx, func(_ string, state State) { busy = busy || state.open() && c.outdated(state.Producer) }); err != nil {
			return nil, err
		}
		if !busy {
			partitions = append(partitions, s.log.Partition)
		}
	}
	return partitions, err
}

// AbortBlocker asks for a producer's transaction to be aborted soon, unless it is young.
func (c *Coordinator) AbortBlocker(producer int64) { c.blockers.add(producer, time.Now()) }
