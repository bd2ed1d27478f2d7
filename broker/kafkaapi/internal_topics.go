package kafkaapi

import (
	"maps"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"firn/meta"
	"firn/meta/controller"
)

// internalTopic returns a coordinator's topic, which is created on first use.
func (c *call) internalTopic(name string) (*meta.Topic, error) {
	if t := c.Meta.View().Topic(name); t != nil {
		return t, nil
	}
	t, err := c.autoCreate(name)
	if err != nil {
		c.warn("cannot create an internal topic", "topic", name, "err", err)
		return nil, refuse(kerr.CoordinatorNotAvailable, "Cannot create %s: %v", name, err)
	}
	return t, nil
}

// defaultTopic returns the topic that a name gets if nothing else is asked for.
func (c *call) defaultTopic(name string) controller.NewTopic {
	t := controller.NewTopic{ID: newTopicID(), Name: name, Partitions: c.Config.NumPartitions, Replicas: c.Config.ReplicationFactor}
	if meta.Internal(name) {
		internal := c.Config.Groups.Topic
		if name == meta.TransactionsTopic {
			internal = c.Config.Transactions.Topic
		}
		t.Partitions, t.Replicas, t.Configs = internal.Partitions, internal.Replicas, pinnedSettings()
		t.Configs["segment.bytes"] = strconv.FormatInt(internal.SegmentBytes, 10)
	}
	return t
}

// pinnedSettings are those without which an internal topic would lose offsets or transactions.
func pinnedSettings() map[string]string {
	return map[string]string{"cleanup.policy": "compact", "sync.before.ack": "true"}
}

// pin returns a topic's settings with those added that it must have.
func pin(topic string, configs map[string]string) (map[string]string, error) {
	if !meta.Internal(topic) {
		return configs, nil
	}
	pinned := pinnedSettings()
	for name, value := range pinned {
		if given, ok := configs[name]; ok && given != value {
			return nil, refuse(kerr.InvalidConfig, "%s must have %s=%s.", topic, name, value)
		}
	}
	maps.Copy(pinned, configs)
	return pinned, nil
}

// refuseInternal guards what would cut the coordinators off from their records.
func refuseInternal(topic, action string) error {
	if meta.Internal(topic) {
		return refuse(kerr.InvalidTopicException, "Clients cannot %s the internal topic %s.", action, topic)
	}
	return nil
}
