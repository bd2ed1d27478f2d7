package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"firn/localstack/launch"
	"firn/tiering/restore"
)

// page holds the commands of a manual page by heading, until they have been run.
type page map[string][]string

func readPage(t *testing.T, name string) page {
	text, err := os.ReadFile(filepath.Join("..", "..", "docs", name))
	require.NoError(t, err)
	p := page{}
	for section := range strings.SplitSeq(string(text), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(section, -1) {
			p[heading] = append(p[heading], strings.Split(block[1], "\n")...)
		}
	}
	t.Cleanup(func() { require.Empty(t, p, "commands that were not run") })
	return p
}

// follow runs a section's commands on a node, after replacing pairs of texts. It returns what they print.
func (p page) follow(t *testing.T, heading string, node *launch.Firn, replace ...string) (printed string) {
	t.Helper()
	require.Contains(t, p, heading)
	file := filepath.Join(t.TempDir(), "server.properties")
	require.NoError(t, os.WriteFile(file, []byte(strings.Join(node.Settings(), "\n")), 0o600))
	for _, line := range p[heading] {
		args := strings.Fields(strings.NewReplacer(append(replace, "server.properties", file)...).Replace(line))[1:]
		if args[0] == "serve" {
			for i, arg := range args {
				if arg == "--set" {
					node.Set(args[i+1])
				}
			}
			require.NoError(t, node.Restart(t.Context()), line)
			continue
		}
		if !strings.Contains(line, "--config") {
			args = append(args, "--brokers", node.Addr)
		}
		out, err := run(t, "", args...)
		require.NoError(t, err, "%s\n%s", line, out)
		printed += out
	}
	delete(p, heading)
	return printed
}

func TestTheDisasterRecoveryPage(t *testing.T) {
	t.Parallel()
	p, bucket := readPage(t, "disaster-recovery.md"), "file://"+t.TempDir()
	c := newCluster(t, 3, false, "bucket.url="+bucket, shortLease, "group.initial.rebalance.delay.ms=0",
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS")
	c.start(1, 2, 3)
	firn := func(stdin, args string) string {
		t.Helper()
		out, err := run(t, stdin, append(strings.Fields(args), "--brokers", c.node(1).Addr)...)
		require.NoError(t, err, out)
		return out
	}
	s := c.streamOn([]int32{1, 2, 3}, "t", "segment.bytes=1048576")
	s.write(3 << 20)
	firn("hunter-ann\n", "user add ann")
	firn("", "acl add ann --consumer --topic t --group backfill")
	firn("a\nb\n", "produce secret")
	require.Equal(t, "a\n", firn("", "consume secret --group g -n 1"))
	state := func() string { return firn("", "user list") + firn("", "acl list") + firn("", "topic list") }
	before := state()
	require.Regexp(t, `(?s)has everything.*complete.*No fault.*\(total\)`, p.follow(t, "Before a disaster", c.node(1)))

	// Every machine runs the same script.
	for _, f := range c.Nodes {
		require.NoError(t, f.Wipe())
	}
	require.Contains(t, p.follow(t, "Restore from the bucket", c.node(1)), "The data folder is ready")
	for _, id := range []int32{2, 3} {
		require.NotNil(t, offlineJSON[restore.Plan](t, c.node(id), "restore").Joins)
	}
	c.start(2, 3)
	c.awaitHealth(1, 2, 3)
	require.Equal(t, before, state())
	require.Equal(t, "b\n", firn("", "consume secret --group g -n 1"))
	require.Contains(t, firn("", "topic describe t"), "segment.bytes")
	s.write(10 * recordBytes)

	c.kill(2, 3)
	c.stopSurvivor(1)
	p.follow(t, "Recover from a survivor", c.node(1))
	s.write(10 * recordBytes)
	s.verify(0)
	require.NoError(t, c.node(1).Stop())

	node, err := launch.NewFirn(firnBinary, t.TempDir(), "super.users=User:ANONYMOUS", "group.initial.rebalance.delay.ms=0")
	require.NoError(t, err)
	t.Cleanup(node.Kill)
	login, lock, err := launch.ReservePort()
	require.NoError(t, err)
	defer lock.Close()
	node.Set("listeners=PLAINTEXT://" + node.Addr + ",SASL_PLAINTEXT://" + login)
	p.follow(t, "Replay nodes", node, "s3://my-bucket/firn", bucket, "/nvme/replay", node.DataDir)
	s.firn, s.admin = node, kadm.NewClient(connect(t, node))
	s.verify(0)
	asAnn := func(topic string) kgo.Fetches {
		ann := connect(t, node, kgo.SeedBrokers(login), kgo.SASL(scram.Auth{User: "ann", Pass: "hunter-ann"}.AsSha512Mechanism()),
			kgo.ConsumerGroup("backfill"), kgo.ConsumeTopics(topic))
		defer ann.Close()
		return ann.PollRecords(deadline(t), 1)
	}
	require.Len(t, asAnn("t").Records(), 1)
	require.ErrorIs(t, asAnn("secret").Err(), kerr.TopicAuthorizationFailed)
}
