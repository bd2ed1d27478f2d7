package ingest_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/ingest/segment"
	"firn/internal/vfs"
)

const (
	scratch   = "/data/scratch"
	rewritten = "/data/t-0/00000000000000000001.7-1"
)

// compaction is a partition whose segments from offset 1 up to 7 are about to
// be replaced. The journal still holds all their records.
type compaction struct {
	*node
	p             *ingest.Partition
	before, after []byte
}

func prepareCompaction(t *testing.T) compaction {
	n := start(t, vfs.NewMem())
	p, wide := n.first(), batchtest.Of(strings.Repeat("x", 33<<10))
	require.NoError(t, enlist(p, inTransaction(8, 0, 0)))
	require.NoError(t, p.Roll())
	produce(t, p, batchtest.Of("superseded"))
	produce(t, p, slices.Clone(wide))
	mark(t, p, batch.Marker{Producer: batch.Producer{ID: 8}})
	require.NoError(t, p.Roll())
	p.Lead(1, settings())
	produce(t, p, slices.Clone(wide))
	produce(t, p, sent(0, 0))
	require.NoError(t, p.Roll())
	produce(t, p, batchtest.Of("active"))

	c := compaction{node: n, p: p, before: stored(t, p)}
	var all [][]byte
	for rest := batch.Batch(c.before); len(rest) > 0; rest = rest[rest.Size():] {
		all = append(all, rest[:rest.Size()])
	}
	kept := slices.Concat(all[2], all[3], all[4], batch.Empty(7, 1))
	c.after = slices.Concat(all[0], kept, all[6])
	require.NoError(t, vfs.WriteFile(n.disk, scratch, kept))
	return c
}

func (c compaction) replace() error { return c.p.Replace(scratch, 1, 1, 7) }

// requireState requires what the removed records had established.
func requireState(t *testing.T, p *ingest.Partition) {
	require.Equal(t, ingest.Epochs{{Epoch: 0, Start: 0}, {Epoch: 1, Start: 4}}, p.Epochs())
	require.Equal(t, [][3]int64{{8, 0, 3}}, abortsIn(t, p, 0, 1))
	require.EqualValues(t, 5, write(t, p, sent(0, 0)).Base, "a retry is recognised")
}

func (c compaction) requireRestart(disk *vfs.Mem, states ...[]byte) {
	n := start(c.t, disk)
	p := n.first()
	require.True(c.t, slices.ContainsFunc(states, func(s []byte) bool { return slices.Equal(s, stored(c.t, p)) }))
	requireState(c.t, p)
	require.NoError(c.t, p.DropBefore(7))
	require.NoError(c.t, n.stop())
	files, err := disk.List("/data/t-0")
	require.NoError(c.t, err)
	require.Len(c.t, files, 3, "only the label and the active segment are left")
}

func TestAPowerCutOrKillAtAnyStepOfAReplacementLeavesTheOldSegmentsOrTheNew(t *testing.T) {
	c, rng := prepareCompaction(t), rand.New(rand.NewPCG(1, 0))
	record := func(disk *vfs.Mem, do func()) (moments []*vfs.Mem) {
		disk.SetHook(func(op vfs.Op, path string) error {
			if op.Mutates() && !strings.Contains(path, "journal") {
				moments = append(moments, disk.Clone())
			}
			return nil
		})
		defer disk.SetHook(nil)
		do()
		return moments
	}
	for i, disk := range record(c.disk, func() { require.NoError(t, c.replace()) }) {
		for _, luck := range []*rand.Rand{nil, rng, rng, rng} {
			c.requireRestart(disk.PowerCut(luck), c.before, c.after)
		}
		// The process is killed, and the power fails during its recovery.
		n := start(t, disk)
		for j, again := range record(disk, func() { n.first() }) {
			if (i+j)%2 == 0 {
				c.requireRestart(again.PowerCut(rng), c.before, c.after)
			}
		}
		require.NoError(t, n.stop())
	}
	c.requireRestart(c.disk.PowerCut(nil), c.after)
}

func TestAFailedCallOfAReplacementNeverBringsRemovedRecordsBack(t *testing.T) {
	for nth, reached := int64(0), true; reached; nth++ {
		c := prepareCompaction(t)
		var calls atomic.Int64
		c.disk.SetHook(func(vfs.Op, string) error {
			if calls.Add(1)-1 == nth {
				return syscall.EIO
			}
			return nil
		})
		err := c.replace()
		c.disk.SetHook(nil)
		if reached = calls.Load() > nth; !reached {
			require.NoError(t, err)
		}
		if c.p.Err() != nil {
			c.requireRestart(c.disk.PowerCut(nil), c.before, c.after)
			continue
		}
		c.requireRestart(c.disk.PowerCut(nil), stored(t, c.p))
		require.NoError(t, c.p.DropBefore(7))
		require.Equal(t, []string{"active"}, values(t, c.afterPowerCut().first()))
	}
}

func TestAReaderKeepsASegmentThatIsReplacedUnderIt(t *testing.T) {
	c := prepareCompaction(t)
	view, err := c.p.Find(1)
	require.NoError(t, err)
	defer view.Close()
	require.NoError(t, c.replace())
	for offset := int64(1); offset < 4; offset++ {
		_, header, err := view.Run().Locate(offset)
		require.NoError(t, err)
		require.Equal(t, offset, header.BaseOffset())
	}
	base, err := locate(c.p, 1)
	require.NoError(t, err)
	require.EqualValues(t, 2, base)
}

func TestTheStateOutlivesTheLossOfCheckpointsAndIndexesAfterAReplacement(t *testing.T) {
	c := prepareCompaction(t)
	require.NoError(t, c.replace())
	const active = "/data/t-0/00000000000000000007.checkpoint"
	for _, lost := range [][]string{
		{rewritten + ".checkpoint", active}, {rewritten + ".index", active}, {rewritten + ".checkpoint", rewritten + ".spare"},
	} {
		disk := c.disk.PowerCut(nil)
		for _, path := range lost {
			require.NoError(t, disk.Remove(path))
		}
		c.requireRestart(disk, c.after)
	}

	disk := c.disk.PowerCut(nil)
	require.NoError(t, disk.Remove(rewritten+".log"))
	_, err := start(t, disk).Open(labelOf(1, 0))
	require.ErrorAs(t, err, new(*segment.DamageError))
}
