// Package ordered runs slow calls side by side and yields their results in order.
package ordered

import (
	"context"
	"iter"
	"sync"
)

// Map yields work's result for each item, with up to width calls ahead of the
// consumer. Items is read on the consumer's goroutine. A consumer that stops
// early ends the calls' context, and waits for them.
func Map[Item, Result any](ctx context.Context, width int, items iter.Seq[Item], work func(context.Context, Item) Result) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		ctx, cancel := context.WithCancel(ctx)
		var calls sync.WaitGroup
		defer calls.Wait()
		defer cancel()
		var ahead []chan Result
		for item := range items {
			result := make(chan Result, 1)
			calls.Go(func() { result <- work(ctx, item) })
			if ahead = append(ahead, result); len(ahead) == width {
				if !yield(<-ahead[0]) {
					return
				}
				ahead = ahead[1:]
			}
		}
		for _, result := range ahead {
			if !yield(<-result) {
				return
			}
		}
	}
}
