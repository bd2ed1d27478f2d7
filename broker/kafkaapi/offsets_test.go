package kafkaapi_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch/batchtest"
)

func timed(times ...int64) []byte {
	var spec batchtest.Spec
	for _, time := range times {
		spec.Records = append(spec.Records, batchtest.Record{Time: time, Value: "v"})
	}
	return spec.Build()
}

// requireOffsets checks the offset, timestamp and leader epoch that each timestamp gives.
func (c *client) requireOffsets(t topic, want map[int64][3]int64) {
	c.t.Helper()
	for timestamp, want := range want {
		p := c.listOffset(11, t, 0, timestamp)
		is(c.t, nil, p.ErrorCode)
		require.Equal(c.t, want, [3]int64{p.Offset, p.Timestamp, int64(p.LeaderEpoch)}, "timestamp %d", timestamp)
	}
}

func TestListOffsets(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		topic, none := c.topic(1, "remote.storage.enable=false"), [3]int64{-1, -1, -1}
		c.requireOffsets(topic, map[int64][3]int64{0: none, -1: {0, -1, 0}, -2: {0, -1, 0}, -3: none})
		c.write(topic, 0, timed(100, 300, 200))
		c.write(topic, 0, timed(500, 500, 400))
		c.requireOffsets(topic, map[int64][3]int64{
			0: {0, 100, 0}, 150: {1, 300, 0}, 301: {3, 500, 0}, 501: none,
			-1: {6, -1, 0}, -2: {0, -1, 0}, -3: {3, 500, 0}, -4: {0, -1, 0}, -5: none, -6: none,
		})
		for timestamp, version := range map[int64]int16{-3: 6, -4: 7, -5: 8, -6: 10, -7: 11} {
			is(t, kerr.UnsupportedVersion, c.listOffset(version, topic, 0, timestamp).ErrorCode)
		}
		is(t, kerr.UnknownTopicOrPartition, c.listOffset(7, topic, 1, -1).ErrorCode)
		twice := listRequest(7, topic, 0, -1)
		twice.Topics = append(twice.Topics, twice.Topics...)
		is(t, kerr.InvalidRequest, ask[*kmsg.ListOffsetsResponse](c, twice).Topics[0].Partitions[0].ErrorCode)
	})
}

func TestListOffsetsShowsTheTiers(t *testing.T) {
	t.Parallel()
	c := startFirn(t).dial()
	topic := c.topic(1, "segment.bytes=1024", "local.retention.bytes=0")
	c.requireOffsets(topic, map[int64][3]int64{-5: {-1, -1, -1}, -6: {0, -1, 0}})
	value := strings.Repeat("x", 900)
	for range 3 {
		c.write(topic, 0, batchtest.Of(value))
	}
	until(t, "the sealed segments have left", func() bool { return c.listOffset(11, topic, 0, -4).Offset == 2 })
	c.requireOffsets(topic, map[int64][3]int64{1: {0, 1, 0}, -2: {0, -1, 0}, -5: {1, -1, 0}, -6: {2, -1, 0}})
	require.Equal(t, []int64{3}, c.listOffset(0, topic, 0, -1).OldStyleOffsets)

	req := fetchRequest(12, topic, 0)
	req.MinBytes, req.MaxWaitMillis = 1, 600_000
	require.Equal(t, []string{value}, valuesOf(t, c.fetch(req)[0]))
}

func (c *client) endOfEpoch(t topic, current, epoch int32) kmsg.OffsetForLeaderEpochResponseTopicPartition {
	req := &kmsg.OffsetForLeaderEpochRequest{Version: 4, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic: t.name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: current, LeaderEpoch: epoch}},
	}}}
	return ask[*kmsg.OffsetForLeaderEpochResponse](c, req).Topics[0].Partitions[0]
}

func TestOffsetForLeaderEpoch(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		known := c.topic(1)
		c.write(known, 0, batchtest.Of("a", "b"))
		require.EqualValues(t, 2, c.endOfEpoch(known, 0, 0).EndOffset)
		require.Equal(t, kmsg.NewOffsetForLeaderEpochResponseTopicPartition(), c.endOfEpoch(known, -1, 1))
		is(t, kerr.UnknownLeaderEpoch, c.endOfEpoch(known, 1, 0).ErrorCode)
		is(t, kerr.UnknownTopicOrPartition, c.endOfEpoch(topic{name: newName()}, -1, 0).ErrorCode)
	})
}

func (c *client) deleteRecords(t topic, partition int32, offset int64) kmsg.DeleteRecordsResponseTopicPartition {
	req := &kmsg.DeleteRecordsRequest{Version: 2, TimeoutMillis: 30000, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: t.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: offset}},
	}}}
	return ask[*kmsg.DeleteRecordsResponse](c, req).Topics[0].Partitions[0]
}

func TestDeleteRecords(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		topic := c.topic(1)
		c.write(topic, 0, timed(10, 20, 30))
		is(t, kerr.OffsetOutOfRange, c.deleteRecords(topic, 0, 4).ErrorCode)
		is(t, kerr.OffsetOutOfRange, c.deleteRecords(topic, 0, -2).ErrorCode)
		is(t, kerr.UnknownTopicOrPartition, c.deleteRecords(topic, 1, 0).ErrorCode)
		require.EqualValues(t, 2, c.deleteRecords(topic, 0, 2).LowWatermark)
		require.EqualValues(t, 2, c.deleteRecords(topic, 0, 1).LowWatermark)

		is(t, kerr.OffsetOutOfRange, c.fetch(fetchRequest(12, topic, 1))[0].ErrorCode)
		require.EqualValues(t, 2, c.fetch(fetchRequest(12, topic, 2))[0].LogStartOffset)
		c.requireOffsets(topic, map[int64][3]int64{0: {2, 30, 0}, -2: {2, -1, 0}})
		require.EqualValues(t, 3, c.deleteRecords(topic, 0, -1).LowWatermark)
		require.EqualValues(t, 3, c.produce(produceRequest(9, topic, 0, timed(1))).LogStartOffset)
	})
}
