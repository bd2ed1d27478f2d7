package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/internal/peer"
	"firn/meta"
	"firn/meta/ledger"
	"firn/meta/txn"
)

// What partitions and transaction coordinators ask of each other, on this node or another.
const (
	callEnlist  peer.Method[enlistment, []*peer.Error] = "txn.enlist"
	callMarkers peer.Method[markers, []*peer.Error]    = "txn.markers"
	callAbort   peer.Method[int64, struct{}]           = "txn.abort"

	// peerTimeout bounds such a call. The other node may have been replaced by then.
	peerTimeout = 2 * time.Second
)

type enlistment struct {
	ID         []byte // not a string, which JSON would change if it is not UTF-8
	Producer   txn.Producer
	Partitions []txn.Partition
	Add        bool
}

type markers struct {
	txn.Marker
	To []ledBy
}

// ledBy is a partition under one leader epoch.
type ledBy struct {
	ingest.ID
	Epoch int32
}

func (b *Broker) serveTransactions() {
	callEnlist.Handle(b.peers, func(ctx context.Context, e enlistment) (answers []*peer.Error, _ error) {
		refusals := b.txns.Enlist(ctx, string(e.ID), e.Producer, e.Partitions, e.Add)
		for _, p := range e.Partitions {
			answers = append(answers, peer.Pack(refusals[p]))
		}
		return answers, nil
	})
	callCleared.Handle(b.peers, func(ctx context.Context, _ struct{}) ([]int32, error) { return b.txns.Cleared(ctx) })
	callAbort.Handle(b.peers, func(_ context.Context, producer int64) (struct{}, error) {
		b.txns.AbortBlocker(producer)
		return struct{}{}, nil
	})
}

// enlist is txn.Coordinator.Enlist, on whichever node coordinates the id.
func (b *Broker) enlist(ctx context.Context, id string, p txn.Producer, partitions []txn.Partition, add bool) map[txn.Partition]error {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	var answers []*peer.Error
	v, err := b.meta.View(), error(kerr.InvalidProducerIDMapping)
	if t := v.Topic(meta.TransactionsTopic); t != nil {
		leader := t.Partitions[ledger.PartitionOf(id, len(t.Partitions))].Leader
		if answers, err = callEnlist.Call(ctx, b.peers, v.Brokers[leader].Peer(), enlistment{[]byte(id), p, partitions, add}); err != nil {
			err = fmt.Errorf("%w: %w", kerr.CoordinatorNotAvailable, err)
		}
	}
	refusals := map[txn.Partition]error{}
	for i, partition := range partitions {
		if refusals[partition] = err; i < len(answers) {
			refusals[partition] = answers[i].Err()
		}
		if errors.Is(refusals[partition], kerr.NotCoordinator) { // the client would think that this node is meant
			refusals[partition] = kerr.CoordinatorNotAvailable
		}
	}
	return refusals
}

// sendMarkers has the leaders of partitions write a marker, and returns the partitions that have yet to.
func (b *Broker) sendMarkers(ctx context.Context, m txn.Marker, partitions []txn.Partition) (left []txn.Partition, failure error) {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	v := b.meta.View()
	names, targets := map[int32][]txn.Partition{}, map[int32][]ledBy{}
	for _, name := range partitions {
		t := v.Topic(name.Topic)
		if t == nil || int(name.Number) >= len(t.Partitions) {
			// It has been deleted, unless this node's view is behind that of the partition's leader.
			if failure = b.meta.CatchUp(ctx); failure != nil || b.meta.View().Index != v.Index {
				return partitions, cmp.Or(failure, errors.New("the metadata has changed"))
			}
			continue
		}
		p := t.Partitions[name.Number]
		names[p.Leader] = append(names[p.Leader], name)
		targets[p.Leader] = append(targets[p.Leader], ledBy{ingest.ID{Topic: t.ID, Partition: name.Number}, p.LeaderEpoch})
	}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for leader, to := range targets {
		calls.Go(func() {
			answers, err := callMarkers.Call(ctx, b.peers, v.Brokers[leader].Peer(), markers{m, to})
			mu.Lock()
			defer mu.Unlock()
			for i, name := range names[leader] {
				if i < len(answers) {
					err = answers[i].Err()
				}
				if err != nil {
					left, failure = append(left, name), err
				}
			}
		})
	}
	calls.Wait()
	return left, failure
}

// writeMarkers appends all before it waits for any, so that they share a sync.
func (b *Broker) writeMarkers(ctx context.Context, m markers) ([]*peer.Error, error) {
	marker := batch.Marker{Producer: batch.Producer(m.Producer), Commit: m.Commit, CoordinatorEpoch: m.CoordinatorEpoch}
	hots, ends, answers := make([]*ingest.Partition, len(m.To)), make([]int64, len(m.To)), make([]*peer.Error, len(m.To))
	for i, to := range m.To {
		log, err := b.logs.Log(to.Topic, to.Partition)
		if err == nil {
			hots[i], err = log.Leading()
		}
		if err == nil {
			ends[i], err = hots[i].EndTransaction(marker, ingest.Decision{Bumped: m.Bumped, Serial: m.Serial, LeaderEpoch: to.Epoch})
		}
		if !errors.Is(err, ingest.ErrProducerEpoch) { // a producer that has moved on has nothing to end
			answers[i] = peer.Pack(err)
		}
	}
	for i, end := range ends {
		if end > 0 {
			answers[i] = peer.Pack(hots[i].Await(ctx, end))
		}
	}
	return answers, nil
}

// abortBlockers tells every coordinator of the producers that a short disk names.
func (b *Broker) abortBlockers(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case producer := <-b.blockers:
			for _, broker := range b.meta.View().Brokers {
				if !broker.Fenced {
					call, cancel := context.WithTimeout(ctx, peerTimeout)
					_, _ = callAbort.Call(call, b.peers, broker.Peer(), producer) // the disk will name it again
					cancel()
				}
			}
		}
	}
}

func (b *Broker) nameBlocker(producer int64) {
	select {
	case b.blockers <- producer:
	default:
	}
}
