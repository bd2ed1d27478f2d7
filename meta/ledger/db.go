package ledger

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/dgraph-io/badger/v4"

	"firn/internal/envelope"
	"firn/internal/vfs"
	"firn/meta/internal/kv"
)

// keyFormat is written first of all, so a database that has lost its oldest tables has lost it too.
const keyFormat = "format"

func format() envelope.Format { return envelope.Format{Magic: "FIRNLDGR", Version: 1} }

// DB is the database that the ledgers of one node share.
type DB struct {
	dir    string
	badger *badger.DB
	logger *slog.Logger
}

// Open opens the database in dir, or starts an empty one if it is missing or damaged.
func Open(dir string, logger *slog.Logger) (*DB, error) {
	if err := vfs.MkdirAll(vfs.OS{}, dir); err != nil {
		return nil, err
	}
	// Writes are synced so that a power cut cannot leave a hole before the stored offsets.
	db, err := kv.Open(dir, true, logger, checkFormat)
	if err != nil {
		return nil, err
	}
	return &DB{dir, db, logger}, nil
}

func checkFormat(db *badger.DB) error {
	return db.Update(func(txn *badger.Txn) error {
		stored, err := kv.Get(txn, keyFormat)
		if err != nil {
			return err
		}
		if stored != nil {
			_, err = format().Unwrap(stored)
			return err
		}
		for range kv.Scan(txn, "", "") {
			return fmt.Errorf("%w: its first key is missing", envelope.ErrDamaged)
		}
		return txn.Set([]byte(keyFormat), format().Wrap(nil))
	})
}

// tidy frees the space of overwritten values that were too large for the tables.
func (db *DB) tidy() {
	const garbageShare = 0.5
	if err := db.badger.RunValueLogGC(garbageShare); err != nil && !errors.Is(err, badger.ErrNoRewrite) && !errors.Is(err, badger.ErrRejected) {
		db.logger.Warn("cannot free space in a database", "folder", db.dir, "err", err)
	}
}

// Close follows the Close of every ledger, and the end of every call to one.
func (db *DB) Close() error { return db.badger.Close() }
