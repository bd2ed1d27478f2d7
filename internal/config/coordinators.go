package config

import (
	"cmp"
	"time"
)

// InternalTopic says how a coordinator's topic is created.
type InternalTopic struct {
	Partitions int32
	// Replicas is -1 for 3, or every broker if fewer.
	Replicas     int16
	SegmentBytes int64
}

// Groups holds the settings of the group coordinator.
type Groups struct {
	Topic InternalTopic
	// OffsetRetention is 0 if offsets do not expire.
	OffsetRetention, CleanupInterval time.Duration
	MaxMetadataBytes                 int
	// MemoryBytes is what the members of all groups may hold.
	MemoryBytes int64

	// For the classic protocol.
	InitialDelay, MinSession, MaxSession time.Duration
	MaxSize                              int

	// For the consumer protocol.
	ConsumerSession, ConsumerHeartbeat time.Duration
	ConsumerMaxSize                    int
}

// Transactions holds the settings of the transaction coordinator.
type Transactions struct {
	Topic                                 InternalTopic
	MaxTimeout, IDExpiry, CleanupInterval time.Duration
}

func (l *loader) internalTopic(prefix string) InternalTopic {
	replicas := cmp.Or(l.text(prefix+"replication.factor"), l.text("default.replication.factor"), "-1")
	return InternalTopic{int32(l.number(prefix + "num.partitions")), int16(number(replicas)), l.number(prefix + "segment.bytes")}
}

func (l *loader) groups() Groups {
	const minutesInCentury = 100 * 365 * 24 * 60
	g := Groups{
		Topic:             l.internalTopic("offsets.topic."),
		OffsetRetention:   time.Duration(min(max(l.number("offsets.retention.minutes"), 0), minutesInCentury)) * time.Minute,
		CleanupInterval:   l.duration("offsets.retention.check.interval.ms"),
		MaxMetadataBytes:  int(l.number("offset.metadata.max.bytes")),
		MemoryBytes:       l.number("group.max.memory.bytes"),
		InitialDelay:      l.duration("group.initial.rebalance.delay.ms"),
		MinSession:        l.duration("group.min.session.timeout.ms"),
		MaxSession:        l.duration("group.max.session.timeout.ms"),
		MaxSize:           int(l.number("group.max.size")),
		ConsumerSession:   l.duration("group.consumer.session.timeout.ms"),
		ConsumerHeartbeat: l.duration("group.consumer.heartbeat.interval.ms"),
		ConsumerMaxSize:   int(l.number("group.consumer.max.size")),
	}
	l.requireOrder("group.min.session.timeout.ms", "group.max.session.timeout.ms", g.MinSession <= g.MaxSession)
	l.requireOrder("group.consumer.heartbeat.interval.ms", "group.consumer.session.timeout.ms", g.ConsumerHeartbeat < g.ConsumerSession)
	return g
}

func (l *loader) requireOrder(lower, higher string, inOrder bool) {
	if !inOrder && l.valid(lower, higher) {
		l.refuse(lower, "%s is too large beside %s=%s", l.text(lower), higher, l.text(higher))
	}
}

func (l *loader) transactions() Transactions {
	return Transactions{
		Topic:           l.internalTopic("transaction.state.log."),
		MaxTimeout:      l.duration("transaction.max.timeout.ms"),
		IDExpiry:        l.duration("transactional.id.expiration.ms"),
		CleanupInterval: l.duration("transaction.remove.expired.transaction.cleanup.interval.ms"),
	}
}
