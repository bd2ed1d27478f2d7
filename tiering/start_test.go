package tiering_test

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/ingest/batch/batchtest"
	"firn/internal/vfs"
	"firn/tiering"
	"firn/tiering/bucket"
)

func (n *node) writesToBucket() int {
	return n.bucket.Count("put") + n.bucket.Count("delete") + n.bucket.Count("abort")
}

// requireRefused requires that the node neither starts on its bucket, nor
// touches it after a start during an outage.
func (n *node) requireRefused(reason string) {
	n.t.Helper()
	writes := n.writesToBucket()
	require.ErrorContains(n.t, n.start(), reason)
	n.failBucket("")
	require.NoError(n.t, n.start())
	n.mendBucket()
	n.create("fresh", coldOnly).fill(1)
	n.idle()
	require.Equal(n.t, writes, n.writesToBucket())
}

func TestABucketThatIsNotThisClustersIsRefusedUntouched(t *testing.T) {
	for reason, object := range map[string][2]string{
		"belongs to cluster theirs":  {"cluster/0000000001-theirs.json", "{}"},
		"has passed to generation 2": {"cluster/0000000002-ours.json", "{}"},
		"not this cluster's":         {"segments/something", ""},
		"damaged":                    {"cluster/0000000001-ours.json", "{"},
		"newer Firn":                 {"cluster/0000000001-ours.json", `{"format":"firn-bucket","version":2}`},
	} {
		t.Run(reason, func(t *testing.T) {
			simulate(t, func(t *testing.T, n *node) {
				n.stop()
				n.useBucket(vfs.NewMem())
				require.NoError(t, n.objects.Put(t.Context(), object[0], bucket.Bytes([]byte(object[1]))))
				n.requireRefused(reason)
			})
		})
	}
}

func TestAnEmptyBucketIsRefusedOnceSegmentsWereUploadedElsewhere(t *testing.T) {
	simulate(t, func(_ *testing.T, n *node) {
		n.create("t").fill(1).awaitUploaded(10)
		n.stop()
		n.useBucket(vfs.NewMem())
		n.requireRefused("does not hold the segments")
	})
}

func TestOfTwoClustersThatClaimAtOnceTheLaterWithdraws(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		const theirs = "cluster/0000000001-theirs.json"
		n.stop()
		n.useBucket(vfs.NewMem())
		n.bucket.SetAfter(func(string, string) error { n.put(theirs); return nil })
		require.ErrorContains(t, n.start(), "belongs to cluster theirs")
		require.Equal(t, []string{theirs}, n.keys(""))
	})
}

func TestABucketThatRefusesStopsOnlyTheFirstStart(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		fresh := newNode(t)
		n.awaitPublished()
		n.stop()
		for node, want := range map[*node]error{n: nil, fresh: bucket.ErrRefused} {
			node.bucket.SetHook(func(context.Context, string, string) error { return bucket.ErrRefused })
			require.ErrorIs(t, node.start(), want)
		}
	})
}

// backUp copies the node's data folder, and returns the steps that put back its
// partitions and its metadata.
func (n *node) backUp() (partitions, metadata func()) {
	metaDir := n.t.TempDir()
	var disk *vfs.Mem
	n.restart(func() {
		disk = n.disk.PowerCut(nil)
		require.NoError(n.t, os.CopyFS(metaDir, os.DirFS(n.metaDir)))
	})
	return func() { n.disk = disk }, func() { n.metaDir = metaDir }
}

func TestADataFolderThatWasRolledBackIsRefused(t *testing.T) {
	simulate(t, func(_ *testing.T, n *node) {
		p := n.create("t", coldOnly).fill(1).awaitReleased(10)
		partitions, metadata := n.backUp()
		p.fill(1).awaitReleased(20)
		n.stop()
		partitions()
		metadata()
		n.requireRefused("old copy")
	})
}

func TestPartitionsThatTheMetadataHasNeverHeardOfStopTheStartAndStay(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		_, oldMetadata := n.backUp()
		p := n.create("t").fill(1)
		n.stop()
		current := n.metaDir
		for _, lose := range []func(){oldMetadata, func() { n.metaDir = t.TempDir() }} {
			lose()
			require.ErrorContains(t, n.start(), "restore the metadata")
		}
		n.metaDir = current
		n.restart()
		p.requireIntact(0)
	})
}

func TestALocalLogThatIsBehindTheBucketGoesOnFromTheBucketsEnd(t *testing.T) {
	for _, loss := range []string{"rolled back", "deleted"} {
		t.Run(loss, func(t *testing.T) {
			simulate(t, func(t *testing.T, n *node) {
				p := n.create("t").fill(1)
				lose, _ := n.backUp()
				if loss == "deleted" {
					lose = n.removing("t-0")
				}
				idempotent := batchtest.Spec{Records: batchtest.Records("once"), Producer: &batchtest.Producer{ID: 7}}
				require.NoError(t, p.produce(idempotent.Build()))
				p.fill(1).awaitUploaded(21)

				n.failBucket("")
				n.restart(lose)
				n.idle()
				_, err := p.log().Hot()
				require.ErrorIs(t, err, tiering.ErrCold, "it must not give out offsets again")
				_, _, err = p.fetch(everythingFrom(15))
				require.ErrorIs(t, err, tiering.ErrCold)

				n.mendBucket()
				n.await("it has caught up", func() bool { _, err := p.log().Hot(); return err == nil })
				require.Equal(t, ingest.Epochs{{Epoch: 0, Start: 0}, {Epoch: 1, Start: 10}, {Epoch: 2, Start: 21}}, p.hot().Epochs())
				retried, err := p.hot().Append(idempotent.Build())
				require.NoError(t, err)
				require.EqualValues(t, 10, retried.Base)
				p.fill(1).awaitUploaded(31).requireIntact(0)
			})
		})
	}
}

func TestALocalLogThatEndsBeforeItsStartGoesOnFromThere(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t", "remote.storage.enable=false").fill(1)
		require.NoError(t, p.log().DeleteBefore(t.Context(), 10))
		n.restart(n.removing("t-0"))
		p.fill(1).requireIntact(10)
		require.EqualValues(t, 20, p.bounds().End)
	})
}

func TestAPartitionThatCannotBeCreatedIsTriedAgain(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.disk.SetHook(func(op vfs.Op, _ string) error {
			if op == vfs.OpMkdir {
				return os.ErrPermission
			}
			return nil
		})
		p := n.create("t")
		_, err := p.log().Hot()
		require.ErrorIs(t, err, ingest.ErrStorage)
		n.disk.SetHook(nil)
		n.await("it is in service", func() bool { _, err := p.log().Hot(); return err == nil })
		p.fill(1).requireIntact(0)
	})
}
