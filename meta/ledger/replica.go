package ledger

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/google/uuid"
	"golang.org/x/time/rate"

	"firn/internal/clock"
	"firn/meta/internal/kv"
)

const (
	// applyPause lets records gather, so that many share one write to Badger. Reads do not wait for it.
	applyPause = 500 * time.Millisecond

	// The kinds of key below a partition's prefix.
	kindProgress = "p"
	kindRecord   = "r" // + the record's key
	kindStaged   = "s" // + producer id + the record's key
)

// progress is how much of its log a partition's keys reflect.
type progress struct {
	Topic   uuid.UUID `json:"topic_id"`
	Applied int64     `json:"applied"`
	// Epoch is the leader epoch of the last applied offset.
	Epoch int32 `json:"epoch"`
	// Horizon is the log's horizon when the reading began.
	Horizon int64 `json:"horizon"`
}

// staged is a record of a transaction that has not ended.
type staged struct {
	offset int64
	value  []byte
}

// replica applies one partition's log to Badger.
type replica struct {
	db     *DB
	log    Log
	topic  uuid.UUID
	name   string
	prefix string

	// turn is held to use the rest. A waiter can give up, as a rebuild may take long.
	turn     chan struct{}
	progress progress
	staged   map[int64]map[string]staged // by producer and key; nil until it has been loaded
}

// follow applies records as they are committed.
func (r *replica) follow(ctx context.Context) {
	warnings := rate.Sometimes{Interval: time.Minute}
	for ctx.Err() == nil {
		var applied int64
		if err := r.current(ctx, func() { applied = r.progress.Applied }); err == nil {
			_ = r.log.Await(ctx, applied+1) // if it matters, the next round meets it too
		} else if ctx.Err() == nil {
			warnings.Do(func() {
				r.db.logger.Warn("cannot apply a coordinator's log; trying again", "partition", r.name, "err", err)
			})
		}
		clock.Sleep(ctx, applyPause)
	}
}

// current calls use while Badger holds all that was committed before the call.
func (r *replica) current(ctx context.Context, use func()) error {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := r.catchUp(ctx); err != nil {
		r.staged = nil // memory may be ahead of Badger
		return err
	}
	use()
	return nil
}

func (r *replica) catchUp(ctx context.Context) error {
	if r.staged == nil {
		if err := r.load(); err != nil {
			return err
		}
	}
	for target := int64(-1); ; {
		// This follows every read too, since compaction may have overtaken it.
		status, err := r.log.Status()
		if err != nil {
			return err
		}
		if target < 0 {
			target = status.HighWatermark
		}
		switch reason := r.mismatch(status); {
		case reason != "":
			err = r.startOver(status, reason)
		case r.progress.Applied >= target:
			return nil
		default:
			err = r.applySome(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// mismatch returns the reason why what has been applied cannot be built on, or nothing.
func (r *replica) mismatch(s Status) string {
	switch p := r.progress; {
	case p.Topic != r.topic:
		return "the database does not have it"
	case p.Applied > s.End || p.Applied > s.Start && p.Epoch != r.log.EpochAt(p.Applied-1):
		return "the log has lost records that were applied"
	case p.Applied < s.Start || p.Applied < s.Horizon && p.Horizon != s.Horizon:
		return "records that were never applied have been removed"
	}
	return ""
}

func (r *replica) startOver(s Status, reason string) error {
	if s.End > 0 {
		r.db.logger.Info("rebuilding from a coordinator's log, because "+reason, "partition", r.name)
	}
	return r.write(func(batch *kv.Batch) {
		batch.DeleteRange(r.prefix, "") // the progress goes first
		r.progress, r.staged = progress{Topic: r.topic, Applied: s.Start, Horizon: s.Horizon}, map[int64]map[string]staged{}
	})
}

func (r *replica) applySome(ctx context.Context) error {
	return r.write(func(batch *kv.Batch) {
		next, err := r.log.Read(ctx, r.progress.Applied, func(e Entry) { r.apply(batch, e) })
		batch.Fail(err)
		r.progress.Applied, r.progress.Epoch = next, r.log.EpochAt(next-1)
	})
}

// write stores the progress after the edits. A crash may leave only some of
// them, and applying the same entries again then gives the same result.
func (r *replica) write(edit func(*kv.Batch)) error {
	if err := kv.CheckRoom(r.db.dir); err != nil {
		return err
	}
	batch := kv.NewBatch(r.db.badger)
	edit(batch)
	saved, err := json.Marshal(r.progress)
	batch.Fail(err)
	batch.Set(r.prefix+kindProgress, saved)
	return batch.Commit()
}

func (r *replica) apply(batch *kv.Batch, e Entry) {
	key := string(e.Key)
	switch {
	case e.Marker:
		for key, s := range maps.Clone(r.staged[e.Producer]) {
			if e.Commit {
				r.settle(batch, key, s)
			} else {
				r.unstage(batch, e.Producer, key)
			}
		}
	case e.Producer == NoProducer:
		r.settle(batch, key, staged{e.Offset, bytes.Clone(e.Value)})
	default:
		r.stage(e.Producer, key, staged{e.Offset, bytes.Clone(e.Value)})
		batch.Set(r.stagedKey(e.Producer, key), append(binary.BigEndian.AppendUint64(nil, uint64(e.Offset)), e.Value...))
	}
}

// settle gives a key its value, and drops the staged writes that it outdates.
// No record has an empty value, so that stands for none.
func (r *replica) settle(batch *kv.Batch, key string, s staged) {
	if len(s.value) == 0 {
		batch.Delete(r.prefix + kindRecord + key)
	} else {
		batch.Set(r.prefix+kindRecord+key, s.value)
	}
	for producer, writes := range r.staged {
		if other, ok := writes[key]; ok && other.offset <= s.offset {
			r.unstage(batch, producer, key)
		}
	}
}

func (r *replica) stage(producer int64, key string, s staged) {
	if r.staged[producer] == nil {
		r.staged[producer] = map[string]staged{}
	}
	r.staged[producer][key] = s
}

func (r *replica) unstage(batch *kv.Batch, producer int64, key string) {
	batch.Delete(r.stagedKey(producer, key))
	if delete(r.staged[producer], key); len(r.staged[producer]) == 0 {
		delete(r.staged, producer)
	}
}

func (r *replica) stagedKey(producer int64, key string) string {
	return string(binary.BigEndian.AppendUint64([]byte(r.prefix+kindStaged), uint64(producer))) + key
}

func (r *replica) load() error {
	txn := r.db.badger.NewTransaction(false)
	defer txn.Discard()
	r.progress, r.staged = progress{}, map[int64]map[string]staged{}
	saved, err := kv.Get(txn, r.prefix+kindProgress)
	if err != nil || saved == nil {
		return err
	}
	if err := json.Unmarshal(saved, &r.progress); err != nil {
		return fmt.Errorf("the progress of %s: %w", r.name, err)
	}
	for pair, scanErr := range kv.Scan(txn, r.prefix+kindStaged, "") {
		if err = errors.Join(err, scanErr); err != nil {
			break
		}
		key := pair.Key[len(r.prefix+kindStaged):]
		// One from a write that a crash cut short must not meet an earlier marker.
		if offset := int64(binary.BigEndian.Uint64(pair.Value)); offset < r.progress.Applied {
			r.stage(int64(binary.BigEndian.Uint64(key)), string(key[8:]), staged{offset, bytes.Clone(pair.Value[8:])})
		}
	}
	return err
}
