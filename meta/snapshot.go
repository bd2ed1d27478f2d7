package meta

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/dgraph-io/badger/v4"
	"github.com/hashicorp/raft"

	"firn/meta/internal/kv"
)

// A Raft snapshot is JSON Lines: the progress record in its envelope, as
// base64, and then an edit for every other key.

func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	txn, _, err := m.freeze()
	return snapshot{txn}, err
}

type snapshot struct{ txn reading }

func (s snapshot) Release() { s.txn.close() }

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	p, err := readProgress(s.txn.Txn)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(sink)
	lines := json.NewEncoder(out)
	if err := lines.Encode(progressFormat().WrapJSON(p)); err != nil {
		return err
	}
	if err := writeKeys(lines, s.txn.Txn, keyProgress); err != nil {
		return err
	}
	return out.Flush()
}

// writeKeys writes an edit for every key below end.
func writeKeys(lines *json.Encoder, txn *badger.Txn, end string) error {
	for pair, err := range kv.Scan(txn, "", "") {
		if err != nil || string(pair.Key) >= end {
			return err
		}
		if err := lines.Encode(Edit{Key: string(pair.Key), Value: pair.Value}); err != nil {
			return err
		}
	}
	return nil
}

func decodeProgress(lines *json.Decoder) (p progress, _ error) {
	var wrapped []byte
	if err := lines.Decode(&wrapped); err != nil {
		return p, fmt.Errorf("reading a Raft snapshot: %w", err)
	}
	return p, progressFormat().UnwrapJSON(wrapped, &p)
}

// Restore replaces the database with a snapshot, unless it is already further on.
func (m *machine) Restore(snapshot io.ReadCloser) error {
	m.readers.Lock()
	defer m.readers.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	lines := json.NewDecoder(snapshot)
	p, err := decodeProgress(lines)
	if err != nil || p.Applied <= m.applied {
		return err
	}
	m.partial = true
	if err := m.db.DropAll(); err != nil {
		return err
	}
	batch := kv.NewBatch(m.db)
	for {
		var edit Edit
		if err := lines.Decode(&edit); err != nil {
			if !errors.Is(err, io.EOF) {
				batch.Fail(err)
			}
			break
		}
		batch.Set(edit.Key, edit.Value)
	}
	batch.Set(keyProgress, progressFormat().WrapJSON(p))
	if err := batch.Commit(); err != nil {
		return fmt.Errorf("restoring a Raft snapshot: %w", err)
	}
	err = m.load(m.db)
	m.partial = err != nil
	return err
}
