package meta

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"io"

	"github.com/dgraph-io/badger/v4"

	"firn/meta/internal/kv"
)

const (
	exportMagic   = "firn-metadata"
	exportVersion = 1
)

// Publication is how far the metadata in the bucket reaches.
type Publication struct {
	Position
	// Snapshot is the index of the last snapshot, and Deltas the number published since.
	Snapshot uint64 `json:"snapshot"`
	Deltas   int    `json:"deltas"`
}

// ExportHeader is the first line of a snapshot or delta in the bucket.
type ExportHeader struct {
	Format     string `json:"format"`
	Version    int    `json:"version"`
	Cluster    string `json:"cluster_id"`
	Generation int64  `json:"generation"`
	Position
	// Previous is the index of the publication before. A delta's edits lead on from there.
	Previous uint64 `json:"previous"`
}

// Export writes the metadata as gzipped JSON Lines, a header and then edits: a
// snapshot of every key, or a delta of the edits since the last publication.
func (s *Store) Export(w io.Writer, snapshot bool) (ExportHeader, error) {
	txn, v, err := s.machine.freeze()
	if err != nil {
		return ExportHeader{}, err
	}
	defer txn.close()
	header := ExportHeader{exportMagic, exportVersion, v.Cluster.ID, v.Cluster.Generation, v.Position, v.Published.Index}
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	lines := json.NewEncoder(zipped)
	if err = lines.Encode(header); err == nil && snapshot {
		err = writeKeys(lines, txn.Txn, prefixLocal)
	} else if err == nil {
		err = writeOutbox(lines, txn.Txn)
	}
	if err != nil {
		return header, err
	}
	return header, zipped.Close()
}

func writeOutbox(lines *json.Encoder, txn *badger.Txn) error {
	for pair, err := range kv.Scan(txn, prefixOutbox, "") {
		if err == nil {
			err = lines.Encode(json.RawMessage(pair.Value))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Unpublished reports whether this store holds a change at a position that it
// has not marked as published.
func (s *Store) Unpublished(at Position) (bool, error) {
	txn, err := s.machine.read()
	if err != nil {
		return false, err
	}
	defer txn.close()
	for _, err := range kv.Scan(txn.Txn, outboxPrefix(at), "") {
		return true, err
	}
	return false, nil
}

// MarkPublished records that an export is in the bucket. Only the controller may.
func (s *Store) MarkPublished(ctx context.Context, p Publication) error {
	_, err := s.commit(ctx, proposal{Command: &command{Published: &p}})
	return unavailable(err)
}
