package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/localstack/launch"
)

const clusterSize = 3

func replicatedScenarios() []hotScenario {
	var scenarios []hotScenario
	for _, s := range hotShapes() {
		scenarios = append(scenarios, hotScenario{shape: s, sync: true, replicated: true}, hotScenario{shape: s, replicated: true})
	}
	return scenarios
}

// measureClusters runs the scenarios that compare the two clusters. Those that
// restart nodes come last, since they undo Kafka's warm-up.
func (b *bench) measureClusters(ctx context.Context) (err error) {
	replicated := b.chosen(replicatedScenarios())
	rolling, failover := b.scenarios.MatchString(rollingScenario), b.scenarios.MatchString(failoverScenario)
	if len(replicated) == 0 && !rolling && !failover {
		return nil
	}
	var clusters []*broker
	for _, name := range b.brokers {
		var br *broker
		if br, err = b.startCluster(ctx, name); err != nil {
			return err
		}
		defer b.retire(br, "all compared clusters", &err)
		clusters = append(clusters, br)
	}
	if len(replicated) > 0 {
		err = b.compareHot(ctx, clusters, replicated)
	}
	if err == nil && rolling {
		err = alternate(b.runs, clusters, func(run int, br *broker) error { return b.rollingRun(ctx, br, run) })
	}
	if err == nil && failover {
		err = alternate(b.runs, clusters, func(run int, br *broker) error { return b.failoverRun(ctx, br, run) })
	}
	return err
}

// measureSecret shows what encryption between the nodes costs.
func (b *bench) measureSecret(ctx context.Context) (err error) {
	br, err := b.startCluster(ctx, firn, "cluster.secret=only-for-this-benchmark")
	if err != nil {
		return err
	}
	defer b.retire(br, secretScenario, &err)
	s := hotScenario{shape: bulkShape(), sync: true, replicated: true}
	if err := b.warm(ctx, br, []hotScenario{s}); err != nil {
		return err
	}
	return alternate(b.runs, []*broker{br}, func(run int, br *broker) error { return b.hotRun(ctx, br, s, secretScenario, run) })
}

// startCluster is startBroker for a cluster.
func (b *bench) startCluster(ctx context.Context, name string, settings ...string) (*broker, error) {
	progress("starting a cluster of %s", name)
	dir, err := os.MkdirTemp(b.workDir, name+"-")
	if err != nil {
		return nil, err
	}
	if name == kafka {
		nodes, err := launch.StartKafkaCluster(ctx, dir, clusterSize, kafkaSettings()...)
		if err != nil {
			return nil, err
		}
		return newBroker(kafka, dir, kafkaNode, nodes...), nil
	}
	c, err := launch.NewCluster(b.firnBinary, dir, clusterSize, false, b.withFlags(settings)...)
	if err != nil {
		return nil, err
	}
	if err := c.Start(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return newBroker(firn, dir, firnNode, c.Nodes...), nil
}

// createReplicated makes a topic that lies on every node's disk.
func createReplicated(ctx context.Context, br *broker, name string, w workload, sync bool) (*topic, error) {
	w.replicas = clusterSize
	settings := map[string]string{"min.insync.replicas": "2"}
	maps.Copy(settings, localSettings(br.name, sync))
	t, err := createTopic(ctx, br, name, w, settings)
	if err != nil {
		return nil, err
	}
	return t, t.settle(ctx)
}

// settle returns once all replicas are in sync and the preferred ones lead.
func (t *topic) settle(ctx context.Context) error {
	return t.admin(func(admin *kadm.Client) error {
		return await(ctx, "the replicas of "+t.name, func() (bool, error) {
			partitions, err := t.describe(ctx, admin)
			if err != nil {
				return false, err
			}
			var misled kadm.TopicsSet
			for _, p := range partitions {
				if len(p.ISR) < len(p.Replicas) {
					return false, fmt.Errorf("partition %d has %v in sync, of %v", p.Partition, p.ISR, p.Replicas)
				}
				if p.Leader != p.Replicas[0] {
					misled.Add(t.name, p.Partition)
				}
			}
			if len(misled) > 0 {
				// Left alone, Kafka would take five minutes over it.
				_, err = admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, misled)
			}
			return len(misled) == 0, err
		})
	})
}

func (t *topic) describe(ctx context.Context, admin *kadm.Client) (kadm.PartitionDetails, error) {
	topics, err := admin.ListTopics(ctx, t.name)
	if err = cmp.Or(err, topics.Error()); err == nil && len(topics[t.name].Partitions) != t.partitions {
		err = fmt.Errorf("the broker does not know all partitions of %s", t.name)
	}
	return topics[t.name].Partitions, err
}

// controller returns the id of the Raft leader. Kafka's Metadata names any broker instead.
func (br *broker) controller(ctx context.Context) (int32, error) {
	client, err := newClient(br)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)}}
	var id int32
	err = await(ctx, "a controller", func() (bool, error) {
		resp, err := req.RequestWith(ctx, client)
		if err != nil {
			return false, err
		}
		if len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 {
			return false, cmp.Or(kerr.ErrorForCode(resp.ErrorCode), errors.New("the answer is empty"))
		}
		p := resp.Topics[0].Partitions[0]
		id = p.LeaderID
		return p.ErrorCode == 0 && id > 0, kerr.ErrorForCode(p.ErrorCode)
	})
	return id, err
}
