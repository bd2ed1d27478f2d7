package cache_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"firn/cache"
	"firn/internal/vfs"
)

var errDown = errors.New("503 slow down")

func down(context.Context, string, []byte) ([]byte, error) { return nil, errDown }

func hang(ctx context.Context, _ string, _ []byte) ([]byte, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestReadersShareOneDownloadAndEachIsWokenOnce(t *testing.T) {
	simulate(t, 1<<20, func(t *testing.T, r *rig) {
		chunk := r.object(7, 300_000)[1]
		wakes := []chan struct{}{make(chan struct{}, 9), make(chan struct{}, 9), make(chan struct{})}
		for i := range 9 {
			_, err := r.Get(cache.Read{Chunk: chunk, Wake: wakes[i%3]})
			require.ErrorIs(t, err, cache.ErrPending)
		}
		require.Equal(t, chunk.Size, r.Stats().Bytes, "a download counts from its start")
		require.Equal(t, 1, r.settledGets())
		require.Len(t, wakes[0], 1)
		require.Len(t, wakes[1], 1)
		r.read(chunk, chunk.Size)
		require.Equal(t, cache.Stats{
			Bytes: chunk.Size, Limit: 1 << 20, Hits: 1, Misses: 1, Downloads: 1, DownloadedBytes: chunk.Size,
		}, r.Stats())
	})
}

func TestABadDownloadIsRetriedAndNeverServed(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func([]byte) []byte
		want  error
	}{
		"flipped": {func(data []byte) []byte { data[9]++; return data }, cache.ErrChecksum},
		"short":   {func(data []byte) []byte { return data[:9] }, io.ErrUnexpectedEOF},
		"empty":   {func([]byte) []byte { return nil }, io.ErrUnexpectedEOF},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1<<20, func(t *testing.T, r *rig) {
				chunk, bad := r.partition(1)[0], 5
				r.setHook(func(_ context.Context, _ string, data []byte) ([]byte, error) {
					if bad--; bad >= 0 {
						data = c.spoil(data)
					}
					return data, nil
				})
				_, err := r.wait(cache.Read{Chunk: chunk})
				require.ErrorIs(t, err, c.want)
				require.ErrorContains(t, err, chunk.Object)
				require.Equal(t, 3, r.settledGets())
				require.Empty(t, r.files())
				r.read(chunk, chunk.Size)
			})
		})
	}
}

func TestAnOutageIsReportedWithoutHammeringTheBucketAndThenHeals(t *testing.T) {
	simulate(t, 1<<20, func(t *testing.T, r *rig) {
		chunks := r.partition(2)
		r.latency = time.Millisecond
		r.setHook(down)
		for start := time.Now(); time.Since(start) < 30*time.Second; time.Sleep(10 * time.Millisecond) {
			_, err := r.wait(cache.Read{Chunk: chunks[0]})
			require.ErrorIs(t, err, errDown)
			_, err = r.Load(t.Context(), chunks[1])
			require.ErrorIs(t, err, errDown)
		}
		require.Less(t, r.settledGets(), 2*3*12)
		r.setHook(nil)
		time.Sleep(4 * time.Second)
		r.read(chunks[0], chunkSize)
		_, err := r.Load(t.Context(), chunks[1])
		require.NoError(t, err)
	})
}

func TestAReaderThatAsksRarelyStillHearsOfTheFailure(t *testing.T) {
	simulate(t, 1<<20, func(t *testing.T, r *rig) {
		read := cache.Read{Chunk: cache.Chunk{Object: "gone", Size: 1}}
		_, err := r.Get(read)
		require.ErrorIs(t, err, cache.ErrPending)
		time.Sleep(8 * time.Second)
		_, err = r.Get(read)
		require.ErrorIs(t, err, errMissing)
	})
}

func TestHangingDownloadsTimeOutAndHoldUpNeitherIndexesNorCachedChunks(t *testing.T) {
	simulate(t, 30*chunkSize, func(t *testing.T, r *rig) {
		kept, index := r.partition(1)[0], r.object(100)[0]
		r.read(kept, chunkSize)
		r.restart(30 * chunkSize)
		r.setHook(func(ctx context.Context, object string, data []byte) ([]byte, error) {
			if object == index.Object {
				return data, nil
			}
			return hang(ctx, object, data)
		})
		start, stuck := time.Now(), r.partition(40)
		for _, chunk := range stuck {
			_, err := r.Get(cache.Read{Chunk: chunk})
			require.ErrorIs(t, err, cache.ErrPending)
		}
		r.read(kept, chunkSize)
		data, err := r.Load(t.Context(), index)
		require.NoError(t, err)
		require.Equal(t, r.bytesOf(index), data)
		require.Equal(t, latency, time.Since(start))

		_, err = r.wait(cache.Read{Chunk: stuck[0]})
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestALoadOutlivesItsCallerEvenWithNoRoomOnDisk(t *testing.T) {
	for _, limit := range []int64{0, 1 << 20} {
		simulate(t, limit, func(t *testing.T, r *rig) {
			r.latency = 2 * time.Second
			index := r.object(200_000)[0]
			impatient := func() ([]byte, error) {
				ctx, cancel := context.WithTimeout(t.Context(), pollWait)
				defer cancel()
				return r.Load(ctx, index)
			}
			for range 2 {
				_, err := impatient()
				require.ErrorIs(t, err, context.DeadlineExceeded)
			}
			time.Sleep(5 * time.Second)
			for range 2 {
				data, err := impatient()
				require.NoError(t, err)
				require.Equal(t, r.bytesOf(index), data)
				clear(data) // each caller has its own
			}
			require.Equal(t, 1, r.settledGets())
			require.LessOrEqual(t, r.onDisk(), limit)
		})
	}
}

func TestPollSharesItsDownloadWithLoadAndWakesItsCaller(t *testing.T) {
	simulate(t, 0, func(t *testing.T, r *rig) {
		index, wake := r.object(1000)[0], make(chan struct{}, 1)
		_, err := r.Poll(t.Context(), index, wake)
		require.ErrorIs(t, err, cache.ErrPending)
		loaded, err := r.Load(t.Context(), index)
		require.NoError(t, err)
		<-wake
		polled, err := r.Poll(t.Context(), index, wake)
		require.NoError(t, err)
		require.Equal(t, [][]byte{r.bytesOf(index), r.bytesOf(index)}, [][]byte{loaded, polled})
		require.Equal(t, 1, r.settledGets())
	})
}

func TestAFailingDiskGivesAnErrorAndIsUsedAgainOnceMended(t *testing.T) {
	for _, op := range []vfs.Op{vfs.OpCreate, vfs.OpWrite, vfs.OpOpen, vfs.OpStat, "full"} {
		t.Run(string(op), func(t *testing.T) {
			simulate(t, 1<<20, func(t *testing.T, r *rig) {
				chunks, want := r.partition(2), syscall.EIO
				if op == "full" {
					r.capDisk(chunkSize / 2)
					want = syscall.ENOSPC
				}
				r.disk.SetHook(func(called vfs.Op, _ string) error {
					if called == op {
						return want
					}
					return nil
				})
				_, err := r.wait(cache.Read{Chunk: chunks[0]})
				require.ErrorIs(t, err, want)
				require.ErrorContains(t, err, dir)
				require.LessOrEqual(t, r.settledGets(), 1, "the bucket is not to blame")
				require.Empty(t, r.files())
				_, err = r.Load(t.Context(), chunks[1])
				require.NoError(t, err, "an index needs no disk")

				r.disk.SetHook(nil)
				r.capDisk(1 << 20)
				r.read(chunks[0], chunkSize)
			})
		})
	}
}

func TestResizeFreesSpaceAtOnceButNotUnderALease(t *testing.T) {
	simulate(t, 40*chunkSize, func(t *testing.T, r *rig) {
		r.replay(time.Millisecond, from(r.partition(10)))
		leased, reader := r.partition(1)[0], from(r.partition(60))
		lease, err := r.wait(cache.Read{Chunk: leased})
		require.NoError(t, err)
		for len(reader.chunks) > 50 {
			_, err := r.fetch(reader)
			require.NoError(t, err)
			time.Sleep(time.Millisecond)
		}
		r.Resize(5 * chunkSize)
		synctest.Wait()
		require.LessOrEqual(t, r.Stats().Bytes, int64(6*chunkSize))
		require.LessOrEqual(t, r.onDisk(), int64(6*chunkSize))

		r.Resize(-1)
		r.settledGets()
		require.EqualValues(t, chunkSize, r.onDisk())
		r.serve(lease, leased, 0, chunkSize)
		lease.Release(chunkSize) // does nothing
		r.replay(0, reader)
		r.settledGets()
		require.Empty(t, r.files())
	})
}

func TestALimitThatKeepsChangingDoesNotUndoAReadersProgress(t *testing.T) {
	simulate(t, 0, func(t *testing.T, r *rig) {
		for reader, i := from(r.partition(10)), int64(0); len(reader.chunks) > 0; i++ {
			_, err := r.fetch(reader)
			require.NoError(t, err)
			r.Resize(i % 100)
		}
		require.Equal(t, 10, r.settledGets())
	})
}

func TestForgetRemovesAnObjectsChunksAndStopsItsDownloads(t *testing.T) {
	simulate(t, 1<<20, func(t *testing.T, r *rig) {
		chunks, wake := r.partition(6), make(chan struct{}, 1)
		r.read(chunks[0], chunkSize)
		r.read(chunks[5], chunkSize)
		r.restart(1 << 20)
		lease, err := r.wait(cache.Read{Chunk: chunks[1]})
		require.NoError(t, err)
		_, err = r.Load(t.Context(), chunks[2])
		require.NoError(t, err)
		r.setHook(hang)
		_, err = r.Get(cache.Read{Chunk: chunks[3], Wake: wake})
		require.ErrorIs(t, err, cache.ErrPending)

		r.Forget(chunks[0].Object, "unknown")
		require.Len(t, wake, 1)
		r.serve(lease, chunks[1], 0, chunkSize) // the reader carries on
		r.settledGets()
		require.Len(t, r.files(), 1)
		require.EqualValues(t, chunkSize, r.Stats().Bytes)
		r.setHook(down)
		_, err = r.Load(t.Context(), chunks[2])
		require.ErrorIs(t, err, errDown)
	})
}

func TestQueuedChunksAndOpenFilesAreBounded(t *testing.T) {
	simulate(t, 1<<20, func(t *testing.T, r *rig) {
		chunk := r.partition(1)[0]
		r.read(chunk, 1)
		var leases []*cache.Lease
		var err error
		for err == nil && len(leases) < 5000 {
			var lease *cache.Lease
			if lease, err = r.Get(cache.Read{Chunk: chunk}); err == nil {
				leases = append(leases, lease)
			}
		}
		require.ErrorIs(t, err, cache.ErrBusy)
		for _, lease := range leases {
			lease.Release(0)
		}
		r.read(chunk, 1)

		err = cache.ErrPending
		for i := int64(0); errors.Is(err, cache.ErrPending) && i < 5000; i++ {
			_, err = r.Get(cache.Read{Chunk: cache.Chunk{Object: "other", Offset: i, Size: 1}})
		}
		require.ErrorIs(t, err, cache.ErrBusy)
		_, err = r.Get(cache.Read{Chunk: cache.Chunk{Object: "other", Size: -1}})
		require.ErrorContains(t, err, "negative")
	})
}

func TestCloseEndsEveryWait(t *testing.T) {
	simulate(t, chunkSize, func(t *testing.T, r *rig) {
		r.setHook(hang)
		var wg sync.WaitGroup
		for _, chunk := range r.partition(12) {
			wg.Go(func() {
				if _, err := r.wait(cache.Read{Chunk: chunk}); !errors.Is(err, cache.ErrClosed) {
					t.Error(err)
				}
			})
			wg.Go(func() { _, _ = r.Load(t.Context(), chunk) })
		}
		r.settledGets()
		start := time.Now()
		require.NoError(t, r.Close())
		wg.Wait()
		require.Zero(t, time.Since(start))
		require.Empty(t, r.files())
	})
}

func TestAnyMixOfCallsAndFaultsServesTheRightBytesAndLeaksNothing(t *testing.T) {
	for seed := range uint64(20) {
		simulate(t, 10*chunkSize, func(t *testing.T, r *rig) {
			chunks := append(r.partition(30), r.object(1, 3*chunkSize, 100, 20*chunkSize, chunkSize)...)
			r.replay(0, from(chunks[:10]))
			r.restart(10 * chunkSize)
			var wg sync.WaitGroup
			for worker := range uint64(6) {
				wg.Go(func() {
					rng, reader := rand.New(rand.NewPCG(seed, worker)), from(chunks)
					for range 150 {
						r.disturb(rng, chunks)
						if len(reader.chunks) == 0 || rng.IntN(20) == 0 {
							reader = &cursor{chunks: chunks[rng.IntN(len(chunks)):], step: chunkSize >> rng.IntN(3)}
						}
						_, _ = r.fetch(reader)
						if err := r.CheckInvariants(); err != nil {
							t.Errorf("seed %d: %v", seed, err)
							return
						}
					}
				})
			}
			wg.Wait()
			r.setHook(nil)
			time.Sleep(time.Minute)
			r.replay(0, from(chunks))
			r.Resize(0)
			time.Sleep(time.Minute)
			require.Zero(t, r.Stats().Bytes, "seed %d", seed)
			require.Empty(t, r.files(), "seed %d", seed)
		})
	}
}

// disturb sometimes does something other than reading in order.
func (r *rig) disturb(rng *rand.Rand, chunks []cache.Chunk) {
	chunk := chunks[rng.IntN(len(chunks))]
	switch rng.IntN(40) {
	case 0:
		r.Resize(rng.Int64N(40 * chunkSize))
	case 1:
		r.Forget(chunk.Object)
	case 2:
		r.setHook(down)
	case 3, 4, 5, 6:
		r.setHook(nil)
	case 7, 8:
		if data, err := r.Load(r.t.Context(), chunk); err == nil && string(data) != string(r.bytesOf(chunk)) {
			r.t.Errorf("loaded the wrong bytes of %v", chunk)
		}
	case 9:
		if files := r.files(); len(files) > 0 {
			_ = r.disk.Remove(dir + "/" + files[int(chunk.CRC)%len(files)].Name)
		}
	case 10:
		if lease, err := r.Get(cache.Read{Chunk: chunk}); err == nil {
			time.Sleep(time.Duration(chunk.CRC%15) * time.Second)
			lease.Discard()
		}
	case 11, 12:
		time.Sleep(time.Duration(rng.IntN(12_000)) * time.Millisecond)
	}
}
