package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/meta"
	"firn/meta/ledger"
	"firn/meta/txn"
	"firn/tiering"
)

// internalTopic is a coordinator's topic as its ledger sees it.
type internalTopic struct {
	*Broker
	name string
}

func (t internalTopic) Name() string { return t.name }

func (t internalTopic) Isolated() bool { return t.logs.Isolated() }

func (t internalTopic) CatchUp(ctx context.Context) error { return t.meta.CatchUp(ctx) }

func (t internalTopic) Watch() (id uuid.UUID, placements []ledger.Placement, outdated <-chan struct{}) {
	v, outdated := t.meta.Watch()
	topic := v.Topic(t.name)
	if topic == nil {
		return id, nil, outdated
	}
	t.logs.Sync()
	placements = make([]ledger.Placement, len(topic.Partitions))
	for i, p := range topic.Partitions {
		if placements[i].Epoch = ledger.NotLeading; p.Leader == t.cfg.NodeID {
			placements[i].Epoch = p.LeaderEpoch
		}
		if slices.Contains(p.Replicas, t.cfg.NodeID) {
			placements[i].Log = internalLog{t, topic.ID, int32(i)}
		}
	}
	return topic.ID, placements, outdated
}

// internalLog is a partition of such a topic.
type internalLog struct {
	internalTopic
	id        uuid.UUID
	partition int32
}

func (l internalLog) open() (*tiering.Log, *ingest.Partition, error) {
	log, err := l.logs.Log(l.id, l.partition)
	if err != nil {
		return nil, nil, err
	}
	hot, err := log.Hot()
	return log, hot, err
}

func (l internalLog) Status() (ledger.Status, error) {
	log, hot, err := l.open()
	if err != nil {
		return ledger.Status{}, err
	}
	p, err := log.State()
	return ledger.Status{Start: p.Start, Horizon: p.Horizon, HighWatermark: hot.HighWatermark(), End: hot.End()}, err
}

func (l internalLog) EpochAt(offset int64) int32 {
	_, hot, err := l.open()
	if err != nil {
		return -1
	}
	return hot.Epochs().At(offset)
}

func (l internalLog) Await(ctx context.Context, offset int64) error {
	_, hot, err := l.open()
	if err != nil {
		return err
	}
	return hot.Await(ctx, offset)
}

func (l internalLog) Read(ctx context.Context, from int64, visit func(ledger.Entry)) (int64, error) {
	log, _, err := l.open()
	if err != nil {
		return from, err
	}
	return log.Scan(ctx, from, func(b batch.Batch) error {
		entry := ledger.Entry{Offset: b.BaseOffset(), Producer: ledger.NoProducer}
		if b.Transactional() {
			entry.Producer = b.ProducerID()
		}
		if b.Control() {
			if m, ok := b.Marker(); ok {
				entry.Marker, entry.Commit = true, m.Commit
				visit(entry)
			}
			return nil
		}
		return l.logs.Decoder().Records(b, func(r *batch.Record) bool {
			if entry.Offset, entry.Key, entry.Value = r.Offset, r.Key, r.Value; r.Offset >= from {
				visit(entry)
			}
			return true
		})
	})
}

func (l internalLog) Append(epoch int32, records []ledger.Record) (int64, error) {
	return l.append(epoch, nil, ingest.Guard{}, records)
}

func (l internalLog) Enlist(ctx context.Context, epoch int32, in ledger.Transaction) (ledger.Appender, error) {
	_, hot, err := l.open()
	if err != nil {
		return nil, err
	}
	by := batch.Producer{ID: in.Producer, Epoch: in.Epoch}
	guard := hot.Guard(by)
	if !guard.Open {
		partition := txn.Partition{Topic: l.name, Number: l.partition}
		if err := l.enlist(ctx, in.ID, txn.Producer(by), []txn.Partition{partition}, in.Implicit)[partition]; err != nil {
			return nil, err
		}
		if hot.Voided(by, guard) {
			return l.Enlist(ctx, epoch, in)
		}
	}
	return func(records ...ledger.Record) (int64, error) { return l.append(epoch, &by, guard, records) }, nil
}

func (l internalLog) append(epoch int32, by *batch.Producer, guard ingest.Guard, records []ledger.Record) (end int64, err error) {
	_, hot, err := l.open()
	if err != nil {
		return 0, err
	}
	b := batch.Build(time.Now().UnixMilli(), by, func(yield func(key, value []byte) bool) {
		for _, r := range records {
			if !yield(r.Key, r.Value) {
				return
			}
		}
	})
	if l.name == meta.TransactionsTopic {
		defer l.logs.TransactionLog.Pass()()
	}
	end, err = hot.AppendOwn(b, guard, epoch)
	for cause, code := range codesOfAppend {
		if errors.Is(err, cause) {
			return 0, fmt.Errorf("%w: %w", code, err)
		}
	}
	return end, err
}

// codesOfAppend are the failures that do not just make a coordinator unavailable.
var codesOfAppend = map[error]*kerr.Error{
	ingest.ErrNotLeader:     kerr.NotCoordinator,
	ingest.ErrProducerEpoch: kerr.InvalidProducerEpoch,
	ingest.ErrNoTransaction: kerr.InvalidTxnState,
	batch.ErrTooLarge:       kerr.MessageTooLarge,
}
