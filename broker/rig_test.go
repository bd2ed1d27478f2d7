package broker_test

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"firn/broker"
	"firn/ingest"
	"firn/internal/config"
	"firn/localstack/launch"
	"firn/meta"
	"firn/meta/controller"
	"firn/tiering"
)

const patience = time.Minute

var everyNode = []int32{1, 2, 3}

// cluster is three brokers in this process, so that the race detector sees all of them.
type cluster struct {
	t     *testing.T
	ctx   context.Context
	nodes map[int32]*node
}

type node struct {
	*broker.Broker // nil while it is stopped
	address        string
	settings       []string
}

// freeAddresses returns addresses on loopback that nothing else takes during the test.
func freeAddresses(t *testing.T, count int) (addresses []string) {
	for range count {
		address, lock, err := launch.ReservePort()
		require.NoError(t, err)
		t.Cleanup(func() { lock.Close() })
		addresses = append(addresses, address)
	}
	return addresses
}

func startCluster(t *testing.T) *cluster {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)
	c, dir, addresses := &cluster{t, ctx, map[int32]*node{}}, t.TempDir(), freeAddresses(t, 6)
	for i, id := range everyNode {
		c.nodes[id] = &node{address: addresses[3+i], settings: []string{
			fmt.Sprint("node.id=", id), "log.dirs=" + filepath.Join(dir, fmt.Sprint(id)), "bucket.url=file://" + filepath.Join(dir, "bucket"),
			fmt.Sprintf("controller.quorum.voters=1@%s,2@%s,3@%s", addresses[0], addresses[1], addresses[2]),
			"listeners=PLAINTEXT://" + addresses[3+i] + ",CONTROLLER://" + addresses[i], "http.listener=",
			"auto.leader.rebalance.enable=false", "offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1",
		}}
	}
	t.Cleanup(func() { c.stop(everyNode...) })
	c.start(everyNode...)
	return c
}

func (c *cluster) together(ids []int32, do func(id int32, n *node) error) {
	var all sync.WaitGroup
	for _, id := range ids {
		all.Go(func() { assert.NoError(c.t, do(id, c.nodes[id])) })
	}
	if all.Wait(); c.t.Failed() {
		c.t.FailNow()
	}
}

func (c *cluster) start(ids ...int32) {
	c.together(ids, func(id int32, n *node) error {
		cfg, err := config.Load(config.Sources{Set: n.settings})
		if err == nil {
			n.Broker, err = broker.Start(c.ctx, cfg, slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("on", id))
		}
		return err
	})
}

func (c *cluster) stop(ids ...int32) {
	c.together(ids, func(_ int32, n *node) (err error) {
		if n.Broker != nil {
			err = n.Close()
		}
		n.Broker = nil
		return err
	})
}

func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		require.True(c.t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// metadata returns that of a node which is running.
func (c *cluster) metadata() *meta.Store {
	return c.nodes[everyNode[slices.IndexFunc(everyNode, func(id int32) bool { return c.nodes[id].Broker != nil })]].Meta()
}

// update repeats a decision until it is made, since the controller may be moving.
func (c *cluster) update(decide func(*meta.View) (meta.Change, error)) {
	c.t.Helper()
	c.await("a change is committed", func() bool { return c.metadata().Update(c.ctx, decide) == nil })
}

func (c *cluster) client(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.AlwaysRetryEOF(),
		kgo.SeedBrokers(c.nodes[1].address, c.nodes[2].address, c.nodes[3].address), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
		kgo.RequestRetries(1000), kgo.UnknownTopicRetries(-1), kgo.FetchMaxWait(100*time.Millisecond),
	)...)
	require.NoError(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// topic is the first partition of one.
type topic struct {
	*cluster
	name     string
	producer *kgo.Client
}

// create makes a topic with a replica on every node, which the first node leads.
func (c *cluster) create(settings ...string) *topic {
	const name = "t"
	p := &topic{c, name, c.client(kgo.DefaultProduceTopic(name))}
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	c.await("the topic exists", func() bool {
		_, _ = kadm.NewClient(p.producer).CreateTopic(c.ctx, 1, 3, configs, name) // after an error it may exist too
		return c.metadata().View().Topic(name) != nil
	})
	p.moveTo(1)
	return p
}

func (p *topic) state() meta.Partition { return p.metadata().View().Topic(p.name).Partitions[0] }

func (p *topic) awaitInSync(replicas int) {
	p.t.Helper()
	p.await(fmt.Sprint(replicas, " replicas of ", p.name, " are in sync"), func() bool { return len(p.state().ISR) == replicas })
}

// moveTo makes a node the leader, once it is in sync.
func (p *topic) moveTo(id int32) {
	p.t.Helper()
	p.update(func(v *meta.View) (meta.Change, error) {
		return controller.Reassign(v, v.Topic(p.name), 0, []int32{id, id%3 + 1, (id+1)%3 + 1}, false)
	})
	p.update(func(v *meta.View) (meta.Change, error) {
		if v.Topic(p.name).Partitions[0].Leader == id {
			return nil, nil
		}
		return controller.Prefer(v, v.Topic(p.name), 0)
	})
}

// replica returns a node's copy once it is in service.
func (p *topic) replica(id int32) (log *tiering.Log, hot *ingest.Partition) {
	p.t.Helper()
	p.await("a replica is in service", func() bool {
		var err error
		if log, err = p.nodes[id].Logs().Log(p.metadata().View().Topic(p.name).ID, 0); err == nil {
			hot, err = log.Hot()
		}
		return err == nil
	})
	return log, hot
}

// roll seals a replica's active segment, once it has all that the leader has.
func (p *topic) roll(ids ...int32) {
	p.t.Helper()
	_, leader := p.replica(p.state().Leader)
	for _, id := range ids {
		p.await("a replica has caught up", func() bool {
			_, hot := p.replica(id)
			return hot.End() == leader.End() && hot.Roll() == nil
		})
	}
}

// produce sends records such as "key=value", each in a batch. A key alone is a tombstone.
func (p *topic) produce(records ...string) {
	p.t.Helper()
	for _, record := range records {
		key, value, hasValue := strings.Cut(record, "=")
		r := &kgo.Record{Key: []byte(key)}
		if hasValue {
			r.Value = []byte(value)
		}
		require.NoError(p.t, p.producer.ProduceSync(p.ctx, r).FirstErr())
	}
}

// consume returns the committed records up to the given last one, as produce takes them.
func (p *topic) consume(last string) (records []string) {
	p.t.Helper()
	consumer := p.client(kgo.ConsumeTopics(p.name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer consumer.Close()
	for !slices.Contains(records, last) {
		fetches := consumer.PollFetches(p.ctx)
		require.NoError(p.t, p.ctx.Err(), "after %v", records)
		fetches.EachRecord(func(r *kgo.Record) { records = append(records, describe(r.Key, r.Value)) })
	}
	return records
}

func describe(key, value []byte) string {
	if value == nil {
		return string(key)
	}
	return fmt.Sprintf("%s=%s", key, value)
}
