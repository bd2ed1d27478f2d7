package cache_test

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/cache"
	"firn/internal/vfs"
)

func TestChunksAndIndexesSurviveARestart(t *testing.T) {
	simulate(t, 1<<20, func(t *testing.T, r *rig) {
		chunks, index := r.partition(20), r.object(100)[0]
		for range 2 {
			r.replay(0, from(chunks))
			data, err := r.Load(t.Context(), index)
			require.NoError(t, err)
			require.Equal(t, r.bytesOf(index), data)
			r.restart(1 << 20)
		}
		require.Equal(t, 21, r.settledGets())

		r.restart(3 * chunkSize)
		r.settledGets()
		require.LessOrEqual(t, r.onDisk(), int64(3*chunkSize))
	})
}

func TestADamagedFileIsDownloadedAgain(t *testing.T) {
	edit := func(change func(vfs.File)) func(*rig, string) {
		return func(r *rig, path string) {
			file, err := r.disk.Edit(path)
			require.NoError(r.t, err)
			change(file)
			require.NoError(r.t, file.Close())
		}
	}
	for damage, inflict := range map[string]func(*rig, string){
		"overwritten":    edit(func(f vfs.File) { _, _ = f.WriteAt([]byte("rot"), 5000) }),
		"truncated":      edit(func(f vfs.File) { _ = f.Truncate(10) }),
		"removed":        func(r *rig, path string) { _ = r.disk.Remove(path) },
		"folder removed": func(r *rig, _ string) { _ = r.disk.RemoveAll(dir) },
	} {
		for _, when := range []string{"stopped", "running", "running, and loaded"} {
			t.Run(damage+" while "+when, func(t *testing.T) {
				simulate(t, 1<<20, func(t *testing.T, r *rig) {
					chunk := r.partition(1)[0]
					r.read(chunk, chunkSize)
					inflict(r, dir+"/"+r.files()[0].Name)
					switch {
					case when == "stopped":
						r.restart(1 << 20)
					case when != "running":
						data, err := r.Load(t.Context(), chunk)
						require.NoError(t, err)
						require.Equal(t, r.bytesOf(chunk), data)
					case damage == "overwritten":
						time.Sleep(5 * time.Minute)
					}
					r.read(chunk, chunkSize)
					require.Equal(t, 2, r.settledGets())
					require.Len(t, r.files(), 1)
				})
			})
		}
	}
}

func TestWhateverAPowerCutLeavesIsSafeToOpen(t *testing.T) {
	simulate(t, 6*chunkSize, func(t *testing.T, r *rig) {
		chunks, cuts := r.partition(10), make(chan *vfs.Mem, 1000)
		var seed atomic.Uint64
		disk := r.disk
		disk.SetHook(func(op vfs.Op, _ string) error {
			if op.Mutates() {
				cuts <- disk.PowerCut(rand.New(rand.NewPCG(seed.Add(1), 0)))
			}
			return nil
		})
		r.replay(0, from(chunks))
		for len(cuts) > 0 {
			require.NoError(t, r.Close())
			r.disk = <-cuts
			r.open(20 * chunkSize)
			r.replay(0, from(chunks))
		}
	})
}

func TestOpenDropsOtherVersionsAndLeavesForeignFilesAlone(t *testing.T) {
	simulate(t, 1<<20, func(t *testing.T, r *rig) {
		chunk := cache.Chunk{Object: "a/b.log", Offset: 4096, Size: 9, CRC: 0xe3069283}
		const documented = "v1-ecafd756827c58826158c581394bc0ea-1000-9-e3069283-2a.chunk"
		foreign := []string{"notes.txt", "v1-notes", "video-1.chunk"}
		for _, name := range append(foreign, documented, documented[:len(documented)-8]+"29.chunk", "v2-new.chunk", "v1-bad.chunk") {
			require.NoError(t, vfs.WriteFile(r.disk, dir+"/"+name, []byte("123456789")))
		}
		r.restart(1 << 20)
		data, err := r.Load(t.Context(), chunk)
		require.NoError(t, err)
		require.Equal(t, "123456789", string(data))
		require.Zero(t, r.settledGets())
		require.Len(t, r.files(), len(foreign)+1)

		r.Resize(0)
		var left []string
		for _, file := range r.files() {
			left = append(left, file.Name)
		}
		require.Equal(t, foreign, left)
	})
}

func TestOpenTouchesNoChunkHoweverManyThereAre(t *testing.T) {
	const n = 25_000
	disk := vfs.NewMem()
	require.NoError(t, vfs.MkdirAll(disk, dir))
	for i := range n {
		file, err := disk.Create(fmt.Sprintf("%s/v1-%032x-0-1-00000000-%x.chunk", dir, i, i))
		require.NoError(t, err)
		require.NoError(t, file.Truncate(1))
	}
	var calls atomic.Int64
	disk.SetHook(func(vfs.Op, string) error { calls.Add(1); return nil })
	c, err := cache.Open(cache.Options{FS: disk, Dir: dir, Bytes: n})
	require.NoError(t, err)
	require.NoError(t, c.Close())
	require.EqualValues(t, n, c.Stats().Bytes)
	require.Less(t, calls.Load(), int64(10))
}
