package tiering_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/ingest/batch/batchtest"
	"firn/tiering/cleaner"
)

const (
	compact  = "cleanup.policy=compact"
	untiered = "remote.storage.enable=false"
	eager    = "min.cleanable.dirty.ratio=0.01"
)

func TestACompactedTopicGivesEachKeysLatestCommittedValueAndNothingDeletedOrAborted(t *testing.T) {
	limits := []cleaner.Limits{
		{},
		{MapBytes: 100}, // four keys, so that passes end inside segments and batches
		{CheapBytes: 1}, // segments are left for little gain
	}
	tiers := [][]string{{coldOnly}, {untiered}, {}, nil} // the last keeps changing
	for seed := range 12 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulate(t, func(t *testing.T, n *node) {
				n.restart(func() { n.cleaner, n.chunkBytes = limits[seed%len(limits)], 300 })
				w := &churn{rng: rand.New(rand.NewPCG(uint64(seed), 0)), tier: tiers[seed%len(tiers)]}
				w.fickle, w.limits = w.tier == nil, n.cleaner
				w.history = n.create("t", w.settings()...).history()
				w.slow = w.consumer(true, 1)
				for range 250 {
					w.step()
				}
				w.finish()
			})
		})
	}
}

const churnProducers = 3

// churn is a random workload on a compacted topic.
type churn struct {
	*history
	rng    *rand.Rand
	tier   []string
	fickle bool
	limits cleaner.Limits
	// slow reads across rewrites, and starts again by the rule that the coordinators follow.
	slow    *consumer
	horizon int64
}

func (w *churn) settings(more ...string) []string {
	size := "segment.bytes=2500"
	if w.heavy() {
		size = "segment.bytes=40000"
	}
	return slices.Concat([]string{compact, size, "delete.retention.ms=2000", "min.cleanable.dirty.ratio=0.1"}, w.tier, more)
}

// heavy reports whether the workload has large records that never change, beside which others gain little.
func (w *churn) heavy() bool { return w.limits.CheapBytes > 0 }

func (w *churn) step() {
	switch dice, producer := w.rng.IntN(100), w.rng.Int64N(churnProducers); {
	case dice < 1:
		w.n.restart()
	case dice < 4 && w.fickle:
		w.tier = [][]string{{coldOnly}, {untiered}, {}}[w.rng.IntN(3)]
		w.configure(w.settings()...)
	case dice < 9:
		w.seal()
	case dice < 14:
		w.requireTable(w.consumer(true, 1+w.rng.Int64N(2000)))
	case dice < 24:
		time.Sleep(time.Duration(w.rng.IntN(2500)) * time.Millisecond)
	case dice < 36:
		w.readOn(1 + w.rng.IntN(12))
	case dice < 56:
		w.end(producer, w.rng.IntN(2) == 0)
	case dice < 80:
		w.send(producer, int8(w.rng.IntN(5)), w.records()...)
	case dice < 86 && w.heavy():
		w.send(noProducer, 0, set(fmt.Sprint("heavy", w.bounds().End), strings.Repeat("x", 15000)))
	default:
		w.send(noProducer, int8(w.rng.IntN(5)), w.records()...)
	}
}

// records mixes a few busy keys with many that seldom change.
func (w *churn) records() (records []batchtest.Record) {
	for range 1 + w.rng.IntN(4) {
		key := fmt.Sprint("k", w.rng.IntN([]int{4, 150}[w.rng.IntN(2)]))
		r := set(key, strings.Repeat(fmt.Sprint(w.rng.Uint32()), w.rng.IntN(8)))
		if w.rng.IntN(4) == 0 {
			r = unset(key)
		}
		r.Time, r.Header = w.rng.Int64N(1000)+w.bounds().End*10, key[:w.rng.IntN(3)]
		records = append(records, r)
	}
	return records
}

func (w *churn) readOn(polls int) {
	for range polls {
		from := w.slow.want.From
		more := w.slow.poll()
		if horizon := w.state().Horizon; from < horizon && horizon != w.horizon {
			w.slow, w.horizon = w.consumer(true, 1), horizon
		} else if !more {
			w.requireTable(w.slow)
			return
		}
	}
}

func (w *churn) finish() {
	for producer := range int64(churnProducers) {
		w.end(producer, producer > 0)
	}
	w.configure(w.settings("max.compaction.lag.ms=1000")...)
	w.awaitCompacted()
	w.n.idle()
	w.readOn(math.MaxInt)

	w.n.restart(w.n.removing("cache"))
	if w.state().TieredEnd == w.bounds().End && !w.fickle {
		w.awaitReleased(w.state().Rewritten)
		w.n.awaitSegmentObjects(w.objects())
		require.NotZero(w.t, w.state().Rewritten)
	}
	all := w.consumer(true, 500)
	w.requireTable(all)
	require.Equal(w.t, latest(all.records), all.records)
	require.LessOrEqual(w.t, all.markers, len(all.records), "a marker stays only for a record")
	require.Empty(w.t, all.unended, "and as long as it")
	w.checkOffsetsAndTimes(all.records)

	var bytes int64
	for _, s := range w.catalog() {
		bytes += s.Size
	}
	require.Equal(w.t, bytes, w.state().TieredBytes)
	for producer := range int64(churnProducers) {
		w.send(producer, 0, set("k", "the sequence goes on"))
	}
}

func (w *churn) checkOffsetsAndTimes(records []batchtest.Record) {
	for offset, rest := int64(0), records; offset < w.bounds().End; offset++ {
		if len(rest) > 0 && rest[0].Offset < offset {
			rest = rest[1:]
		}
		c := w.consumer(true, 1)
		for c.want.From = offset; len(c.records) == 0 && c.poll(); {
		}
		require.True(w.t, slices.Equal(rest[:min(len(rest), 1)], c.records[:min(len(c.records), 1)]), "from offset %d", offset)
	}
	for range 20 {
		at := w.rng.Int64N(1000 + w.bounds().End*10)
		found, err := w.log().FindTime(w.t.Context(), at)
		require.NoError(w.t, err)
		i := slices.IndexFunc(records, func(r batchtest.Record) bool { return r.Time >= at })
		if found == nil {
			require.Equal(w.t, -1, i)
		} else if _, isRecord := w.committed[found.Offset]; isRecord {
			require.Equal(w.t, []int64{records[i].Offset, records[i].Time}, []int64{found.Offset, found.Time})
			require.Equal(w.t, w.hot().Epochs().At(found.Offset), found.LeaderEpoch)
		} else if i >= 0 { // a marker came first
			require.Less(w.t, found.Offset, records[i].Offset)
		}
	}
}
