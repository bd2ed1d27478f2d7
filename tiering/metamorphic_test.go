package tiering_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/tiering"
)

// TestAnyWorkloadReadsBackTheSameFromDiskCacheAndBucket gives one workload to a
// topic that stays on disk, one that leaves it and one that is split, and holds
// each to the same plain model.
func TestAnyWorkloadReadsBackTheSameFromDiskCacheAndBucket(t *testing.T) {
	shapes := []shape{
		{segment: 2 << 10, chunk: 1, value: 100},            // a chunk for each batch
		{segment: 4 << 10, chunk: 1 << 10, value: 200},      // batches on both sides of a chunk's size
		{segment: 1 << 10, chunk: 1 << 20, value: 300},      // batches larger than a segment
		{segment: 400 << 10, chunk: 150 << 10, value: 8000}, // chunks of several blocks
	}
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulate(t, func(t *testing.T, n *node) {
				w := newWorkload(n, seed, shapes[int(seed)%len(shapes)])
				for range 70 {
					w.step()
				}
				for _, p := range w.topics {
					w.check(p) // while segments are on the move
				}
				local, cold, split := w.topics[0], w.topics[1], w.topics[2]
				require.NoError(t, cold.hot().Roll())
				cold.awaitReleased(w.end())
				n.idle()
				n.restart(n.removing("cache"))
				w.epoch++

				gets := n.segmentGets()
				w.check(local)
				require.Equal(t, gets, n.segmentGets(), "the first topic is read from disk")
				w.check(cold)
				require.NotZero(t, n.Report().Cache.Downloads, "the second is read from the bucket")
				w.check(split)

				n.restart()
				w.epoch++
				w.check(cold)
				require.Zero(t, n.Report().Cache.Downloads, "and then from the cache")
			})
		})
	}
}

type shape struct{ segment, chunk, value int }

// workload drives the topics, and is the model of each.
type workload struct {
	shape
	n      *node
	rng    *rand.Rand
	topics []*topic

	records []batch.Stamp // by offset
	start   int64
	epoch   int32
}

func newWorkload(n *node, seed uint64, s shape) *workload {
	n.chunkBytes = int64(s.chunk)
	n.restart()
	size := fmt.Sprint("segment.bytes=", s.segment)
	return &workload{shape: s, n: n, rng: rand.New(rand.NewPCG(seed, 0)), topics: []*topic{
		n.create("local", "remote.storage.enable=false"),
		n.create("cold", size, coldOnly),
		n.create("split", size, fmt.Sprint("local.retention.bytes=", s.segment)),
	}}
}

func (w *workload) end() int64 { return int64(len(w.records)) }

func (w *workload) step() {
	t := w.n.t
	switch dice := w.rng.IntN(40); {
	case dice < 2:
		w.n.restart()
		w.epoch++
	case dice < 4:
		w.topics[1].awaitReleased(w.topics[1].hot().Segments()[len(w.topics[1].hot().Segments())-1].Info().Base)
	case dice < 6:
		offset := w.rng.Int64N(w.end()/2 + 1)
		w.start = max(w.start, offset)
		for _, p := range w.topics {
			require.NoError(t, p.log().DeleteBefore(t.Context(), offset))
		}
	default:
		data := w.nextBatch()
		for _, p := range w.topics {
			require.NoError(t, p.produce(data))
		}
	}
}

// nextBatch has timestamps that drift upward, with ties, outliers and none at all.
func (w *workload) nextBatch() []byte {
	spec := batchtest.Spec{Codec: int8(w.rng.IntN(5))}
	for range 1 + w.rng.IntN(6) {
		value := make([]byte, w.rng.IntN(2*w.value))
		for i := range value {
			value[i] = byte(w.rng.Uint32())
		}
		time := w.end() + w.rng.Int64N(30)
		switch w.rng.IntN(40) {
		case 0:
			time = w.rng.Int64N(1000)
		case 1:
			time = batch.NoTime
		}
		spec.Records = append(spec.Records, batchtest.Record{Time: time, Value: string(value)})
		w.records = append(w.records, batch.Stamp{Offset: w.end(), Time: time, LeaderEpoch: w.epoch})
	}
	return spec.Build()
}

func (w *workload) check(p *topic) {
	bounds := p.bounds()
	require.Equal(p.t, []int64{w.start, w.end(), w.end()}, []int64{bounds.Start, bounds.HighWatermark, bounds.End}, p.name)
	require.Equal(p.t, w.topics[0].batches, p.batches)
	w.checkReads(p)
	w.checkTimes(p)
	w.checkEpochs(p)
}

func (w *workload) checkReads(p *topic) {
	for _, offset := range []int64{-1, w.start - 1, w.end() + 1} {
		_, _, err := p.fetch(everythingFrom(offset))
		require.ErrorIs(p.t, err, tiering.ErrOutOfRange, "%s at %d", p.name, offset)
	}
	for offset := w.start; offset <= w.end(); offset++ {
		// A limit is a byte short of a batch's end, on it or a byte past it.
		var edge int64
		for _, b := range p.from(offset)[:min(w.rng.IntN(5), len(p.from(offset)))] {
			edge += b.Size()
		}
		limit := max(edge+w.rng.Int64N(3)-1, 0)
		if offset == w.start {
			limit = math.MaxInt32
		}
		for _, atLeastOne := range []bool{false, true} {
			w.checkRead(p, batch.Want{From: offset, MaxBytes: limit, AtLeastOne: atLeastOne})
		}
	}
}

// checkRead lets an answer stop at the end of a file, as long as it says that
// there is more and the rest of the limit then gives the rest.
func (w *workload) checkRead(p *topic, want batch.Want) {
	all := p.from(want.From)
	fit, room := 0, want.MaxBytes
	for ; fit < len(all) && (all[fit].Size() <= room || fit == 0 && want.AtLeastOne); fit++ {
		room -= all[fit].Size()
	}
	for rest, next := all, want; ; {
		data, more, err := p.fetch(next)
		require.NoError(p.t, err, "%s %+v", p.name, next)
		rest = requirePrefix(p.t, rest, data)
		require.Equal(p.t, len(rest) > 0, more, "%s %+v", p.name, next)
		if len(data) == 0 || !more {
			require.Equal(p.t, fit, len(all)-len(rest), "%s %+v", p.name, want)
			return
		}
		next = batch.Want{From: rest[0].BaseOffset(), MaxBytes: max(next.MaxBytes-int64(len(data)), 0)}
	}
}

func (w *workload) checkTimes(p *topic) {
	visible := w.records[w.start:]
	firstAt := func(time int64) *batch.Stamp {
		if i := slices.IndexFunc(visible, func(r batch.Stamp) bool { return r.Time >= time }); i >= 0 {
			return &visible[i]
		}
		return nil
	}
	var latest int64
	times := []int64{0, math.MaxInt64}
	for _, r := range visible {
		latest = max(latest, r.Time)
	}
	for range 30 {
		times = append(times, max(w.records[w.rng.IntN(len(w.records))].Time+w.rng.Int64N(2), 0))
	}
	for _, time := range times {
		found, err := p.log().FindTime(p.t.Context(), time)
		require.NoError(p.t, err)
		require.Equal(p.t, firstAt(time), found, "%s at time %d", p.name, time)
	}
	found, err := p.log().FindMaxTime(p.t.Context())
	require.NoError(p.t, err)
	require.Equal(p.t, firstAt(latest), found, p.name)
}

func (w *workload) checkEpochs(p *topic) {
	epochs, visible := p.hot().Epochs(), w.records[w.start:]
	require.Equal(p.t, w.epoch, epochs.Current())
	for _, r := range visible {
		require.Equal(p.t, r.LeaderEpoch, epochs.At(r.Offset), "%s at %d", p.name, r.Offset)
	}
	for epoch := range w.epoch + 1 {
		want := w.end()
		if i := slices.IndexFunc(visible, func(r batch.Stamp) bool { return r.LeaderEpoch > epoch }); i >= 0 {
			want = visible[i].Offset
		}
		_, end := epochs.End(epoch, w.start, w.end())
		require.Equal(p.t, want, end, "%s: the end of epoch %d", p.name, epoch)
	}
}
