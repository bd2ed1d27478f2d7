package tiering_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"firn/ingest/segment"
	"firn/internal/vfs"
	"firn/meta"
	"firn/meta/controller"
	"firn/tiering"
)

func TestAnObjectIsTheLocalLogFileByteForByte(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t").fill(2).awaitUploaded(20)
		for _, s := range p.catalog() {
			local, err := vfs.ReadFile(n.disk, segment.LogPath(dataDir+"/t-0", s.Base))
			require.NoError(t, err)
			require.Equal(t, local, n.object(s.Object+".log"))
			require.Regexp(t, `^segments/0000000001/t/`+p.id.String()+`/0/\d{20}-\d+-\w{10}/\d{20}$`, s.Object)
		}
	})
}

func TestASegmentIsReleasedOnlyOnceThePublishedMetadataNamesIt(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t", coldOnly).fill(1).awaitReleased(10)
		n.failBucket("put metadata/")
		p.fill(2).awaitUploaded(30)
		n.idle()
		n.restart()
		n.idle()
		require.EqualValues(t, 10, p.bounds().LocalStart)

		n.mendBucket()
		p.awaitReleased(30)
		require.Equal(t, p.catalog(), n.publishedCatalog())
	})
}

func TestWhileTheBucketIsDownOnlyColdReadsFailAndUploadsCatchUp(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t", coldOnly).fill(2).awaitReleased(20)
		n.failBucket("")
		for range 2 { // the second time it has started during the outage
			p.fill(1).write(1)
			data, _, err := p.fetch(everythingFrom(20))
			require.NoError(t, err)
			require.Empty(t, requirePrefix(t, p.batches[20:30], data))

			_, _, readErr := p.fetch(everythingFrom(0))
			_, timeErr := p.log().FindTime(t.Context(), 0)
			for _, err := range []error{readErr, timeErr} {
				require.ErrorIs(t, err, tiering.ErrCold)
				require.NotErrorIs(t, err, tiering.ErrOutOfRange)
			}
			n.idle()
			require.Equal(t, tiering.Bounds{LocalStart: 20, TieredEnd: 20, Stable: p.hot().End(), HighWatermark: p.hot().End(), End: p.hot().End()}, p.bounds())
			n.restart()
		}
		require.Less(t, n.bucket.Count("put")+n.bucket.Count("list"), 200, "it backs off")
		n.mendBucket()
		p.awaitReleased(41).requireIntact(0)
	})
}

func TestAnUploadThatHangsTimesOutAndIsRetried(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		var hangs atomic.Int32
		n.bucket.SetHook(func(ctx context.Context, op, key string) error {
			if op == "put" && strings.HasSuffix(key, ".log") && hangs.Add(1) <= 2 {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		p := n.create("t", coldOnly).fill(1)
		n.await("an upload hangs", func() bool { return hangs.Load() > 0 })
		require.Equal(t, tiering.Bounds{Stable: 10, HighWatermark: 10, End: 10}, p.bounds(), "the lag shows")
		p.awaitReleased(10).requireIntact(0)
	})
}

func TestSwitchingTieringOnUploadsEverySealedSegment(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t", coldOnly, "remote.storage.enable=false").fill(4)
		require.NoError(t, p.log().DeleteBefore(t.Context(), 15))
		n.idle()
		require.Empty(t, n.keys("segments/"))
		p.configure(coldOnly)
		p.awaitReleased(40).requireIntact(15)
		require.Len(t, p.catalog(), 3)
	})
}

func TestAnIdleSegmentIsSealedByItsAge(t *testing.T) {
	simulate(t, func(_ *testing.T, n *node) {
		p := n.create("t", "segment.ms=5000")
		p.write(1)
		p.awaitUploaded(1)
	})
}

func TestADamagedLocalSegmentIsNeitherUploadedNorReleased(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t", "remote.storage.enable=false").fill(3)
		overwrite(t, n.disk, segment.LogPath(dataDir+"/t-0", 10), 100)
		p.configure(coldOnly)
		p.awaitReleased(10)
		n.idle()
		require.Equal(t, tiering.Bounds{LocalStart: 10, TieredEnd: 10, Stable: 30, HighWatermark: 30, End: 30}, p.bounds())

		require.NoError(t, p.log().DeleteBefore(t.Context(), 20))
		p.awaitReleased(30).requireIntact(20)
	})
}

func overwrite(t *testing.T, disk vfs.FS, path string, at int64) {
	file, err := disk.Edit(path)
	require.NoError(t, err)
	_, err = file.WriteAt([]byte("not what was written here"), at)
	require.NoError(t, errors.Join(err, file.Close()))
}

// The power fails at each write to the disk or the bucket in turn, from the
// sealing of a segment to its release. The metadata is on a real disk, where
// every change is synced, so it is only closed.
func TestAPowerCutAnywhereInAnUploadOrReleaseLosesNothing(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		rng := rand.New(rand.NewPCG(1, 1))
		p := n.create("t", coldOnly)
		for cut, reached := int64(1), true; reached; cut++ {
			p.write(2)
			hot, end := p.hot(), p.hot().End()
			var writes atomic.Int64
			power := func(op vfs.Op, path string) error {
				// A folder bucket makes and syncs each of a key's seven folders, which its own tests cover.
				counts := op.Mutates() && (strings.HasPrefix(path, dataDir) || op != vfs.OpMkdir && op != vfs.OpSyncDir)
				if counts && writes.Add(1) >= cut || writes.Load() >= cut {
					return errors.New("no power")
				}
				return nil
			}
			n.disk.SetHook(power)
			n.bucketDisk.SetHook(power)
			_ = hot.Roll()
			n.await("the power fails or the segment is released", func() bool {
				reached = writes.Load() >= cut
				return reached || hot.Segments()[0].Info().Base == end
			})
			_, n.Store = n.Close(), nil
			n.restart(func() {
				n.disk = n.disk.PowerCut(rng)
				n.useBucket(n.bucketDisk.PowerCut(rng))
				if released := hot.Segments()[0].Info().Base; released > 0 {
					published := n.publishedCatalog()
					require.GreaterOrEqual(t, published[len(published)-1].End, released)
				}
			})
			require.Equal(t, end, p.bounds().HighWatermark, "cut %d", cut)
			require.NoError(t, p.hot().Roll())
			p.awaitReleased(end).requireIntact(0)
			time.Sleep(time.Second) // so that the next cut counts from a quiet node
		}
		require.Greater(t, len(p.catalog()), 15)
	}, "bucket.delete.delay.ms=3600000")
}

func TestManyPartitionsShareTheirCommits(t *testing.T) {
	const partitions = 500
	simulate(t, func(t *testing.T, n *node) {
		id := uuid.UUID{1}
		n.update(func(v *meta.View) (meta.Change, error) {
			return controller.CreateTopic(v, controller.NewTopic{ID: id, Name: "wide", Partitions: partitions, Replicas: 1})
		})
		before := n.meta.View().Index
		n.Sync()
		for _, l := range n.All() {
			hot, err := l.Hot()
			require.NoError(t, err)
			_, err = hot.Append(record(10))
			require.NoError(t, errors.Join(err, hot.Roll()))
		}
		n.await("all are uploaded", func() bool {
			return !slices.ContainsFunc(n.meta.View().TopicByID(id).Partitions, func(p meta.Partition) bool { return p.TieredEnd != 1 })
		})
		require.Less(t, n.meta.View().Index-before, uint64(partitions/10))
		require.Len(t, n.keys("segments/"), 2*partitions)

		before = n.meta.View().Index
		(&topic{n: n, t: t, id: id, name: "wide"}).configure("retention.bytes=0")
		n.await("all have expired", func() bool {
			return !slices.ContainsFunc(n.meta.View().TopicByID(id).Partitions, func(p meta.Partition) bool { return p.Start != 1 })
		})
		require.Less(t, n.meta.View().Index-before, uint64(partitions/10))
	})
}
