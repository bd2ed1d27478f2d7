package ingest_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/internal/vfs"
)

const retryWindow = 15 * time.Minute

func firstOf(id int64) []byte {
	return batchtest.Spec{Records: batchtest.Records("a"), Producer: &batchtest.Producer{ID: id}}.Build()
}

func withThreeProducers(o *ingest.Options) { o.MaxProducers = 3 }

func producerIDs(p *ingest.Partition) (ids []int64) {
	for _, known := range p.Producers() {
		ids = append(ids, known.ID)
	}
	return ids
}

func TestANewProducerDisplacesOnlyAnIdleOneAndTheSameOnEveryReplica(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := start(t, vfs.NewMem(), withThreeProducers)
		p := n.first()
		require.NoError(t, enlist(p, inTransaction(1, 0, 0)))
		produce(t, p, firstOf(2))
		original := produce(t, p, firstOf(3))
		time.Sleep(retryWindow - time.Second)
		refuses(t, p, firstOf(4), ingest.ErrTooManyProducers)
		time.Sleep(time.Second)
		produce(t, p, firstOf(4))
		require.Equal(t, []int64{1, 3, 4}, producerIDs(p))
		require.Equal(t, original, produce(t, p, firstOf(3)))
		produce(t, p, firstOf(5))
		refuses(t, p, firstOf(6), ingest.ErrTooManyProducers)
		mark(t, p, batch.Marker{Producer: batch.Producer{ID: 9}}) // is never refused, and displaces nobody

		want := []int64{1, 4, 5, 9}
		require.Equal(t, want, producerIDs(p))
		follower := start(t, vfs.NewMem(), withThreeProducers).first()
		follower.Follow(1, settings())
		require.NoError(t, follower.Copy(1, stored(t, p), p.End()))
		require.Equal(t, want, producerIDs(follower))
		require.Equal(t, want, producerIDs(start(t, n.disk.PowerCut(nil), withThreeProducers).first()))
	})
}

func TestProducersWhoseBatchesWereRefusedAreBoundedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, vfs.NewMem(), withThreeProducers).first()
		produce(t, p, firstOf(1))
		for id := range int64(3) {
			refuses(t, p, inTransaction(10+id, 0, 0), ingest.ErrNoTransaction)
			time.Sleep(time.Second)
		}
		refuses(t, p, inTransaction(13, 0, 0), ingest.ErrTooManyProducers)
		time.Sleep(retryWindow)
		produce(t, p, firstOf(2))
		require.Equal(t, []int64{1, 2, 11, 12}, producerIDs(p))
	})
}
