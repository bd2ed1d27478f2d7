package meta

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/dgraph-io/badger/v4"

	"firn/internal/envelope"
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
	return export(w, v, func(lines *json.Encoder) error {
		if snapshot {
			return writeKeys(lines, txn.Txn, prefixLocal)
		}
		return visitOutbox(txn.Txn, v, func(line []byte) error { return lines.Encode(json.RawMessage(line)) })
	})
}

// Export writes the image as a snapshot.
func (m *Image) Export(w io.Writer) error {
	_, err := export(w, m.View, m.writeEdits)
	return err
}

func (m *Image) writeEdits(lines *json.Encoder) error {
	for e := range m.Edits() {
		if err := lines.Encode(e); err != nil {
			return err
		}
	}
	return nil
}

func export(w io.Writer, v *View, edits func(*json.Encoder) error) (ExportHeader, error) {
	header := ExportHeader{exportMagic, exportVersion, v.Cluster.ID, v.Cluster.Generation, v.Position, v.Published.Index}
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	lines := json.NewEncoder(zipped)
	err := lines.Encode(header)
	if err == nil {
		err = edits(lines)
	}
	if err != nil {
		return header, err
	}
	return header, zipped.Close()
}

// visitOutbox begins after what is published, since Badger would step over each key that was deleted.
func visitOutbox(txn *badger.Txn, v *View, visit func(line []byte) error) error {
	for pair, err := range kv.Scan(txn, prefixOutbox, outboxPrefix(Position{Index: v.Published.Index + 1})) {
		if err == nil {
			err = visit(pair.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Pin returns the view, and the edits that lead to it from its last publication.
func (s *Store) Pin() (v *View, unpublished Change, _ error) {
	txn, v, err := s.machine.freeze()
	if err != nil {
		return nil, nil, err
	}
	defer txn.close()
	err = visitOutbox(txn.Txn, v, func(line []byte) error {
		unpublished = append(unpublished, Edit{})
		return json.Unmarshal(line, &unpublished[len(unpublished)-1])
	})
	return v, unpublished, err
}

// ReadExport decodes what Export wrote.
func ReadExport(r io.Reader) (header ExportHeader, edits Change, _ error) {
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return header, nil, err
	}
	lines := json.NewDecoder(unzipped)
	if err := lines.Decode(&header); err != nil {
		return header, nil, err
	}
	if header.Format != exportMagic {
		return header, nil, errors.New("it is not Firn's metadata")
	}
	// The version counts only once the checksum has passed.
	if edits, err = readEdits(lines); header.Version > exportVersion && !errors.Is(err, gzip.ErrChecksum) {
		err = fmt.Errorf("format version %d: %w", header.Version, envelope.ErrTooNew)
	}
	return header, edits, err
}

func readEdits(lines *json.Decoder) (edits Change, _ error) {
	for {
		var e Edit
		if err := lines.Decode(&e); errors.Is(err, io.EOF) {
			return edits, nil
		} else if err != nil {
			return nil, err
		}
		edits = append(edits, e)
	}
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
