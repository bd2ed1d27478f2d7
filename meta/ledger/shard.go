package ledger

import (
	"context"
	"fmt"
	"iter"
	"math"
	"strings"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/twmb/franz-go/pkg/kerr"

	"firn/meta/internal/kv"
)

const (
	// commitTimeout bounds the wait for a write to be committed, or for a read.
	commitTimeout = 5 * time.Second
	// A record that Badger cannot hold would stop its partition for good.
	maxKeyBytes, maxValueBytes = 60_000, 8 << 20
)

// Shard is a partition for as long as this node leads it under one epoch.
type Shard struct {
	Partition, Epoch int32
	// Context ends with the leadership.
	Context context.Context

	replica *replica
	catchUp func(context.Context) error
	// uncounted are the shares that begin with the stored keys.
	uncounted []*Share
}

// Append is an Appender. The records are safe once Await has returned for their end.
func (s *Shard) Append(records ...Record) (end int64, err error) {
	return s.checked(records, func(records ...Record) (int64, error) { return s.replica.log.Append(s.Epoch, records) })
}

// Enlist returns an Appender whose records take effect if a transaction commits.
// It may ask the transaction's coordinator, so hold no lock across it.
func (s *Shard) Enlist(ctx context.Context, in Transaction) (Appender, error) {
	write, err := s.replica.log.Enlist(ctx, s.Epoch, in)
	if err != nil {
		return nil, unavailable(err)
	}
	return func(records ...Record) (int64, error) { return s.checked(records, write) }, nil
}

func (s *Shard) checked(records []Record, write Appender) (end int64, err error) {
	for _, r := range records {
		if len(r.Key) > maxKeyBytes || len(r.Value) > maxValueBytes {
			return 0, fmt.Errorf("%w: a key may have %d bytes and a value %d", kerr.MessageTooLarge, maxKeyBytes, maxValueBytes)
		}
	}
	if s.Context.Err() != nil {
		return 0, kerr.NotCoordinator
	}
	if len(records) > 0 {
		end, err = write(records...)
	}
	return end, unavailable(err)
}

// Await returns once all before an offset is committed. After an error it may still be.
func (s *Shard) Await(ctx context.Context, end int64) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	defer context.AfterFunc(s.Context, cancel)() // a deposed leader's records may never be committed
	err := s.replica.log.Await(ctx, end)
	// Under a later leader the offset may belong to other records.
	if s.Context.Err() != nil || err == nil && s.replica.log.EpochAt(math.MaxInt64) != s.Epoch {
		return kerr.NotCoordinator
	}
	return unavailable(err)
}

// Confirm fails if another node had taken the shard over before the call. A write proves
// the same by being committed; this is for an answer without one that would harm if it were stale.
func (s *Shard) Confirm(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	err := s.catchUp(ctx)
	if s.Context.Err() != nil {
		return kerr.NotCoordinator
	}
	return unavailable(err)
}

// Read calls use with a snapshot that has all that was appended before the call.
// It waits for those records to be committed, and may then write to Badger, so
// keep in memory what is read often.
func (s *Shard) Read(ctx context.Context, use func(*Snapshot) error) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	r := s.replica
	status, err := r.log.Status()
	if err == nil {
		err = s.Await(ctx, status.End)
	}
	if err != nil {
		return unavailable(err)
	}
	snapshot := Snapshot{prefix: r.prefix + kindRecord, staged: map[string]bool{}}
	err = r.current(ctx, func() {
		snapshot.txn = r.db.badger.NewTransaction(false)
		for _, writes := range r.staged {
			for key := range writes {
				snapshot.staged[key] = true
			}
		}
	})
	if err != nil {
		return unavailable(err)
	}
	defer snapshot.txn.Discard()
	return unavailable(use(&snapshot))
}

// Snapshot is a shard's records at one moment. It is valid during Read only.
type Snapshot struct {
	txn    *badger.Txn
	prefix string
	staged map[string]bool
}

// Get returns a key's value, or nil.
func (s *Snapshot) Get(key []byte) ([]byte, error) { return kv.Get(s.txn, s.prefix+string(key)) }

// Scan yields the records whose keys have a prefix, in the order of their keys.
// A record's bytes are valid until the iteration moves on.
func (s *Snapshot) Scan(prefix []byte) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for pair, err := range kv.Scan(s.txn, s.prefix+string(prefix), "") {
			if !yield(Record{pair.Key[len(s.prefix):], pair.Value}, err) {
				return
			}
		}
	}
}

// IsStaged reports whether a transaction that has not ended has written to a key.
// A later write outside any transaction, even a removal, cancels such a write.
func (s *Snapshot) IsStaged(key []byte) bool { return s.staged[string(key)] }

// Staged yields the keys with a prefix for which IsStaged holds, in no order.
func (s *Snapshot) Staged(prefix []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for key := range s.staged {
			if strings.HasPrefix(key, string(prefix)) && !yield([]byte(key)) {
				return
			}
		}
	}
}
