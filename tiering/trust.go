package tiering

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/google/uuid"

	"firn/ingest"
	"firn/internal/vfs"
	"firn/meta"
)

// unsyncedName is a folder with an empty file for each topic of which this node may
// have confirmed more than it synced. The setting cannot tell: it may have changed since.
const unsyncedName = "unsynced"

func (s *Store) unsyncedDir() string { return filepath.Join(s.Config.LogDir, unsyncedName) }

// isMarked counts a mark that cannot be read as present.
func (s *Store) isMarked(topic uuid.UUID) bool {
	_, err := s.FS.Stat(filepath.Join(s.unsyncedDir(), topic.String()))
	return !errors.Is(err, fs.ErrNotExist)
}

// markUnsynced reports whether a topic may go without syncs from now on.
func (s *Store) markUnsynced(t *meta.Topic) bool {
	if !s.unsynced[t.ID] {
		err := vfs.MkdirAll(s.FS, s.unsyncedDir())
		if err == nil {
			err = vfs.WriteFile(s.FS, filepath.Join(s.unsyncedDir(), t.ID.String()), nil)
		}
		s.warn.of(err, "cannot record that a topic goes without syncs, so it is synced", "topic", t.Name)
		s.unsynced[t.ID] = err == nil
	}
	return s.unsynced[t.ID]
}

// dropMarks is for when the controller has heard of them, or everything is synced.
func (s *Store) dropMarks() {
	s.warn.of(s.FS.RemoveAll(s.unsyncedDir()), "cannot remove the marks of unsynced topics, so their replicas are doubted at the next start")
}

// Intact reports, before Start, whether a replica has all that it ever confirmed.
func (s *Store) Intact(t *meta.Topic, partition int32) bool {
	return s.hot.Has(ingest.ID{Topic: t.ID, Partition: partition}) && !s.isMarked(t.ID)
}
