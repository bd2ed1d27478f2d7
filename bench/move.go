package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"firn/localstack/launch"
)

// moveLocalBytes of values are not yet in the bucket when a partition moves.
const moveLocalBytes = 50 << 20

// measureMove passes the only replica of a long partition from node to node.
func (b *bench) measureMove(ctx context.Context) (err error) {
	minio, stopMinIO, err := b.startMinIO(ctx)
	if err != nil {
		return err
	}
	defer stopMinIO()
	proxy, err := launch.StartProxy(minio.Endpoint, launch.Link{})
	if err != nil {
		return err
	}
	defer proxy.Close()
	br, err := b.startCluster(ctx, firn, "bucket.url="+bucketURL, "bucket.endpoint="+proxy.Endpoint)
	if err != nil {
		return err
	}
	defer b.retire(br, moveScenario, &err)

	progress("%s: putting %s in the bucket", moveScenario, &b.moveSize)
	t, err := createTopic(ctx, br, moveScenario, newWorkload(bulkShape(), b.moveSize), map[string]string{"local.retention.bytes": "0"})
	if err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{t.produce, t.moveToBucket, t.addLocalTail} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	for run := 1; run <= b.runs; run++ {
		if err := t.admin(func(admin *kadm.Client) error { return b.moveRun(ctx, admin, t, proxy, run) }); err != nil {
			return err
		}
		// All runs share one history, which is read through once it has been through every move.
		if run == b.runs {
			t.first = 0
		}
		if err := t.consume(ctx); err != nil {
			return fmt.Errorf("after move %d: %w", run, err)
		}
	}
	return nil
}

// addLocalTail makes the workload some further records, which stay on disk. From now
// on no replica releases anything, so its size is all that it has ever copied.
func (t *topic) addLocalTail(ctx context.Context) error {
	err := t.admin(func(admin *kadm.Client) error {
		day := fmt.Sprint((24 * time.Hour).Milliseconds())
		return cmp.Or(setTopic(ctx, admin, t.name, "segment.ms", day), setTopic(ctx, admin, t.name, "local.retention.bytes", "-1"))
	})
	if err != nil {
		return err
	}
	t.first = t.perPartition
	t.perPartition += newWorkload(t.shape, moveLocalBytes).perPartition
	return t.produce(ctx)
}

func (b *bench) moveRun(ctx context.Context, admin *kadm.Client, t *topic, proxy *launch.Proxy, run int) error {
	partitions, err := t.describe(ctx, admin)
	if err != nil {
		return err
	}
	from := partitions[0].Leader
	to := from%clusterSize + 1
	local, err := t.sizeOn(ctx, admin, from)
	if err != nil {
		return err
	}
	name, before := fmt.Sprint(moveScenario, "-run", run), proxy.Downloaded()
	c, err := b.timed(ctx, t.broker, name, func() error { return t.move(ctx, admin, to) })
	if err != nil {
		return err
	}
	downloaded := proxy.Downloaded() - before
	copied, err := t.sizeOn(ctx, admin, to)
	if err != nil {
		return err
	}
	add := func(metric string, value float64) { b.results.add(row{moveScenario, metric}, firn, value) }
	add(moveTime, c.elapsed.Seconds())
	add(moveLocal, float64(local)/(1<<20))
	add(moveCopied, float64(copied)/(1<<20))
	add(moveDownloaded, float64(downloaded)/(1<<20))
	progress("%s: from node %d to %d in %.2f s", name, from, to, c.elapsed.Seconds())
	return t.awaitRemoval(ctx, t.broker.nodes[from-1])
}

// move returns once a node alone holds the partition, and answers for all of it.
func (t *topic) move(ctx context.Context, admin *kadm.Client, to int32) error {
	begun, err := admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{t.name: {0: {to}}})
	if err = cmp.Or(err, begun.Error()); err != nil {
		return fmt.Errorf("move %s: %w", t.name, err)
	}
	err = await(ctx, "the move of "+t.name, func() (bool, error) {
		partitions, err := t.describe(ctx, admin)
		return err == nil && partitions[0].Leader == to && slices.Equal(partitions[0].Replicas, []int32{to}), err
	})
	if err != nil {
		return err
	}
	return t.awaitAllRecords(ctx)
}

func (t *topic) sizeOn(ctx context.Context, admin *kadm.Client, id int32) (int64, error) {
	dirs, err := admin.DescribeBrokerLogDirs(ctx, id, nil)
	replica, found := dirs.LookupPartition(t.name, 0)
	if err == nil && !found {
		err = fmt.Errorf("node %d does not hold %s", id, t.name)
	}
	return replica.Size, err
}
