package kafkaapi_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch/batchtest"
)

func TestEveryFetchVersionCarriesSmallAndLargeRecords(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		sizes := []int{1, 200_000, 0, 15_000, 15_000, 15_000, 15_000, 15_000, 15_000, 20_000, 50}
		topic, want := c.topic(int32(len(sizes))), make([][]string, len(sizes))
		for i, size := range sizes {
			if size > 0 {
				want[i] = []string{strings.Repeat(string(rune('a'+i)), size)}
				c.write(topic, int32(i), batchtest.Of(want[i]...))
			}
		}
		for version := int16(4); version <= 18; version++ {
			partitions := c.fetch(fetchRequest(version, topic, make([]int64, len(sizes))...))
			require.Len(t, partitions, len(sizes))
			for i, p := range partitions {
				require.Equal(t, want[i], valuesOf(t, p))
				require.NotNil(t, p.RecordBatches)
				require.EqualValues(t, len(want[i]), p.HighWatermark)
				require.EqualValues(t, len(want[i]), p.LastStableOffset)
			}
		}
	})
}

func TestFetchErrors(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		known, unknown := c.topic(1), topic{newName(), [16]byte{3}}
		c.write(known, 0, batchtest.Of("a"))
		withEpoch := fetchRequest(12, known, 0)
		withEpoch.Topics[0].Partitions[0].CurrentLeaderEpoch = 5
		for req, want := range map[*kmsg.FetchRequest]*kerr.Error{
			fetchRequest(12, known, 2):   kerr.OffsetOutOfRange,
			fetchRequest(12, known, -1):  kerr.OffsetOutOfRange,
			fetchRequest(12, unknown, 0): kerr.UnknownTopicOrPartition,
			fetchRequest(13, unknown, 0): kerr.UnknownTopicID,
			withEpoch:                    kerr.UnknownLeaderEpoch,
		} {
			req.MinBytes, req.MaxWaitMillis = 1, 600_000
			p := c.fetch(req)[0]
			is(t, want, p.ErrorCode)
			require.Equal(t, []int64{-1, -1, -1}, []int64{p.HighWatermark, p.LastStableOffset, p.LogStartOffset})
			require.Equal(t, []byte{}, p.RecordBatches)
		}
	})
}

func TestOnlyTheFirstBatchMayExceedTheLimits(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		topic, large := c.topic(3), strings.Repeat("x", 1000)
		for range 2 {
			c.write(topic, 1, batchtest.Of(large))
			c.write(topic, 2, batchtest.Of(large))
		}
		byRequest, byPartition := fetchRequest(12, topic, 0, 0, 0), fetchRequest(12, topic, 0, 0, 0)
		byRequest.MaxBytes = 10
		for i := range 3 {
			byPartition.Topics[0].Partitions[i].PartitionMaxBytes = 10
		}
		for _, req := range []*kmsg.FetchRequest{byRequest, byPartition} {
			partitions := c.fetch(req)
			require.Equal(t, []string{large}, valuesOf(t, partitions[1]))
			require.Empty(t, valuesOf(t, partitions[2]))
		}
	})
}

func TestABatchThatDoesNotFitLeavesItsRoomToLaterPartitions(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		topic := c.topic(3)
		for p, value := range []string{"a", strings.Repeat("x", 1000), "c"} {
			c.write(topic, int32(p), batchtest.Of(value))
		}
		req := fetchRequest(12, topic, 0, 0, 0)
		req.MaxBytes = 500
		partitions := c.fetch(req)
		require.Equal(t, []string{"a"}, valuesOf(t, partitions[0]))
		require.Empty(t, partitions[1].RecordBatches)
		require.Equal(t, []string{"c"}, valuesOf(t, partitions[2]))
	})
}

func TestALongPollWaitsForMinBytes(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		topic, producer, large := c.topic(1), c.another(), strings.Repeat("x", 1000)
		req := fetchRequest(12, topic, 0)
		req.MinBytes, req.MaxWaitMillis = 500, 600_000
		c.send(req)
		producer.write(topic, 0, batchtest.Of("small"))
		producer.write(topic, 0, batchtest.Of(large))
		require.Equal(t, []string{"small", large}, valuesOf(t, partitionsOf(receive[*kmsg.FetchResponse](c, req))[0]))

		req.MinBytes, req.MaxWaitMillis = 1<<20, 20
		require.Len(t, valuesOf(t, c.fetch(req)[0]), 2, "at the deadline it sends what there is")
	})
}

// session sends the fetches of one session.
type session struct {
	*client
	id, epoch int32
}

func (s *session) next(req *kmsg.FetchRequest) *kmsg.FetchRequest {
	req.SessionID, req.SessionEpoch = s.id, s.epoch
	s.epoch++
	return req
}

func openSession(c *client, req *kmsg.FetchRequest) *session {
	s := &session{client: c}
	s.id = ask[*kmsg.FetchResponse](c, s.next(req)).SessionID
	return s
}

func TestASessionSendsOnlyNews(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		topic, producer := c.topic(3), c.another()
		s := openSession(c, fetchRequest(12, topic, 0, 0, 0))
		require.NotZero(t, s.id)
		require.Empty(t, s.fetch(s.next(fetchRequest(12, topic))))

		poll := s.next(fetchRequest(12, topic))
		poll.Topics, poll.MinBytes, poll.MaxWaitMillis = nil, 1, 600_000
		c.send(poll)
		producer.write(topic, 2, batchtest.Of("news"))
		partitions := partitionsOf(receive[*kmsg.FetchResponse](c, poll))
		require.Len(t, partitions, 1)
		require.Equal(t, []string{"news"}, valuesOf(t, partitions[0]))

		forget := s.next(fetchRequest(12, topic))
		forget.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: topic.name, Partitions: []int32{2}}}
		require.Empty(t, s.fetch(forget))

		code := func(version int16, id, epoch int32) int16 {
			return ask[*kmsg.FetchResponse](c, (&session{id: id, epoch: epoch}).next(fetchRequest(version, topic))).ErrorCode
		}
		is(t, kerr.InvalidFetchSessionEpoch, code(12, s.id, s.epoch+1))
		is(t, kerr.FetchSessionTopicIDError, code(13, s.id, s.epoch))
		is(t, kerr.FetchSessionIDNotFound, code(12, s.id^1, 1))
		is(t, nil, code(12, s.id, -1))
		is(t, kerr.FetchSessionIDNotFound, code(12, s.id, s.epoch))
	})
}

func TestASessionServesItsPartitionsInTurn(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		topic := c.topic(3)
		s := openSession(c, fetchRequest(12, topic, 0, 0, 0))
		for p := range int32(3) {
			c.write(topic, p, batchtest.Of("a"))
		}
		var served []int32
		for range 4 {
			req := s.next(fetchRequest(12, topic))
			req.MaxBytes = 1
			for _, p := range s.fetch(req) {
				if len(p.RecordBatches) > 0 {
					served = append(served, p.Partition)
				}
			}
		}
		require.Equal(t, []int32{0, 1, 2, 0}, served)
	})
}

func TestAFullSessionCacheFallsBackToFullFetches(t *testing.T) {
	t.Parallel()
	c := startFirn(t, "max.incremental.fetch.session.cache.slots=1").dial()
	topic := c.topic(1)
	first := openSession(c, fetchRequest(12, topic, 0))
	require.Zero(t, openSession(c, fetchRequest(12, topic, 0)).id)
	require.Empty(t, first.fetch(first.next(fetchRequest(12, topic))))
}

func TestARestartBeginsALeaderEpoch(t *testing.T) {
	t.Parallel()
	node := startFirn(t)
	c := node.dial()
	topic := c.topic(1)
	c.write(topic, 0, batchtest.Of("a", "b"))
	c = node.restart()
	c.write(topic, 0, batchtest.Of("c"))

	for epoch, want := range map[int32][2]int64{0: {0, 2}, 1: {1, 3}, 2: {-1, -1}} {
		p := c.endOfEpoch(topic, -1, epoch)
		require.Equal(t, want, [2]int64{int64(p.LeaderEpoch), p.EndOffset})
	}
	is(t, kerr.FencedLeaderEpoch, c.endOfEpoch(topic, 0, 0).ErrorCode)

	req := fetchRequest(12, topic, 3)
	req.Topics[0].Partitions[0].LastFetchedEpoch = 0
	require.Equal(t, kmsg.FetchResponseTopicPartitionDivergingEpoch{Epoch: 0, EndOffset: 2}, c.fetch(req)[0].DivergingEpoch)
}
