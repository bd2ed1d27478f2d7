package e2e

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/localstack/launch"
)

// cluster is several brokers under one test, which names them by node id.
type cluster struct {
	*launch.Cluster
	t     *testing.T
	lines map[int32]*kgo.Broker
}

// newCluster prepares some voters and starts none.
func newCluster(t *testing.T, voters int, cuttable bool, settings ...string) *cluster {
	t.Helper()
	nodes, err := launch.NewCluster(firnBinary, t.TempDir(), voters, cuttable,
		append([]string{"offsets.topic.num.partitions=3", "transaction.state.log.num.partitions=3"}, settings...)...)
	require.NoError(t, err)
	t.Cleanup(func() {
		nodes.Close()
		for i, f := range nodes.Nodes {
			if log := f.Log(); t.Failed() || strings.Contains(log, "\ngoroutine ") || strings.Contains(log, "DATA RACE") {
				t.Errorf("the log of node %d:\n%s", i+1, log)
			}
		}
	})
	return &cluster{nodes, t, map[int32]*kgo.Broker{}}
}

func (c *cluster) node(id int32) *launch.Firn { return c.Nodes[id-1] }

func (c *cluster) add() *launch.Firn {
	f, err := c.Add()
	require.NoError(c.t, err)
	return f
}

// start starts nodes together, and restarts those that run.
func (c *cluster) start(ids ...int32) {
	c.t.Helper()
	require.NoError(c.t, c.begin(ids...)())
}

// begin is start for nodes that may have to wait. Its result waits until they are ready or have exited.
func (c *cluster) begin(ids ...int32) (outcome func() error) {
	var nodes []*launch.Firn
	for _, id := range ids {
		nodes = append(nodes, c.node(id))
	}
	var starting sync.WaitGroup
	var err error
	ctx := deadline(c.t)
	starting.Go(func() { err = c.Start(ctx, nodes...) })
	c.t.Cleanup(starting.Wait)
	return func() error {
		starting.Wait()
		return err
	}
}

func (c *cluster) kill(ids ...int32) {
	var dying sync.WaitGroup
	for _, id := range ids {
		dying.Go(c.node(id).Kill)
	}
	dying.Wait()
}

// others returns the first three nodes but one.
func others(id int32) []int32 {
	return slices.DeleteFunc([]int32{1, 2, 3}, func(other int32) bool { return other == id })
}

// eventually is until for a condition that can say why it does not hold.
func (c *cluster) eventually(what string, check func() error) {
	c.t.Helper()
	for ctx := deadline(c.t); ; time.Sleep(20 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		require.NoError(c.t, ctx.Err(), "gave up waiting until %s: %v", what, err)
	}
}

// client gives up on a silent node soon, so that it finds the others.
func (c *cluster) client(opts ...kgo.Opt) *kgo.Client {
	return connect(c.t, c.Nodes[0], append([]kgo.Opt{
		kgo.SeedBrokers(c.Addrs()...), kgo.RequestTimeoutOverhead(time.Second), kgo.ProduceRequestTimeout(time.Second),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
	}, opts...)...)
}

// line sends requests to one node, whatever the metadata says.
func (c *cluster) line(id int32) kmsg.Requestor {
	if c.lines[id] == nil {
		c.lines[id] = connect(c.t, c.node(id), kgo.RequestTimeoutOverhead(time.Minute)).SeedBrokers()[0]
	}
	return redialing{c.lines[id]}
}

// redialing gets past a connection to a node's earlier process.
type redialing struct{ *kgo.Broker }

func (r redialing) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	return r.RetriableRequest(ctx, req)
}

// metadata is the cluster as one node sees it.
func (c *cluster) metadata(via int32) (m *kmsg.MetadataResponse) {
	c.t.Helper()
	c.eventually("a node answers", func() (err error) {
		m, err = kmsg.NewPtrMetadataRequest().RequestWith(deadline(c.t), c.line(via))
		return err
	})
	return m
}

// topic returns no partitions if the node does not know of the topic.
func (c *cluster) topic(via int32, name string) kmsg.MetadataResponseTopic {
	c.t.Helper()
	for _, topic := range c.metadata(via).Topics {
		if *topic.Topic == name {
			return topic
		}
	}
	return kmsg.MetadataResponseTopic{}
}

type partitionState = kmsg.MetadataResponseTopicPartition

// await returns a topic's first partition once a node sees it in the wanted state.
func (c *cluster) await(via int32, topic, what string, wanted func(partitionState) bool) (p partitionState) {
	c.t.Helper()
	c.eventually(what, func() error {
		partitions := c.topic(via, topic).Partitions
		if len(partitions) == 0 || !wanted(partitions[0]) {
			return fmt.Errorf("node %d sees %s as %+v", via, topic, partitions)
		}
		p = partitions[0]
		return nil
	})
	return p
}

func (c *cluster) awaitLeader(via int32, topic string, leader int32) {
	c.t.Helper()
	c.await(via, topic, fmt.Sprint("the leader is ", leader), func(p partitionState) bool { return p.Leader == leader })
}

func (c *cluster) awaitISR(via int32, topic string, isr ...int32) {
	c.t.Helper()
	c.await(via, topic, fmt.Sprint("the ISR is ", isr), func(p partitionState) bool { return sameSet(p.ISR, isr) })
}

func sameSet(a, b []int32) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

type quorum struct {
	leader            int32
	voters, observers []int32
}

func describeQuorum() *kmsg.DescribeQuorumRequest {
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)}}
	return req
}

// awaitQuorum returns the controller once just these nodes vote.
func (c *cluster) awaitQuorum(via int32, voters ...int32) (q quorum) {
	c.t.Helper()
	c.eventually(fmt.Sprint("the voters are ", voters), func() error {
		resp, err := describeQuorum().RequestWith(deadline(c.t), c.line(via))
		if err != nil {
			return err
		} else if resp.ErrorCode != 0 {
			return kerr.ErrorForCode(resp.ErrorCode)
		}
		p := resp.Topics[0].Partitions[0]
		q = quorum{leader: p.LeaderID}
		for _, voter := range p.CurrentVoters {
			q.voters = append(q.voters, voter.ReplicaID)
		}
		for _, observer := range p.Observers {
			q.observers = append(q.observers, observer.ReplicaID)
		}
		if !sameSet(q.voters, voters) {
			return fmt.Errorf("the quorum is %+v", q)
		}
		return nil
	})
	return q
}

// stopSurvivor stops a node once it knows that it is alone. Sooner, it would begin to give its partitions up.
func (c *cluster) stopSurvivor(id int32) {
	c.t.Helper()
	until(c.t, "there is no controller", func() bool {
		resp, err := describeQuorum().RequestWith(deadline(c.t), c.line(id))
		return err == nil && resp.ErrorCode != 0
	})
	require.NoError(c.t, c.node(id).Stop())
}

// awaitHealth waits until these nodes vote, and each sees the others up and every replica in sync.
func (c *cluster) awaitHealth(ids ...int32) {
	c.t.Helper()
	c.awaitQuorum(ids[0], ids...)
	c.eventually("the cluster is healthy", func() (err error) {
		for _, id := range ids {
			m := c.metadata(id)
			if len(m.Brokers) < len(ids) {
				return fmt.Errorf("node %d sees the brokers %+v", id, m.Brokers)
			}
			for _, topic := range m.Topics {
				for _, p := range topic.Partitions {
					if p.Leader < 0 || !sameSet(p.ISR, p.Replicas) {
						err = errors.Join(err, fmt.Errorf("node %d sees %s as %+v", id, *topic.Topic, p))
					}
				}
			}
		}
		return err
	})
}

func (c *cluster) awaitLog(id int32, text string) {
	c.t.Helper()
	until(c.t, fmt.Sprintf("node %d says %q", id, text), func() bool { return strings.Contains(c.node(id).Log(), text) })
}

// create sends CreateTopics to one node. Each setting is "key=value".
func (c *cluster) create(via int32, topic kmsg.CreateTopicsRequestTopic, settings ...string) error {
	c.t.Helper()
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = append(req.Topics, topic)
	resp, err := req.RequestWith(deadline(c.t), c.line(via))
	require.NoError(c.t, err)
	return kerr.ErrorForCode(resp.Topics[0].ErrorCode)
}

// spread describes a topic with the default replication factor.
func spread(name string, partitions int32) kmsg.CreateTopicsRequestTopic {
	return kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: -1}
}

// streamOn creates a stream with the given replicas, of which the first leads.
func (c *cluster) streamOn(replicas []int32, name string, settings ...string) *stream {
	c.t.Helper()
	topic := spread(name, -1)
	topic.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}}
	require.NoError(c.t, c.create(replicas[0], topic, settings...))
	for _, id := range replicas {
		c.awaitISR(id, name, replicas...)
	}
	return streamAt(c.t, c.node(replicas[0]), name, 0)
}

// localSegments returns the names of a node's segments of a topic's first partition, in offset order.
func (c *cluster) localSegments(id int32, topic string) []string {
	paths, err := filepath.Glob(filepath.Join(c.node(id).DataDir, topic+"-0", "*.log"))
	require.NoError(c.t, err)
	for i, path := range paths {
		paths[i] = filepath.Base(path)
	}
	return paths
}
