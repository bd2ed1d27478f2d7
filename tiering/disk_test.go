package tiering_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/ingest"
)

// On the 64 MiB disk of these tests the reserve is 16 MiB, the disk is short
// with under 32 MiB free, and the cache has 6.4 MiB of which 1.6 are its floor.
const mib = 1 << 20

// leaveFree changes the disk's size, as if something else had filled it.
func (n *node) leaveFree(bytes int64) {
	space, err := n.disk.Space(dataDir)
	require.NoError(n.t, err)
	n.disk.SetCapacity(space.Total - space.Free + bytes)
	time.Sleep(201 * time.Millisecond) // until the node has measured it
}

// writeLarge appends records of a quarter of a MiB.
func (p *topic) writeLarge(records int) *topic {
	for range records {
		require.NoError(p.t, p.produce(record(mib/4-100)))
	}
	return p
}

func TestAShortDiskGivesUpTheCacheThenUploadedSegmentsThenActiveOnes(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		cached := n.create("cached", "segment.bytes=1MiB", coldOnly).writeLarge(17).awaitReleased(16)
		cached.requireIntact(0)
		uploaded := n.create("uploaded", "segment.bytes=1MiB").writeLarge(9).awaitUploaded(8)
		active := n.create("active").writeLarge(16)
		untiered := n.create("untiered", "segment.bytes=1MiB", "remote.storage.enable=false").writeLarge(5)
		n.idle()
		require.Greater(t, n.Report().Cache.Bytes, int64(3*mib))

		n.leaveFree(30 * mib)
		n.idle()
		require.LessOrEqual(t, n.Report().Cache.Bytes, int64(5*mib/2))
		require.Zero(t, uploaded.bounds().LocalStart)

		n.leaveFree(31 * mib)
		n.idle()
		require.EqualValues(t, 4, uploaded.bounds().LocalStart, "the oldest goes, and no more than is needed")
		require.Len(t, active.hot().Segments(), 1)

		n.leaveFree(28 * mib)
		uploaded.awaitReleased(8)
		active.awaitReleased(16).writeLarge(1)
		require.Len(t, uploaded.hot().Segments(), 1)
		require.EqualValues(t, 8, uploaded.bounds().TieredEnd, "a small active segment is spared")
		for _, p := range []*topic{cached, uploaded, active, untiered} {
			p.requireIntact(0)
		}
	})
}

func TestAFullDiskRefusesProducersKeepsWhatIsNotUploadedAndRecovers(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t")
		n.leaveFree(20 * mib)
		produce := func(records int) (err error) {
			for i := 0; i < records && err == nil; i++ {
				time.Sleep(500 * time.Millisecond)
				err = p.produce(record(mib / 4))
			}
			return err
		}
		require.NoError(t, produce(40), "more than fits, while uploads keep up")

		n.failBucket("")
		uploaded := p.bounds().End
		require.ErrorIs(t, produce(100), ingest.ErrNoRoom)
		n.restart()
		n.idle()
		require.ErrorIs(t, produce(1), ingest.ErrNoRoom)
		require.LessOrEqual(t, p.bounds().LocalStart, uploaded)
		space, err := n.disk.Space(dataDir)
		require.NoError(t, err)
		require.InDelta(t, 16*mib, space.Free, mib/2, "producers use all but the reserve")

		n.mendBucket()
		n.await("there is room", func() bool { return !errors.Is(produce(1), ingest.ErrNoRoom) })
		require.NoError(t, produce(10))
		p.requireIntact(0)
	})
}
