package broker_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"firn/ingest/batch"
	"firn/meta"
	"firn/meta/controller"
)

func TestRecordsTransactionsAndOffsetsOutliveTheirLeaders(t *testing.T) {
	c := startCluster(t)
	p := c.create()
	p.produce("a=1")
	p.moveTo(2)
	p.produce("b=2")

	admin, offsets := kadm.NewClient(c.client()), kadm.Offsets{}
	offsets.AddOffset(p.name, 0, 2, -1)
	c.await("the offset is committed", func() bool { return admin.CommitAllOffsets(c.ctx, "group", offsets) == nil })
	inTransaction := &topic{c, p.name, c.client(kgo.DefaultProduceTopic(p.name), kgo.TransactionalID("app"))}
	require.NoError(t, inTransaction.producer.BeginTransaction())
	inTransaction.produce("c=3")

	// The node that goes leads the partition and both coordinators.
	for _, name := range []string{meta.OffsetsTopic, meta.TransactionsTopic} {
		(&topic{cluster: c, name: name}).moveTo(2)
	}
	c.stop(2)
	inTransaction.produce("d=4")
	require.NoError(t, inTransaction.producer.EndTransaction(c.ctx, kgo.TryCommit))
	require.NoError(t, inTransaction.producer.BeginTransaction())
	inTransaction.produce("aborted=5")

	c.start(2)
	for _, name := range []string{p.name, meta.OffsetsTopic, meta.TransactionsTopic} {
		(&topic{cluster: c, name: name}).moveTo(2)
	}
	require.NoError(t, inTransaction.producer.EndTransaction(c.ctx, kgo.TryAbort))
	p.produce("e=6")
	require.Equal(t, []string{"a=1", "b=2", "c=3", "d=4", "e=6"}, p.consume("e=6"))
	fetched, err := admin.FetchOffsets(c.ctx, "group")
	require.NoError(t, err)
	require.EqualValues(t, 2, fetched[p.name][0].At)
}

func TestFollowersOfAnIdlePartitionReturnToTheISROverAStreamThatNeverBroke(t *testing.T) {
	c := startCluster(t)
	p := c.create()
	p.produce("a=1")
	for _, id := range []int32{2, 3} { // the next heartbeat undoes it
		c.update(func(v *meta.View) (meta.Change, error) {
			return controller.SetFenced(v, id, v.Brokers[id].Process, true), nil
		})
	}
	p.awaitInSync(3)
	p.produce("b=2")
}

func TestReplicasThatRollAtDifferentOffsetsUploadEachRecordOnceAndAllReleaseIt(t *testing.T) {
	c := startCluster(t)
	p := c.create("local.retention.bytes=0")
	var want []string
	for _, leader := range []int32{1, 2, 3, 1} {
		p.moveTo(leader)
		for _, roller := range []int32{leader%3 + 1, leader, 0} {
			want = append(want, fmt.Sprint("k=", len(want)))
			if p.produce(want[len(want)-1]); roller != 0 {
				p.roll(roller)
			}
		}
		c.await("the leader has uploaded", func() bool { return p.state().TieredEnd == int64(len(want)-1) })
	}
	p.roll(everyNode...)
	for _, id := range everyNode {
		c.await("a replica has released all", func() bool {
			_, hot := p.replica(id)
			return hot.Empty()
		})
	}
	var end int64
	for s, err := range c.metadata().Segments(c.metadata().View().Topic(p.name).ID, 0, 0) {
		require.NoError(t, err)
		require.Equal(t, end, s.Base)
		end = s.End
	}
	require.EqualValues(t, len(want), end)
	require.Equal(t, want, p.consume(want[len(want)-1]))
}

// awaitRecords waits until a node's own copy has these records and no others.
func (p *topic) awaitRecords(id int32, want ...string) {
	p.t.Helper()
	p.await(fmt.Sprint("node ", id, " has ", want), func() bool {
		log, hot := p.replica(id)
		var found []string
		var err error
		for next := int64(0); err == nil && next < hot.HighWatermark(); {
			next, err = log.Scan(p.ctx, next, func(b batch.Batch) error {
				return p.nodes[id].Logs().Decoder().Records(b, func(r *batch.Record) bool {
					found = append(found, describe(r.Key, r.Value))
					return true
				})
			})
		}
		return err == nil && slices.Equal(found, want)
	})
}

func TestFollowersCompactTheirOwnFilesAndOneThatMissedATombstoneStartsAgain(t *testing.T) {
	c := startCluster(t)
	p := c.create("cleanup.policy=compact", "remote.storage.enable=false", "delete.retention.ms=0", "min.cleanable.dirty.ratio=0.01")
	p.produce("deleted=1", "a=1")
	p.awaitRecords(3, "deleted=1", "a=1")
	c.stop(3)
	p.produce("deleted", "a=2", "b=1")
	p.roll(1, 2)
	p.awaitRecords(1, "a=2", "b=1")
	p.awaitRecords(2, "a=2", "b=1")

	c.start(3)
	p.moveTo(3)
	p.produce("c=1")
	require.Equal(t, []string{"a=2", "b=1", "c=1"}, p.consume("c=1"))
}
