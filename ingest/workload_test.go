package ingest_test

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/internal/vfs"
)

const (
	workloadPartitions = 3
	workloadProducers  = 2

	// A few batches fill a journal file. A large one does not fit, and earns an index entry.
	workloadJournalBytes = 2 * (10 << 10)
	workloadSegmentBytes = 48 << 10
	smallValue           = 3 << 10
	largeValue           = 33 << 10
)

// subject is a partition of a workload.
type subject struct {
	promise
	open *ingest.Partition
	// lazyEnd is where appends without sync.before.ack ended. Up to there the watermark promises nothing.
	lazyEnd int64
	epoch   int32
}

// workload drives a store at random and keeps track of what it has promised. It runs in a synctest bubble.
type workload struct {
	t      *testing.T
	rng    *rand.Rand
	disk   *vfs.Mem
	hook   vfs.Hook
	store  *ingest.Store
	topics int
	// fault is the one error that the hook may cause, or nil.
	fault error

	mu       sync.Mutex // the hook reads the subjects, on any goroutine
	subjects [workloadPartitions]subject
}

func newWorkload(t *testing.T, seed uint64) *workload {
	w := &workload{t: t, rng: rand.New(rand.NewPCG(seed, 0)), disk: vfs.NewMem()}
	for i := range w.subjects {
		w.subjects[i].label = labelOf(0, i)
	}
	t.Cleanup(w.abandon)
	return w
}

func (w *workload) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// observe passes what is owed at this moment to use. No new batch is handed out until it returns.
func (w *workload) observe(use func([]promise)) {
	w.update(func() {
		var promises []promise
		for i := range w.subjects {
			s := &w.subjects[i]
			if s.open != nil && s.open.HighWatermark() > s.lazyEnd {
				s.acked = max(s.acked, s.open.HighWatermark())
			}
			promises = append(promises, s.promise)
		}
		use(promises)
	})
}

func (w *workload) ok(err error) bool {
	w.t.Helper()
	if w.fault == nil || !errors.Is(err, w.fault) {
		require.NoError(w.t, err)
	}
	return err == nil
}

// start opens the store on the workload's disk, and every partition in it.
func (w *workload) start() {
	w.disk.SetHook(w.hook)
	o := options(w.disk)
	o.JournalBytes = workloadJournalBytes
	for w.store == nil {
		var err error
		w.store, err = ingest.OpenStore(o)
		w.ok(err)
	}
	for i := range w.subjects {
		s := &w.subjects[i]
		if !slices.Contains(w.store.Stored(), s.label) {
			require.False(w.t, s.exists, "%s is lost", s.label)
			w.update(func() { s.promise = promise{label: s.label} })
		}
		w.open(s, w.store.Open)
	}
}

func (w *workload) open(s *subject, open func(ingest.Label) (*ingest.Partition, error)) {
	p, err := open(s.label)
	if !w.ok(err) {
		return
	}
	w.disk.SetHook(nil) // the test's own reads do not count
	s.checkRecords(w.t, p, "opening "+s.label.String())
	w.disk.SetHook(w.hook)
	w.update(func() { s.open, s.exists, s.batches, s.acked = p, true, s.upTo(p.End()), p.End() })
	w.elect(s)
}

// stop closes the store, which must make all that it took durable.
func (w *workload) stop() {
	closed := w.ok(w.store.Close())
	require.Zero(w.t, w.disk.OpenFiles())
	w.observe(func([]promise) {
		for i := range w.subjects {
			s := &w.subjects[i]
			if closed && s.open != nil {
				s.acked = endOf(s.batches)
			}
			s.open = nil
		}
	})
	w.store = nil
}

// abandon ends the store without regard to what it leaves on its disk.
func (w *workload) abandon() {
	w.disk.SetHook(nil)
	if w.store != nil {
		_ = w.store.Close()
		w.store = nil
	}
}

// resume goes back to an earlier moment and starts again from the disk as it was.
func (w *workload) resume(disk *vfs.Mem, promises []promise) {
	w.abandon()
	w.disk = disk
	for i, m := range promises {
		w.subjects[i].promise, w.subjects[i].open = m, nil
	}
	w.start()
}

func (w *workload) step() {
	defer synctest.Wait()
	s := &w.subjects[w.rng.IntN(len(w.subjects))]
	switch n := w.rng.IntN(100); {
	case n < 4 || s.open == nil:
		w.stop()
		w.start()
	case n < 10:
		w.replace(s)
	case n < 18:
		w.elect(s)
	case n < 25:
		w.ok(s.open.Roll())
	case n < 35:
		offset := endOf(s.batches) - w.rng.Int64N(4)
		w.update(func() { s.dropped = max(s.dropped, offset) })
		w.ok(s.open.DropBefore(offset))
	case n < 45:
		w.append(s, largeValue)
	default:
		w.burst()
	}
}

// elect starts a new leader epoch, now and then without sync.before.ack.
func (w *workload) elect(s *subject) {
	cfg := settings()
	cfg.SegmentBytes, cfg.SyncBeforeAck = workloadSegmentBytes, w.rng.IntN(5) > 0
	w.observe(func([]promise) {
		if s.lazyEnd = math.MaxInt64; cfg.SyncBeforeAck {
			s.lazyEnd = s.open.End()
		}
	})
	s.epoch++
	s.open.Lead(s.epoch, cfg)
}

// burst appends to several partitions and only then waits.
func (w *workload) burst() {
	for range 1 + w.rng.IntN(4) {
		if s := &w.subjects[w.rng.IntN(len(w.subjects))]; s.open != nil {
			w.append(s, w.rng.IntN(smallValue))
		}
	}
	for i := range w.subjects {
		if s := &w.subjects[i]; s.open != nil {
			if end := endOf(s.batches); w.ok(s.open.Await(w.t.Context(), end)) && end > s.lazyEnd {
				w.update(func() { s.acked = end })
			}
		}
	}
}

func (w *workload) append(s *subject, size int) {
	value := make([]byte, size)
	for i, fill := 0, w.rng.Uint32(); i < size; i += 64 {
		value[i] = byte(fill>>(i%24)) | 1
	}
	spec := batchtest.Spec{Records: batchtest.Records(string(value), "b", "c")[:1+w.rng.IntN(3)]}
	if id := w.rng.Int64N(workloadProducers + 1); id < workloadProducers {
		spec.Producer = &batchtest.Producer{ID: id}
		if session := sessionOf(s.batches, id); session != nil {
			last := session[0]
			spec.Producer.Epoch, spec.Producer.Sequence = last.ProducerEpoch(), last.BaseSequence()+last.Count()
			if w.rng.IntN(12) == 0 {
				spec.Producer.Epoch, spec.Producer.Sequence = last.ProducerEpoch()+1, 0
			}
		}
	}
	before, b := s.batches, batch.Batch(spec.Build())
	b.Place(endOf(before), s.epoch)
	w.update(func() { s.batches = append(slices.Clip(before), b) })
	if receipt, err := s.open.Append(asSent(b)); w.ok(err) {
		require.Equal(w.t, ingest.Receipt{Base: b.BaseOffset(), End: b.EndOffset(), AppendTime: batch.NoTime}, receipt)
	} else {
		w.update(func() { s.batches = before })
	}
}

// replace removes a partition and gives its name to a new topic, to the same
// partition anew, or to one that goes on where it ended.
func (w *workload) replace(s *subject) {
	var state json.RawMessage
	next := promise{label: s.label}
	switch w.rng.IntN(3) {
	case 0:
		w.topics++
		next.label = labelOf(w.topics, int(s.label.Partition))
	case 1:
		state, next.batches, next.acked, next.dropped = s.open.State(), s.batches, s.open.End(), s.open.End()
	}
	w.update(func() { s.open, s.exists, s.acked = nil, false, 0 })
	if !w.ok(w.store.Remove(s.label.ID)) {
		return
	}
	w.update(func() { s.promise = next })
	w.open(s, func(label ingest.Label) (*ingest.Partition, error) {
		return w.store.Recreate(label, next.acked, state)
	})
}
