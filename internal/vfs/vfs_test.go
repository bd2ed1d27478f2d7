package vfs_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/internal/vfs"
)

func TestMemBehavesLikeTheRealDisk(t *testing.T) {
	for name, disk := range map[string]vfs.FS{"os": vfs.OS{}, "mem": vfs.NewMem()} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "a", "b")
			require.NoError(t, vfs.MkdirAll(disk, dir))
			require.NoError(t, vfs.MkdirAll(disk, dir))
			require.NoError(t, vfs.WriteFile(disk, dir+"/x", []byte("hello")))
			require.NoError(t, disk.Link(dir+"/x", dir+"/y"))
			require.ErrorIs(t, disk.Link(dir+"/x", dir+"/y"), fs.ErrExist)
			require.Error(t, disk.Remove(dir))

			f, err := disk.Edit(dir + "/x")
			require.NoError(t, err)
			require.NoError(t, disk.Remove(dir+"/x"))
			require.NoError(t, f.Truncate(2))
			_, err = f.WriteAt([]byte("!"), 3)
			require.NoError(t, err)
			require.NoError(t, f.Close())

			data, err := vfs.ReadFile(disk, dir+"/y")
			require.NoError(t, err)
			require.Equal(t, "he\x00!", string(data))
			infos, err := disk.List(dir)
			require.NoError(t, err)
			require.Len(t, infos, 1)
			require.EqualValues(t, 4, infos[0].Size)
			_, err = disk.Open(dir + "/x")
			require.ErrorIs(t, err, fs.ErrNotExist)
		})
	}
}

func TestPowerCutKeepsOnlyWhatWasSynced(t *testing.T) {
	disk := vfs.NewMem()
	require.NoError(t, vfs.WriteFile(disk, "kept", []byte("old")))
	kept, _ := disk.Edit("kept")
	_, _ = kept.WriteAt([]byte("newer"), 0)
	unnamed, _ := disk.Create("unnamed")
	require.NoError(t, unnamed.Sync())

	after := disk.PowerCut(nil)
	data, err := vfs.ReadFile(after, "kept")
	require.NoError(t, err)
	require.Equal(t, "old", string(data))
	_, err = after.Stat("unnamed")
	require.ErrorIs(t, err, fs.ErrNotExist)
}

func TestACloneKeepsUnsyncedWritesUntilItsOwnPowerCut(t *testing.T) {
	disk := vfs.NewMem()
	require.NoError(t, vfs.WriteFile(disk, "f", []byte("old")))
	f, _ := disk.Edit("f")
	_, _ = f.WriteAt([]byte("new"), 0)
	clone := disk.Clone()
	_, _ = f.WriteAt([]byte("later"), 0)
	require.NoError(t, f.Sync())

	for want, fsys := range map[string]vfs.FS{"new": clone, "old": clone.PowerCut(nil)} {
		data, err := vfs.ReadFile(fsys, "f")
		require.NoError(t, err)
		require.Equal(t, want, string(data))
	}
}

func TestWriteFileIsAtomicAtEveryStep(t *testing.T) {
	disk, rng := vfs.NewMem(), rand.New(rand.NewPCG(1, 1))
	before, after := bytes.Repeat([]byte("a"), 2000), bytes.Repeat([]byte("b"), 3000)
	require.NoError(t, vfs.WriteFile(disk, "f", before))
	disk.SetHook(func(vfs.Op, string) error {
		for range 20 {
			data, err := vfs.ReadFile(disk.PowerCut(rng), "f")
			require.NoError(t, err)
			require.Contains(t, [][]byte{before, after}, data)
		}
		return nil
	})
	require.NoError(t, vfs.WriteFile(disk, "f", after))
}

func TestASecondSyncDoesNotBringBackWhatTheFirstLost(t *testing.T) {
	disk := vfs.NewMem()
	require.NoError(t, vfs.WriteFile(disk, "f", nil))
	f, _ := disk.Edit("f")
	_, _ = f.WriteAt([]byte("data"), 0)
	disk.SetHook(func(vfs.Op, string) error { return syscall.EIO })
	require.ErrorIs(t, f.Sync(), syscall.EIO)
	disk.SetHook(nil)
	require.NoError(t, f.Sync())
	data, err := vfs.ReadFile(disk.PowerCut(nil), "f")
	require.NoError(t, err)
	require.Equal(t, make([]byte, 4), data)
}

func TestAFullDiskWritesWhatFits(t *testing.T) {
	disk := vfs.NewMem()
	disk.SetCapacity(3)
	f, _ := disk.Create("f")
	n, err := f.WriteAt([]byte("hello"), 0)
	require.Equal(t, 3, n)
	require.ErrorIs(t, err, syscall.ENOSPC)
}

func TestSendToDeliversARangeLargerThanTheSocketBuffer(t *testing.T) {
	data := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	f, err := vfs.OS{}.Create(filepath.Join(t.TempDir(), "f"))
	require.NoError(t, err)
	defer f.Close()
	_, err = f.WriteAt(data, 0)
	require.NoError(t, err)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	sent := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			err = errors.Join(f.SendTo(conn, 7, int64(len(data))), conn.Close())
		}
		sent <- err
	}()
	conn, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	got, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.True(t, bytes.Equal(data[7:], got))
	require.ErrorIs(t, <-sent, io.ErrUnexpectedEOF, "the range ran past the end of the file")
}
