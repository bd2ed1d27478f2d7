package vfs

import (
	"io"
	"io/fs"
	"slices"
	"syscall"
)

type memFile struct {
	disk     *Mem
	node     *node
	path     string
	writable bool
	closed   bool
}

func (m *Mem) newFile(n *node, path string, writable bool) File {
	m.open++
	return &memFile{disk: m, node: n, path: path, writable: writable}
}

func (f *memFile) do(op Op, fn func() error) error {
	return f.disk.do(op, f.path, func() error {
		if f.closed {
			return fs.ErrClosed
		}
		if !f.writable && (op == OpWrite || op == OpTruncate) {
			return syscall.EBADF
		}
		return fn()
	})
}

func (f *memFile) ReadAt(p []byte, off int64) (n int, err error) {
	err = f.do(OpRead, func() error {
		n = copy(p, f.node.data[min(int(off), len(f.node.data)):])
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

// WriteAt writes what fits, as a full disk does.
func (f *memFile) WriteAt(p []byte, off int64) (n int, err error) {
	err = f.do(OpWrite, func() error {
		from, end := int(off), int(off)+len(p)
		if end > len(f.node.data) {
			if f.disk.capacity < vast { // measuring walks the whole disk
				end = min(end, len(f.node.data)+int(f.disk.free()))
			}
			f.node.resize(end)
		}
		if from < end {
			n = copy(f.node.data[from:end], p)
			f.node.touch(from, end)
		}
		if n < len(p) {
			return syscall.ENOSPC
		}
		return nil
	})
	return n, err
}

func (f *memFile) Size() (size int64, err error) {
	err = f.do(OpStat, func() error {
		size = int64(len(f.node.data))
		return nil
	})
	return size, err
}

func (f *memFile) Truncate(size int64) error {
	return f.do(OpTruncate, func() error {
		f.node.resize(int(size))
		return nil
	})
}

// Sync, when it fails, loses the unsynced writes for good, as Linux does.
func (f *memFile) Sync() error {
	n := f.node
	err := f.do(OpSync, func() error {
		n.synced = n.flush(resized(n.synced, len(n.data)), func() bool { return true })
		clear(n.dirty)
		return nil
	})
	if err != nil {
		f.disk.mu.Lock()
		defer f.disk.mu.Unlock()
		n.data = resized(slices.Clone(n.synced), len(n.data))
		clear(n.dirty)
	}
	return syncError(err)
}

func (f *memFile) SendTo(w io.Writer, off, n int64) error { return copyRange(w, f, off, n) }

func (f *memFile) Close() error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.closed {
		return fs.ErrClosed
	}
	f.closed = true
	f.disk.open--
	return nil
}

func (f *memFile) WriteBack() {}
func (f *memFile) Evict()     {}
