package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"firn/localstack/launch"
)

// shell runs firn's client commands against one broker.
type shell struct {
	*testing.T
	firn *launch.Firn
}

func newShell(t *testing.T) shell {
	t.Parallel()
	return shell{t, start(t, "group.initial.rebalance.delay.ms=0", "group.consumer.heartbeat.interval.ms=100", "offsets.topic.num.partitions=2")}
}

func (s shell) args(command string) []string {
	return append(strings.Fields(command), "--brokers", s.firn.Addr)
}

func (s shell) ok(command string, lines ...string) string {
	s.Helper()
	out, err := run(s.T, strings.Join(lines, "\n"), s.args(command)...)
	require.NoError(s, err, out)
	return out
}

func (s shell) fails(command, want string) {
	s.Helper()
	out, err := run(s.T, "", s.args(command)...)
	require.ErrorContains(s, err, "exit status", out)
	require.Contains(s, out, want)
}

// words returns what a command prints, with each run of white space as one space.
func (s shell) words(command string) string {
	s.Helper()
	return strings.Join(strings.Fields(s.ok(command)), " ")
}

type groupDescription struct {
	Protocol, State string
	Lag             int64
	Members         []struct{ ID string }
	Partitions      []struct {
		Partition int
		Member    string
	}
}

func (s shell) describe(group string) (d groupDescription) {
	s.Helper()
	require.NoError(s, json.Unmarshal([]byte(s.ok("group describe --json "+group)), &d))
	return d
}

// join adds a member that reads nothing and commits nothing.
func (s shell) join(group, topic, protocol string) *kgo.Client {
	s.Helper()
	opts := []kgo.Opt{kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(100 * time.Millisecond)}
	if protocol == "consumer" {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	member := connect(s.T, s.firn, opts...)
	until(s.T, "the member has its partitions", func() bool {
		if !strings.Contains(s.words("group list"), fmt.Sprint(group, " ", protocol, " Stable")) {
			return false
		}
		partitions := s.describe(group).Partitions
		return len(partitions) > 0 && partitions[0].Member != ""
	})
	return member
}

func TestConsumeInAGroupCommitsOnlyWhatItPrints(t *testing.T) {
	s := newShell(t)
	s.ok("produce t", "a", "b", "c", "d", "e")
	require.Equal(t, "a b", s.words("consume t --group g -n 2"))
	require.Contains(t, s.words("group describe g"), "lag: 3) TOPIC PARTITION COMMITTED END LAG MEMBER t 0 2 5 3 -")

	// Nothing can be printed into a pipe that has no reader.
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	require.NoError(t, reader.Close())
	cmd, err := launch.Command(deadline(t), firnBinary, s.args("consume t --group g")...)
	require.NoError(t, err)
	cmd.Stdout = writer
	require.NoError(t, cmd.Run())

	require.Equal(t, "c d e", s.words("consume t --group g --exit --offset end"))
	require.Empty(t, s.ok("consume t --group g --exit"))
	require.Empty(t, s.ok("consume t --group new --exit --offset end"))

	_, err = kadm.NewClient(connect(t, s.firn)).DeleteRecords(deadline(t), kadm.Offsets{"t": {0: {Topic: "t", At: 4}}})
	require.NoError(t, err)
	require.NoError(t, kadm.NewClient(connect(t, s.firn)).CommitAllOffsets(deadline(t), "g", kadm.Offsets{"t": {0: {Topic: "t", At: 1, LeaderEpoch: -1}}}))
	s.fails("consume t --group g --exit", "out of range; move it with `firn group reset`")
}

func TestConsumeInAGroupOutlivesACrashAndCommitsOnASignal(t *testing.T) {
	s := newShell(t)
	s.ok("produce t", "before")
	cmd, err := launch.Command(deadline(t), firnBinary, s.args("consume t --group g")...)
	require.NoError(t, err)
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	lines := bufio.NewReader(stdout)
	expect := func(want string) {
		line, err := lines.ReadString('\n')
		require.NoError(t, err)
		require.Equal(t, want+"\n", line)
	}
	expect("before")
	until(t, "it has committed", func() bool { return strings.Contains(s.words("group describe g"), " t 0 1 1 0 ") })
	crash(t, s.firn)
	s.ok("produce t", "after")
	expect("after")

	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	rest, err := io.ReadAll(lines)
	require.NoError(t, err)
	require.Empty(t, rest)
	require.NoError(t, cmd.Wait())
	require.Contains(t, s.words("group describe g"), "state: Empty")
	require.Contains(t, s.words("group describe g"), " t 0 2 2 0 -")
}

func TestTheGroupCommandsWorkWithBothProtocols(t *testing.T) {
	for _, protocol := range []string{"classic", "consumer"} {
		t.Run(protocol, func(t *testing.T) {
			s := newShell(t)
			s.ok("topic create t --partitions 2")
			s.ok("produce t --partition 0", "0", "0")
			s.ok("produce t --partition 1", "1", "1")
			member := s.join("g", "t", protocol)
			id, _ := member.GroupMetadata()
			require.Contains(t, s.words("group describe g"), fmt.Sprintf("t 0 - 2 - %s t 1 - 2 - %[1]s MEMBER", id))
			s.fails("group reset g --topic t --offset end", `group "g" has members`)
			s.fails("group delete g", `group "g" has members`)

			require.Contains(t, []string{"0 0", "1 1"}, s.words("consume t --group g --exit"), "it reads only its share")
			member.Close()
			s.ok("group reset g --offset 1 --execute")
			d := s.describe("g")
			require.Equal(t, protocol, d.Protocol)
			require.Equal(t, "Empty", d.State)
			require.EqualValues(t, 2, d.Lag)
			require.ElementsMatch(t, []string{"0", "1"}, strings.Fields(s.ok("consume t --group g --exit")))
			require.JSONEq(t, fmt.Sprintf(`[{"name":"g","protocol":%q,"state":"Empty"}]`, protocol), s.ok("group list --json"))

			s.fails("group delete absent g", `group "absent" does not exist`)
			s.fails("group describe g", `group "g" does not exist`)
			require.JSONEq(t, "[]", s.ok("group list --json"))
		})
	}
}

func TestResetChangesNothingWithoutExecute(t *testing.T) {
	s := newShell(t)
	s.ok("topic create t --partitions 2")
	producer := connect(t, s.firn, kgo.DefaultProduceTopic("t"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	first := time.Now().UTC().Truncate(time.Hour).Add(-48 * time.Hour)
	for hour := range time.Duration(4) {
		require.NoError(t, producer.ProduceSync(deadline(t), &kgo.Record{Value: fmt.Append(nil, int(hour)), Timestamp: first.Add(hour * time.Hour)}).FirstErr())
	}
	s.fails("group reset g --offset start", `group "g" does not exist`)
	require.Contains(t, s.words("group reset g --topic t --offset end"), "t 0 - 4 0 t 1 - 0 0 Nothing has changed. Group g does not exist")
	s.fails("group describe g", "does not exist")
	require.Contains(t, s.words("group reset g --topic t --offset end --execute"), "Created group g")

	for target, want := range map[string]string{
		"--offset start":                     "t 0 4 0 4 t 1 0 0 0 Nothing",
		"--offset 3 --topic t --partition 0": "t 0 4 3 1 Nothing",
		"--time 100h":                        "t 0 4 0 4",
		"--time 1h":                          "t 0 4 4 0",
		"--time 1969-12-31T23:59:59.999Z":    "t 0 4 0 4",
		"--time " + first.Add(time.Hour).In(time.FixedZone("", -5*3600)).Format(time.RFC3339): "t 0 4 1 3",
	} {
		require.Contains(t, s.words("group reset g "+target), want, target)
	}
	s.fails("group reset g --offset 3 --execute", `topic "t", partition 1: offset 3 is out of range; it starts at 0 and ends at 0`)
	s.fails("group reset g --offset 0 --topic t --partition 2 --execute", "has no partition 2")
	s.fails("group reset g --offset 0 --topic t --topic absent --execute", `topic "absent" does not exist`)
	require.Zero(t, s.describe("g").Lag)

	require.JSONEq(t, `{"group":"g","creates":false,"executed":true,"partitions":[
		{"topic":"t","partition":0,"from":4,"to":2,"lag":2}, {"topic":"t","partition":1,"from":0,"to":0,"lag":0}]}`,
		s.ok("group reset g --json --execute --time "+first.Add(61*time.Minute).Format(time.RFC3339)))
	require.Equal(t, "2 3", s.words("consume t --group g --exit"))
}
