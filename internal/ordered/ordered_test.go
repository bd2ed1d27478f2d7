package ordered_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"firn/internal/ordered"
)

func TestResultsComeInOrderWithNoMoreThanTheWidthAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		items := []time.Duration{5, 1, 4, 2, 9, 3, 7}
		for _, width := range []int{1, 3, len(items), 100} {
			var begun atomic.Int32
			var results []time.Duration
			for result := range ordered.Map(t.Context(), width, slices.Values(items), func(_ context.Context, d time.Duration) time.Duration {
				begun.Add(1)
				time.Sleep(d)
				return d
			}) {
				synctest.Wait()
				require.EqualValues(t, min(len(results)+width, len(items)), begun.Load())
				results = append(results, result)
			}
			require.Equal(t, items, results)
		}
	})
}

func TestAConsumerThatStopsEndsTheCallsAndWaitsForThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for width, want := range map[int]int32{3: 2, 100: 4} {
			var ended atomic.Int32
			for range ordered.Map(t.Context(), width, slices.Values([]int{0, 1, 2, 3, 4}), func(ctx context.Context, i int) int {
				if i > 0 {
					<-ctx.Done()
					time.Sleep(time.Second)
					ended.Add(1)
				}
				return i
			}) {
				break
			}
			require.Equal(t, want, ended.Load())
		}
	})
}
