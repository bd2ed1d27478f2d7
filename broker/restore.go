package broker

import (
	"context"
	"errors"
	"log/slog"

	"firn/internal/peer"
	"firn/meta"
	"firn/meta/cluster"
	"firn/tiering/restore"
)

// Offline runs restore.Restore or restore.Recover with the node's data folder, bucket and way to its voters.
func Offline(ctx context.Context, o restore.Options, work func(context.Context, restore.Options) (restore.Plan, error)) (plan restore.Plan, err error) {
	b := &Broker{cfg: o.Config, logger: slog.New(slog.DiscardHandler)}
	defer func() { err = errors.Join(err, b.Close()) }()
	if err := b.lockFolder(); err != nil {
		return plan, err
	}
	if o.Bucket, err = b.openBucket(ctx); err != nil {
		return plan, err
	}
	network := peer.Options{Log: b.logger}
	if network.TLS, err = b.peerTLS(); err != nil {
		return plan, err
	}
	peers := peer.New(network)
	defer peers.Close()
	peers.Start(peer.ID{Node: b.cfg.NodeID, Directory: "offline"}, nil)
	o.Running = func(ctx context.Context, c meta.Cluster) (int32, bool) {
		return cluster.Running(ctx, peers, b.cfg.Cluster.Voters, c)
	}
	return work(ctx, o)
}
