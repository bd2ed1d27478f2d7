package cache_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"firn/cache"
	"firn/internal/vfs"
)

const (
	dir = "/data/cache"
	// Chunks and fetches are a thousandth of their real size.
	chunkSize = 8 << 10
	fetchSize = 1 << 10
	// latency is what 8 MiB take at 40 ms to the first byte and 85 MB/s.
	latency  = 140 * time.Millisecond
	pollWait = 500 * time.Millisecond
)

var errMissing = errors.New("no such object")

// rig is a cache over a disk and a bucket in memory, on a simulated clock.
type rig struct {
	*cache.Cache
	t    *testing.T
	disk *vfs.Mem

	mu             sync.Mutex
	rng            *rand.ChaCha8
	objects        map[string][]byte
	latency        time.Duration
	hook           func(ctx context.Context, object string, data []byte) ([]byte, error)
	gets           int
	active, widest int
}

func simulate(t *testing.T, limit int64, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, disk: vfs.NewMem(), rng: rand.NewChaCha8([32]byte{}), objects: map[string][]byte{}, latency: latency}
		r.open(limit)
		defer func() {
			require.NoError(t, r.Close())
			require.Zero(t, r.disk.OpenFiles())
			require.NoError(t, r.CheckInvariants())
		}()
		test(t, r)
	})
}

func (r *rig) open(limit int64) {
	var err error
	r.Cache, err = cache.Open(cache.Options{FS: r.disk, Dir: dir, Bytes: limit, Source: source{r}})
	require.NoError(r.t, err)
}

func (r *rig) restart(limit int64) {
	require.NoError(r.t, r.Close())
	r.open(limit)
}

type source struct{ *rig }

func (s source) Get(ctx context.Context, object string, off, n int64) (_ io.ReadCloser, err error) {
	s.mu.Lock()
	data, found := s.objects[object]
	hook, latency := s.hook, s.latency
	s.gets++
	s.active++
	s.widest = max(s.widest, s.active)
	s.mu.Unlock()
	defer s.with(func() { s.active-- })
	select {
	case <-time.After(latency):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if !found {
		return nil, errMissing
	}
	data = data[off : off+n]
	if hook != nil {
		data, err = hook(ctx, object, bytes.Clone(data))
	}
	return io.NopCloser(bytes.NewReader(data)), err
}

func (r *rig) with(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *rig) setHook(hook func(ctx context.Context, object string, data []byte) ([]byte, error)) {
	r.with(func() { r.hook = hook })
}

// settledGets counts the GETs once all that were going to start have.
func (r *rig) settledGets() (gets int) {
	time.Sleep(2 * latency)
	synctest.Wait()
	r.with(func() { gets = r.gets })
	return gets
}

// object stores a new object and returns its chunks.
func (r *rig) object(sizes ...int64) (chunks []cache.Chunk) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name := fmt.Sprintf("topic/%d.log", len(r.objects))
	var all []byte
	for _, size := range sizes {
		data := make([]byte, size)
		_, _ = r.rng.Read(data)
		chunks = append(chunks, cache.Chunk{
			Object: name, Offset: int64(len(all)), Size: size, CRC: crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)),
		})
		all = append(all, data...)
	}
	r.objects[name] = all
	return chunks
}

// partition returns n chunks, five to an object.
func (r *rig) partition(n int) (chunks []cache.Chunk) {
	for len(chunks) < n {
		chunks = append(chunks, r.object(chunkSize, chunkSize, chunkSize, chunkSize, chunkSize)...)
	}
	return chunks[:n]
}

func (r *rig) bytesOf(chunk cache.Chunk) (data []byte) {
	r.with(func() { data = r.objects[chunk.Object][chunk.Offset:][:chunk.Size] })
	return data
}

// wait asks for a chunk until it is there or has failed.
func (r *rig) wait(read cache.Read) (*cache.Lease, error) {
	wake := make(chan struct{}, 1)
	read.Wake = wake
	for deadline := time.After(time.Hour); ; {
		lease, err := r.Get(read)
		if !errors.Is(err, cache.ErrPending) {
			return lease, err
		}
		select {
		case <-wake:
		case <-deadline:
			return nil, errors.New("never woken")
		}
	}
}

// read reads a chunk from its start to end, with no read-ahead.
func (r *rig) read(chunk cache.Chunk, end int64) {
	lease, err := r.wait(cache.Read{Chunk: chunk})
	require.NoError(r.t, err)
	r.serve(lease, chunk, 0, end)
}

func (r *rig) serve(lease *cache.Lease, chunk cache.Chunk, from, end int64) {
	got, err := vfs.Span{File: lease.File(), Offset: from, Len: end - from}.Bytes()
	if err != nil || !bytes.Equal(r.bytesOf(chunk)[from:end], got) {
		r.t.Errorf("wrong bytes %d to %d of %v: %v", from, end, chunk, err)
	}
	lease.Release(end)
}

// cursor is a consumer's place in a partition.
type cursor struct {
	chunks []cache.Chunk // the current one and all after it
	at     int64
	step   int64
}

func from(chunks []cache.Chunk) *cursor { return &cursor{chunks: chunks, step: fetchSize} }

func (c *cursor) read(wake chan<- struct{}) cache.Read {
	rest := c.chunks[1:]
	return cache.Read{Chunk: c.chunks[0], From: max(c.at-100, 0), Wake: wake, Next: func(context.Context) iter.Seq2[cache.Chunk, error] {
		return func(yield func(cache.Chunk, error) bool) {
			for _, chunk := range rest {
				if !yield(chunk, nil) {
					return
				}
			}
		}
	}}
}

// fetch serves the partitions that are ready, and waits up to pollWait if none is.
func (r *rig) fetch(cursors ...*cursor) (served bool, err error) {
	wake := make(chan struct{}, 1)
	for timeout := time.After(pollWait); ; {
		for _, c := range cursors {
			if len(c.chunks) == 0 {
				continue
			}
			lease, err := r.Get(c.read(wake))
			if errors.Is(err, cache.ErrPending) {
				continue
			} else if err != nil {
				return served, err
			}
			end := min(c.at+c.step, c.chunks[0].Size)
			r.serve(lease, c.chunks[0], c.at, end)
			if served, c.at = true, end; end == c.chunks[0].Size {
				c.chunks, c.at = c.chunks[1:], 0
			}
		}
		if served {
			return true, nil
		}
		select {
		case <-wake:
		case <-timeout:
			return false, nil
		}
	}
}

// replay reads partitions to their ends as one consumer that thinks between
// fetches, and returns how long that took.
func (r *rig) replay(think time.Duration, cursors ...*cursor) time.Duration {
	start := time.Now()
	for _, c := range cursors {
		for len(c.chunks) > 0 {
			if _, err := r.fetch(cursors...); err != nil || time.Since(start) > 5*time.Hour {
				r.t.Errorf("the replay stopped after %v: %v", time.Since(start), err)
				return time.Since(start)
			}
			time.Sleep(think)
		}
	}
	return time.Since(start)
}

func (r *rig) files() []vfs.Info {
	infos, err := r.disk.List(dir)
	require.NoError(r.t, err)
	return infos
}

func (r *rig) onDisk() int64 {
	space, _ := r.disk.Space("/")
	return space.Total - space.Free
}

// capDisk makes every write fail that takes the disk past this size, and with it the test.
func (r *rig) capDisk(bytes int64) { r.disk.SetCapacity(bytes) }
