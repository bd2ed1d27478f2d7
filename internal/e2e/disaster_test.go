//go:build realparts

package e2e

import (
	"errors"
	"flag"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"firn/tiering/restore"
)

var (
	disasters    = flag.Int("disasters", 8, "how many clusters in a row are lost and restored")
	disasterSeed = flag.Uint64("seed", 1, "chooses the moments of the disasters")
)

// hurried makes everything that touches the bucket happen within seconds.
func hurried(minio, prefix string, more ...string) []string {
	return inBucket(minio, prefix, append([]string{
		"log.segment.bytes=65536", "offsets.topic.segment.bytes=16384", "transaction.state.log.segment.bytes=16384",
		"bucket.max.lag.ms=1500", "bucket.upload.timeout.ms=2000", "bucket.delete.delay.ms=2500", "group.initial.rebalance.delay.ms=0",
	}, more...)...)
}

func (c *cluster) ids() (ids []int32) {
	for i := range c.Nodes {
		ids = append(ids, int32(i+1))
	}
	return ids
}

func (c *cluster) wipe() {
	c.kill(c.ids()...)
	for _, f := range c.Nodes {
		require.NoError(c.t, f.Wipe())
	}
}

func TestARestoreLosesNothingBeforeItsPointAndTearsNothing(t *testing.T) {
	t.Parallel()
	settings := hurried(startMinIO(t).Endpoint, "restore")
	c := newCluster(t, 3, false, settings...)
	c.start(1, 2, 3)
	b, moments := newBusiness(c), rand.New(rand.NewPCG(*disasterSeed, 0))
	course := []struct {
		name  string
		nodes int // of the next cluster
	}{{"killed", 3}, {"left running", 3}, {"killed", 3}, {"stopped", 1}, {"killed", 2}, {"left running", 3}, {"killed", 3}, {"killed", 3}}

	for round := range *disasters {
		step, old := course[round%len(course)], b.cluster
		old.awaitHealth(old.ids()...)
		stop := b.open()
		awaitPoint(t, old.node(1), false)
		time.Sleep(time.Duration(moments.IntN(1500)) * time.Millisecond)
		switch step.name {
		case "killed":
			old.kill(old.ids()...)
		case "stopped":
			var stops sync.WaitGroup
			stop()
			for _, f := range old.Nodes {
				stops.Go(func() { assert.NoError(t, f.Stop()) })
			}
			stops.Wait()
		}
		struck := time.Now()
		next := newCluster(t, step.nodes, false, settings...)
		if step.name != "left running" {
			old.wipe()
		}
		plan := offlineJSON[restore.Plan](t, next.node(1), "restore")
		require.True(t, plan.Done && plan.Partial == "" && plan.Losses == nil, "%+v", plan)
		next.start(next.ids()...)
		for _, f := range old.Nodes {
			if awaitExit(t, f); step.name == "left running" {
				require.Contains(t, f.Log(), "has passed to generation")
			}
		}
		stop()
		t.Logf("%s: point %s, from %v before, comes back on %d nodes; %d transactions so far",
			step.name, plan.Point, struck.Sub(plan.Time).Round(time.Millisecond), step.nodes, len(b.deals))
		if b.cluster = next; step.name == "stopped" {
			plan.Time = time.Now()
		}
		b.audit(plan.Time)
	}
	b.open()()
	b.abortOpen()
	b.audit(time.Now())
	offlineJSON[restore.Verdict](t, b.node(1), "bucket", "verify", "--deep")
}

func TestASurvivorKeepsWhatIsNewerThanTheBucket(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, false, hurried(startMinIO(t).Endpoint, "recover", "bucket.max.lag.ms=3600000", "bucket.delete.delay.ms=3600000")...)
	c.start(1, 2, 3)
	b, single := newBusiness(c), c.streamOn([]int32{1}, "single")
	stop := b.open()
	c.awaitHealth(1, 2, 3)
	single.write(10 * recordBytes)
	flush(t, c.node(2))
	single.write(5 * recordBytes)
	flushed := b.last(b.ends, place{tieredTopic, 0})
	until(t, "the cluster is well ahead of its point", func() bool { return b.last(b.ends, place{tieredTopic, 0}) > flushed+100 })

	c.kill(1, 2)
	require.NoError(t, errors.Join(c.node(1).Wipe(), c.node(2).Wipe()))
	stop()
	c.stopSurvivor(3)
	_, err := offline(t, c.node(3), "cluster", "recover")
	require.ErrorContains(t, err, "single-0 has no surviving replica; the bucket has it up to offset 10")
	plan := offlineJSON[restore.Plan](t, c.node(3), "cluster", "recover", "--accept-loss")
	require.Len(t, plan.Losses, 1)
	c.start(3)
	b.audit(time.Now())
	single.firn, single.admin, single.end = c.node(3), kadm.NewClient(c.client()), 10
	single.write(recordBytes)
	single.verify(0)

	stop = b.open()
	c.start(1, 2)
	c.await(3, tieredTopic, "the topic has its replicas back", func(p partitionState) bool { return len(p.ISR) == 3 })
	c.awaitHealth(1, 2, 3)
	stop()
	b.abortOpen()
	b.audit(time.Now())
}
