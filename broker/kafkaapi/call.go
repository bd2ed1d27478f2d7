package kafkaapi

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest"
	"firn/meta"
	"firn/meta/controller"
	"firn/tiering"
)

// defaultTimeout bounds a request that names no timeout of its own.
const defaultTimeout = 30 * time.Second

// call is one request on a connection.
type call struct {
	*conn
	clientID string
	// changed says that the request has changed the metadata.
	changed atomic.Bool
	// settled says that a pipelined request's answer has nothing to wait for.
	settled bool
}

// within returns the context of work that the request allows some milliseconds for.
func (c *call) within(millis int32) (context.Context, context.CancelFunc) {
	if millis <= 0 {
		return context.WithTimeout(c.open, defaultTimeout)
	}
	return context.WithTimeout(c.open, time.Duration(millis)*time.Millisecond)
}

// topicRef is a topic as a request names it: by id in later versions, else by name.
type topicRef struct {
	name string
	id   uuid.UUID
	byID bool
}

func (r topicRef) find(v *meta.View) (*meta.Topic, error) {
	if r.byID {
		return controller.FindByID(v, r.id)
	}
	return controller.Find(v, r.name)
}

// noEpoch is sent by a client that does not know the leader's epoch.
const noEpoch = -1

// replica returns this node's copy of a partition, provided that the client's idea of its leader epoch is right.
func (c *call) replica(op kmsg.ACLOperation, topic topicRef, partition, epoch int32) (*tiering.Log, meta.Partition, error) {
	t, err := c.topic(op, topic)
	if err != nil {
		return nil, meta.Partition{}, err
	}
	return c.replicaOf(t, partition, epoch)
}

func (c *call) replicaOf(t *meta.Topic, partition, epoch int32) (*tiering.Log, meta.Partition, error) {
	p, ok := c.Meta.View().Partition(t.ID, partition)
	switch {
	case !ok:
		return nil, p, kerr.UnknownTopicOrPartition
	case epoch != noEpoch && epoch < p.LeaderEpoch:
		return nil, p, kerr.FencedLeaderEpoch
	case epoch > p.LeaderEpoch:
		return nil, p, kerr.UnknownLeaderEpoch
	}
	log, err := c.Logs.Log(t.ID, partition)
	return log, p, err
}

// log is replica for a partition that this node must lead.
func (c *call) log(op kmsg.ACLOperation, topic topicRef, partition, epoch int32) (*tiering.Log, error) {
	log, _, err := c.replica(op, topic, partition, epoch)
	if err == nil {
		_, err = log.Leading()
	}
	return log, err
}

// hot returns the local replica of a partition that this node must lead.
func (c *call) hot(t *meta.Topic, partition int32) (*ingest.Partition, error) {
	log, _, err := c.replicaOf(t, partition, noEpoch)
	if err != nil {
		return nil, err
	}
	return log.Leading()
}

// redirect returns the leader for a client that a code sends elsewhere, and adds
// it to brokers. That spares the client a Metadata request (KIP-951).
func (c *call) redirect(code int16, topic topicRef, partition int32, brokers *[]kmsg.MetadataResponseBroker) (leader, epoch int32) {
	if code != kerr.NotLeaderForPartition.Code && code != kerr.FencedLeaderEpoch.Code {
		return meta.NoLeader, noEpoch
	}
	v := c.Meta.View()
	t, err := topic.find(v)
	if err != nil {
		return meta.NoLeader, noEpoch
	}
	p, ok := v.Partition(t.ID, partition)
	b, reachable := c.broker(v.Brokers[p.Leader])
	if !ok || !reachable {
		return meta.NoLeader, noEpoch
	}
	if !slices.ContainsFunc(*brokers, func(other kmsg.MetadataResponseBroker) bool { return other.NodeID == b.NodeID }) {
		*brokers = append(*brokers, b)
	}
	return p.Leader, p.LeaderEpoch
}

// decide commits a change to the metadata, or with validateOnly drops it. Once it
// returns, this node's partitions reflect the change.
func (c *call) decide(ctx context.Context, validateOnly bool, decide func(*meta.View) (meta.Change, error)) error {
	if validateOnly {
		_, err := decide(c.Meta.View())
		return err
	}
	defer c.Logs.Sync()
	err := c.Meta.Update(ctx, decide)
	if err == nil {
		c.changed.Store(true)
	}
	return err
}

// repeated returns the keys that more than one of the items has.
func repeated[Item any, Key comparable](items []Item, key func(Item) Key) map[Key]bool {
	again := make(map[Key]bool, len(items))
	for _, item := range items {
		_, seen := again[key(item)]
		again[key(item)] = seen
	}
	return again
}

// distinct drops repeats, so that a short request cannot ask for one long answer many times.
func distinct[Item any, Key comparable](items []Item, key func(Item) Key) []Item {
	seen := make(map[Key]bool, len(items))
	return slices.DeleteFunc(items, func(item Item) bool {
		again := seen[key(item)]
		seen[key(item)] = true
		return again
	})
}

func itself[T any](v T) T { return v }
