// Package group is the group coordinator. It keeps the members of groups, under
// the classic protocol or the consumer protocol (KIP-848), and their offsets.
//
// Invariants:
//   - A reply leaves only once all of its group's records are committed to the log.
//   - After a failed append a group is read from the log again, so memory is never ahead of it.
//   - A group is in memory only while it has members or was used lately. Offsets never are.
//   - Under the consumer protocol no partition has two owners.
//   - Every error wraps the *kerr.Error that a client is to get.
package group

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/time/rate"

	"firn/internal/config"
	"firn/meta"
	"firn/meta/ledger"
)

// Options configure a Coordinator.
type Options struct {
	Config config.Groups
	// MaxGroups is 0 for no limit.
	MaxGroups int
	DB        *ledger.DB
	Topic     ledger.Topic
	// Watch returns the current metadata, and a channel that is closed when it is outdated.
	Watch func() (*meta.View, <-chan struct{})
	Log   *slog.Logger
}

// Coordinator serves the groups whose partitions of the log this node leads.
type Coordinator struct {
	Options
	ledger   *ledger.Ledger[*shard]
	warnings rate.Sometimes
	// groups bounds how many are stored, and memory the bytes of those that are active.
	groups, memory ledger.Budget
	// sweeping is held to scan a shard's offsets, so that the shards take one core between them.
	sweeping chan struct{}

	refreshing sync.Mutex
	latest     atomic.Pointer[viewedTopics]
}

// Start runs a coordinator until Close.
func Start(o Options) *Coordinator {
	c := &Coordinator{Options: o, warnings: rate.Sometimes{Interval: time.Minute}, sweeping: make(chan struct{}, 1)}
	c.groups.Limit, c.memory.Limit = int64(o.MaxGroups), o.Config.MemoryBytes
	c.latest.Store(&viewedTopics{topics: &topics{}})
	c.ledger = ledger.Start(o.DB, o.Topic, func(log *ledger.Shard) *shard { return newShard(c, log) })
	return c
}

// Close stops the background work, and fails the joins and syncs that are waiting.
func (c *Coordinator) Close() { c.ledger.Close() }

func (c *Coordinator) warn(message string, args ...any) {
	c.warnings.Do(func() { c.Log.Warn(message, args...) })
}

// maxText is the longest string that a record can hold.
const maxText = math.MaxInt16

func (c *Coordinator) shardOf(ctx context.Context, id string) (*shard, error) {
	if len(id) > maxText {
		return nil, fmt.Errorf("%w: a group id may have %d bytes", kerr.InvalidGroupID, maxText)
	}
	return c.ledger.For(ctx, id)
}

// shardOfNamed is shardOf for the requests in which Kafka refuses the empty id.
func (c *Coordinator) shardOfNamed(ctx context.Context, id string) (*shard, error) {
	if id == "" {
		return nil, kerr.InvalidGroupID
	}
	return c.shardOf(ctx, id)
}

// change makes a decision on a group whose id may not be empty.
func (c *Coordinator) change(ctx context.Context, id string, decide decision) error {
	s, err := c.shardOfNamed(ctx, id)
	if err != nil {
		return err
	}
	return s.change(ctx, id, decide)
}

// checkTexts refuses the strings that no record could hold. Nil stands for none.
func checkTexts(texts ...*string) error {
	for _, text := range texts {
		if text != nil && len(*text) > maxText {
			return fmt.Errorf("%w: a name may have %d bytes", kerr.InvalidRequest, maxText)
		}
	}
	return nil
}
