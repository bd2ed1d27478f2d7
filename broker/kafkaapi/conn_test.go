package kafkaapi_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch/batchtest"
)

func TestGarbageClosesOnlyItsOwnConnection(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		for name, garbage := range map[string]string{
			"HTTP":            "GET / HTTP/1.1\r\n\r\n",
			"negative size":   "\xff\xff\xff\xff",
			"too short":       "\x00\x00\x00\x02\x00\x03",
			"unknown request": "\x00\x00\x00\x0a\x7f\x00\x00\x00\x00\x00\x00\x01\xff\xff",
			"unknown version": "\x00\x00\x00\x0a\x00\x03\x00\x63\x00\x00\x00\x01\xff\xff",
			"cut-off body":    "\x00\x00\x00\x0e\x00\x03\x00\x01\x00\x00\x00\x01\xff\xff\x00\x00\x00\x05",
		} {
			t.Log(name)
			bad := c.another()
			_, err := bad.Write([]byte(garbage))
			require.NoError(t, err)
			bad.requireClosed()
			is(t, nil, ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{}).ErrorCode)
		}
	})
}

func TestApiVersionsFromTheFutureGetsOurRange(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		c.send(&kmsg.ApiVersionsRequest{Version: 99})
		resp := receive[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{})
		is(t, kerr.UnsupportedVersion, resp.ErrorCode)
		require.Equal(t, []kmsg.ApiVersionsResponseApiKey{{ApiKey: 18, MaxVersion: 5}}, resp.ApiKeys)
		is(t, nil, ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{}).ErrorCode)
	})
}

func TestApiVersionsChecksWhomTheClientMeant(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		cluster := ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 4}).ClusterID
		code := func(software string, cluster *string, node int32) int16 {
			req := &kmsg.ApiVersionsRequest{Version: 5, ClientSoftwareName: software, ClientSoftwareVersion: "1.0", ClusterID: cluster, NodeID: node}
			return ask[*kmsg.ApiVersionsResponse](c.another(), req).ErrorCode
		}
		is(t, nil, code("a", nil, -1))
		is(t, nil, code("a", cluster, 1))
		is(t, kerr.InvalidRequest, code("a b", nil, -1))
		is(t, kerr.InvalidRequest, code("a", cluster, -1))
		is(t, kerr.RebootstrapRequired, code("a", cluster, 2))
		is(t, kerr.RebootstrapRequired, code("a", new("other"), 1))
	})
}

func TestVersionsThatLibrdkafkaLooksForAreAdvertised(t *testing.T) {
	t.Parallel()
	served := map[kmsg.Key]kmsg.ApiVersionsResponseApiKey{}
	for _, key := range ask[*kmsg.ApiVersionsResponse](startFirn(t).dial(), &kmsg.ApiVersionsRequest{}).ApiKeys {
		served[kmsg.Key(key.ApiKey)] = key
	}
	for key, version := range map[kmsg.Key]int16{
		kmsg.Produce: 0, kmsg.Fetch: 4, kmsg.FindCoordinator: 0, kmsg.InitProducerID: 0, kmsg.ListOffsets: 1, kmsg.Metadata: 0,
		kmsg.JoinGroup: 0, kmsg.SyncGroup: 0, kmsg.Heartbeat: 0, kmsg.LeaveGroup: 0, kmsg.OffsetCommit: 1, kmsg.OffsetFetch: 1,
	} {
		require.Contains(t, served, key)
		require.LessOrEqual(t, served[key].MinVersion, version, key.Name())
	}
}

func TestEveryAdvertisedVersionIsAnswered(t *testing.T) {
	t.Parallel()
	c := startFirn(t).dial()
	for _, key := range ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{}).ApiKeys {
		for version := key.MinVersion; version <= key.MaxVersion; version++ {
			req := kmsg.RequestForKey(key.ApiKey)
			req.SetVersion(version)
			if produce, ok := req.(*kmsg.ProduceRequest); ok {
				produce.Acks = 1
			}
			require.Equal(t, key.ApiKey, ask[kmsg.Response](c, req).Key())
		}
	}
}

func TestPipelinedRequestsTakeEffectInOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		const count = 200
		topic := c.topic(1)
		produce, list := produceRequest(9, topic, 0, batchtest.Of("x")), listRequest(7, topic, 0, -1)
		for i := range count {
			if c.send(produce); i%50 == 0 {
				c.send(list)
			}
		}
		for i := range int64(count) {
			require.Equal(t, i, receive[*kmsg.ProduceResponse](c, produce).Topics[0].Partitions[0].BaseOffset)
			if i%50 == 0 {
				require.Equal(t, i+1, receive[*kmsg.ListOffsetsResponse](c, list).Topics[0].Partitions[0].Offset)
			}
		}
	})
}

func TestSilentConnectionsCloseButWaitingOnesStay(t *testing.T) {
	t.Parallel()
	node := startFirn(t)
	topic := node.dial().topic(1)
	node.settings = append(node.settings, "connections.max.idle.ms=1000")
	waiting := node.restart()
	req := fetchRequest(11, topic, 0)
	req.MinBytes, req.MaxWaitMillis = 1, 600_000
	waiting.send(req)
	waiting.another().requireClosed()
	waiting.another().write(topic, 0, batchtest.Of("late"))
	require.Equal(t, []string{"late"}, valuesOf(t, partitionsOf(receive[*kmsg.FetchResponse](waiting, req))[0]))
}

func TestStoppingAnswersALongPoll(t *testing.T) {
	t.Parallel()
	node := startFirn(t)
	c := node.dial()
	req := fetchRequest(11, c.topic(1), 0)
	req.MinBytes, req.MaxWaitMillis = 1, 600_000
	c.send(req)
	c.another().topic(1) // time for the fetch to arrive
	require.NoError(t, node.Close())
	require.Empty(t, valuesOf(t, partitionsOf(receive[*kmsg.FetchResponse](c, req))[0]))
	c.requireClosed()
}
