package vfs

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
)

// Op names a call to a Mem or to one of its files.
type Op string

// The calls that a Hook sees.
const (
	OpOpen     Op = "open"
	OpCreate   Op = "create"
	OpRemove   Op = "remove"
	OpRename   Op = "rename"
	OpLink     Op = "link"
	OpMkdir    Op = "mkdir"
	OpStat     Op = "stat"
	OpList     Op = "list"
	OpSyncDir  Op = "syncdir"
	OpRead     Op = "read"
	OpWrite    Op = "write"
	OpTruncate Op = "truncate"
	OpSync     Op = "sync"
)

// Mutates reports whether the call can change what a power cut leaves behind.
func (op Op) Mutates() bool { return op != OpOpen && op != OpStat && op != OpList && op != OpRead }

// Hook runs before each call, on the caller's goroutine and with no lock held.
// The call fails with the error that it returns.
type Hook func(op Op, path string) error

// Mem is a disk in memory for tests. It knows what has been synced, can fail
// any call, and can show what a power cut would leave.
type Mem struct {
	hook atomic.Pointer[Hook]

	mu       sync.Mutex
	root     *node
	capacity int64
	open     int
}

// vast is a capacity that no test can fill.
const vast = 1 << 40

// NewMem returns an empty disk of 1 TiB.
func NewMem() *Mem { return &Mem{root: newDir(), capacity: vast} }

// SetHook installs a hook; nil removes it.
func (m *Mem) SetHook(hook Hook) { m.hook.Store(&hook) }

// SetCapacity sets the size of the disk. Writes past it fail with ENOSPC.
func (m *Mem) SetCapacity(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = bytes
}

// OpenFiles counts the files that have been opened and not closed.
func (m *Mem) OpenFiles() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.open
}

// PowerCut returns a copy of the disk as a power cut at this moment could leave
// it. With a nil rng only what was synced survives. Otherwise each unsynced
// sector, file size and name survives or not, independently of all others.
func (m *Mem) PowerCut(rng *rand.Rand) *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	survives := func() bool { return rng != nil && rng.IntN(2) == 0 }
	return &Mem{root: m.root.afterPowerCut(survives), capacity: m.capacity}
}

// Clone returns a copy of the disk as a killed process leaves it: all that was
// written is there, and a later power cut can still take what was not synced.
func (m *Mem) Clone() *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &Mem{root: m.root.clone(map[*node]*node{}), capacity: m.capacity}
}

// do runs the hook and then, unless the hook fails the call, fn under the lock.
func (m *Mem) do(op Op, path string, fn func() error) error {
	var err error
	if hook := m.hook.Load(); hook != nil && *hook != nil {
		err = (*hook)(op, path)
	}
	if err == nil {
		m.mu.Lock()
		err = fn()
		m.mu.Unlock()
	}
	if err != nil {
		return &fs.PathError{Op: string(op), Path: path, Err: err}
	}
	return nil
}

// find returns the node at path, or nil.
func (m *Mem) find(path string) *node {
	n := m.root
	for name := range strings.SplitSeq(filepath.Clean(path), "/") {
		if n != nil && name != "" && name != "." {
			n = n.names[name]
		}
	}
	return n
}

// at runs fn on the node at path, which must exist.
func (m *Mem) at(op Op, path string, fn func(*node) error) error {
	return m.do(op, path, func() error {
		n := m.find(path)
		if n == nil {
			return fs.ErrNotExist
		}
		return fn(n)
	})
}

// bind makes path a name of n, or with a nil n of nothing.
func (m *Mem) bind(path string, n *node) error {
	dir := m.find(filepath.Dir(path))
	switch {
	case dir == nil || !dir.isDir():
		return fs.ErrNotExist
	case n == nil:
		delete(dir.names, filepath.Base(path))
	default:
		dir.names[filepath.Base(path)] = n
	}
	return nil
}

func (m *Mem) Open(path string) (File, error) { return m.openFile(path, false) }
func (m *Mem) Edit(path string) (File, error) { return m.openFile(path, true) }

func (m *Mem) openFile(path string, writable bool) (f File, err error) {
	err = m.at(OpOpen, path, func(n *node) error {
		if n.isDir() {
			return syscall.EISDIR
		}
		f = m.newFile(n, path, writable)
		return nil
	})
	return f, err
}

func (m *Mem) Create(path string) (f File, err error) {
	err = m.do(OpCreate, path, func() error {
		n := m.find(path)
		if n == nil {
			n = newFile()
		} else if n.isDir() {
			return syscall.EISDIR
		}
		if err := m.bind(path, n); err != nil {
			return err
		}
		n.resize(0)
		f = m.newFile(n, path, true)
		return nil
	})
	return f, err
}

func (m *Mem) Remove(path string) error {
	return m.at(OpRemove, path, func(n *node) error {
		if len(n.names) > 0 {
			return syscall.ENOTEMPTY
		}
		return m.bind(path, nil)
	})
}

func (m *Mem) RemoveAll(path string) error {
	return m.do(OpRemove, path, func() error {
		if m.find(path) == nil {
			return nil
		}
		return m.bind(path, nil)
	})
}

func (m *Mem) Rename(from, to string) error {
	return m.at(OpRename, from, func(n *node) error {
		if old := m.find(to); old != nil && old.isDir() {
			return fs.ErrExist
		}
		if err := m.bind(to, n); err != nil {
			return err
		}
		return m.bind(from, nil)
	})
}

func (m *Mem) Link(from, to string) error {
	return m.at(OpLink, from, func(n *node) error { return m.bindNew(to, n) })
}

func (m *Mem) Mkdir(path string) error {
	return m.do(OpMkdir, path, func() error { return m.bindNew(path, newDir()) })
}

func (m *Mem) bindNew(path string, n *node) error {
	if m.find(path) != nil {
		return fs.ErrExist
	}
	return m.bind(path, n)
}

func (m *Mem) Stat(path string) (info Info, err error) {
	err = m.at(OpStat, path, func(n *node) error {
		info = n.info(filepath.Base(path))
		return nil
	})
	return info, err
}

func (m *Mem) List(dir string) (infos []Info, err error) {
	err = m.at(OpList, dir, func(n *node) error {
		if !n.isDir() {
			return syscall.ENOTDIR
		}
		for _, name := range slices.Sorted(maps.Keys(n.names)) {
			infos = append(infos, n.names[name].info(name))
		}
		return nil
	})
	return infos, err
}

func (m *Mem) SyncDir(dir string) error {
	return syncError(m.at(OpSyncDir, dir, func(n *node) error {
		n.syncedNames = maps.Clone(n.names)
		return nil
	}))
}

func (m *Mem) Space(dir string) (space Space, err error) {
	err = m.at(OpStat, dir, func(*node) error {
		space = Space{Total: m.capacity, Free: m.free()}
		return nil
	})
	return space, err
}

func (m *Mem) free() int64 { return max(m.capacity-m.root.usage(map[*node]bool{}), 0) }
