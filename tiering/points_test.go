package tiering_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/meta"
	"firn/tiering"
	"firn/tiering/keys"
	"firn/tiering/point"
)

// usualDelays let points come at their default pace.
var usualDelays = []string{"bucket.upload.timeout.ms=600000", "bucket.delete.delay.ms=1800000"}

func (n *node) latestPoint() *point.Point {
	p, err := point.Latest(n.t.Context(), n.objects, n.meta.View().Cluster)
	require.NoError(n.t, err)
	return p
}

// requireShipped requires the latest point to have every batch that the catalog does not.
func (p *topic) requireShipped() {
	p.t.Helper()
	latest, from := p.n.latestPoint(), p.state().Covered()
	want := p.from(from)
	require.NoError(p.t, tiering.ReadRest(p.t.Context(), p.n.objects, latest, latest.Tails, map[ingest.ID]int64{{Topic: p.id}: from}, point.Visitor{
		Take: func(_ ingest.ID, batches []byte) { want = requirePrefix(p.t, want, batches) },
		Lose: func(loss point.Loss) { p.t.Error(loss.Describe(p.name)) },
	}))
	require.Empty(p.t, want)
}

func TestASlowBucketStaysWithinTheLagAtFewPutsAndAnIdleOneGetsNone(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		const lag, minutes = 60, 3
		var topics []*topic
		for i := range 30 {
			topics = append(topics, n.create(fmt.Sprint("t", i)))
		}
		n.idle()
		n.bucket.SetHook(func(context.Context, string, string) error {
			time.Sleep(3 * time.Second)
			return nil
		})
		puts := n.bucket.Count("put")
		for second := range int64(minutes * 60) {
			latest := n.latestPoint()
			for _, p := range topics {
				require.GreaterOrEqual(t, latest.Mark(ingest.ID{Topic: p.id}).End, second-lag+1)
				require.NoError(t, p.produce(record(10)))
			}
			time.Sleep(time.Second)
		}
		require.LessOrEqual(t, n.bucket.Count("put")-puts, 2*3*minutes, "a tail and a point in each round")

		n.mendBucket()
		time.Sleep(lag * time.Second)
		puts = n.bucket.Count("put")
		time.Sleep(5 * time.Minute)
		require.Equal(t, puts, n.bucket.Count("put"))
		for _, p := range topics {
			require.Empty(t, p.catalog(), "no segment is sealed early")
			p.requireShipped()
		}
	}, usualDelays...)
}

func TestATailGoesOnceEveryPartitionInItIsCovered(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		quick, slow := n.create("quick"), n.create("slow")
		require.NoError(t, n.Flush(t.Context())) // so that no round falls between the writes
		quick.write(3)
		slow.write(3)
		require.NoError(t, n.Flush(t.Context()))
		shared := n.keys(keys.Tails)
		quick.write(3)
		require.NoError(t, n.Flush(t.Context()))
		require.Len(t, n.keys(keys.Tails), 2)

		require.NoError(t, quick.hot().Roll())
		n.idle()
		require.Equal(t, shared, n.keys(keys.Tails))
		slow.requireShipped()
		require.NoError(t, slow.hot().Roll())
		n.idle()
		require.Empty(t, n.keys(keys.Tails))
		require.Len(t, n.keys(keys.Points), 2)
	})
}

func TestRecordsAreShippedAgainAfterAFailedOrLostTail(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t")
		n.failBucket("put tails/")
		p.write(3)
		require.ErrorContains(t, n.Flush(t.Context()), errOutage.Error())
		n.mendBucket()
		require.NoError(t, n.Flush(t.Context()))
		p.requireShipped()

		n.restart(func() { require.NoError(t, n.objects.Delete(t.Context(), n.keys(keys.Tails)...)) })
		n.idle()
		p.requireShipped()
	})
}

func TestTurningPointsOffSparesTheTailsThatALeaderHasYetToRead(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t")
		p.write(3)
		require.NoError(t, n.Flush(t.Context()))
		served := p.state()
		waiting := served
		waiting.Replication = meta.Replication{Replicas: []int32{2}, Leader: meta.NoLeader, Refill: true}
		n.change(func(c *meta.Change) { c.PutPartition(p.id, 0, waiting) })
		n.restart(func() { n.settings = append(n.settings, "bucket.max.lag.ms=-1") })
		n.idle()
		require.Len(t, n.keys(keys.Tails), 1)

		n.change(func(c *meta.Change) { c.PutPartition(p.id, 0, served) })
		n.idle()
		require.Empty(t, n.keys(keys.Tails))
		require.Empty(t, n.keys(keys.Points))
	})
}
