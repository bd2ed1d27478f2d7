package e2e

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/localstack/launch"
)

var (
	patience   time.Duration
	firnBinary string
)

func TestMain(m *testing.M) {
	flag.DurationVar(&patience, "patience", 5*time.Minute, "how long a test waits for any one thing")
	dir, err := os.MkdirTemp("", "firn-e2e")
	if err == nil {
		defer os.RemoveAll(dir)
		firnBinary, err = launch.BuildFirn(context.Background(), dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

func start(t *testing.T, settings ...string) *launch.Firn {
	t.Helper()
	firn, err := launch.StartFirn(t.Context(), firnBinary, t.TempDir(), settings...)
	require.NoError(t, err)
	t.Cleanup(func() {
		if err := firn.Stop(); err != nil || t.Failed() {
			t.Errorf("stopping: %v; the broker's log:\n%s", err, firn.Log())
		}
	})
	return firn
}

func crash(t *testing.T, firn *launch.Firn) {
	t.Helper()
	firn.Kill()
	require.NoError(t, firn.Restart(t.Context()))
}

// run runs a firn command to its end, and returns all that it printed.
func run(t *testing.T, stdin string, args ...string) (string, error) {
	t.Helper()
	cmd, err := launch.Command(deadline(t), firnBinary, args...)
	require.NoError(t, err)
	cmd.Stdin, cmd.Dir = strings.NewReader(stdin), t.TempDir()
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// offline runs a command with a node's settings, and returns its standard output. An error has the rest.
func offline(t *testing.T, node *launch.Firn, args ...string) (string, error) {
	t.Helper()
	cmd, err := node.Command(deadline(t), args...)
	require.NoError(t, err)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &stderr)
	}
	return string(out), err
}

// offlineJSON is offline for a command that must succeed.
func offlineJSON[T any](t *testing.T, node *launch.Firn, args ...string) (result T) {
	t.Helper()
	out, err := offline(t, node, append(args, "--json")...)
	require.NoError(t, err, out)
	require.NoError(t, json.Unmarshal([]byte(out), &result))
	return result
}

// awaitExit requires a node to end by itself.
func awaitExit(t *testing.T, node *launch.Firn) {
	t.Helper()
	select {
	case <-node.Exited():
		node.Kill()
	case <-deadline(t).Done():
		t.Fatal("a node that should have stopped goes on")
	}
}

func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for ctx := deadline(t); !done(); time.Sleep(20 * time.Millisecond) {
		require.NoError(t, ctx.Err(), "gave up waiting until %s", what)
	}
}

func connect(t *testing.T, firn *launch.Firn, opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(firn.Addr), kgo.MetadataMinAge(50 * time.Millisecond), kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
		kgo.AlwaysRetryEOF(), // or a kill just after it connects passes for a missing login
	}, opts...)...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// stream is a topic of one partition in which the record at each offset carries that offset.
type stream struct {
	t     *testing.T
	firn  *launch.Firn
	admin *kadm.Client
	topic string
	end   int64
}

const recordBytes = 1000

// streamAt is a topic that has been written up to an offset.
func streamAt(t *testing.T, node *launch.Firn, topic string, end int64) *stream {
	return &stream{t: t, firn: node, admin: kadm.NewClient(connect(t, node)), topic: topic, end: end}
}

func newStream(t *testing.T, firn *launch.Firn, topic string, settings ...string) *stream {
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	s := streamAt(t, firn, topic, 0)
	_, err := s.admin.CreateTopic(deadline(t), 1, -1, configs, topic)
	require.NoError(t, err)
	return s
}

func valueAt(offset int64) []byte {
	value := make([]byte, 0, recordBytes)
	for i := range uint64(recordBytes / 8) {
		value = binary.BigEndian.AppendUint64(value, uint64(offset)*(i+1))
	}
	return value
}

// write produces some bytes of records, and calls each function once at even distances along the way.
func (s *stream) write(bytes int64, meanwhile ...func()) {
	s.t.Helper()
	ctx, count := deadline(s.t), bytes/recordBytes
	client := connect(s.t, s.firn, kgo.DefaultProduceTopic(s.topic), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(200_000))
	outcome := kgo.AbortingFirstErrPromise(client)
	for i, stride := int64(1), count/int64(len(meanwhile)+1)+1; i <= count; i++ {
		client.Produce(ctx, kgo.SliceRecord(valueAt(s.end)), outcome.Promise())
		if s.end++; i%stride == 0 {
			meanwhile[i/stride-1]()
		}
	}
	require.NoError(s.t, outcome.Err())
}

// verify requires every record from an offset on, once and in order, and no more.
func (s *stream) verify(from int64) {
	s.t.Helper()
	ctx := deadline(s.t)
	client := connect(s.t, s.firn, kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{s.topic: {0: kgo.NewOffset().At(from)}}))
	defer client.Close()
	for next := from; next < s.end; {
		fetches := client.PollFetches(ctx)
		require.NoError(s.t, fetches.Err(), "at offset %d", next)
		for record := range fetches.RecordsAll() {
			if record.Offset != next || string(record.Value) != string(valueAt(next)) {
				s.t.Fatalf("offset %d holds the record of %d, where %d was due", record.Offset, binary.BigEndian.Uint64(record.Value), next)
			}
			next++
		}
	}
	require.Equal(s.t, s.end, s.offset(s.admin.ListEndOffsets))
}

func (s *stream) offset(list func(context.Context, ...string) (kadm.ListedOffsets, error)) int64 {
	s.t.Helper()
	listed, err := list(deadline(s.t), s.topic)
	require.NoError(s.t, err)
	require.NoError(s.t, listed.Error())
	return listed[s.topic][0].Offset
}

func (s *stream) fetchError(offset int64) error {
	client := connect(s.t, s.firn)
	defer client.Close()
	topics, err := s.admin.ListTopics(deadline(s.t), s.topic)
	require.NoError(s.t, err)
	req, p := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	p.FetchOffset, p.PartitionMaxBytes = offset, 1<<20
	req.MinBytes, req.MaxWaitMillis = 1, 500
	req.Topics = []kmsg.FetchRequestTopic{{Topic: s.topic, TopicID: topics[s.topic].ID, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	resp, err := req.RequestWith(deadline(s.t), client.Broker(1))
	require.NoError(s.t, err)
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}
