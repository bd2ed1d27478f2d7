package kafkaapi

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/tiering"
)

// The timestamps that stand for a place in the log.
const (
	timeLatest          = -1
	timeEarliest        = -2
	timeMax             = -3
	timeEarliestLocal   = -4
	timeLatestTiered    = -5
	timeEarliestPending = -6 // the first offset that waits for upload

	// parallelLookups bounds the partitions of one request that wait for the bucket at once.
	parallelLookups = 16
)

func knowsTimestamp(version int16, timestamp int64) bool {
	switch timestamp {
	case timeMax:
		return version >= 7
	case timeEarliestLocal:
		return version >= 8
	case timeLatestTiered:
		return version >= 9
	case timeEarliestPending:
		return version >= 11
	}
	return timestamp >= timeEarliest
}

func (c *call) listOffsets(req *kmsg.ListOffsetsRequest, resp *kmsg.ListOffsetsResponse) {
	if req.Version < 10 {
		req.TimeoutMillis = 0
	}
	ctx, cancel := c.within(req.TimeoutMillis)
	defer cancel()
	asks := map[partitionRef]int{}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			asks[partitionRef{topicRef{name: t.Topic}, p.Partition}]++
		}
	}
	var lookups errgroup.Group
	lookups.SetLimit(parallelLookups)
	for _, t := range req.Topics {
		t.Partitions = distinct(t.Partitions, func(p kmsg.ListOffsetsRequestTopicPartition) int32 { return p.Partition })
		topic, replies := topicRef{name: t.Topic}, make([]kmsg.ListOffsetsResponseTopicPartition, len(t.Partitions))
		resp.Topics = append(resp.Topics, kmsg.ListOffsetsResponseTopic{Topic: t.Topic, Partitions: replies})
		denial := c.onTopic(opDescribe, t.Topic)
		for i, p := range t.Partitions {
			reply := &replies[i]
			reply.Default()
			reply.Partition = p.Partition
			switch {
			case denial != nil:
				reply.ErrorCode = c.code(denial)
			case asks[partitionRef{topic, p.Partition}] > 1:
				reply.ErrorCode = kerr.InvalidRequest.Code
			case !knowsTimestamp(req.Version, p.Timestamp):
				reply.ErrorCode = kerr.UnsupportedVersion.Code
			default:
				lookups.Go(func() error {
					found, err := c.findOffset(ctx, topic, p, req.IsolationLevel == readCommitted)
					if errors.Is(err, kerr.OffsetNotAvailable) && req.Version < 5 {
						err = kerr.LeaderNotAvailable
					}
					if reply.ErrorCode = c.codeFor(err, req.Version >= 2); found != nil {
						reply.Offset, reply.Timestamp, reply.LeaderEpoch = found.Offset, found.Time, found.LeaderEpoch
						reply.OldStyleOffsets = []int64{found.Offset}[:max(min(p.MaxNumOffsets, 1), 0)]
					}
					return nil
				})
			}
		}
	}
	_ = lookups.Wait() // each reply has its own error
}

// findOffset returns nil if there is no such offset.
func (c *call) findOffset(ctx context.Context, topic topicRef, p kmsg.ListOffsetsRequestTopicPartition, committed bool) (found *batch.Stamp, err error) {
	log, err := c.log(opDescribe, topic, p.Partition, p.CurrentLeaderEpoch)
	if err != nil {
		return nil, err
	}
	bounds, hot, err := log.Bounds()
	switch {
	case err != nil:
		return nil, err
	case !hot.Settled() && (p.Timestamp >= timeLatest || p.Timestamp == timeMax):
		return nil, kerr.OffsetNotAvailable // the answer could be lower than the last leader's
	case p.Timestamp >= 0:
		found, err = log.FindTime(ctx, p.Timestamp)
	case p.Timestamp == timeMax:
		found, err = log.FindMaxTime(ctx)
	default:
		return findBound(bounds, hot, p.Timestamp, committed), nil
	}
	if found != nil && committed && found.Offset >= bounds.Stable {
		return nil, nil
	}
	return found, err
}

func findBound(bounds tiering.Bounds, hot *ingest.Partition, which int64, committed bool) *batch.Stamp {
	at := func(offset int64) *batch.Stamp {
		return &batch.Stamp{Offset: offset, Time: batch.NoTime, LeaderEpoch: hot.Epochs().At(offset)}
	}
	switch {
	case which == timeLatest:
		return &batch.Stamp{Offset: bounds.Visible(committed), Time: batch.NoTime, LeaderEpoch: hot.Epochs().Current()}
	case which == timeEarliest:
		return at(bounds.Start)
	case which == timeEarliestLocal:
		return at(bounds.LocalStart)
	case which == timeLatestTiered && bounds.TieredEnd > bounds.Start:
		return at(bounds.TieredEnd - 1)
	case which == timeEarliestPending && hot.Config().Tiered:
		return at(max(bounds.TieredEnd, bounds.Start))
	}
	return nil
}
