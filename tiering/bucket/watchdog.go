package bucket

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

// watchdog cancels its context when one wait for the store lasts too long.
type watchdog struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	limit  time.Duration

	mu    sync.Mutex
	timer *time.Timer
}

// newWatchdog returns a watchdog that is timing a wait.
func newWatchdog(ctx context.Context, limit time.Duration) *watchdog {
	w := &watchdog{limit: limit}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.timer = time.AfterFunc(limit, func() { w.cancel(stallError{limit}) })
	return w
}

func (w *watchdog) resume() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Reset(w.limit)
}

// extend restarts the wait that is being timed, if there is one. It allows for a
// pause that is not the store's doing.
func (w *watchdog) extend(pause time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer.Stop() {
		w.timer.Reset(w.limit + pause)
	}
}

func (w *watchdog) pause() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
}

func (w *watchdog) close() {
	w.pause()
	w.cancel(nil)
}

// explain replaces an error that the watchdog caused with the reason.
func (w *watchdog) explain(err error) error {
	if stall, ok := errors.AsType[stallError](context.Cause(w.ctx)); ok {
		return stall
	}
	return err
}

// stallError is a timeout, which both SDKs answer by trying again.
type stallError struct{ after time.Duration }

func (e stallError) Error() string { return fmt.Sprintf("the store made no progress for %v", e.after) }
func (e stallError) Timeout() bool { return true }
func (e stallError) Unwrap() error { return os.ErrDeadlineExceeded }
