package ingest_test

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"firn/internal/vfs"
)

// moment is the disk just before a file operation, and what was owed by then.
type moment struct {
	name     string
	disk     *vfs.Mem
	promises []promise
}

func (w *workload) capture(name string) (m moment) {
	w.observe(func(promises []promise) { m = moment{name, w.disk.Clone(), promises} })
	return m
}

// checkPowerCuts loses all that was not synced, and then a random part of it.
func (m moment) checkPowerCuts(t *testing.T, rng *rand.Rand) {
	checkRestart(t, m.disk.PowerCut(nil), m.promises, "full power cut "+m.name)
	checkRestart(t, m.disk.PowerCut(rng), m.promises, "partial power cut "+m.name)
}

func TestAPowerCutAtAnyFileOperationLosesNoAcknowledgedRecord(t *testing.T) {
	const seeds, steps = 2, 50
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { cutEverywhere(t, seed, steps) })
		})
	}
}

// cutEverywhere checks a restart from before each operation that changes the
// disk. Now and then the workload itself goes on from such a moment, after a
// power cut or a kill, so that recovery is cut short in turn.
func cutEverywhere(t *testing.T, seed uint64, steps int) {
	w, luck := newWorkload(t, seed), rand.New(rand.NewPCG(seed, 1))
	moments, count := make(chan moment, 1000), 0
	w.hook = func(op vfs.Op, path string) error {
		if op.Mutates() {
			moments <- w.capture(fmt.Sprintf("before %s of %s", op, path))
		}
		return nil
	}
	check := func() (picked moment) {
		moments <- w.capture("at rest")
		for seen := 1; len(moments) > 0; seen++ {
			m := <-moments
			m.checkPowerCuts(t, luck)
			if count++; luck.IntN(seen) == 0 {
				picked = m
			}
		}
		return picked
	}

	w.start()
	for range steps {
		w.step()
		for m := check(); w.rng.IntN(8) == 0; m = check() {
			if w.rng.IntN(2) == 0 {
				m.disk = m.disk.PowerCut(luck)
			}
			w.resume(m.disk, m.promises)
		}
	}
	w.stop()
	check()
	t.Logf("%d cut points", count)
}

func TestAnySingleFailedFileCallLosesNoAcknowledgedRecord(t *testing.T) {
	const seed, steps = 3, 25
	reached := true
	var nth int64
	for ; reached && !t.Failed(); nth++ {
		synctest.Test(t, func(t *testing.T) { reached = failOneCall(t, seed, steps, nth) })
	}
	t.Logf("%d calls failed in turn", nth-1)
}

// failOneCall reports whether the workload made an nth call.
func failOneCall(t *testing.T, seed uint64, steps int, nth int64) bool {
	w, luck := newWorkload(t, seed), rand.New(rand.NewPCG(seed, uint64(nth)))
	w.fault = []error{syscall.EIO, syscall.ENOSPC}[nth%2]
	var calls atomic.Int64
	var failed atomic.Value
	w.hook = func(op vfs.Op, path string) error {
		if calls.Add(1)-1 != nth {
			return nil
		}
		failed.Store(fmt.Sprintf("after call %d, %s of %s, failed", nth, op, path))
		return w.fault
	}
	w.start()
	// A few steps after the fault show whether the store goes on correctly.
	for after := 0; steps > 0 && after < 6; steps-- {
		if w.step(); failed.Load() != nil {
			after++
		}
	}
	w.capture(fmt.Sprint(failed.Load())).checkPowerCuts(t, luck)
	w.stop()
	closed := w.capture(fmt.Sprint(failed.Load(), " and the store closed"))
	checkRestart(t, closed.disk.PowerCut(luck), closed.promises, closed.name)
	return failed.Load() != nil
}
