package config

import (
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Dynamic holds the broker settings that were changed through the Kafka API, as AlterBroker returned them.
type Dynamic struct {
	// Cluster is the default for all brokers, and Broker is this broker's own.
	Cluster, Broker map[string]string
}

// Topic holds the settings in force for one topic. A retention of -1 is
// unlimited. Times can be as large as math.MaxInt64, so compare them with
// differences rather than adding them to a timestamp.
type Topic struct {
	SegmentBytes, SegmentMs                   int64
	RetentionMs, RetentionBytes               int64
	LocalRetentionMs, LocalRetentionBytes     int64
	MaxMessageBytes                           int64
	TimestampBeforeMaxMs, TimestampAfterMaxMs int64

	// Compact says whether the rest of this block applies.
	Compact                                bool
	DeleteRetentionMs                      int64
	MinCompactionLagMs, MaxCompactionLagMs int64
	MinDirtyRatio                          float64

	// Deletes says whether the cleanup policy lets the log's start move.
	Deletes       bool
	LogAppendTime bool
	// Tiered says whether sealed segments are uploaded.
	Tiered        bool
	SyncBeforeAck bool
	// Internal is not a setting. It marks a coordinator's topic, which may use the disk's reserve.
	Internal bool
	// UncleanElection lets a replica lead that may lack committed records.
	UncleanElection bool
	// MinInSync is as configured, so it can exceed the number of replicas.
	MinInSync int
}

// Topic resolves a topic's settings from its overrides, as AlterTopic returned them.
func (b *Broker) Topic(dyn Dynamic, overrides map[string]string, replicas int) Topic {
	layers := b.layers(dyn, overrides)
	text := func(name string) string {
		s := topicSettings[name]
		for _, layer := range layers {
			if value, ok := layer.values[layer.key(s)]; ok {
				return value
			}
		}
		return topicDefault(s, replicas)
	}
	num := func(name string) int64 { return number(text(name)) }

	t := Topic{
		SegmentBytes:         num("segment.bytes"),
		SegmentMs:            num("segment.ms"),
		RetentionMs:          num("retention.ms"),
		RetentionBytes:       max(num("retention.bytes"), -1),
		LocalRetentionMs:     num("local.retention.ms"),
		LocalRetentionBytes:  num("local.retention.bytes"),
		MaxMessageBytes:      num("max.message.bytes"),
		TimestampBeforeMaxMs: num("message.timestamp.before.max.ms"),
		TimestampAfterMaxMs:  num("message.timestamp.after.max.ms"),
		Compact:              strings.Contains(text("cleanup.policy"), "compact"),
		Deletes:              strings.Contains(text("cleanup.policy"), "delete"),
		DeleteRetentionMs:    num("delete.retention.ms"),
		MinCompactionLagMs:   num("min.compaction.lag.ms"),
		MaxCompactionLagMs:   num("max.compaction.lag.ms"),
		LogAppendTime:        text("message.timestamp.type") == "LogAppendTime",
		Tiered:               text("remote.storage.enable") == "true" && text("remote.log.copy.disable") == "false",
		// Syncing every batch is the one way that Firn has to keep a flush bound.
		SyncBeforeAck: text("sync.before.ack") == "true" || text("flush.messages") != never || text("flush.ms") != never,
		MinInSync:     int(num("min.insync.replicas")),
	}
	t.MinDirtyRatio, _ = strconv.ParseFloat(text("min.cleanable.dirty.ratio"), 64) // It has been checked.
	t.UncleanElection = text("unclean.leader.election.enable") == "true"
	const followTotal = -2
	if t.LocalRetentionMs == followTotal {
		t.LocalRetentionMs = t.RetentionMs
	}
	if t.LocalRetentionBytes == followTotal {
		t.LocalRetentionBytes = t.RetentionBytes
	}
	if !t.Deletes {
		t.RetentionMs, t.RetentionBytes = -1, -1
	}
	return t
}

func topicDefault(s *setting, replicas int) string {
	if s.topic == "min.insync.replicas" {
		return strconv.Itoa(replicas/2 + 1)
	}
	return s.def
}

// A layer is one place where a setting may have been given a value.
type layer struct {
	source kmsg.ConfigSource
	values map[string]string
}

// layers returns them in falling order of precedence.
func (b *Broker) layers(dyn Dynamic, overrides map[string]string) [4]layer {
	return [...]layer{
		{kmsg.ConfigSourceDynamicTopicConfig, overrides},
		{kmsg.ConfigSourceDynamicBrokerConfig, dyn.Broker},
		{kmsg.ConfigSourceDynamicDefaultBrokerConfig, dyn.Cluster},
		{kmsg.ConfigSourceStaticBrokerConfig, b.static},
	}
}

func (l layer) key(s *setting) string {
	if l.source == kmsg.ConfigSourceDynamicTopicConfig {
		return s.topic
	}
	return s.broker
}
