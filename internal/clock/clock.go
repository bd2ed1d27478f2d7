// Package clock has the pause that background loops take.
package clock

import (
	"context"
	"time"
)

// Sleep reports whether it slept for all of d, or ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
