package tiering_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/internal/vfs"
	"firn/meta"
	"firn/tiering/cleaner"
)

// inBothTiers runs a test on a topic in the bucket and on one that stays on disk.
// The topic is not compacted until the test calls begin.
func inBothTiers(t *testing.T, test func(t *testing.T, h *history, begin func(settings ...string))) {
	t.Parallel()
	for _, tier := range []string{coldOnly, untiered} {
		t.Run(tier, func(t *testing.T) {
			simulate(t, func(t *testing.T, n *node) {
				h := n.create("t", tier).history()
				test(t, h, func(settings ...string) { h.configure(append([]string{compact, tier}, settings...)...) })
			})
		})
	}
}

// ballast is records of a kilobyte with keys of their own.
func ballast(prefix string, count int) (records []batchtest.Record) {
	for i := range count {
		records = append(records, set(fmt.Sprint(prefix, i), strings.Repeat("x", 1000)))
	}
	return records
}

func TestCompactionKeepsToItsLagsAndTombstonesToTheirRetention(t *testing.T) {
	inBothTiers(t, func(t *testing.T, h *history, begin func(...string)) {
		begin("min.compaction.lag.ms=40000", "max.compaction.lag.ms=50000", "delete.retention.ms=40000")
		h.seal(set("a", "1"), set("b", "1"), set("a", "2"), unset("b"))
		h.n.idle()
		require.Equal(t, []string{"a1", "b1", "a2", "b-"}, h.values())
		h.awaitValues("a2", "b-")
		h.n.restart()
		h.n.idle()
		require.Equal(t, []string{"a2", "b-"}, h.values())
		require.Zero(t, h.state().Horizon)
		h.awaitValues("a2")
		require.EqualValues(t, 4, h.state().Horizon)

		h.send(noProducer, 0, set("a", "3")) // and stays in the active segment
		h.awaitValues("a3")
	})
}

func TestNothingIsReadOrRewrittenBelowTheDirtyRatioEvenAfterARestart(t *testing.T) {
	inBothTiers(t, func(t *testing.T, h *history, begin func(...string)) {
		h.seal(append(ballast("old", 10), set("a", "1"))...)
		begin()
		h.n.await("a pass has been made", func() bool { return h.state().Compaction.Clean == 11 })
		h.seal(set("a", "2"))
		h.n.restart(h.n.removing("cache"))
		gets := h.n.segmentGets()
		h.n.idle()
		require.Equal(t, gets, h.n.segmentGets())
		require.Contains(t, h.values(), "a1")

		h.seal(ballast("new", 11)...).awaitCompacted()
		h.n.await("small neighbours are merged", func() bool { return len(h.catalog())+len(h.hot().Segments()) <= 2 })
	})
}

func TestASegmentIsLeftForLittleGainAndItsValuesKeepTheirTombstones(t *testing.T) {
	inBothTiers(t, func(t *testing.T, h *history, begin func(...string)) {
		h.n.restart(func() { h.n.cleaner = cleaner.Limits{CheapBytes: 1} })
		h.seal(append(ballast("old", 20), set("a", "1"))...)
		h.seal(set("b", "1"), set("b", "2"), unset("a"))
		begin("delete.retention.ms=0")
		h.n.await("the small segment is rewritten", func() bool { return !slices.Contains(h.values(), "b1") })
		h.n.idle()
		require.Equal(t, []string{"a1", "b2", "a-"}, h.values()[20:])

		begin("delete.retention.ms=0", "max.compaction.lag.ms=1000")
		h.awaitCompacted()
	})
}

func TestALogOfWhichNothingSurvivesCanStillBeReadToItsEnd(t *testing.T) {
	inBothTiers(t, func(t *testing.T, h *history, begin func(...string)) {
		h.send(1, 0, set("aborted", "1"))
		h.seal(set("a", "1")).end(1, false)
		h.send(1, 0, set("a", "2"))
		h.seal().end(1, true)
		h.seal(unset("a")).seal(unset("b"))
		begin("delete.retention.ms=0")
		h.awaitCompacted()
		h.n.idle()
		c := h.consumer(true, 1)
		require.True(t, c.poll())
		require.EqualValues(t, 7, c.want.From, "one fetch passes all the gaps")
		require.Zero(t, c.markers)
		next, err := h.log().Scan(t.Context(), 0, func(batch.Batch) error { return nil })
		require.NoError(t, err)
		require.EqualValues(t, 7, next)
		found, err := h.log().FindMaxTime(t.Context())
		require.NoError(t, err)
		require.Nil(t, found)

		h.send(1, 0, set("c", "1"))
		h.end(1, true)
		c = h.consumer(true, 1)
		require.True(t, c.poll())
		require.Len(t, c.records, 1, "and gets the next record")
	})
}

func TestRecordsWithoutAKeyAndOpenTransactionsAreLeftAlone(t *testing.T) {
	inBothTiers(t, func(t *testing.T, h *history, begin func(...string)) {
		h.seal(set("", "1"), set("a", "1"), set("", "2"), set("a", "2"))
		h.send(1, 0, set("a", "3"))
		h.seal(set("a", "4"))
		begin(eager)
		h.awaitValues("1", "2", "a2")
		h.end(1, true)
		h.awaitValues("1", "2", "a4")
	})
}

func TestRetentionAndDeleteRecordsWorkOnACompactedLog(t *testing.T) {
	inBothTiers(t, func(t *testing.T, h *history, _ func(...string)) {
		settings := []string{"cleanup.policy=compact,delete", eager, "retention.ms=100000"}
		if !h.hot().Config().Tiered {
			settings = append(settings, untiered)
		}
		h.configure(settings...)
		h.seal(set("a", "1"), set("b", "1")).seal(set("a", "2"), set("c", "1"), set("c", "2"))
		h.awaitValues("b1", "a2", "c2")
		require.NoError(t, h.log().DeleteBefore(t.Context(), 3)) // in a gap
		require.Equal(t, []string{"c2"}, h.values())

		time.Sleep(time.Minute)
		h.seal(set("d", "1"), set("d", "2"))
		h.awaitValues("c2", "d2")
		h.awaitValues("d2")
		h.n.awaitSegmentObjects(h.objects())
	})
}

func TestARewriteSupersedesLocalCopiesAtOnceAndRemovesThemOncePublished(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		h := n.create("t").history().seal(set("a", "1")).seal(set("a", "2"))
		h.awaitUploaded(2)
		n.idle()
		n.failBucket("put metadata/")
		h.configure(compact)
		h.awaitValues("a2")
		n.restart()
		n.idle()
		require.Equal(t, []string{"a2"}, h.values())
		require.Len(t, h.hot().Segments(), 3)
		require.Len(t, n.keys("segments/"), 6)

		n.mendBucket()
		h.awaitReleased(2)
		n.awaitSegmentObjects(h.objects())
	})
}

func TestARewriteThatIsOvertakenLeavesOnlyAnOrphan(t *testing.T) {
	for name, overtake := range map[string]func(h *history, c *meta.Change){
		"by a new leader": func(h *history, c *meta.Change) {
			p := h.state()
			p.LeaderEpoch++
			c.PutPartition(h.id, 0, p)
		},
		"by the fence": func(h *history, c *meta.Change) {
			v := h.n.meta.View()
			cluster := v.Cluster
			cluster.UploadFence = v.Index + 1
			c.PutCluster(cluster)
		},
		"by the log's start": func(h *history, c *meta.Change) {
			p := h.state()
			p.Start, p.TieredBytes = 1, h.catalog()[1].Size
			c.PutPartition(h.id, 0, p)
			c.DropSegments(h.id, 0, 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, n *node) {
				h := n.create("t", coldOnly).history().seal(set("a", "1")).seal(set("b", "1"), set("b", "2"))
				h.awaitReleased(3)
				var first atomic.Pointer[string]
				n.bucket.SetHook(func(_ context.Context, op, key string) error {
					if op == "put" && strings.HasSuffix(key, ".index") && first.CompareAndSwap(nil, &key) {
						n.change(func(c *meta.Change) { overtake(h, c) })
					}
					return nil
				})
				h.configure(compact, coldOnly)
				h.awaitCompacted()
				require.NotContains(t, h.objects(), *first.Load())
				n.awaitSegmentObjects(h.objects())
			})
		})
	}
}

func TestARewriteWaitsForRoomAndLeavesMostOfTheReserve(t *testing.T) {
	inBothTiers(t, func(t *testing.T, h *history, begin func(...string)) {
		large := strings.Repeat("x", mib/2)
		for i := range 12 {
			h.send(noProducer, 0, set(fmt.Sprint(i%10), large))
		}
		h.seal().n.idle()
		h.n.leaveFree(16 * mib) // of which a rewrite may have 4
		begin()
		h.n.idle()
		require.Len(t, h.values(), 12)
		h.n.leaveFree(18 * mib)
		h.awaitCompacted()
	})
}

func TestProgressOnLocalFilesDoesNotOutliveThem(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		h := n.create("t", compact, untiered, "delete.retention.ms=0").history()
		h.seal(set("a", "1"), set("a", "2"), unset("b"), unset("c")).awaitCompacted()
		n.restart(n.removing("t-0"))
		h.history().seal(set("a", "1"), unset("a")).awaitCompacted()
	})
}

// TestAFailureOrPowerCutAtAnyStepOfARewriteLeavesTheOldStateOrTheNew gives each step a topic of its own.
func TestAFailureOrPowerCutAtAnyStepOfARewriteLeavesTheOldStateOrTheNew(t *testing.T) {
	for _, tier := range []string{coldOnly, untiered} {
		for _, cut := range []bool{false, true} {
			t.Run(fmt.Sprint(tier, ", power cut ", cut), func(t *testing.T) {
				simulate(t, func(t *testing.T, n *node) {
					var step int64
					for interruptRewrite(n, tier, step, cut) {
						step++
					}
					require.Greater(t, step, int64(10))
				})
			})
		}
	}
}

// interruptRewrite reports whether the rewrite had such a step.
func interruptRewrite(n *node, tier string, step int64, cut bool) bool {
	h := n.create(fmt.Sprint("t", step), tier).history()
	h.send(1, 0, set("a", "0"))
	h.seal(set("a", "1"), set("b", "1")).end(1, false)
	if h.seal(set("a", "2"), unset("b")); tier == coldOnly {
		h.awaitReleased(6)
	}
	var calls atomic.Int64
	var left atomic.Pointer[vfs.Mem]
	disk := n.disk
	fault := func(path string) error {
		if left.Load() != nil {
			return syscall.EIO
		}
		if !strings.Contains(path, h.name) && !strings.Contains(path, "compacting") || calls.Add(1)-1 != step {
			return nil
		}
		if cut {
			left.Store(disk.PowerCut(nil))
		}
		return syscall.EIO
	}
	disk.SetHook(func(op vfs.Op, path string) error {
		if !op.Mutates() {
			return nil
		}
		return fault(path)
	})
	n.bucket.SetHook(func(_ context.Context, _, key string) error { return fault(key) })
	n.bucket.SetAfter(func(_, key string) error { return fault(key) })
	h.configure(compact, tier)
	n.await("the rewrite ends", func() bool { return calls.Load() > step || h.state().Compaction.Clean > 0 })
	reached := calls.Load() > step
	if _, err := h.log().Hot(); left.Load() != nil || err != nil { // a failed sync needs a restart too
		_ = n.Close() // its disk is gone
		n.Store = nil
		n.stop()
		if left.Load() != nil {
			n.disk = left.Swap(nil)
		}
	}
	n.disk.SetHook(nil)
	n.mendBucket()
	n.bucket.SetAfter(nil)
	if n.Store == nil {
		require.NoError(n.t, n.start())
	}
	require.Contains(n.t, [][]string{{"a1", "b1", "a2", "b-"}, {"a2", "b-"}}, h.values(), "step %d", step)
	h.awaitValues("a2", "b-")
	n.await("the progress is stored", func() bool { return h.state().Compaction.Clean == 6 })
	n.awaitSegmentObjects(h.objects())
	_, err := n.disk.Stat(dataDir + "/compacting.tmp")
	require.Error(n.t, err)
	n.change(func(c *meta.Change) { c.DropTopic(h.id) })
	return reached
}
