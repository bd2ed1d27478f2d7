package kafkaapi

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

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

// log returns a partition, provided that the client's idea of its leader epoch is right.
func (c *call) log(topic topicRef, partition, epoch int32) (*tiering.Log, error) {
	t, err := topic.find(c.Meta.View())
	if err != nil {
		return nil, err
	}
	log, err := c.Logs.Log(t.ID, partition)
	if err != nil || epoch == noEpoch {
		return log, err
	}
	switch p, err := log.State(); {
	case err != nil:
		return nil, err
	case epoch < p.LeaderEpoch:
		return nil, kerr.FencedLeaderEpoch
	case epoch > p.LeaderEpoch:
		return nil, kerr.UnknownLeaderEpoch
	}
	return log, nil
}

// hot returns the local replica of a partition.
func (c *call) hot(topic topicRef, partition int32) (*ingest.Partition, error) {
	log, err := c.log(topic, partition, noEpoch)
	if err != nil {
		return nil, err
	}
	return log.Hot()
}

// decide commits a change to the metadata, or with validateOnly drops it. Once it
// returns, this node's partitions reflect the change.
func (c *call) decide(ctx context.Context, validateOnly bool, decide func(*meta.View) (meta.Change, error)) error {
	if validateOnly {
		_, err := decide(c.Meta.View())
		return err
	}
	defer c.Logs.Sync()
	return c.Meta.Update(ctx, decide)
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
