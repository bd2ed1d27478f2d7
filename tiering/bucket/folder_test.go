package bucket_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/internal/vfs"
	"firn/tiering/bucket"
)

func folderOn(t *testing.T, disk vfs.FS) bucket.Bucket {
	b, err := bucket.Open(t.Context(), bucket.Options{URL: "file:///data/bucket", FS: disk})
	require.NoError(t, err)
	return b
}

func TestAPowerCutLeavesAnObjectWholeOrAbsentAndKeepsWhatWasAcknowledged(t *testing.T) {
	for _, path := range []string{"", "/segment"} {
		disk, rng, data := vfs.NewMem(), rand.New(rand.NewPCG(1, 1)), random(300_000)
		require.NoError(t, vfs.WriteFile(disk, "/segment", data))
		b, body := folderOn(t, disk), bucket.Bytes(data)
		body.Path = path
		// Another Put has made these folders and not synced them yet.
		require.NoError(t, disk.Mkdir("/data/bucket/a"))
		require.NoError(t, disk.Mkdir("/data/bucket/a/b"))
		disk.SetHook(func(vfs.Op, string) error {
			for range 4 {
				after := folderOn(t, disk.PowerCut(rng))
				for _, key := range keys(t, after, "") {
					require.Equal(t, "a/b/c/k", key)
					require.True(t, bytes.Equal(data, read(t, after, key)))
				}
				for _, upload := range collect(t, after.Unfinished(t.Context())) {
					require.NoError(t, after.Abort(t.Context(), upload))
				}
				require.Empty(t, collect(t, after.Unfinished(t.Context())))
			}
			return nil
		})
		require.NoError(t, b.Put(t.Context(), "a/b/c/k", body))
		require.Len(t, keys(t, folderOn(t, disk.PowerCut(nil)), ""), 1)
		require.NoError(t, b.Delete(t.Context(), "a/b/c/k"))
		require.Empty(t, keys(t, folderOn(t, disk.PowerCut(nil)), ""))
	}
}

func TestAPutThatSucceedsOnAFailingDiskIsDurable(t *testing.T) {
	for failAt, calls := 1, 1; failAt <= calls; failAt++ {
		disk := vfs.NewMem()
		b := folderOn(t, disk)
		calls = 0
		disk.SetHook(func(vfs.Op, string) error {
			if calls++; calls == failAt {
				return syscall.EIO
			}
			return nil
		})
		err := b.Put(t.Context(), "a/k", bucket.Bytes([]byte("data")))
		disk.SetHook(nil)
		if err == nil {
			require.Equal(t, "data", string(read(t, folderOn(t, disk.PowerCut(nil)), "a/k")))
		} else {
			require.ErrorIs(t, err, syscall.EIO)
		}
		require.Empty(t, collect(t, b.Unfinished(t.Context())))
		require.Zero(t, disk.OpenFiles())
		calls = max(calls, 8)
	}
}

func TestAFileOnTheSameDiskIsLinked(t *testing.T) {
	dir := t.TempDir()
	b, body := open(t, bucket.Options{URL: "file://" + dir + "/bucket"}), bucket.Bytes([]byte("data"))
	body.Path = filepath.Join(dir, "segment")
	require.NoError(t, os.WriteFile(body.Path, []byte("data"), 0o600))
	for range 2 {
		require.NoError(t, b.Put(t.Context(), "a/k", body))
	}
	segment, _ := os.Stat(body.Path)
	object, _ := os.Stat(dir + "/bucket/a/k")
	require.True(t, os.SameFile(segment, object))
	require.Empty(t, collect(t, b.Unfinished(t.Context())))

	body.Size = 2
	require.NoError(t, b.Put(t.Context(), "slice", body))
	require.Equal(t, "da", string(read(t, b, "slice")))
}

func TestAFileOnAnotherDiskIsCopied(t *testing.T) {
	disk := vfs.NewMem()
	b, body := folderOn(t, disk), bucket.Bytes([]byte("data"))
	body.Path = "/segment"
	require.NoError(t, vfs.WriteFile(disk, body.Path, []byte("data")))
	disk.SetHook(func(op vfs.Op, _ string) error {
		if op == vfs.OpLink {
			return syscall.EXDEV
		}
		return nil
	})
	require.NoError(t, b.Put(t.Context(), "k", body))
	require.Equal(t, "data", string(read(t, b, "k")))
}

func TestEmptiedFoldersArePrunedBesideConcurrentPuts(t *testing.T) {
	for name, disk := range map[string]vfs.FS{"os": vfs.OS{}, "mem": vfs.NewMem()} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			b := open(t, bucket.Options{URL: "file://" + dir, FS: disk})
			var wg sync.WaitGroup
			for worker := range 4 {
				wg.Go(func() {
					key := fmt.Sprintf("a/b/%d/%d", worker%2, worker)
					for range 50 {
						put(t, b, key)
						_, getErr := bucket.ReadAll(t.Context(), b, key, 0, -1)
						listErr := failure(b.List(t.Context(), ""))
						if err := b.Delete(t.Context(), key); err != nil || getErr != nil || listErr != nil {
							t.Error(getErr, listErr, err)
						}
					}
				})
			}
			wg.Wait()
			left, err := disk.List(dir)
			require.NoError(t, err)
			require.Empty(t, left)
		})
	}
}

func TestAPutRemakesTheFolderThatWasPrunedUnderIt(t *testing.T) {
	disk, pruned := vfs.NewMem(), false
	b := folderOn(t, disk)
	put(t, b, "a/b/old")
	disk.SetHook(func(op vfs.Op, _ string) error {
		if op == vfs.OpCreate && !pruned {
			pruned = true
			return b.Delete(t.Context(), "a/b/old")
		}
		return nil
	})
	put(t, b, "a/b/new")
	require.Equal(t, []string{"a/b/new"}, keys(t, folderOn(t, disk.PowerCut(nil)), ""))
}

func TestAFileThatCannotBeRemovedIsNamedAndHoldsUpNoOther(t *testing.T) {
	disk := vfs.NewMem()
	b := folderOn(t, disk)
	put(t, b, "a", "locked", "z")
	disk.SetHook(func(op vfs.Op, path string) error {
		if op == vfs.OpRemove && strings.HasSuffix(path, "locked") {
			return syscall.EACCES
		}
		return nil
	})
	err := b.Delete(t.Context(), "a", "locked", "z")
	require.ErrorIs(t, err, bucket.ErrRefused)
	require.ErrorContains(t, err, "locked")
	require.Equal(t, []string{"locked"}, keys(t, b, ""))
}

func TestALostFolderIsNotAnEmptyBucket(t *testing.T) {
	disk := vfs.NewMem()
	b := folderOn(t, disk)
	require.NoError(t, disk.RemoveAll("/data/bucket"))
	requireRefused(t, b, "mount its disk")
}
