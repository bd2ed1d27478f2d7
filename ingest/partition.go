package ingest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"firn/ingest/batch"
	"firn/ingest/segment"
	"firn/internal/config"
)

// Why a partition refuses work.
var (
	ErrNotLeader = errors.New("this broker does not lead the partition")
	ErrNoRoom    = errors.New("the broker's disk is full; records are refused until uploads or retention make room")
	ErrStorage   = errors.New("local storage failed")
)

// ID names a partition for the life of its topic.
type ID struct {
	Topic     uuid.UUID `json:"topic_id"`
	Partition int32     `json:"partition"`
}

// Partition is the local replica of one partition.
type Partition struct {
	id      ID
	nonce   uint64 // its folder's
	store   *Store
	log     *segment.Log
	logger  *slog.Logger
	failing sync.Once
	damage  atomic.Pointer[Damage]

	// writeMu orders appends. It is held across a roll, so readers do not take it.
	writeMu sync.Mutex
	state   state

	// The role and the settings change only under both locks.
	mu      sync.Mutex
	leading bool
	mirrors bool  // it leads a replay node's copy
	epoch   int32 // of the leader, whether that is this replica or another
	config  config.Topic
	epochs  Epochs // the log's, and then this leader's
	progress
	unsettled []unsettled // by first offset
	watchers  map[chan<- struct{}]struct{}
	listeners map[any]func()

	// Only a leader has these.
	followers  map[int32]*follower
	quorum     int
	epochStart int64

	// durable is the end of the synced prefix. Only journal rounds use it.
	durable place
	// unsavedSince is when upkeep first saw data that no checkpoint covers.
	unsavedSince time.Time
}

// Receipt says where a batch went.
type Receipt struct {
	Base, End int64
	// AppendTime is the broker's timestamp for the records, or batch.NoTime.
	AppendTime int64
}

// Append checks a produced batch and writes it to the log, changing its header in
// place. The batch is safe once Await has returned for the receipt's End. A
// retried batch gets the receipt of the original.
func (p *Partition) Append(b batch.Batch) (Receipt, error) { return p.AppendGuarded(b, Guard{}) }

// AppendGuarded is Append for a batch that may be part of a transaction.
func (p *Partition) AppendGuarded(b batch.Batch, guard Guard) (Receipt, error) {
	now := time.Now().UnixMilli()
	p.mu.Lock()
	leading, cfg := p.leading, p.config
	p.mu.Unlock()
	if !leading {
		return Receipt{}, ErrNotLeader
	}
	rules := batch.Rules{
		MaxBytes: cfg.MaxMessageBytes, Keyed: cfg.Compact,
		LogAppendTime: cfg.LogAppendTime, MaxBefore: cfg.TimestampBeforeMaxMs, MaxAfter: cfg.TimestampAfterMaxMs,
	}
	if err := p.store.decoder.Admit(b, rules, now); err != nil {
		return Receipt{}, err
	}
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	return p.appendLocked(b, guard, now, ordinary)
}

// AppendOwn is AppendGuarded for a batch that a coordinator built while it led
// under epoch. The batch may use the disk's reserve, and is always synced.
func (p *Partition) AppendOwn(b batch.Batch, guard Guard, epoch int32) (end int64, err error) {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	if !p.leading || p.epoch != epoch {
		return 0, ErrNotLeader
	}
	guard.Refusal = cmp.Or(guard.Refusal, p.CanCommit())
	if b.Size() > p.config.MaxMessageBytes {
		return 0, fmt.Errorf("%w: it has %d bytes and max.message.bytes is %d", batch.ErrTooLarge, b.Size(), p.config.MaxMessageBytes)
	}
	receipt, err := p.appendLocked(b, guard, b.MaxTime(), essential)
	return receipt.End, err
}

func (p *Partition) appendLocked(b batch.Batch, guard Guard, now int64, kind priority) (Receipt, error) {
	if err := p.Err(); err != nil {
		return Receipt{}, err
	}
	if past, err := p.state.Producers.check(b); err != nil {
		return Receipt{}, err
	} else if past != nil {
		return Receipt{past.Offset, past.Offset + int64(past.LastDelta) + 1, past.AppendTime}, nil
	}
	if err := p.state.roomFor(b, now); err != nil {
		return Receipt{}, err
	}
	err := guard.admit(b, p.state.Producers[b.ProducerID()])
	if err == nil {
		err = p.write(b, now, kind)
	}
	if err != nil {
		p.state.Producers.expect(b, now)
		return Receipt{}, err
	}
	return Receipt{b.BaseOffset(), b.EndOffset(), appendTime(b)}, nil
}

func appendTime(b batch.Batch) int64 {
	if b.LogAppendTime() {
		return b.MaxTime()
	}
	return batch.NoTime
}

// priority tells the records of producers from those that the cluster needs in order to go on.
type priority bool

const ordinary, essential priority = false, true

// write runs under writeMu, which also keeps the role and settings still.
func (p *Partition) write(b batch.Batch, now int64, kind priority) error {
	if !p.leading || p.mirrors || p.store.isolated.Load() {
		return ErrNotLeader
	}
	b.Place(p.End(), p.epoch)
	return p.put(b, now, kind)
}

// put adds a batch that has its place to the log, under writeMu.
func (p *Partition) put(b batch.Batch, now int64, kind priority) error {
	if !p.store.takeRoom(b.Size(), kind) {
		return ErrNoRoom
	}
	active := p.log.Active()
	undo := func() {}
	if b.Transactional() {
		undo = p.track(b)
	}
	if err := p.log.Append(b, p.config.SegmentBytes, now); err != nil {
		undo()
		return p.storageError(err)
	}
	// A lost marker would leave its transaction open for ever, whatever the topic's settings.
	mustSync := p.config.SyncBeforeAck || kind == essential
	if p.appended(b.EndOffset(), mustSync); mustSync {
		p.store.journal.Request((*journalSource)(p))
	}
	if p.log.Active() != active {
		signal(p.store.sealed)
	} else if p.log.Unsaved() >= checkpointBytes {
		signal(p.store.upkeepDue)
	}
	return nil
}

// Roll seals the active segment unless it is empty.
func (p *Partition) Roll() error {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	return p.storageError(p.log.Roll())
}

// State returns what the partition has derived from its records, for Store.Recreate.
func (p *Partition) State() json.RawMessage {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	return p.state.Save()
}

// Config returns the topic's settings.
func (p *Partition) Config() config.Topic {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.config
}

// Epochs returns the history of leaders, the current one included.
func (p *Partition) Epochs() Epochs {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.epochs
}

// End is the offset that the next record will get.
func (p *Partition) End() int64 { return p.log.Active().Info().End }

// Segments returns the local segments, oldest first. The last is the active one.
func (p *Partition) Segments() []*segment.Segment { return p.log.Segments() }

// Find opens the local segment that holds offset. The error is
// segment.ErrNotLocal if that segment has left the disk.
func (p *Partition) Find(offset int64) (*segment.View, error) {
	view, err := p.log.Find(offset)
	if errors.Is(err, segment.ErrNotLocal) {
		return nil, err
	} else if err != nil {
		p.blameMissing(offset, err)
	}
	return view, p.storageError(err)
}

// DropBefore removes the sealed segments that end at or before offset.
func (p *Partition) DropBefore(offset int64) error { return p.storageError(p.log.DropBefore(offset)) }

// Replace swaps sealed segments for a compacted file, as segment.Log.Replace does.
func (p *Partition) Replace(path string, base, cleaned, end int64) error {
	return p.storageError(p.log.Replace(path, base, cleaned, end))
}

// Folder tells this copy of the partition from any other, earlier or elsewhere.
func (p *Partition) Folder() uint64 { return p.nonce }

// Err returns the reason why the partition is out of service, or nil.
func (p *Partition) Err() error { return p.storageError(p.log.Err()) }

// storageError names the kind of an error from the log. If the log is out of
// service, it also tells the operator and those who wait, once.
func (p *Partition) storageError(err error) error {
	if err == nil {
		return nil
	}
	if failure := p.log.Err(); failure != nil {
		p.failing.Do(func() {
			if !errors.Is(failure, segment.ErrClosed) {
				p.logger.Error("the partition is out of service; check the disk, and restart the broker unless it is mended", "err", failure)
			}
			p.mu.Lock()
			defer p.mu.Unlock()
			p.notifyLocked()
		})
	}
	if errors.Is(err, segment.ErrClosed) {
		return ErrNotLeader
	}
	return fmt.Errorf("%w: %w", ErrStorage, err)
}

func (p *Partition) fail(err error) {
	p.log.Fail(err)
	_ = p.storageError(err)
}

func (p *Partition) close() {
	p.fail(segment.ErrClosed)
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	p.log.Close()
}
