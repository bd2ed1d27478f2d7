// Package controller decides how the cluster's metadata changes. Each decision
// is a pure function from a view to a change or a refusal: it has no clock, no
// randomness and no I/O. meta.Store.Update commits the result.
package controller

import (
	"errors"
	"fmt"

	"firn/meta"
)

// The kinds of refusal.
var (
	ErrUnknownTopic      = errors.New("unknown topic or partition")
	ErrUnknownTopicID    = errors.New("unknown topic id")
	ErrTopicExists       = errors.New("topic exists")
	ErrTopicName         = errors.New("invalid topic name")
	ErrReservedName      = errors.New("the name is reserved")
	ErrPartitions        = errors.New("invalid partition count")
	ErrTooManyPartitions = errors.New("too many partitions")
	ErrReplicationFactor = errors.New("invalid replication factor")
	ErrAssignment        = errors.New("invalid replica assignment")
	ErrStaleLeader       = errors.New("stale leader epoch")
	ErrSegment           = errors.New("segment does not fit the catalog")
	ErrElectionNotNeeded = errors.New("election not needed")
	ErrNoPreferred       = errors.New("preferred leader not available")
	ErrNoCandidate       = errors.New("no eligible leader")
	ErrNotMoving         = errors.New("no reassignment in progress")
	ErrUnknownBroker     = errors.New("unknown broker")
	ErrBrokerInUse       = errors.New("broker in use")
)

// refusal is an error of one of those kinds whose text is a sentence for the user.
type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Sprintf(format, args...)}
}

// ReserveProducerIDs sets aside count ids from first on, which are never given out again.
func ReserveProducerIDs(v *meta.View, count int64) (first int64, change meta.Change) {
	cluster := v.Cluster
	cluster.NextProducerID += count
	change.PutCluster(cluster)
	return v.Cluster.NextProducerID, change
}
