package main

import (
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"firn/cmd/firn/internal/client"
)

func failure(t *testing.T, code int, args string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	require.Equal(t, code, run(t.Context(), strings.Fields(args), strings.NewReader(""), &stdout, &stderr), args)
	require.Empty(t, stdout.String(), args)
	return stderr.String()
}

func TestEveryCommandHasExamplesAndSpeaksJSON(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		require.Contains(t, cmd.Example, cmd.CommandPath())
		if !cmd.HasSubCommands() && cmd.Parent().Name() != "completion" {
			require.NotNil(t, cmd.Flags().Lookup("json"), cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	root := rootCommand()
	addCompletion(root)
	check(root)
}

func TestBadArgumentsFailBeforeConnecting(t *testing.T) {
	t.Setenv(passwordVariable, "")
	for args, want := range map[string]string{
		"prodcue t":                              "produce",
		"topic lst":                              `unknown command "lst"`,
		"topic create":                           "Usage: firn topic create NAME",
		"topic create t --config x":              "key=value",
		"topic list --brokers host:port":         "--brokers must be host:port",
		"produce t absent.txt":                   "absent.txt",
		"produce t --compression brotli":         "lz4 or zstd",
		"produce t --key k --key-separator :":    "not both",
		"produce t --key-separator=":             "must not be empty",
		"produce t --header x":                   "key=value",
		"consume t --offset -3":                  "start, end or a number",
		"consume t -n 0":                         "at least 1",
		"consume t --from-beginning":             "firn consume --help",
		"consume t --group=":                     "must not be empty",
		"consume t --group g --partition 0":      "not both",
		"consume t --group g --offset 5":         "firn group reset",
		"consume t --offset 9:5":                 "ends before it begins",
		"consume t --since 1h --until 2h":        "earlier than --since",
		"consume t --since yesterday":            "not a valid time",
		"consume t -n 3 -f -e":                   "--follow never stops",
		"consume t --format {{.Vaule}}":          "can't evaluate field Vaule",
		"consume t --format %s":                  "names no field",
		"topic alter t":                          "give --config, --unset or --partitions",
		"restore --point=":                       "must not be empty",
		"serve --set colour=blue":                "unknown setting",
		"cluster status --timeout 5s":            "--timeout needs --wait",
		"cluster status --wait --timeout 0s":     "must be positive",
		"cluster status --wait --brokers h:p":    "--brokers must be host:port",
		"cluster decommission":                   "Usage: firn cluster decommission ID",
		"cluster decommission two":               "not a broker id",
		"topic list --user ann":                  "--user needs a password",
		"topic list --mechanism plain":           "needs a user",
		"topic list --tls-ca=":                   "must not be empty",
		"topic list --tls-ca absent.pem":         "absent.pem",
		"topic list --command-config absent":     "--command-config: open absent",
		"topic list --user a --password-file -":  "expected a password",
		"user add User:ann":                      "without User:",
		"acl add a --topic t":                    "give --producer, --consumer or --operation",
		"acl add a --operation read":             "give --topic, --group",
		"acl add a --consumer --topic t":         "--consumer needs --group",
		"acl add a --producer --topic t*":        "--prefix",
		"acl add a --operation write --group g":  "does not apply to --group",
		"acl add a --operation any --topic t":    "does not apply to --topic",
		"acl remove a --all --topic t":           "none of the others",
		"acl remove User: --all":                 "must not be empty",
		"group descrbe g":                        `unknown command "descrbe"`,
		"group reset g":                          "exactly one of --offset and --time",
		"group reset g --offset 0 --time 1h":     "exactly one of",
		"group reset g --offset 0 --partition 1": "exactly one --topic",
		"group reset g --offset earliest":        "start, end or a number",
		"group reset g --time 2026-03-01":        "ambiguous without a time zone; give 2026-03-01T00:00:00Z",
	} {
		require.Contains(t, failure(t, exitUsage, args), want)
	}
}

func TestNoBrokerIsReportedWithWhatToDo(t *testing.T) {
	// This server hangs up on everyone, and holding its port keeps other tests off it.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	message := failure(t, exitUnreachable, "produce t --brokers "+listener.Addr().String())
	require.Contains(t, message, "no broker answers at "+listener.Addr().String())
	require.Contains(t, message, "firn serve")
}

func TestJSONKeepsNullEmptyAndBinaryApart(t *testing.T) {
	var out strings.Builder
	require.NoError(t, recordPrinter(&out, jsonFormat)([]*kgo.Record{
		{Partition: 1, Offset: 2, Timestamp: time.UnixMilli(3), Value: []byte("<é>\n")},
		{Timestamp: time.UnixMilli(0), Key: []byte{}, Value: []byte{0xff}, Headers: []kgo.RecordHeader{{Key: "\xff"}}},
	}))
	require.Equal(t, `{"partition":1,"offset":2,"timestamp":3,"key":null,"value":"<é>\n","headers":[]}
{"partition":0,"offset":0,"timestamp":0,"key":"","value":{"base64":"/w=="},"headers":[{"key":{"base64":"/w=="},"value":null}]}
`, out.String())
}

func TestWhatClientsChoseCannotDriveTheTerminal(t *testing.T) {
	var out strings.Builder
	name := "a\x1b[2J\n"
	require.NoError(t, printGroup(&out, client.GroupDescription{Partitions: []client.PartitionLag{{Member: name}}, Group: client.Group{
		GroupSummary: client.GroupSummary{Name: name, Protocol: name}, Assignor: name, Members: []client.Member{{ID: name, Instance: &name, Client: name}},
	}}))
	require.NotContains(t, out.String(), "\x1b")
	require.Equal(t, 7, strings.Count(out.String(), `"a\x1b[2J\n"`))
}

func TestAClosedPipeIsToldFromOtherFailures(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer w.Close()
	require.NoError(t, r.Close())
	require.ErrorIs(t, recordPrinter(w, rawFormat)([]*kgo.Record{{}}), errOutputClosed)
}

func TestDescribeShowsBothTiers(t *testing.T) {
	var out strings.Builder
	require.NoError(t, printTopic(&out, client.TopicDescription{
		Name: "orders", ID: "x",
		Partitions: []client.Partition{
			{Leader: 1, Replicas: []int32{1, 2}, End: 90, Bucket: &client.Span{Last: 59}, Local: &client.Span{First: 40, Last: 89}, LocalBytes: 64 << 20},
			{Partition: 1, Leader: 1, Replicas: []int32{1}},
			{Partition: 2, Leader: -1, Replicas: []int32{1}, Error: "offline"},
		},
		Settings: []client.Setting{{Name: "segment.ms", Value: "1000", Source: "topic"}},
	}))
	require.Equal(t, `Topic orders (id x)

PARTITION  LEADER  EPOCH  REPLICAS  START  END  IN BUCKET  LOCAL  LOCAL SIZE
0          1       0      1,2       0      90   0-59       40-89  64 MiB
1          1       0      1         0      0    -          -      0 B
2          -1      0      1         ?      ?    ?          ?      ?

SETTING     VALUE  SET ON
segment.ms  1000   topic
`, out.String())
}

func TestDescribeTellsNoOffsetFromNoAnswer(t *testing.T) {
	var out strings.Builder
	require.NoError(t, printGroup(&out, client.GroupDescription{
		Group: client.Group{
			GroupSummary: client.GroupSummary{Name: "billing", Protocol: "consumer", State: "Stable"},
			Assignor:     "uniform", Members: []client.Member{{ID: "m-1", Client: "app", Host: "/10.0.0.7"}},
		},
		Lag: 30,
		Partitions: []client.PartitionLag{
			{Topic: "orders", Committed: new(int64(60)), End: 90, Lag: new(int64(30)), Member: "m-1"},
			{Topic: "orders", Partition: 1, End: 4, Member: "m-1"},
			{Topic: "refunds", Committed: new(int64(0)), End: -1, Error: "offline"},
		},
	}))
	require.Equal(t, `Group billing (protocol: consumer, state: Stable, assignor: uniform, lag: 30)

TOPIC    PARTITION  COMMITTED  END  LAG  MEMBER
orders   0          60         90   30   m-1
orders   1          -          4    -    m-1
refunds  0          0          ?    ?    -

MEMBER  INSTANCE  CLIENT  HOST
m-1     -         app     /10.0.0.7
`, out.String())
}
