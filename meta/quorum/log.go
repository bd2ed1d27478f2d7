package quorum

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"firn/internal/envelope"
)

// openLog reads a cluster member's whole log. Its file has no checksums,
// and a leader would pass a damaged entry on to every other node.
func openLog(o Options) (logs *raftboltdb.BoltStore, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true)) // the file is mapped
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%w: %v", envelope.ErrDamaged, fault)
		}
		if err != nil && !o.Lone && !errors.Is(err, envelope.ErrTooNew) {
			err = fmt.Errorf("%w; if it is damaged and the other nodes are sound, empty the data folder to copy from them", err)
		}
		if err != nil {
			err = fmt.Errorf("opening %s: %w", logPath(o.Dir), err)
		}
	}()
	if logs, err = raftboltdb.NewBoltStore(logPath(o.Dir)); err != nil || o.Lone {
		return logs, err
	}
	if err := verifyEntries(logs, o.Verify); err != nil {
		return nil, errors.Join(err, logs.Close())
	}
	return logs, nil
}

func verifyEntries(logs *raftboltdb.BoltStore, verify func([]byte) error) error {
	first, err := logs.FirstIndex()
	last, lastErr := logs.LastIndex()
	if err = errors.Join(err, lastErr); err != nil || last == 0 {
		return err
	}
	newest, err := logs.GetUint64([]byte(keyTerm))
	// From the end, since the log has a hole where a snapshot was installed.
	for index := last; err == nil && index >= max(first, 1); index-- {
		var entry raft.Log
		switch err = logs.GetLog(index, &entry); {
		case errors.Is(err, raft.ErrLogNotFound):
			return nil
		case err != nil:
		case entry.Index != index || entry.Term > newest:
			err = fmt.Errorf("%w: entry %d is out of place", envelope.ErrDamaged, index)
		case entry.Type == raft.LogConfiguration:
			raft.DecodeConfiguration(entry.Data) // which panics if it cannot
		case entry.Type == raft.LogCommand || len(entry.Data) > 0:
			err = verify(entry.Data)
		}
		newest = entry.Term
	}
	return err
}
