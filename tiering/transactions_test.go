package tiering_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReadCommittedAgreesAcrossDiskCacheAndBucket(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		const size, patient = "segment.bytes=1500", 9
		topics := []*history{n.create("local", size, untiered).history(), n.create("cold", size, coldOnly).history()}
		for _, h := range topics {
			rng := rand.New(rand.NewPCG(1, 0))
			h.send(patient, 0, set("k", "its marker lies many segments later"))
			for i := range 200 {
				switch producer := rng.Int64N(4) - 1; {
				case producer != noProducer && rng.IntN(3) == 0:
					h.end(producer, rng.IntN(2) == 0)
				default:
					h.send(producer, int8(rng.IntN(5)), set("k", fmt.Sprint(i)), set("l", strings.Repeat("x", rng.IntN(200))))
				}
			}
			require.Empty(t, h.readCommitted())
			for _, producer := range []int64{0, 1, 2, patient} {
				h.end(producer, false)
			}
			h.send(patient, 0, set("k", "its next transaction"))
			h.end(patient, true)
			h.seal()
		}
		end := topics[1].bounds().End
		topics[1].awaitReleased(end)
		require.Greater(t, len(topics[1].catalog()), 15)

		n.restart(n.removing("cache"))
		gets := n.segmentGets()
		require.True(t, topics[1].consumer(true, 1).poll())
		require.LessOrEqual(t, n.segmentGets()-gets, 2, "an index and a chunk, however long the log")

		for range 2 { // the second time from the cache
			for _, h := range topics {
				want := h.before(end)
				for _, maxBytes := range []int64{1, 400, math.MaxInt32} {
					require.Equal(t, want, h.consumer(true, maxBytes).drain().records, h.name)
				}
				for i := 0; i < len(want); i += 37 {
					c := h.consumer(true, 700)
					c.want.From = want[i].Offset
					require.Equal(t, want[i:], c.drain().records, h.name)
				}
			}
			n.restart()
		}
	})
}

func TestAnOpenTransactionHoldsUploadsBackUntilAShortDiskHasItAborted(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		var told atomic.Int64
		n.restart(func() { n.abort = told.Store })
		h := n.create("t", "segment.bytes=1MiB").history().seal(set("a", "1"))
		h.send(7, 0, set("a", "2"))
		h.send(8, 0, set("a", "3"))
		h.writeLarge(12)
		n.idle()
		require.EqualValues(t, 1, h.bounds().TieredEnd)
		require.Zero(t, told.Load(), "the disk has room")

		n.leaveFree(20 * mib)
		for _, producer := range []int64{7, 8} {
			n.await("the oldest transaction is named", func() bool { return told.Load() == producer })
			h.end(producer, false)
		}
		h.awaitReleased(10)
		require.Equal(t, "a1", h.values()[0])
		require.Len(t, h.values(), 13)
	})
}

func TestALostFolderGetsBackTheMarkersOfUploadedTransactions(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		h := n.create("t", coldOnly).history()
		h.send(1, 0, set("a", "1"))
		h.send(2, 0, set("a", "2"))
		h.seal().end(1, true)
		h.end(2, false)
		h.awaitReleased(2)
		n.restart(n.removing("t-0"))
		n.await("the log is back", func() bool {
			_, err := h.log().Hot()
			return err == nil
		})
		require.EqualValues(t, 4, h.bounds().Stable)
		require.Equal(t, []string{"a1"}, h.values())
		h.configure(compact, coldOnly)
		h.seal().awaitCompacted()
	})
}
