package cache

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"firn/internal/vfs"
)

// The format is described in docs/formats/cache.md.
const (
	formatVersion = 1
	fileSuffix    = ".chunk"
)

// files is the cache's folder. A name is never used twice, so that a file can
// be removed at leisure while its chunk is downloaded again.
type files struct {
	fs      vfs.FS
	dir     string
	log     *slog.Logger
	serial  atomic.Uint64
	buffers sync.Pool

	sweeping sync.Mutex
	mu       sync.Mutex
	trash    []string
	spent    []string // read once to the end, and still in the page cache
}

// chunkFile is what a file's name says.
type chunkFile struct {
	key
	serial uint64
}

func fileName(k key, serial uint64) string {
	return fmt.Sprintf("v%d-%x-%x-%x-%08x-%x%s", formatVersion, k.object[:], k.offset, k.size, k.crc, serial, fileSuffix)
}

func parseFileName(name string) (file chunkFile, ok bool) {
	fields := strings.Split(strings.TrimSuffix(name, fileSuffix), "-")
	if len(fields) != 6 {
		return file, false
	}
	// A field that does not parse will not print back the same.
	number := func(i int) uint64 {
		n, _ := strconv.ParseUint(fields[i], 16, 63)
		return n
	}
	object, _ := hex.DecodeString(fields[1])
	copy(file.object[:], object)
	file.offset, file.size, file.crc, file.serial = int64(number(2)), int64(number(3)), uint32(number(4)), number(5)
	return file, fileName(file.key, file.serial) == name
}

// isOurs reports whether any version of the cache could have made this name.
func isOurs(name string) bool {
	version, _, _ := strings.Cut(name, "-")
	digits, versioned := strings.CutPrefix(version, "v")
	_, err := strconv.ParseUint(digits, 10, 32)
	return versioned && err == nil && strings.HasSuffix(name, fileSuffix)
}

func (f *files) path(name string) string { return filepath.Join(f.dir, name) }

func (f *files) nextSerial() uint64 { return f.serial.Add(1) }

// scan returns the files that may be whole, oldest first, and discards the rest of ours.
func (f *files) scan() ([]chunkFile, error) {
	if err := vfs.MkdirAll(f.fs, f.dir); err != nil {
		return nil, err
	}
	infos, err := f.fs.List(f.dir)
	if err != nil {
		return nil, err
	}
	found := make([]chunkFile, 0, len(infos))
	for _, info := range infos {
		if info.IsDir || !isOurs(info.Name) {
			continue
		}
		file, ok := parseFileName(info.Name)
		if ok {
			f.serial.Store(max(f.serial.Load(), file.serial))
		}
		if ok && file.size == info.Size {
			found = append(found, file)
		} else {
			f.discard(info.Name)
		}
	}
	slices.SortFunc(found, func(a, b chunkFile) int { return cmp.Compare(a.serial, b.serial) })
	return found, nil
}

// discard marks a file for the next sweep. It does no I/O.
func (f *files) discard(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.trash = append(f.trash, name)
}

// sweep returns once every file that was discarded before the call is gone.
func (f *files) sweep() {
	f.sweeping.Lock()
	defer f.sweeping.Unlock()
	f.mu.Lock()
	trash := f.trash
	f.trash = nil
	f.mu.Unlock()
	for _, name := range trash {
		if err := f.fs.Remove(f.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			f.log.Warn("cannot remove a cached chunk, which takes up space until the next start", "error", err)
		}
	}
}

// write creates a file once the space that was freed for it really is free.
func (f *files) write(name string, fill func(io.WriterAt) error) error {
	f.sweep()
	file, err := f.fs.Create(f.path(name))
	if errors.Is(err, fs.ErrNotExist) { // someone cleared the cache by removing its folder
		if err = vfs.MkdirAll(f.fs, f.dir); err == nil {
			file, err = f.fs.Create(f.path(name))
		}
	}
	if err != nil {
		return err
	}
	if err = fill(file); err == nil {
		file.WriteBack() // so that its memory can be freed once it has been read
	}
	return errors.Join(err, file.Close())
}

// evictLag is how many chunks are finished before one's memory is freed. The
// kernel keeps the pages that a socket has not yet delivered.
const evictLag = 2

// evictLater frees the memory of a file that is unlikely to be read again soon.
// Without it, a replay would push the recent records out of the page cache.
func (f *files) evictLater(name string) {
	f.mu.Lock()
	f.spent = append(f.spent, name)
	due := f.spent[:max(len(f.spent)-evictLag, 0)]
	f.spent = f.spent[len(due):]
	f.mu.Unlock()
	for _, name := range due {
		if file, err := f.fs.Open(f.path(name)); err == nil {
			file.Evict()
			file.Close()
		}
	}
}

var errWrongSize = errors.New("the file has the wrong size")

func (f *files) open(name string, size int64) (vfs.File, error) {
	file, err := f.fs.Open(f.path(name))
	if err != nil {
		return nil, err
	}
	actual, err := file.Size()
	if err == nil && actual != size {
		err = errWrongSize
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// read passes a file to use, piece by piece, and then checks it.
func (f *files) read(name string, k key, use func(piece []byte, off int64) error) error {
	file, err := f.open(name, k.size)
	if err != nil {
		return err
	}
	defer file.Close()
	return f.verify(io.NewSectionReader(file, 0, k.size), k.size, k.crc, use)
}

func (f *files) check(name string, k key) error {
	return f.read(name, k, func([]byte, int64) error { return nil })
}
