package broker

import (
	"context"
	"errors"
	"path/filepath"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/meta"
	"firn/meta/controller"
	"firn/meta/group"
	"firn/meta/ledger"
	"firn/meta/txn"
)

func (b *Broker) startCoordinators() error {
	db, err := ledger.Open(filepath.Join(b.cfg.LogDir, "coordinators"), b.logger)
	if err != nil {
		return err
	}
	b.onStop(db.Close)
	txns := txn.Start(txn.Options{
		Config: b.cfg.Transactions, DB: db, Topic: internalTopic{b, meta.TransactionsTopic}, Log: b.logger,
		NewProducerID: (&txn.ProducerIDs{Meta: b.meta}).Take, WriteMarkers: b.writeMarkers,
	})
	b.txns.Store(txns)
	b.onStop(infallible(txns.Close))
	b.groups = group.Start(group.Options{Config: b.cfg.Groups, DB: db, Topic: internalTopic{b, meta.OffsetsTopic}, Watch: b.meta.Watch, Log: b.logger})
	b.onStop(infallible(b.groups.Close))
	return nil
}

// abortBlocker is how a short disk reaches the transaction coordinator, which starts later.
func (b *Broker) abortBlocker(producer int64) {
	if txns := b.txns.Load(); txns != nil {
		txns.AbortBlocker(producer)
	}
}

// writeMarkers appends all before it waits for any, so that they share a sync.
func (b *Broker) writeMarkers(ctx context.Context, m txn.Marker, partitions []txn.Partition) (left []txn.Partition, failure error) {
	marker := batch.Marker{Producer: batch.Producer(m.Producer), Commit: m.Commit, CoordinatorEpoch: m.CoordinatorEpoch}
	hots, ends := make([]*ingest.Partition, len(partitions)), make([]int64, len(partitions))
	errs := make([]error, len(partitions))
	for i, p := range partitions {
		if hots[i], errs[i] = b.hot(p.Topic, p.Number); errs[i] == nil {
			ends[i], errs[i] = hots[i].AppendMarker(marker, m.Bumped)
		}
	}
	for i, err := range errs {
		if err == nil {
			err = hots[i].AwaitDurable(ctx, ends[i])
		}
		// A partition that is gone, or whose producer has moved on, has nothing to end.
		if err != nil && !errors.Is(err, controller.ErrUnknownTopic) && !errors.Is(err, ingest.ErrProducerEpoch) {
			left, failure = append(left, partitions[i]), err
		}
	}
	return left, failure
}

func (b *Broker) hot(topic string, partition int32) (*ingest.Partition, error) {
	t, err := controller.Find(b.meta.View(), topic)
	if err != nil {
		return nil, err
	}
	log, err := b.logs.Log(t.ID, partition)
	if err != nil {
		return nil, err
	}
	return log.Hot()
}
