package broker

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"firn/internal/vfs"
)

// lockFolder makes the data folder this process's own.
func (b *Broker) lockFolder() error {
	dir := b.cfg.LogDir
	if _, err := os.Stat(filepath.Join(dir, "meta.properties")); err == nil {
		return fmt.Errorf("%s is a data folder of Apache Kafka; set log.dirs to a new folder, and copy the topics with a client", dir)
	}
	if err := vfs.MkdirAll(vfs.OS{}, dir); err != nil {
		return fmt.Errorf("log.dirs: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return fmt.Errorf("log.dirs: %w", err)
	} else if !locked {
		return fmt.Errorf("another process is using the data folder %s; stop it, or set log.dirs to another folder", dir)
	}
	b.onStop(lock.Unlock)
	return nil
}

func (b *Broker) warnOfLocalBucket() {
	where, err := url.Parse(b.cfg.Bucket.URL)
	if err == nil && where.Scheme == "file" && sameDisk(where.Path, b.cfg.LogDir) {
		b.logger.Warn("the bucket is a folder on the data disk, so it adds neither capacity nor protection; in production set bucket.url", "folder", where.Path)
	}
}

func sameDisk(a, b string) bool {
	var statA, statB syscall.Stat_t
	return syscall.Stat(a, &statA) == nil && syscall.Stat(b, &statB) == nil && statA.Dev == statB.Dev
}
