package rig

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"firn/internal/vfs"
)

const (
	capacity = 256 << 20
	// syncTime gives a power cut the chance to meet unsynced writes.
	syncTime = 2 * time.Millisecond
)

// databases are the folders that Badger and Raft write to by themselves.
var databases = []string{"meta", "coordinators"}

// disk is the real one, with every change repeated on a shadow that knows what was synced.
type disk struct {
	vfs.OS
	mu     sync.Mutex // held for ever by a power cut
	shadow *vfs.Mem
}

// Disk returns a data folder's disk, and follows its orders from now on. What is there counts as synced.
func Disk(dir string) vfs.FS {
	d := &disk{shadow: vfs.NewMem()}
	if err := errors.Join(copyTree(d.shadow, d.OS, dir, true), os.WriteFile(Armed(dir, os.Getpid()), nil, 0o644)); err != nil {
		panic(err)
	}
	o := readOrders(dir)
	go func() {
		for ; o.PowerCut.IsZero(); o = readOrders(dir) {
			time.Sleep(pollInterval)
		}
		time.Sleep(time.Until(o.PowerCut))
		d.mu.Lock()
		if err := d.forget(dir, o.Seed); err != nil {
			panic(err)
		}
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}()
	return d
}

// forget leaves the folder as a power cut could.
func (d *disk) forget(dir string, seed uint64) error {
	entries, err := d.List(dir)
	for _, e := range entries {
		if !slices.Contains(databases, e.Name) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, e.Name)))
		}
	}
	return errors.Join(err, copyTree(d.OS, d.shadow.PowerCut(rand.New(rand.NewPCG(seed, 0))), dir, false))
}

// copyTree leaves the databases out. Unless durable, to is the real disk.
func copyTree(to, from vfs.FS, dir string, durable bool) error {
	entries, err := from.List(dir)
	if durable {
		err = errors.Join(err, vfs.MkdirAll(to, dir))
	} else {
		err = errors.Join(err, os.MkdirAll(dir, 0o755))
	}
	for _, e := range entries {
		var data []byte
		switch path := filepath.Join(dir, e.Name); {
		case err != nil || slices.Contains(databases, e.Name):
		case e.IsDir:
			err = copyTree(to, from, path, durable)
		default:
			if data, err = vfs.ReadFile(from, path); err == nil && durable {
				err = vfs.WriteFile(to, path, data)
			} else if err == nil {
				err = os.WriteFile(path, data, 0o644)
			}
		}
	}
	return err
}

// both makes a change on the real disk, and on the shadow if that worked.
func (d *disk) both(takesRoom bool, change func(vfs.FS) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if takesRoom && current().Full {
		return syscall.ENOSPC
	}
	if err := change(d.OS); err != nil {
		return err
	}
	return change(d.shadow)
}

func (d *disk) Remove(path string) error {
	return d.both(false, func(fs vfs.FS) error { return fs.Remove(path) })
}

func (d *disk) RemoveAll(path string) error {
	return d.both(false, func(fs vfs.FS) error { return fs.RemoveAll(path) })
}

func (d *disk) Rename(from, to string) error {
	return d.both(false, func(fs vfs.FS) error { return fs.Rename(from, to) })
}

func (d *disk) Link(from, to string) error {
	return d.both(false, func(fs vfs.FS) error { return fs.Link(from, to) })
}

func (d *disk) Mkdir(path string) error {
	_, absent := d.Stat(path)
	return d.both(absent != nil, func(fs vfs.FS) error { return fs.Mkdir(path) })
}

func (d *disk) Create(path string) (vfs.File, error) { return d.open(true, vfs.FS.Create, path) }
func (d *disk) Edit(path string) (vfs.File, error)   { return d.open(false, vfs.FS.Edit, path) }

func (d *disk) open(takesRoom bool, open func(vfs.FS, string) (vfs.File, error), path string) (vfs.File, error) {
	var pair []vfs.File
	err := d.both(takesRoom, func(fs vfs.FS) error {
		f, err := open(fs, path)
		pair = append(pair, f)
		return err
	})
	if err != nil {
		return nil, err
	}
	return file{pair[0], pair[1], d}, nil
}

func (d *disk) SyncDir(dir string) error {
	return d.sync(func() error { return d.shadow.SyncDir(dir) })
}

// sync spares the real disk, which outlives the process anyway.
func (d *disk) sync(shadow func() error) error {
	time.Sleep(syncTime)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.shadow.SetHook(nil); current().FailSyncs {
		d.shadow.SetHook(func(vfs.Op, string) error { return syscall.EIO })
		defer d.shadow.SetHook(nil)
	}
	return shadow()
}

func (d *disk) Space(string) (vfs.Space, error) {
	if current().Full {
		return vfs.Space{Total: capacity}, nil
	}
	return vfs.Space{Total: capacity, Free: capacity}, nil
}

type file struct {
	vfs.File
	shadow vfs.File
	disk   *disk
}

// WriteAt writes half of what would make a file grow on a full disk.
func (f file) WriteAt(p []byte, off int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	size, err := f.Size()
	if current().Full && off+int64(len(p)) > size {
		p, err = p[:len(p)/2], syscall.ENOSPC
	}
	n, realErr := f.File.WriteAt(p, off)
	_, shadowErr := f.shadow.WriteAt(p[:n], off)
	return n, errors.Join(err, realErr, shadowErr)
}

func (f file) Truncate(size int64) error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return errors.Join(f.File.Truncate(size), f.shadow.Truncate(size))
}

func (f file) Sync() error { return f.disk.sync(f.shadow.Sync) }
