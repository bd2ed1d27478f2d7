package launch

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// Install returns a folder with some packages. On first use it runs the command that puts them there.
func Install(ctx context.Context, kind string, packages []string, command func(dir string) []string) (dir string, err error) {
	return cached(kind, packages, func(dir string) error {
		words := command(dir)
		return runToEnd(ctx, words[0], words[1:]...)
	})
}

// cached returns a folder in the user's cache that is named after a list, so that a changed one is
// fetched afresh. The folder appears whole or not at all, since fill may be interrupted.
func cached(kind string, list []string, fill func(dir string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a folder for %s: %w", list, err)
	}
	dir := filepath.Join(cache, "firn", fmt.Sprintf("%s-%08x", kind, crc32.ChecksumIEEE([]byte(strings.Join(list, " ")))))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	work := dir + ".partial"
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	// One lock for a kind, since Maven's own cache does not bear two writers.
	lock := flock.New(filepath.Join(filepath.Dir(dir), kind+".lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.RemoveAll(work); err != nil {
		return "", err
	}
	if err := os.Mkdir(work, 0o755); err != nil {
		return "", err
	}
	if err := fill(work); err != nil {
		return "", fmt.Errorf("fetch %s: %w", list, err)
	}
	return dir, os.Rename(work, dir)
}
