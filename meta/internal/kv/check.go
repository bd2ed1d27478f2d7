package kv

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"firn/internal/vfs"
)

// inUse reports whether an open database holds Badger's lock on dir. Badger's
// own error for that cannot be told from one for damage.
func inUse(dir string) bool {
	folder, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer folder.Close()
	return syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == syscall.EWOULDBLOCK
}

// checkTables finds the damage that would kill the process. A table ends in its
// index and that index's checksum, each followed by its length. Badger trusts
// both lengths, on goroutines whose panics nobody can recover.
func checkTables(dir string) error {
	entries, _ := os.ReadDir(dir) // Badger makes a missing folder, and reports an unreadable one
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".sst" {
			continue
		}
		if err := checkFooter(filepath.Join(dir, entry.Name())); err != nil {
			return fmt.Errorf("table %s: %w", entry.Name(), err)
		}
	}
	return nil
}

func checkFooter(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	end := info.Size()
	for _, part := range []string{"checksum", "index"} {
		var field [4]byte
		if _, err := file.ReadAt(field[:], end-4); err != nil {
			return err
		}
		length := int64(binary.BigEndian.Uint32(field[:]))
		if end -= 4 + length; length == 0 || end < 0 {
			return fmt.Errorf("its %s cannot be %d bytes long", part, length)
		}
	}
	return nil
}

// catch returns the panic with which Badger answers some damage as an error.
func catch(call func() error) (err error) {
	defer func() {
		if damage := recover(); damage != nil {
			err = fmt.Errorf("damaged files made Badger fail: %v", damage)
		}
	}()
	return call()
}

// minFreeBytes is the disk space without which nothing is written.
const minFreeBytes = 4 << 20

// CheckRoom must pass before a write. Badger maps its files, so on a full disk
// it kills the process and returns no error.
func CheckRoom(dir string) error {
	space, err := vfs.OS{}.Space(dir)
	if err == nil && space.Free < minFreeBytes {
		return fmt.Errorf("the disk of %s has %d bytes free and the metadata needs %d; make room", dir, space.Free, minFreeBytes)
	}
	return err
}
