package broker

import (
	"context"
	"path/filepath"
	"sync"

	"firn/meta"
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
	callMarkers.Handle(b.peers, b.writeMarkers)
	b.txns = txn.Start(txn.Options{
		Config: b.cfg.Transactions, MaxIDs: b.cfg.Limits.TransactionalIDs,
		DB: db, Topic: internalTopic{b, meta.TransactionsTopic}, Log: b.logger,
		FirstProducerID: b.meta.View().Cluster.Floor(),
		NewProducerID:   (&txn.ProducerIDs{Meta: b.meta}).Take, WriteMarkers: b.sendMarkers,
	})
	b.serveTransactions()
	b.groups = group.Start(group.Options{
		Config: b.cfg.Groups, MaxGroups: b.cfg.Limits.Groups,
		DB: db, Topic: internalTopic{b, meta.OffsetsTopic}, Watch: b.meta.Watch, Log: b.logger,
	})
	ctx, cancel := context.WithCancel(context.Background())
	var aborting sync.WaitGroup
	aborting.Go(func() { b.abortBlockers(ctx) })
	aborting.Go(func() { b.abortLeftovers(ctx) })
	b.onStop(infallible(func() {
		cancel()
		aborting.Wait()
		b.groups.Close()
		b.txns.Close()
		b.peers.Close() // no call from another node may outlast the stores
	}))
	return nil
}
