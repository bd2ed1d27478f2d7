// Package kv opens Badger the way that Firn uses it: small, checksummed, and
// holding only what can be rebuilt from a log.
package kv

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"firn/internal/envelope"
)

const (
	memTableBytes   = 8 << 20
	blockCacheBytes = 8 << 20
	indexCacheBytes = 8 << 20
)

// Open opens the database in dir and passes it to load. If either finds it
// damaged, Open starts over with an empty one, for the caller to fill from its log.
func Open(dir string, syncWrites bool, logger *slog.Logger, load func(*badger.DB) error) (*badger.DB, error) {
	opts := badger.DefaultOptions(dir).
		WithLogger(badgerLogger{logger}).WithMetricsEnabled(false).
		WithSyncWrites(syncWrites).WithDetectConflicts(false).
		WithChecksumVerificationMode(options.OnBlockRead).WithVerifyValueChecksum(true).
		WithMemTableSize(memTableBytes).WithNumMemtables(2).WithNumLevelZeroTables(2).WithNumCompactors(2).
		WithBlockCacheSize(blockCacheBytes).WithIndexCacheSize(indexCacheBytes).
		WithValueLogFileSize(16 << 20)
	open := func() (*badger.DB, error) {
		if err := checkTables(dir); err != nil {
			return nil, err
		}
		var db *badger.DB
		if err := catch(func() (err error) { db, err = badger.Open(opts); return err }); err != nil {
			return nil, err // db may be set, but is half built and must not be closed
		}
		// Badger could verify the tables as it opens them, but would panic out of our reach.
		err := catch(db.VerifyChecksum)
		if err == nil {
			err = load(db)
		}
		if err != nil {
			return nil, errors.Join(err, db.Close())
		}
		return db, nil
	}
	if inUse(dir) {
		return nil, fmt.Errorf("%s is in use by another process", dir)
	}
	db, err := open()
	if err != nil && !errors.Is(err, envelope.ErrTooNew) {
		logger.Warn("rebuilding a database from its log", "folder", dir, "err", firstLine(err.Error()))
		if err = os.RemoveAll(dir); err == nil {
			db, err = open()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", dir, err)
	}
	return db, nil
}

// Pair is a key and its value. Both are valid until the iteration moves on.
type Pair struct{ Key, Value []byte }

// Scan yields the pairs whose keys have a prefix, in order, starting at from.
func Scan(txn *badger.Txn, prefix, from string) iter.Seq2[Pair, error] {
	return func(yield func(Pair, error) bool) {
		it := txn.NewIterator(badger.IteratorOptions{Prefix: []byte(prefix)})
		defer it.Close()
		var value []byte
		for it.Seek([]byte(max(prefix, from))); it.Valid(); it.Next() {
			var err error
			value, err = it.Item().ValueCopy(value)
			if !yield(Pair{it.Item().Key(), value}, err) || err != nil {
				return
			}
		}
	}
}

// Get returns a key's value, or nil if it has none.
func Get(txn *badger.Txn, key string) ([]byte, error) {
	item, err := txn.Get([]byte(key))
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return item.ValueCopy(nil)
}

// Batch writes in order, in one transaction if that fits and else in several.
// A crash can then leave a prefix of the writes, so the last write should be
// the one that marks them done. The first error stays until Commit.
type Batch struct {
	db  *badger.DB
	txn *badger.Txn
	err error
}

// NewBatch starts a Batch, which must end with Commit.
func NewBatch(db *badger.DB) *Batch { return &Batch{db: db, txn: db.NewTransaction(true)} }

// Set writes a key. The batch keeps value.
func (b *Batch) Set(key string, value []byte) {
	b.do(func() error { return b.txn.Set([]byte(key), value) })
}

// Delete removes a key.
func (b *Batch) Delete(key string) {
	b.do(func() error { return b.txn.Delete([]byte(key)) })
}

// DeleteRange removes the stored keys that have a prefix and, unless last is
// empty, are no greater than last.
func (b *Batch) DeleteRange(prefix, last string) {
	txn := b.db.NewTransaction(false)
	defer txn.Discard()
	for pair, err := range Scan(txn, prefix, "") {
		if b.Fail(err); b.err != nil || last != "" && bytes.Compare(pair.Key, []byte(last)) > 0 {
			return
		}
		b.Delete(string(pair.Key))
	}
}

// Fail makes the batch fail with err, if err is not nil.
func (b *Batch) Fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

func (b *Batch) do(write func() error) {
	if b.err != nil {
		return
	}
	if b.err = write(); errors.Is(b.err, badger.ErrTxnTooBig) {
		if b.err = b.txn.Commit(); b.err == nil {
			b.txn = b.db.NewTransaction(true)
			b.err = write()
		}
	}
}

// Commit ends the batch.
func (b *Batch) Commit() error {
	defer b.txn.Discard()
	if b.err != nil {
		return b.err
	}
	return b.txn.Commit()
}

type badgerLogger struct{ *slog.Logger }

func (l badgerLogger) Errorf(format string, args ...any) {
	l.Error("badger: " + firstLine(fmt.Sprintf(format, args...)))
}

func (l badgerLogger) Warningf(format string, args ...any) {
	l.Warn("badger: " + firstLine(fmt.Sprintf(format, args...)))
}
func (badgerLogger) Infof(string, ...any)  {}
func (badgerLogger) Debugf(string, ...any) {}

// firstLine drops the stack trace that Badger adds to some messages.
func firstLine(s string) string {
	line, _, _ := strings.Cut(s, "\n")
	return line
}
