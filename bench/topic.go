package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// topic is a topic on one broker or cluster, and the workload that it carries.
type topic struct {
	workload
	name   string
	broker *broker
}

func newClient(br *broker, opts ...kgo.Opt) (*kgo.Client, error) {
	var addrs []string
	for _, n := range br.nodes {
		addrs = append(addrs, n.addr)
	}
	return kgo.NewClient(append(opts,
		kgo.SeedBrokers(addrs...),
		kgo.DisableClientMetrics(),
		kgo.AlwaysRetryEOF(), // Brokers are killed on purpose.
		// By default one stale answer would stall a run for five seconds.
		kgo.MetadataMinAge(50*time.Millisecond),
	)...)
}

// createTopic returns once every partition is ready, so that no run pays for that.
func createTopic(ctx context.Context, br *broker, name string, w workload, settings map[string]string) (*topic, error) {
	t := &topic{workload: w, name: name, broker: br}
	configs := map[string]*string{}
	for key, value := range settings {
		configs[key] = &value
	}
	err := t.admin(func(admin *kadm.Client) error {
		_, err := admin.CreateTopic(ctx, int32(w.partitions), max(w.replicas, 1), configs, name)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("create topic %s: %w", name, err)
	}
	return t, t.awaitOffsets(ctx, "the partitions of "+name, (*kadm.Client).ListEndOffsets, 0)
}

// with returns the topic with a part of its workload, or a continuation.
func (t *topic) with(w workload) *topic { return &topic{w, t.name, t.broker} }

// remove returns once the topic's folders have left the disk.
func (t *topic) remove(ctx context.Context) error {
	err := t.admin(func(admin *kadm.Client) error {
		_, err := admin.DeleteTopic(ctx, t.name)
		return err
	})
	if err != nil {
		return fmt.Errorf("delete topic %s: %w", t.name, err)
	}
	return each(ctx, t.broker.nodes, func(n *node, ctx context.Context) error { return t.awaitRemoval(ctx, n) })
}

func (t *topic) awaitRemoval(ctx context.Context, n *node) error {
	return await(ctx, "the folders of "+t.name+" to go", func() (bool, error) {
		left, err := filepath.Glob(filepath.Join(n.dataDir, t.name+"-*"))
		return err == nil && len(left) == 0, err
	})
}

// moveToBucket seals the active segments and returns once no record is left on
// local disk. The topic must have local.retention.bytes=0.
func (t *topic) moveToBucket(ctx context.Context) error {
	if err := t.seal(ctx); err != nil {
		return err
	}
	return t.awaitOffsets(ctx, t.name+" to leave local disk", (*kadm.Client).ListLocalLogStartOffsets, t.perPartition)
}

func (t *topic) seal(ctx context.Context) error {
	return t.admin(func(admin *kadm.Client) error { return setTopic(ctx, admin, t.name, "segment.ms", "1000") })
}

// awaitAllRecords returns once every partition ends exactly where it should.
func (t *topic) awaitAllRecords(ctx context.Context) error {
	return t.awaitOffsets(ctx, "the end offsets of "+t.name, (*kadm.Client).ListEndOffsets, t.perPartition)
}

type offsetLister func(*kadm.Client, context.Context, ...string) (kadm.ListedOffsets, error)

func (t *topic) awaitOffsets(ctx context.Context, what string, list offsetLister, want int64) error {
	return t.admin(func(admin *kadm.Client) error {
		return await(ctx, what, func() (bool, error) {
			offsets, err := list(admin, ctx, t.name)
			if err != nil {
				return false, err
			}
			if err := offsets.Error(); err != nil {
				return false, err
			}
			for partition, listed := range offsets[t.name] {
				if listed.Offset != want {
					return false, fmt.Errorf("partition %d is at %d, not %d", partition, listed.Offset, want)
				}
			}
			return len(offsets[t.name]) == t.partitions, nil
		})
	})
}

func (t *topic) admin(do func(*kadm.Client) error) error {
	client, err := newClient(t.broker)
	if err != nil {
		return err
	}
	defer client.Close()
	return do(kadm.NewClient(client))
}

// setTopic changes a topic's setting, and returns once the broker reports the new value.
func setTopic(ctx context.Context, admin *kadm.Client, name, key, value string) error {
	responses, err := admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: key, Value: &value}}, name)
	response, missing := responses.On(name, nil)
	if err = cmp.Or(err, missing, response.Err); err != nil {
		return fmt.Errorf("set %s on %s: %w", key, name, err)
	}
	return await(ctx, key+" of "+name, func() (bool, error) {
		all, err := admin.DescribeTopicConfigs(ctx, name)
		resource, missing := all.On(name, nil)
		return slices.ContainsFunc(resource.Configs, func(c kadm.Config) bool { return c.Key == key && c.MaybeValue() == value }), cmp.Or(err, missing)
	})
}
