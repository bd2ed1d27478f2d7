package kafkaapi_test

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/broker"
	"firn/ingest/batch/batchtest"
	"firn/internal/config"
)

const (
	patience = 30 * time.Second
	// noInitialDelay is how the Kafka of these tests is set up.
	noInitialDelay = "group.initial.rebalance.delay.ms=0"
)

// With the realparts tag, startKafka is set and every test that uses onBoth also
// runs against Apache Kafka. So what these tests expect is what Kafka answers.
var (
	startKafka func() (addr string, stop func(), err error)
	kafkaAddr  string
)

func TestMain(m *testing.M) {
	stop := func() {}
	if startKafka != nil {
		var err error
		if kafkaAddr, stop, err = startKafka(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	code := m.Run()
	stop()
	os.Exit(code)
}

func onBoth(t *testing.T, test func(*testing.T, *client)) {
	t.Parallel()
	t.Run("firn", func(t *testing.T) { test(t, startFirn(t).dial()) })
	if kafkaAddr != "" {
		t.Run("kafka", func(t *testing.T) { test(t, dial(t, kafkaAddr)) })
	}
}

// node is a Firn in this process.
type node struct {
	t        testing.TB
	settings []string
	*broker.Broker
}

func startFirn(t testing.TB, settings ...string) *node {
	n := &node{t: t, settings: append([]string{"log.dirs=" + t.TempDir(), "listeners=PLAINTEXT://127.0.0.1:0", "http.listener=", noInitialDelay}, settings...)}
	n.start()
	t.Cleanup(func() { require.NoError(t, n.Close()) })
	return n
}

func (n *node) start() {
	cfg, err := config.Load(config.Sources{Set: n.settings})
	require.NoError(n.t, err)
	n.Broker, err = broker.Start(n.t.Context(), cfg, slog.New(slog.NewTextHandler(n.t.Output(), nil)))
	require.NoError(n.t, err)
}

func (n *node) restart() *client {
	require.NoError(n.t, n.Close())
	n.start()
	return n.dial()
}

func (n *node) dial() *client {
	return dial(n.t, fmt.Sprint("127.0.0.1:", n.Endpoint("PLAINTEXT").Port))
}

// client sends exactly the requests that it is given, at exactly their versions.
type client struct {
	net.Conn
	t              testing.TB
	sent, received int32
}

func dial(t testing.TB, addr string) *client {
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(4*patience)))
	return &client{Conn: conn, t: t}
}

func (c *client) another() *client { return dial(c.t, c.RemoteAddr().String()) }

func (c *client) send(req kmsg.Request) {
	c.t.Helper()
	c.sent++
	_, err := c.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, req, c.sent))
	require.NoError(c.t, err)
}

func receive[Response kmsg.Response](c *client, req kmsg.Request) Response {
	c.t.Helper()
	var header struct{ Size, CorrelationID int32 }
	require.NoError(c.t, binary.Read(c, binary.BigEndian, &header))
	c.received++
	require.Equal(c.t, c.received, header.CorrelationID)
	body := make([]byte, header.Size-4)
	_, err := io.ReadFull(c, body)
	require.NoError(c.t, err)
	resp := req.ResponseKind()
	if resp.IsFlexible() && req.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	require.NoError(c.t, resp.ReadFrom(body))
	return resp.(Response)
}

func ask[Response kmsg.Response](c *client, req kmsg.Request) Response {
	c.t.Helper()
	c.send(req)
	return receive[Response](c, req)
}

func (c *client) requireClosed() {
	c.t.Helper()
	_, err := c.Read(make([]byte, 1))
	require.Error(c.t, err)
	require.NotErrorIs(c.t, err, os.ErrDeadlineExceeded)
}

// until polls on the test's own goroutine, so that done may fail the test.
func until(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// is checks an error code by name. Nil stands for success.
func is(t testing.TB, want error, code int16, about ...any) {
	t.Helper()
	require.Equal(t, want, kerr.ErrorForCode(code), about...)
}

type topic struct {
	name string
	id   [16]byte
}

func newName() string { return "t" + rand.Text() }

func newTopic(name string, partitions int32, settings ...string) kmsg.CreateTopicsRequestTopic {
	t := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: -1}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	return t
}

func (c *client) create(topics ...kmsg.CreateTopicsRequestTopic) []kmsg.CreateTopicsResponseTopic {
	return ask[*kmsg.CreateTopicsResponse](c, &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 30000, Topics: topics}).Topics
}

// topic creates a topic whose records never expire, and waits until it is served.
func (c *client) topic(partitions int32, settings ...string) topic {
	c.t.Helper()
	created := c.create(newTopic(newName(), partitions, append(settings, "retention.ms=-1")...))[0]
	is(c.t, nil, created.ErrorCode)
	t := topic{created.Topic, created.TopicID}
	for p := range partitions {
		until(c.t, "the topic is served", func() bool { return c.listOffset(7, t, p, -1).ErrorCode == 0 })
	}
	return t
}

func produceRequest(version int16, t topic, partition int32, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: version, Acks: -1, TimeoutMillis: 30000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: t.name, TopicID: t.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}},
	}}}
}

func (c *client) produce(req *kmsg.ProduceRequest) kmsg.ProduceResponseTopicPartition {
	c.t.Helper()
	return ask[*kmsg.ProduceResponse](c, req).Topics[0].Partitions[0]
}

// write produces a batch that must be accepted, and returns its offset.
func (c *client) write(t topic, partition int32, records []byte) int64 {
	c.t.Helper()
	reply := c.produce(produceRequest(11, t, partition, records))
	is(c.t, nil, reply.ErrorCode)
	return reply.BaseOffset
}

// fetchRequest asks for partition i from offsets[i], without waiting.
func fetchRequest(version int16, t topic, offsets ...int64) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.Topics = version, []kmsg.FetchRequestTopic{{Topic: t.name, TopicID: t.id}}
	for i, offset := range offsets {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = int32(i), offset, 1<<20
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, p)
	}
	return req
}

func (c *client) fetch(req *kmsg.FetchRequest) []kmsg.FetchResponseTopicPartition {
	c.t.Helper()
	resp := ask[*kmsg.FetchResponse](c, req)
	is(c.t, nil, resp.ErrorCode)
	return partitionsOf(resp)
}

func partitionsOf(resp *kmsg.FetchResponse) (partitions []kmsg.FetchResponseTopicPartition) {
	for _, t := range resp.Topics {
		partitions = append(partitions, t.Partitions...)
	}
	return partitions
}

func valuesOf(t testing.TB, p kmsg.FetchResponseTopicPartition) (values []string) {
	t.Helper()
	is(t, nil, p.ErrorCode)
	for _, r := range batchtest.Read(t, p.RecordBatches) {
		values = append(values, r.Value)
	}
	return values
}

func (c *client) listOffset(version int16, t topic, partition int32, timestamp int64) kmsg.ListOffsetsResponseTopicPartition {
	c.t.Helper()
	return ask[*kmsg.ListOffsetsResponse](c, listRequest(version, t, partition, timestamp)).Topics[0].Partitions[0]
}

func listRequest(version int16, t topic, partition int32, timestamp int64) *kmsg.ListOffsetsRequest {
	req, p := kmsg.NewPtrListOffsetsRequest(), kmsg.NewListOffsetsRequestTopicPartition()
	p.Partition, p.Timestamp = partition, timestamp
	req.Version, req.Topics = version, []kmsg.ListOffsetsRequestTopic{{Topic: t.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{p}}}
	return req
}

func (c *client) end(t topic) int64 { return c.listOffset(7, t, 0, -1).Offset }
