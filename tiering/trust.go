package tiering

import (
	"errors"
	"io/fs"
	"path/filepath"

	"firn/ingest"
	"firn/internal/vfs"
	"firn/meta"
)

// cleanName is an empty file that says that every partition was synced at the last stop.
const cleanName = "stopped-cleanly"

func (s *Store) cleanPath() string { return filepath.Join(s.Config.LogDir, cleanName) }

// takeCleanMark removes the mark before anything is written, and notes whether it was there.
func (s *Store) takeCleanMark() error {
	err := s.FS.Remove(s.cleanPath())
	if s.clean = err == nil; errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return s.FS.SyncDir(s.Config.LogDir)
}

func (s *Store) leaveCleanMark() {
	s.warn.of(vfs.WriteFile(s.FS, s.cleanPath(), nil), "cannot record the clean stop, so the next start counts as one after a crash")
}

// Intact reports, before Start, whether a replica has all that it ever confirmed.
func (s *Store) Intact(t *meta.Topic, partition int32) bool {
	return s.hot.Has(ingest.ID{Topic: t.ID, Partition: partition}) && (s.clean || s.settings(s.Meta.View(), t).SyncBeforeAck)
}
