package tiering_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/internal/vfs"
	"firn/meta"
	"firn/meta/controller"
	"firn/tiering/bucket"
	"firn/tiering/keys"
)

// objects returns the keys that the catalog refers to.
func (p *topic) objects() (keys []string) {
	for _, s := range p.catalog() {
		keys = append(keys, s.Object+".index", s.Object+".log")
	}
	return keys
}

func (n *node) awaitSegmentObjects(want []string) {
	n.t.Helper()
	n.await("the bucket holds only what it should", func() bool { return slices.Equal(want, n.keys("segments/")) })
}

func (n *node) put(keys ...string) {
	for _, key := range keys {
		require.NoError(n.t, n.objects.Put(n.t.Context(), key, bucket.Bytes([]byte("{}"))))
	}
}

func (n *node) unfinished() (keys []string) {
	for upload, err := range n.objects.Unfinished(n.t.Context()) {
		require.NoError(n.t, err)
		keys = append(keys, upload.Key)
	}
	return keys
}

func TestDeletedTopicsExpiredSegmentsAndOrphansLeaveTheBucket(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		deleted := n.create("t", coldOnly).fill(2).awaitReleased(20)
		deleted.requireIntact(0)
		n.change(func(c *meta.Change) { c.DropTopic(deleted.id) })
		_, err := n.Log(deleted.id, 0)
		require.ErrorIs(t, err, controller.ErrUnknownTopic)

		n.bucket.SetAfter(func(string, string) error { return errOutage })
		p := n.create("t", coldOnly).fill(3)
		n.await("an upload leaves an orphan", func() bool { return len(n.keys("segments/0000000001/t/"+p.id.String()+"/")) > 0 })
		n.bucket.SetAfter(nil)
		p.awaitReleased(30)

		expired := p.catalog()[0].Object
		require.NoError(t, p.log().DeleteBefore(t.Context(), 15))
		require.Len(t, p.objects(), 4)
		n.bucket.SetHook(func(ctx context.Context, op, key string) error {
			if op == "delete" && key == expired+".log" { // someone else was faster
				return n.objects.Delete(ctx, key)
			}
			return nil
		})
		n.awaitSegmentObjects(p.objects())
		n.await("the cache forgets them", func() bool { return n.Report().Cache.Bytes == 0 })
		n.idle()
		require.Equal(t, p.objects(), n.keys("segments/"))
		p.requireIntact(15)
	})
}

func TestObjectsOfStrangersAndOfLaterGenerationsAreNeverDeleted(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t").fill(1).awaitUploaded(10)
		object := p.catalog()[0].Object
		next, round := meta.NewView(), keys.Round{Generation: 2}
		next.Cluster.Generation, next.Position = 2, controller.Successor{Generation: 2}.Position()
		foreign := []string{
			"notes.txt", "cluster/notes.txt", "metadata/0000000001/notes.txt", "backup/" + object + ".log",
			object + ".log.bak", "points/0000000001/notes.txt", "tails/0000000001/notes.txt",
			keys.Metadata(2, next.Position, true), keys.Point{Round: round}.Key(), keys.NewTail(round),
			keys.NewSegment(next, ingest.Label{ID: p.log().ID(), TopicName: p.name}, 0) + ".log",
		}
		n.put(foreign...)
		n.change(func(c *meta.Change) { c.DropTopic(p.id) })
		n.await("its own are deleted", func() bool { return !slices.Contains(n.keys(""), object+".log") })
		n.idle()
		require.Subset(t, n.keys(""), foreign)
	})
}

func TestNothingIsDeletedWhileThePublishedMetadataNamesItOrTheClaimIsLost(t *testing.T) {
	const successor = "cluster/0000000002-ours.json"
	for name, hinder := range map[string]func(*node){
		"unpublished": func(n *node) { n.failBucket("put metadata/") },
		"taken over":  func(n *node) { n.put(successor) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, n *node) {
				p := n.create("t", coldOnly).fill(1).awaitReleased(10)
				objects := p.objects()
				hinder(n)
				require.NoError(t, p.log().DeleteBefore(t.Context(), 10))
				n.idle()
				require.Equal(t, objects, n.keys("segments/"))

				n.mendBucket()
				require.NoError(t, n.objects.Delete(t.Context(), successor))
				n.awaitSegmentObjects(nil)
			})
		})
	}
}

func TestAHoleInTheCatalogDoesNotMakeItsObjectsOrphans(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t", coldOnly).fill(2).awaitReleased(20)
		objects := p.objects()
		for _, end := range []int64{10, 20} {
			n.change(func(c *meta.Change) { c.DropSegments(p.id, 0, end) })
			n.idle()
			require.Equal(t, objects, n.keys("segments/"))
			_, _, err := p.fetch(everythingFrom(0))
			require.ErrorIs(t, err, ingest.ErrStorage)
		}
	})
}

func TestAnUploadThatOutlivesItsObjectsNeverEntersTheCatalog(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.awaitPublished()
		var once sync.Once
		n.bucket.SetAfter(func(op, key string) error {
			if op == "put" && strings.HasSuffix(key, ".index") {
				once.Do(n.idle) // as if the process were suspended before the commit
			}
			return nil
		})
		p := n.create("t", coldOnly).fill(1).awaitReleased(10)
		require.NotZero(t, n.bucket.Count("delete"))
		require.Equal(t, p.objects(), n.keys("segments/"))
		p.requireIntact(0)
	})
}

func TestAbandonedUploadsAreAbortedButNotRunningOrForeignOnes(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.bucketDisk.SetHook(func(op vfs.Op, _ string) error {
			if op == vfs.OpRename || op == vfs.OpRemove {
				return errOutage
			}
			return nil
		})
		require.Error(t, n.objects.Put(t.Context(), "segments/foreign", bucket.Bytes(nil)))
		p := n.create("t", coldOnly).fill(1)
		n.await("both kinds of upload are abandoned", func() bool {
			all := strings.Join(n.unfinished(), " ")
			return strings.Contains(all, ".log") && strings.Contains(all, ".jsonl.gz")
		})
		n.bucketDisk.SetHook(nil)
		n.await("they are aborted", func() bool { return slices.Equal(n.unfinished(), []string{"segments/foreign"}) })

		aborts := n.bucket.Count("abort")
		n.bucketDisk.SetHook(func(op vfs.Op, _ string) error {
			if op == vfs.OpRename {
				time.Sleep(deleteDelay / 4)
			}
			return nil
		})
		p.fill(5).awaitReleased(60).requireIntact(0)
		require.Equal(t, aborts, n.bucket.Count("abort"))
	})
}
