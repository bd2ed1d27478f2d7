package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Records are private to the user and group that Firn runs as.
const (
	fileMode = 0o640
	dirMode  = 0o750
)

// OS is the real disk.
type OS struct{}

func (OS) Open(path string) (File, error) { return openFile(path, os.O_RDONLY) }
func (OS) Edit(path string) (File, error) { return openFile(path, os.O_RDWR) }
func (OS) Create(path string) (File, error) {
	return openFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
}
func (OS) Remove(path string) error     { return os.Remove(path) }
func (OS) RemoveAll(path string) error  { return os.RemoveAll(path) }
func (OS) Rename(from, to string) error { return os.Rename(from, to) }
func (OS) Link(from, to string) error   { return os.Link(from, to) }
func (OS) Mkdir(path string) error      { return os.Mkdir(path, dirMode) }

func (OS) Stat(path string) (Info, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Info{}, err
	}
	return infoOf(info), nil
}

func (OS) List(dir string) ([]Info, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	infos := make([]Info, 0, len(entries))
	for _, entry := range entries {
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue // removed since it was listed
		} else if err != nil {
			return nil, err
		}
		infos = append(infos, infoOf(info))
	}
	return infos, nil
}

func (OS) SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(syncError(f.Sync()), f.Close())
}

func (OS) Space(dir string) (Space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return Space{}, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	block := uint64(stat.Bsize)
	return Space{Total: int64(stat.Blocks * block), Free: int64(stat.Bavail * block)}, nil
}

func infoOf(info fs.FileInfo) Info {
	return Info{Name: info.Name(), Size: info.Size(), ModTime: info.ModTime(), IsDir: info.IsDir()}
}

type osFile struct {
	*os.File
	raw syscall.RawConn
}

func openFile(path string, flag int) (File, error) {
	f, err := os.OpenFile(path, flag, fileMode)
	if err != nil {
		return nil, err
	}
	raw, err := f.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &osFile{f, raw}, nil
}

func (f *osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// SendTo calls sendfile itself because the standard library's use of it moves
// the file's cursor, which concurrent fetches share.
func (f *osFile) SendTo(w io.Writer, off, n int64) error {
	conn, ok := w.(syscall.Conn)
	if !ok {
		return copyRange(w, f, off, n)
	}
	socket, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr, waitErr error
	err = f.raw.Control(func(src uintptr) {
		waitErr = socket.Write(func(dst uintptr) (done bool) {
			for n > 0 && sendErr == nil {
				at := off
				sent, err := unix.Sendfile(int(dst), int(src), &at, int(n))
				sent = max(sent, 0)
				off, n = off+int64(sent), n-int64(sent)
				switch {
				case errors.Is(err, unix.EAGAIN):
					return false
				case errors.Is(err, unix.EINTR):
				case err != nil:
					sendErr = &fs.PathError{Op: "sendfile", Path: f.Name(), Err: err}
				case sent == 0:
					sendErr = &fs.PathError{Op: "sendfile", Path: f.Name(), Err: io.ErrUnexpectedEOF}
				}
			}
			return true
		})
	})
	return errors.Join(err, waitErr, sendErr)
}
