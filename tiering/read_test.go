package tiering_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/ingest/batch"
	"firn/tiering"
)

func TestAConsumerThatWaitsLessThanAGetTakesAdvancesAndEachChunkIsDownloadedOnce(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t", coldOnly).fill(4).awaitReleased(40)
		n.bucket.SetHook(func(_ context.Context, op, _ string) error {
			if op == "get" {
				time.Sleep(2 * time.Second)
			}
			return nil
		})
		want, polls := p.batches, 0
		for ; len(want) > 0; polls++ {
			slice, err := p.log().Read(t.Context(), batch.Want{From: want[0].BaseOffset(), MaxBytes: 1, AtLeastOne: true}, nil)
			require.NoError(t, err)
			if slice.Records.Len == 0 {
				time.Sleep(500 * time.Millisecond)
				continue
			}
			data, err := slice.Records.Bytes()
			require.NoError(t, err)
			slice.Records.Release()
			want = requirePrefix(t, want, data)
		}
		const chunks, indexes = 20, 4
		require.Equal(t, chunks+indexes, n.segmentGets())
		require.Less(t, polls-len(p.batches), 4*chunks/2, "read-ahead spares most of the four empty polls for each chunk")
	})
}

func TestAPointReadOrTimeLookupCostsTheSameHoweverLongTheLogIs(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t", coldOnly)
		var times []int64
		for range 20 {
			time.Sleep(time.Millisecond)
			times = append(times, time.Now().UnixMilli())
			p.fill(1)
		}
		p.awaitReleased(200)
		_, _, err := p.fetch(batch.Want{From: 104, AtLeastOne: true})
		require.NoError(t, err)
		found, err := p.log().FindTime(t.Context(), times[15])
		require.NoError(t, err)
		require.EqualValues(t, 150, found.Offset)
		n.idle()
		require.Equal(t, 2+2, n.segmentGets(), "each takes an index and one range")
	})
}

func TestHistoryReplaysWithNoCacheAtAll(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.create("t", coldOnly).fill(3).awaitReleased(30).requireIntact(0)
		require.Equal(t, 15+3, n.segmentGets())
		n.await("the cache is empty", func() bool { return n.Report().Cache.Bytes == 0 })
	}, "cache.bytes=0")
}

func TestACacheFileThatIsDamagedInUseIsDownloadedAgainAtOnce(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t", coldOnly).fill(1).awaitReleased(10)
		damageCache := func() {
			files, err := n.disk.List(dataDir + "/cache")
			require.NoError(t, err)
			require.NotEmpty(t, files)
			for _, file := range files {
				overwrite(t, n.disk, dataDir+"/cache/"+file.Name, 0)
			}
		}
		wake := make(chan struct{}, 1)
		_, err := p.log().Read(t.Context(), everythingFrom(0), wake)
		require.NoError(t, err)
		<-wake // the index is in the cache, and not yet in memory
		damageCache()
		p.requireIntact(0)

		damageCache()
		_, _, err = p.fetch(batch.Want{AtLeastOne: true})
		require.ErrorIs(t, err, tiering.ErrCold)
		data, _, err := p.fetch(batch.Want{AtLeastOne: true})
		require.NoError(t, err)
		require.EqualValues(t, p.batches[0], data)
	})
}

func TestADamagedOrMissingObjectIsAnErrorAndNeverAbsence(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t", coldOnly).fill(4).awaitReleased(40)
		catalog := p.catalog()
		overwrite(t, n.bucketDisk, "/bucket/"+catalog[0].Object+".log", 100)
		overwrite(t, n.bucketDisk, "/bucket/"+catalog[1].Object+".index", 30)
		require.NoError(t, n.objects.Delete(t.Context(), catalog[2].Object+".log"))
		for _, s := range catalog[:3] {
			_, _, readErr := p.fetch(everythingFrom(s.Base))
			_, timeErr := p.log().FindTime(t.Context(), 0)
			for _, err := range []error{readErr, timeErr} {
				require.ErrorIs(t, err, tiering.ErrCold)
				require.ErrorContains(t, err, s.Object)
			}
			require.NoError(t, p.log().DeleteBefore(t.Context(), s.End))
		}
		p.requireIntact(30)
	})
}

func TestAnAnswerStaysReadableAfterItsSegmentHasLeftEveryTier(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t", coldOnly).fill(1).awaitReleased(10)
		p.write(1)
		p.requireIntact(0)
		var held []tiering.Slice
		for _, offset := range []int64{0, 10} {
			slice, err := p.log().Read(t.Context(), batch.Want{From: offset, AtLeastOne: true}, nil)
			require.NoError(t, err)
			held = append(held, slice)
		}
		require.NoError(t, p.log().DeleteBefore(t.Context(), 11))
		p.awaitReleased(11)
		n.await("the objects are deleted", func() bool { return len(n.keys("segments/")) == 0 })
		for i, slice := range held {
			data, err := slice.Records.Bytes()
			slice.Records.Release()
			require.NoError(t, err)
			require.EqualValues(t, p.batches[10*i], data)
		}
	})
}
