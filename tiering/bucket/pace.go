package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"golang.org/x/time/rate"

	"firn/internal/clock"
)

// turnBytes is the most that a transfer moves before the others have their
// turn. So a small object never waits for the whole of a large one, and no
// connection is silent for long.
const turnBytes = 32 << 10

// pace shares a rate between transfers. A nil pace holds nothing back.
type pace struct{ limiter *rate.Limiter }

func newPace(bytesPerSecond int64) *pace {
	if bytesPerSecond <= 0 || bytesPerSecond == math.MaxInt64 {
		return nil
	}
	// Saving up a tenth of a second makes up for timers that fire late.
	return &pace{rate.NewLimiter(rate.Limit(bytesPerSecond), int(max(turnBytes, bytesPerSecond/10)))}
}

// wait returns once n more bytes are within the rate. It announces each pause, unless announce is nil.
func (p *pace) wait(ctx context.Context, n int64, announce func(time.Duration)) error {
	for ; p != nil && n > 0; n -= turnBytes {
		turn := p.limiter.ReserveN(time.Now(), int(min(n, turnBytes)))
		pause := turn.Delay()
		if pause == 0 {
			continue
		}
		if announce != nil {
			announce(pause)
		}
		if !clock.Sleep(ctx, pause) {
			turn.Cancel()
			return ctx.Err()
		}
	}
	return nil
}

// slow returns a reader that keeps to the rate.
func (p *pace) slow(ctx context.Context, r io.ReadCloser, announce func(time.Duration)) io.ReadCloser {
	if p == nil {
		return r
	}
	return &pacedReader{r, func(n int) error { return p.wait(ctx, int64(n), announce) }}
}

type pacedReader struct {
	io.ReadCloser
	wait func(n int) error
}

func (r *pacedReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p[:min(len(p), turnBytes)])
	if err := r.wait(n); err != nil {
		return 0, err
	}
	return n, err
}

// explainUpload names the rate if an upload of this size ran out of time under it.
func (p *pace) explainUpload(err error, size int64) error {
	if p == nil || !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return fmt.Errorf("%w (it has %d bytes, and all uploads share %.0f a second; raise remote.log.manager.copy.max.bytes.per.second or bucket.upload.timeout.ms, or lower segment.bytes)",
		err, size, p.limiter.Limit())
}
