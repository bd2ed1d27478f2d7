package broker

import (
	"fmt"
	"os"
	"path/filepath"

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

// checkPurpose keeps the folders of replay nodes and of a cluster's nodes apart.
func (b *Broker) checkPurpose() error {
	switch c := b.meta.View().Cluster; {
	case c.Replays != "" && !b.cfg.Bucket.ReadOnly:
		return fmt.Errorf("%s is a replay node's data folder; set bucket.read.only=true, or log.dirs to another folder", b.cfg.LogDir)
	case c.Replays == "" && c.ID != "" && b.cfg.Bucket.ReadOnly:
		return fmt.Errorf("%s belongs to a node of cluster %s; give the replay node an empty log.dirs", b.cfg.LogDir, c.ID)
	}
	return nil
}
