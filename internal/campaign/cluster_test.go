//go:build realparts

package campaign

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"firn/internal/campaign/history"
	"firn/internal/campaign/rig"
	"firn/localstack/launch"
	"firn/tiering/bucket"
)

// The last node has no vote. It gives replicas somewhere to move to.
const voters, nodes = 3, 4

// tinySettings keep upload, release, compaction, sweeping and cold reads going all the time, and failures short.
var tinySettings = strings.Fields(`
	log.segment.bytes=12288 log.roll.ms=3500 offsets.topic.segment.bytes=8192 transaction.state.log.segment.bytes=8192
	offsets.topic.num.partitions=2 transaction.state.log.num.partitions=2 cache.bytes=65536 log.cleaner.delete.retention.ms=3000
	bucket.audit.interval.ms=8000 bucket.max.lag.ms=4500 bucket.upload.timeout.ms=3000 bucket.delete.delay.ms=3500
	broker.session.timeout.ms=1000 replica.lag.time.max.ms=1500 leader.imbalance.check.interval.seconds=1
	group.initial.rebalance.delay.ms=0 group.min.session.timeout.ms=1000 group.consumer.session.timeout.ms=3000
	group.consumer.heartbeat.interval.ms=500 log.message.timestamp.after.max.ms=999999999 auto.create.topics.enable=false`)

// cluster is the nodes of one test, and the operator who looks after them.
type cluster struct {
	*launch.Cluster
	t           *testing.T
	binary, dir string
	bucket      bucket.Options // without a proxy
	nodes       []*node
	admin       *kadm.Client
	witness     *history.History
	diary       *log.Logger
	inflicted   []string
	replaced    int
}

type node struct {
	*launch.Firn
	id     int
	proxy  *launch.Proxy
	orders rig.Orders
	// mayExit excuses one exit, and damaged a refusal to start.
	mayExit, damaged bool

	stop     context.CancelFunc // nil while it is meant to be down
	starting sync.WaitGroup
	exited   chan struct{}
}

func newCluster(t *testing.T, binary string, minio *launch.MinIO, witness *history.History, settings ...string) *cluster {
	c := &cluster{t: t, binary: binary, dir: keptDir(t), witness: witness}
	diary, err := os.Create(filepath.Join(c.dir, "faults.log"))
	require.NoError(t, err)
	t.Cleanup(func() { diary.Close() })
	c.diary = log.New(diary, "", log.Lmicroseconds)
	c.bucket = bucket.Options{URL: "s3://" + launch.Bucket + "/" + filepath.Base(c.dir), Endpoint: minio.Endpoint}
	c.Cluster, err = launch.NewCluster(binary, c.dir, voters, true, append([]string{"bucket.url=" + c.bucket.URL}, settings...)...)
	require.NoError(t, err)
	_, err = c.Add()
	require.NoError(t, err)
	for i, f := range c.Nodes {
		n := &node{Firn: f, id: i + 1}
		n.proxy, err = launch.StartProxy(minio.Endpoint, launch.Link{})
		require.NoError(t, err)
		t.Cleanup(func() { n.proxy.Close() })
		f.Set("bucket.endpoint=" + n.proxy.Endpoint)
		c.nodes = append(c.nodes, n)
		n.up()
	}
	t.Cleanup(c.shutDown)
	c.admin = kadm.NewClient(c.client())
	t.Cleanup(c.admin.Close)
	require.True(t, c.eventually("the cluster has formed", c.healthy), "see %s", c.dir)
	return c
}

// up starts the node and does not wait, since it may have to wait for others.
func (n *node) up() {
	if n.stop != nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	exited := make(chan struct{})
	n.stop, n.exited = stop, exited
	n.starting.Go(func() {
		defer close(exited)
		if n.Restart(ctx) == nil {
			select {
			case <-n.Exited():
			case <-ctx.Done():
			}
		}
	})
}

func (n *node) down() {
	if n.stop != nil {
		n.stop()
		n.starting.Wait()
		n.Kill()
		n.stop, n.exited = nil, nil
	}
}

func (c *cluster) shutDown() {
	for _, n := range c.nodes {
		n.down()
	}
	c.Close()
}

// tend restarts the nodes that have exited. One that was damaged and says so is replaced.
func (c *cluster) tend() {
	for _, n := range c.nodes {
		select {
		case <-n.exited:
		default:
			continue
		}
		how, _, _ := strings.Cut(fmt.Sprint(n.Stop()), ";")
		n.down()
		lines := strings.Split(strings.TrimSpace(n.Log()), "\n")
		last := lines[len(lines)-1]
		switch c.diary.Printf("node %d has exited after: %s", n.id, last); {
		case n.mayExit:
		case n.damaged && strings.HasPrefix(last, "firn: "):
			require.NoError(c.t, n.Wipe())
			c.replaced, n.damaged = c.replaced+1, false
		default:
			c.witness.Witness(history.Crash, "node %d (%s), whose last words were: %s", n.id, how, last)
		}
		n.mayExit = false
		n.up()
	}
}

var crashes = regexp.MustCompile(`(?m)^(panic|fatal error): .*`)

func (c *cluster) checkLogs() {
	for _, n := range c.nodes {
		if line := crashes.FindString(n.Log()); line != "" {
			c.witness.Witness(history.Crash, "node %d: %s", n.id, line)
		}
	}
}

// eventually tends the nodes until check passes, and reports whether it did so in time.
func (c *cluster) eventually(what string, check func(context.Context) error) bool {
	c.diary.Print("waiting until ", what)
	for deadline := time.Now().Add(*patience); ; time.Sleep(100 * time.Millisecond) {
		c.tend()
		ctx, cancel := context.WithTimeout(c.t.Context(), *patience/4)
		err := check(ctx)
		if cancel(); err == nil {
			return true
		} else if time.Now().After(deadline) {
			c.witness.Witness(history.NoProgress, "gave up waiting until %s: %v", what, err)
			return false
		}
	}
}

// healthy fails unless every node is up and every replica in sync.
func (c *cluster) healthy(ctx context.Context) error {
	m, err := c.admin.Metadata(ctx)
	if err == nil && len(m.Brokers) < nodes {
		return fmt.Errorf("the brokers are %v", m.Brokers.NodeIDs())
	}
	m.Topics.EachPartition(func(p kadm.PartitionDetail) {
		if p.Leader < 0 || len(p.ISR) < len(p.Replicas) || len(p.Replicas) != voters {
			err = errors.Join(err, fmt.Errorf("%s-%d has leader %d, replicas %v and ISR %v", p.Topic, p.Partition, p.Leader, p.Replicas, p.ISR))
		}
	})
	return err
}

// client gives up on a silent node soon, so that it finds the others.
func (c *cluster) client(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.Addrs()...), kgo.RequestTimeoutOverhead(time.Second), kgo.ProduceRequestTimeout(time.Second),
		kgo.MetadataMinAge(100 * time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0),
		kgo.UnknownTopicRetries(-1), kgo.DisableClientMetrics(), kgo.FetchMaxWait(time.Second), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	}, opts...)...)
	if err != nil {
		panic(err) // only for options that make no sense
	}
	return client
}

// firn runs one of the commands that are clients.
func (c *cluster) firn(ctx context.Context, args ...string) error {
	_, err := output(launch.Command(ctx, c.binary, append(args, "--brokers", strings.Join(c.Addrs(), ","))...))
	return err
}

// outsider is a node that shares only the bucket with the cluster. It has not been started.
func (c *cluster) outsider() *launch.Firn {
	f, err := launch.NewFirn(c.binary, filepath.Join(c.dir, "outsider"), "bucket.url="+c.bucket.URL, "bucket.endpoint="+c.bucket.Endpoint)
	require.NoError(c.t, err)
	c.t.Cleanup(f.Kill)
	return f
}

func output(cmd *exec.Cmd, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s%s", err, out, exit.Stderr)
	}
	return out, err
}
