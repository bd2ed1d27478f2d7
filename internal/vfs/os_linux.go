package vfs

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

func (f *osFile) Sync() error {
	var syncErr error
	err := f.raw.Control(func(fd uintptr) {
		if err := unix.Fdatasync(int(fd)); err != nil {
			syncErr = &fs.PathError{Op: "sync", Path: f.Name(), Err: err}
			// Linux marks the pages that it failed to write as clean. Drop them,
			// or recovery after a restart would read them back and trust them.
			f.Evict()
		}
	})
	return syncError(errors.Join(err, syncErr))
}

func (f *osFile) WriteBack() {
	_ = f.raw.Control(func(fd uintptr) { _ = unix.SyncFileRange(int(fd), 0, 0, unix.SYNC_FILE_RANGE_WRITE) })
}

func (f *osFile) Evict() {
	_ = f.raw.Control(func(fd uintptr) { _ = unix.Fadvise(int(fd), 0, 0, unix.FADV_DONTNEED) })
}
