// Package vfs is Firn's only way to its own files, so that tests can swap the
// disk for one that fails any call and forgets unsynced writes.
//
// The contract is POSIX at its weakest. File contents survive a power cut only
// after File.Sync, and a name that was created, renamed or removed only after
// FS.SyncDir on its folder.
package vfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"time"
)

// ErrSync matches every failure of File.Sync and FS.SyncDir. What such a call
// should have saved may be gone even if a later one succeeds.
var ErrSync = errors.New("sync failed")

func syncError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrSync, err)
}

// FS is a file system. Missing names give errors that match fs.ErrNotExist.
type FS interface {
	// Open opens an existing file for reading.
	Open(path string) (File, error)
	// Edit opens an existing file for reading and writing.
	Edit(path string) (File, error)
	// Create opens a file for reading and writing, and empties it if it exists.
	Create(path string) (File, error)
	// Remove removes a file or an empty folder.
	Remove(path string) error
	RemoveAll(path string) error
	Rename(from, to string) error
	// Link gives a file a second name on the same disk.
	Link(from, to string) error
	Mkdir(path string) error
	Stat(path string) (Info, error)
	// List returns a folder's entries sorted by name.
	List(dir string) ([]Info, error)
	SyncDir(dir string) error
	// Space measures the disk that holds dir.
	Space(dir string) (Space, error)
}

// File is an open file. It has no cursor, so goroutines may share it.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Sync makes the contents durable.
	Sync() error
	// WriteBack starts writing the contents to disk, and Evict frees the memory
	// of those that have arrived. Both are only hints.
	WriteBack()
	Evict()
	// SendTo copies n bytes at off to w, with sendfile if w is a plain socket.
	SendTo(w io.Writer, off, n int64) error
}

// Info describes a file or folder.
type Info struct {
	Name    string
	Size    int64
	ModTime time.Time
	IsDir   bool
}

// Space is a disk's size and the part of it that can still be written.
type Space struct{ Total, Free int64 }

// Span is a range of a file that its owner keeps open until Release. The zero
// Span is empty and needs no release.
type Span struct {
	File        File
	Offset, Len int64
	// Done tells the owner that the range is no longer needed.
	Done func()
}

// Release gives the range back. Call it once.
func (s Span) Release() {
	if s.Done != nil {
		s.Done()
	}
}

// Reader reads the range.
func (s Span) Reader() *io.SectionReader { return io.NewSectionReader(s.File, s.Offset, s.Len) }

// Bytes copies the range into memory.
func (s Span) Bytes() ([]byte, error) {
	data := make([]byte, s.Len)
	_, err := io.ReadFull(s.Reader(), data)
	return data, err
}

// TempSuffix ends the name of a file that WriteFile has not finished.
const TempSuffix = ".tmp"

// WriteFile replaces a file durably. A power cut leaves the old contents or the new.
func WriteFile(fsys FS, path string, data []byte) error {
	f, err := fsys.Create(path + TempSuffix)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(data, 0); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	if err := fsys.Rename(path+TempSuffix, path); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}

// ReadFile returns a file's contents.
func ReadFile(fsys FS, path string) ([]byte, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	return Span{File: f, Len: size}.Bytes()
}

// MkdirAll durably creates a folder and its missing parents.
func MkdirAll(fsys FS, dir string) error {
	parent := filepath.Dir(dir)
	err := fsys.Mkdir(dir)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = MkdirAll(fsys, parent); err == nil {
			err = fsys.Mkdir(dir)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// A folder that exists may still be unsynced: its maker may have crashed.
	// One whose parent Firn may not read was not made by Firn.
	if err := fsys.SyncDir(parent); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

func copyRange(w io.Writer, r io.ReaderAt, off, n int64) error {
	_, err := io.CopyN(w, io.NewSectionReader(r, off, n), n)
	return err
}
