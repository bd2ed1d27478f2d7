package ingest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"firn/ingest/segment"
	"firn/internal/envelope"
	"firn/internal/vfs"
)

const (
	// labelName is the file that ties a folder to a topic id. It is written
	// last, so a folder without it was never in use.
	labelName = "partition.label"
	// trashName holds folders while they are deleted, so that a crash leaves
	// each partition whole or gone.
	trashName = "trash"
)

// Label says what a partition's folder holds.
type Label struct {
	ID
	TopicName string `json:"topic"`
	// Cluster and Created tell a deleted topic, whose folder may go, from one that
	// the metadata has never heard of. Created is the metadata's index at the time.
	Cluster string `json:"cluster_id"`
	Created uint64 `json:"created"`
}

// String is the partition's name, and its folder's.
func (l Label) String() string { return fmt.Sprintf("%s-%d", l.TopicName, l.Partition) }

// folder is the contents of a label file.
type folder struct {
	Label
	// Nonce is drawn for each new folder. The journal may still hold records of a
	// removed folder of the same partition, and must not write them into this one.
	Nonce uint64 `json:"nonce,string"`
}

func labelFormat() envelope.Format { return envelope.Format{Magic: "FIRNPART", Version: 1} }

// findFolders returns the partition folders in root, and empties the trash.
func findFolders(fsys vfs.FS, root string, logger *slog.Logger) (map[ID]folder, error) {
	// An earlier start may have made root and ended before it was durable.
	if err := vfs.MkdirAll(fsys, root); err != nil {
		return nil, err
	}
	if err := fsys.RemoveAll(filepath.Join(root, trashName)); err != nil {
		return nil, err
	}
	if err := vfs.MkdirAll(fsys, filepath.Join(root, trashName)); err != nil {
		return nil, err
	}
	entries, err := fsys.List(root)
	if err != nil {
		return nil, err
	}
	folders := map[ID]folder{}
	for _, entry := range entries {
		if !entry.IsDir || !isPartitionName(entry.Name) {
			continue
		}
		dir := filepath.Join(root, entry.Name)
		var l folder
		switch err := labelFormat().ReadJSON(fsys, filepath.Join(dir, labelName), &l); {
		case errors.Is(err, fs.ErrNotExist):
			logger.Debug("passing over a folder without a label", "folder", dir)
		case err != nil:
			// The journal may hold records for it, which starting would discard.
			return nil, fmt.Errorf("%w; restore the file, or move its folder out of %s", err, root)
		case l.String() != entry.Name:
			return nil, fmt.Errorf("%s holds partition %s; give it that name or move it out of %s", dir, l, root)
		default:
			folders[l.ID] = l
		}
	}
	return folders, nil
}

func isPartitionName(name string) bool {
	topic := strings.TrimRight(name, "0123456789")
	return topic != name && strings.HasSuffix(topic, "-")
}

func createFolder(fsys vfs.FS, dir string, label folder, offset int64, state json.RawMessage) error {
	// What a crash left of an earlier attempt may go. Records never do.
	files, err := fsys.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, file := range files {
		if file.Name == labelName || file.IsDir || filepath.Ext(file.Name) == ".log" && file.Size > 0 {
			return fmt.Errorf("%s holds data that is not this topic's; move it away", dir)
		}
	}
	if err := fsys.RemoveAll(dir); err != nil {
		return err
	}
	if err := vfs.MkdirAll(fsys, dir); err != nil {
		return err
	}
	if err := segment.Create(fsys, dir, offset, state); err != nil {
		return err
	}
	if err := fsys.SyncDir(dir); err != nil {
		return err
	}
	if err := labelFormat().WriteJSON(fsys, filepath.Join(dir, labelName), label); err != nil {
		return errors.Join(err, fsys.RemoveAll(dir))
	}
	return nil
}

// moveFolder calls gone as soon as the name is free, which may be before it fails.
func moveFolder(fsys vfs.FS, dir, to string, gone func()) error {
	if err := fsys.Rename(dir, to); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	gone()
	return fsys.SyncDir(filepath.Dir(dir))
}

// HasFolders reports whether a data folder has any that is named like a partition's.
func HasFolders(fsys vfs.FS, root string) (bool, error) {
	entries, err := fsys.List(root)
	return slices.ContainsFunc(entries, func(e vfs.Info) bool { return e.IsDir && isPartitionName(e.Name) }), err
}
