package cache_test

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/cache"
)

func TestAConsumerThatWaitsLessThanAGetTakesAdvancesAndDownloadsEachChunkOnce(t *testing.T) {
	for _, chunks := range []int64{0, 1, 4, 100} {
		t.Run(fmt.Sprint(chunks), func(t *testing.T) {
			simulate(t, chunks*chunkSize, func(t *testing.T, r *rig) {
				r.latency = 2 * time.Second
				r.capDisk((chunks + 1) * chunkSize)
				r.replay(time.Millisecond, from(r.partition(40)))
				require.Equal(t, 40, r.settledGets())
			})
		})
	}
}

func TestPointReadsTriggerNoReadAhead(t *testing.T) {
	simulate(t, 100*chunkSize, func(t *testing.T, r *rig) {
		chunks := r.partition(40)
		for _, c := range []*cursor{
			{chunks: chunks, step: fetchSize},
			{chunks: chunks, step: fetchSize},                     // the same again
			{chunks: chunks, at: 4 * fetchSize, step: fetchSize},  // further on in the same chunk
			{chunks: chunks[10:], step: chunkSize},                // a whole chunk
			{chunks: chunks[11:], at: fetchSize, step: fetchSize}, // the middle of the next
		} {
			served, err := r.fetch(c)
			require.NoError(t, err)
			require.True(t, served)
			r.settledGets()
		}
		require.Equal(t, 3, r.settledGets())
	})
}

func TestOnePartitionReplaysAtNearlySixteenConnections(t *testing.T) {
	for _, step := range []int64{fetchSize, chunkSize} {
		t.Run(fmt.Sprint(step), func(t *testing.T) {
			simulate(t, 40*chunkSize, func(t *testing.T, r *rig) {
				const n = 640
				r.capDisk(40 * chunkSize)
				took := r.replay(100*time.Microsecond, &cursor{chunks: r.partition(n), step: step})
				require.Greater(t, float64(n*latency)/float64(took), 15.0)
				require.Equal(t, n, r.settledGets())
			})
		})
	}
}

func TestTheWindowIsFullByTheThirdChunk(t *testing.T) {
	simulate(t, 100*chunkSize, func(t *testing.T, r *rig) {
		for c := from(r.partition(50)); len(c.chunks) > 48 || c.at == 0; time.Sleep(time.Millisecond) {
			_, err := r.fetch(c)
			require.NoError(t, err)
		}
		require.Equal(t, 3+16, r.settledGets())
	})
}

func TestReadAheadLoadsIndexesWhileDataFillsTheCache(t *testing.T) {
	simulate(t, 12*chunkSize, func(t *testing.T, r *rig) {
		chunks, indexOf := r.partition(50), map[string]cache.Chunk{}
		for i := 0; i < len(chunks); i += 5 {
			indexOf[chunks[i].Object] = r.object(100)[0]
		}
		start := time.Now()
		for i, chunk := range chunks {
			lease, err := r.wait(cache.Read{Chunk: chunk, Next: func(ctx context.Context) iter.Seq2[cache.Chunk, error] {
				return func(yield func(cache.Chunk, error) bool) {
					for _, next := range chunks[i+1:] {
						if _, err := r.Load(ctx, indexOf[next.Object]); !yield(next, err) {
							return
						}
					}
				}
			}})
			require.NoError(t, err)
			time.Sleep(time.Millisecond)
			r.serve(lease, chunk, 0, chunk.Size)
		}
		require.Less(t, time.Since(start), 50*latency/2)
		require.Equal(t, 50+10, r.settledGets())
	})
}

func TestManyPartitionsThroughASmallCacheDownloadEachByteOnce(t *testing.T) {
	const partitions, each = 64, 10
	for _, chunks := range []int64{0, 8, 48, 100, 300} {
		for _, think := range []time.Duration{time.Millisecond, 300 * time.Millisecond, 3503 * time.Millisecond} {
			for _, consumers := range []int{1, partitions} {
				if think > time.Second && (consumers > 1 && chunks < partitions || chunks == 0) {
					continue // a consumer that is this slow, and in the way, counts as gone
				}
				t.Run(fmt.Sprintf("%d chunks, %d consumers, %v", chunks, consumers, think), func(t *testing.T) {
					simulate(t, chunks*chunkSize, func(t *testing.T, r *rig) {
						r.capDisk((chunks + 1) * chunkSize)
						var wg sync.WaitGroup
						for range consumers {
							var cursors []*cursor
							for range partitions / consumers {
								cursors = append(cursors, &cursor{chunks: r.partition(each), step: 2 * fetchSize})
							}
							wg.Go(func() { r.replay(think, cursors...) })
						}
						wg.Wait()
						require.LessOrEqual(t, float64(r.Stats().DownloadedBytes)/(partitions*each*chunkSize), 1.1)
						require.LessOrEqual(t, r.widest, 24)
					})
				})
			}
		}
	}
}

func TestEightReadersOfOneRangeShareItsDownloads(t *testing.T) {
	for _, chunks := range []int64{16, 64} {
		for _, step := range []int64{fetchSize, chunkSize} {
			t.Run(fmt.Sprint(chunks, step), func(t *testing.T) {
				simulate(t, chunks*chunkSize, func(t *testing.T, r *rig) {
					partition, rng := r.partition(200), rand.New(rand.NewPCG(1, 1))
					var wg sync.WaitGroup
					for range 8 {
						late, think := rng.Int64N(int64(2*latency)), 500+rng.Int64N(500)
						wg.Go(func() {
							time.Sleep(time.Duration(late))
							r.replay(time.Duration(think)*time.Microsecond, &cursor{chunks: partition, step: step})
						})
					}
					wg.Wait()
					require.LessOrEqual(t, r.settledGets(), 220)
				})
			})
		}
	}
}

func TestPartitionsShareTheReadAheadBudgetFairly(t *testing.T) {
	simulate(t, 32*chunkSize, func(t *testing.T, r *rig) {
		var took [4]time.Duration
		var wg sync.WaitGroup
		for i := range took {
			c := from(r.partition(100))
			wg.Go(func() { took[i] = r.replay(100*time.Microsecond, c) })
			time.Sleep(2 * latency)
		}
		wg.Wait()
		for _, d := range took {
			require.Less(t, d, 100*latency/4)
		}
	})
}

func TestDemandGoesBeforeReadAhead(t *testing.T) {
	simulate(t, 1000*chunkSize, func(t *testing.T, r *rig) {
		var wg sync.WaitGroup
		defer wg.Wait()
		for range 4 {
			c := from(r.partition(100))
			wg.Go(func() { r.replay(100*time.Microsecond, c) })
		}
		time.Sleep(5*latency + latency/2)
		start := time.Now()
		r.read(r.partition(1)[0], 1)
		require.Equal(t, latency, time.Since(start))
	})
}

func TestALongScanDoesNotFlushChunksThatWereReadRepeatedly(t *testing.T) {
	simulate(t, 20*chunkSize, func(t *testing.T, r *rig) {
		popular, lookedUp := r.partition(8), r.partition(1)[0]
		revisit := func() {
			r.replay(time.Millisecond, from(popular))
			r.read(lookedUp, 10)
		}
		revisit()
		revisit()
		time.Sleep(time.Minute)
		r.replay(time.Millisecond, from(r.partition(200)))
		revisit()
		require.Equal(t, 8+1+200, r.settledGets())
	})
}

func TestAnAbandonedReaderDelaysOthersOnlyBriefly(t *testing.T) {
	for _, chunks := range []int64{0, 1, 8} {
		t.Run(fmt.Sprint(chunks), func(t *testing.T) {
			simulate(t, chunks*chunkSize, func(t *testing.T, r *rig) {
				var gone []*cursor
				for range 64 {
					gone = append(gone, from(r.partition(5)))
				}
				for range 3 {
					_, err := r.fetch(gone...)
					require.NoError(t, err)
				}
				start := time.Now()
				r.read(r.partition(1)[0], chunkSize)
				require.Less(t, time.Since(start), 4*time.Second)
			})
		})
	}
}

func TestASlowReaderCannotKeepTheOnlyPlaceForEver(t *testing.T) {
	simulate(t, 0, func(t *testing.T, r *rig) {
		var wg sync.WaitGroup
		defer wg.Wait()
		slow := &cursor{chunks: r.partition(1), step: 64}
		wg.Go(func() { r.replay(time.Second, slow) })
		time.Sleep(time.Second)
		require.Less(t, r.replay(0, from(r.partition(1))), 31*time.Second)
	})
}

func TestAChunkLargerThanTheCacheIsServedAmongSmallOnes(t *testing.T) {
	simulate(t, 4*chunkSize, func(t *testing.T, r *rig) {
		r.capDisk((4 + 16) * chunkSize)
		cursors := []*cursor{from(r.object(10, 16*chunkSize, 1, chunkSize))}
		for range 6 {
			cursors = append(cursors, from(r.partition(5)))
		}
		r.replay(50*time.Millisecond, cursors...)
		require.Equal(t, 4+30, r.settledGets())
	})
}
