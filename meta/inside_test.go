package meta

import "context"

// SnapshotRaft takes the Raft snapshot that would otherwise need thousands of changes.
func (s *Store) SnapshotRaft() error { return s.node.Snapshot() }

// ProposeAfter commits a change as if it had been decided on the view at an index.
func (s *Store) ProposeAfter(index uint64, change Change) error {
	if at, err := s.commit(context.Background(), proposal{Command: &command{After: index, Change: change}}); err != nil || at > 0 {
		return err
	}
	return unavailable(errOvertaken)
}
