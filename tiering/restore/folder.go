package restore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"firn/ingest"
	"firn/internal/config"
	"firn/internal/vfs"
	"firn/meta"
)

// The metadata's folder in log.dirs, and its names while it is replaced.
const metaName, nextName, oldName = "meta", "meta.next", "meta.old"

// readFolder returns the node's own metadata, also where a recovery was interrupted between its renames.
func readFolder(cfg *config.Broker) (*meta.Image, error) {
	dir := filepath.Join(cfg.LogDir, metaName)
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		dir = filepath.Join(cfg.LogDir, oldName)
	}
	return meta.ReadFolder(dir, cfg.NodeID)
}

// checkEmpty passes a folder in which a node has only waited for a cluster, or was refused.
func checkEmpty(cfg *config.Broker) error {
	image, err := readFolder(cfg)
	if err != nil {
		return fmt.Errorf("%s holds data that a restore will not overwrite: %w", cfg.LogDir, err)
	}
	found, err := ingest.HasFolders(vfs.OS{}, cfg.LogDir)
	switch {
	case err != nil:
		return err
	case image.Cluster.Generation > 1 && !found && image.Brokers[cfg.NodeID].Process == "":
		return fmt.Errorf("%s has been restored already; start the node, or empty the folder to restore again", cfg.LogDir)
	case image.Cluster.ID != "" || found:
		return fmt.Errorf("%s holds data that a restore will not overwrite; empty it or set log.dirs to another folder, or keep its records with firn cluster recover", cfg.LogDir)
	}
	return nil
}

// install replaces the node's metadata with an image or, if that is nil, with nothing.
func install(cfg *config.Broker, image *meta.Image) error {
	disk := vfs.OS{}
	current, next, old := filepath.Join(cfg.LogDir, metaName), filepath.Join(cfg.LogDir, nextName), filepath.Join(cfg.LogDir, oldName)
	err := disk.RemoveAll(next)
	if err == nil {
		err = vfs.MkdirAll(disk, next)
	}
	if err == nil && image != nil {
		err = meta.Found(next, cfg.NodeID, image)
	}
	if _, absent := os.Stat(current); err == nil && absent == nil {
		if err = disk.RemoveAll(old); err == nil {
			err = disk.Rename(current, old)
		}
	}
	if err == nil {
		err = disk.Rename(next, current)
	}
	if err == nil {
		err = disk.SyncDir(cfg.LogDir)
	}
	if err != nil {
		return err
	}
	return disk.RemoveAll(old)
}
