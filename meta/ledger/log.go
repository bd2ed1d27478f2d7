// Package ledger keeps the records of the coordinators' topics in Badger. The
// topics are the write-ahead and replication log: a coordinator appends to them,
// every replica applies what is committed, and reads come from Badger. So a
// takeover has nothing to load, and memory does not grow with the number of keys.
//
// Invariants:
//   - Badger holds only committed records, and for each partition the offset up to which it does.
//   - Of two writes to a key the later in the log wins, as under compaction, whichever commits first.
//   - A node that is cut off serves no shard, so that its clients look for another.
//   - Whatever does not match its log is thrown away and read again.
//   - Every error wraps the *kerr.Error that a client is to get.
package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Record sets a key or, with a nil value, removes it.
type Record struct{ Key, Value []byte }

// NoProducer is the producer of a record outside any transaction.
const NoProducer = -1

// Entry is a record or a marker in a log.
type Entry struct {
	Record
	Offset   int64
	Producer int64
	// Marker ends the producer's transaction, and Commit says how.
	Marker, Commit bool
}

// Transaction names a producer's transaction.
type Transaction struct {
	ID       string
	Producer int64
	Epoch    int16
	// Implicit means that a write adds its partition to the transaction (KIP-890).
	Implicit bool
}

// Appender writes records in one batch, and returns the offset after them. After
// an error they are not in the log.
type Appender func(records ...Record) (end int64, err error)

// Status is the extent of a log.
type Status struct {
	Start, HighWatermark, End int64
	// Horizon lies after every tombstone and marker that compaction has removed.
	Horizon int64
}

// Log is the local replica of a partition of an internal topic. An error that
// wraps no *kerr.Error makes the coordinator unavailable.
type Log interface {
	Status() (Status, error)
	// EpochAt returns the leader epoch of an offset. Past the end that is the current one.
	EpochAt(offset int64) int32
	// Read visits some entries, from an offset below the high watermark on, and
	// returns where to go on. An entry's bytes are valid during the visit only.
	Read(ctx context.Context, from int64, visit func(Entry)) (next int64, err error)
	// Await returns once the high watermark has reached an offset.
	Await(ctx context.Context, offset int64) error
	// Append writes as the leader under an epoch, like an Appender.
	Append(epoch int32, records []Record) (end int64, err error)
	// Enlist makes sure that the partition is in a transaction. What it returns
	// writes in that transaction, and fails if it has ended since.
	Enlist(ctx context.Context, epoch int32, in Transaction) (Appender, error)
}

func unavailable(err error) error {
	if _, known := errors.AsType[*kerr.Error](err); known || err == nil {
		return err
	}
	return fmt.Errorf("%w: %w", kerr.CoordinatorNotAvailable, err)
}
