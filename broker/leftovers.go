package broker

import (
	"context"
	"time"

	"firn/ingest"
	"firn/internal/clock"
	"firn/internal/peer"
	"firn/meta"
)

const (
	callCleared peer.Method[struct{}, []int32] = "txn.cleared"

	leftoverInterval = time.Second
)

// abortLeftovers ends the transactions of earlier generations that no coordinator
// will. A partial restore point, or a recovery with losses, can leave such.
func (b *Broker) abortLeftovers(ctx context.Context) {
	first := b.meta.View().Cluster.Floor()
	for first > 0 && clock.Sleep(ctx, leftoverInterval) {
		var blocked []*ingest.Partition
		for _, log := range b.logs.All() {
			if hot, err := log.Leading(); err == nil {
				if producer, open := hot.OldestOpen(); open && producer < first {
					blocked = append(blocked, hot)
				}
			}
		}
		if blocked == nil || !b.coordinatorsCleared(ctx) {
			continue
		}
		for _, hot := range blocked {
			for _, p := range hot.Producers() {
				if p.ID < first {
					_, _ = hot.AbortOpen(p.Producer) // the next round meets what is left
				}
			}
		}
	}
}

// coordinatorsCleared reports whether every coordinator has ended all that it knows of earlier generations.
func (b *Broker) coordinatorsCleared(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*peerTimeout)
	defer cancel()
	v := b.meta.View()
	log := v.Topic(meta.TransactionsTopic)
	if log == nil {
		return true
	}
	cleared, asked := map[int32]bool{}, map[int32]bool{}
	for _, p := range log.Partitions {
		if !asked[p.Leader] {
			asked[p.Leader] = true
			partitions, _ := callCleared.Call(ctx, b.peers, v.Brokers[p.Leader].Peer(), struct{}{}) // silence clears nothing
			for _, partition := range partitions {
				cleared[partition] = true
			}
		}
	}
	return len(cleared) == len(log.Partitions)
}
