package tiering

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"firn/internal/clock"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 10 * time.Second
	// warnInterval is the least time between two warnings with one message.
	warnInterval = 30 * time.Second
)

// backoff is a wait that doubles with each failure. Its zero value is ready.
type backoff struct{ last time.Duration }

func (b *backoff) next() time.Duration {
	b.last = min(max(2*b.last, firstBackoff), maxBackoff)
	return b.last/2 + rand.N(b.last/2)
}

// retry calls try until it succeeds, and reports false if ctx ended first.
func (s *Store) retry(ctx context.Context, warning string, try func(context.Context) error) bool {
	var wait backoff
	for {
		err := try(ctx)
		if err == nil {
			return true
		}
		s.warn.of(err, warning)
		if !clock.Sleep(ctx, wait.next()) {
			return false
		}
	}
}

// warner logs a trouble that repeats without flooding the log.
type warner struct {
	logger *slog.Logger
	limits sync.Map // by message
}

func (w *warner) of(err error, message string, args ...any) {
	if err == nil || errors.Is(err, context.Canceled) {
		return
	}
	limit, _ := w.limits.LoadOrStore(message, &rate.Sometimes{Interval: warnInterval})
	limit.(*rate.Sometimes).Do(func() { w.logger.Warn(message, append(args, "err", err)...) })
}
