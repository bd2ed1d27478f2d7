package kafkaapi_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch/batchtest"
)

func TestEveryProduceVersionStoresEveryCodec(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		topic := c.topic(1)
		var want []string
		for version := int16(3); version <= 13; version++ {
			for codec := range int8(5) {
				value := newName()
				reply := c.produce(produceRequest(version, topic, 0, batchtest.Spec{Records: batchtest.Records(value), Codec: codec}.Build()))
				if codec == 4 && version < 7 {
					is(t, kerr.UnsupportedCompressionType, reply.ErrorCode)
					continue
				}
				is(t, nil, reply.ErrorCode)
				require.EqualValues(t, len(want), reply.BaseOffset)
				require.EqualValues(t, -1, reply.LogAppendTime)
				want = append(want, value)
			}
		}
		require.Equal(t, want, valuesOf(t, c.fetch(fetchRequest(12, topic, 0))[0]))
	})
}

func TestBadBatchesAreRefusedAndWriteNothing(t *testing.T) {
	edited := func(edit func(*kmsg.RecordBatch)) []byte {
		return batchtest.Spec{Records: batchtest.Records("a", "b"), Edit: edit}.Build()
	}
	good := batchtest.Of("a", "b")
	flipped := slices.Clone(good)
	flipped[len(flipped)-2] ^= 1
	onBoth(t, func(t *testing.T, c *client) {
		topic := c.topic(1, "max.message.bytes=1000")
		for name, bad := range map[string]struct {
			records []byte
			want    *kerr.Error
		}{
			"flipped bit":   {flipped, kerr.CorruptMessage},
			"too large":     {batchtest.Of(strings.Repeat("x", 1000)), kerr.MessageTooLarge},
			"empty":         {[]byte{}, kerr.InvalidRecord},
			"cut short":     {good[:len(good)-1], kerr.InvalidRecord},
			"two batches":   {slices.Concat(good, good), kerr.InvalidRecord},
			"wrong count":   {edited(func(b *kmsg.RecordBatch) { b.NumRecords = 3 }), kerr.InvalidRecord},
			"missing":       {edited(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 3, 2 }), kerr.InvalidRecord},
			"own offset":    {edited(func(b *kmsg.RecordBatch) { b.FirstOffset = 7 }), kerr.InvalidRecord},
			"control":       {edited(func(b *kmsg.RecordBatch) { b.Attributes = 0x20 }), kerr.InvalidRecord},
			"no sequence":   {edited(func(b *kmsg.RecordBatch) { b.ProducerID = 1 }), kerr.InvalidRecord},
			"from tomorrow": {edited(func(b *kmsg.RecordBatch) { b.FirstTimestamp = time.Now().Add(24 * time.Hour).UnixMilli() }), kerr.InvalidTimestamp},
		} {
			reply := c.produce(produceRequest(11, topic, 0, bad.records))
			is(t, bad.want, reply.ErrorCode, name)
			require.EqualValues(t, -1, reply.BaseOffset, name)
		}
		require.Zero(t, c.write(topic, 0, good))
	})
}

func TestOldRecordFormatsGetAClearError(t *testing.T) {
	t.Parallel()
	c := startFirn(t).dial()
	message := kmsg.MessageV1{Magic: 1, Value: []byte("old")}
	message.MessageSize = int32(len(message.AppendTo(nil)) - 12)
	topic := c.topic(1)
	is(t, kerr.UnsupportedForMessageFormat, c.produce(produceRequest(2, topic, 0, message.AppendTo(nil))).ErrorCode)
	is(t, kerr.UnsupportedVersion, c.fetch(fetchRequest(3, topic, 0))[0].ErrorCode)
}

func TestProduceToNowhere(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		known, unknown, records := c.topic(1), topic{newName(), [16]byte{1, 2}}, batchtest.Of("a")
		is(t, kerr.UnknownTopicOrPartition, c.produce(produceRequest(11, known, 1, records)).ErrorCode)
		is(t, kerr.UnknownTopicOrPartition, c.produce(produceRequest(11, known, -1, records)).ErrorCode)
		is(t, kerr.UnknownTopicOrPartition, c.produce(produceRequest(11, unknown, 0, records)).ErrorCode)
		is(t, kerr.UnknownTopicID, c.produce(produceRequest(13, unknown, 0, records)).ErrorCode)
		req := produceRequest(11, known, 0, records)
		req.Acks = 2
		is(t, kerr.InvalidRequiredAcks, c.produce(req).ErrorCode)
	})
}

func TestAcksZeroGetsNoReplyAndFailsByClosing(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		topic := c.topic(1)
		req := produceRequest(9, topic, 0, batchtest.Of("a"))
		req.Acks = 0
		for range 100 {
			c.send(req)
			c.received++
		}
		require.EqualValues(t, 100, c.write(topic, 0, batchtest.Of("b")))
		req.Topics[0].Partitions[0].Partition = 5
		c.send(req)
		c.requireClosed()
	})
}

func TestLogAppendTimeReplacesTheProducers(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		topic := c.topic(1, "message.timestamp.type=LogAppendTime")
		before := time.Now().UnixMilli()
		stamp := c.produce(produceRequest(9, topic, 0, batchtest.Of("a"))).LogAppendTime
		require.GreaterOrEqual(t, stamp, before)
		require.Equal(t, []batchtest.Record{{Time: stamp, Value: "a"}}, batchtest.Read(t, c.fetch(fetchRequest(12, topic, 0))[0].RecordBatches))
	})
}

func (c *client) producerID() (id int64) {
	until(c.t, "a producer id is given", func() bool {
		resp := ask[*kmsg.InitProducerIDResponse](c, &kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1})
		id = resp.ProducerID
		return resp.ErrorCode == 0 && resp.ProducerEpoch == 0
	})
	return id
}

func sequenced(id int64, epoch int16, sequence int32) []byte {
	return batchtest.Spec{Records: batchtest.Records("a", "b"), Producer: &batchtest.Producer{ID: id, Epoch: epoch, Sequence: sequence}}.Build()
}

func TestRetriesAreStoredOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		topic, id := c.topic(1), c.producerID()
		code := func(epoch int16, sequence int32) int16 {
			return c.produce(produceRequest(11, topic, 0, sequenced(id, epoch, sequence))).ErrorCode
		}
		for _, sequence := range []int32{0, 2, 2, 4, 6, 8, 10, 2, 10} {
			require.EqualValues(t, sequence, c.write(topic, 0, sequenced(id, 0, sequence)))
		}
		is(t, kerr.OutOfOrderSequenceNumber, code(0, 0), "too old to be remembered")
		is(t, kerr.OutOfOrderSequenceNumber, code(0, 14), "a gap")
		is(t, kerr.OutOfOrderSequenceNumber, code(1, 12), "a new epoch starts at 0")
		is(t, nil, code(1, 0))
		is(t, kerr.InvalidProducerEpoch, code(0, 12))
		require.EqualValues(t, 14, c.end(topic))
		require.EqualValues(t, 14, c.write(topic, 0, sequenced(c.producerID(), 0, 40)), "an unknown producer may start anywhere")
	})
}

func TestProducerIDsAndStateSurviveARestart(t *testing.T) {
	t.Parallel()
	node := startFirn(t)
	c := node.dial()
	topic, id := c.topic(1), c.producerID()
	c.write(topic, 0, sequenced(id, 0, 0))
	c = node.restart()
	require.Greater(t, c.producerID(), id)
	require.Zero(t, c.write(topic, 0, sequenced(id, 0, 0)))
	require.EqualValues(t, 2, c.end(topic))
}
