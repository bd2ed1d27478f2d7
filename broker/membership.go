package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"path/filepath"
	"strconv"
	"time"

	"firn/ingest"
	"firn/internal/peer"
	"firn/meta"
	"firn/meta/cluster"
	"firn/meta/controller"
	"firn/tiering/point"
)

// lingerTime lets clients hear from this node where its partitions have gone,
// which is quicker for them than finding a closed connection.
const lingerTime = 500 * time.Millisecond

// join returns once this node has the cluster's metadata.
func (b *Broker) join(ctx context.Context) (err error) {
	self := meta.Broker{ID: b.cfg.NodeID, Rack: b.cfg.Rack}
	network := peer.Options{Log: b.logger}
	if l := b.cfg.Cluster.Listener; l != nil {
		if network.TLS, err = b.peerTLS(); err != nil {
			return err
		}
		var at meta.Endpoint
		if network.Listener, at, err = b.bind(*l); err != nil {
			return err
		}
		self.Address = net.JoinHostPort(at.Host, strconv.Itoa(int(at.Port)))
	}
	b.peers = peer.New(network)
	b.meta, err = meta.Open(ctx, meta.Options{
		Dir: filepath.Join(b.cfg.LogDir, "meta"), NodeID: b.cfg.NodeID, Log: b.logger,
		Peers: b.peers, Voters: b.cfg.Cluster.Voters, InCluster: !b.cfg.Cluster.Lone,
	})
	if err != nil {
		b.peers.Close()
		return err
	}
	b.onStop(b.meta.Close)
	if err := b.checkPurpose(); err != nil {
		b.peers.Close()
		return err
	}
	b.member = cluster.Start(cluster.Options{
		Config: b.cfg, Meta: b.meta, Peers: b.peers, Self: self, Log: b.logger, LogEnd: b.logEnd, Evict: b.evict,
		BucketInUse: func(ctx context.Context) (bool, error) { return point.InUse(ctx, b.bucket) },
		SetIsolated: func(isolated bool) { b.logs.SetIsolated(isolated) },
	})
	b.onStop(infallible(func() {
		b.member.Close()
		b.peers.Close()
	}))
	return b.member.Join(ctx)
}

func (b *Broker) peerTLS() (*tls.Config, error) {
	switch c := b.cfg.Cluster; {
	case c.Secret != "":
		return peer.FromSecret(c.Secret)
	case c.KeyStore != "":
		return peer.FromFiles(c.KeyStore, c.TrustStore, b.logger)
	}
	return nil, nil
}

func (b *Broker) logEnd(of controller.Leader) (end controller.LogEnd, _ error) {
	if !b.recovered.Load() {
		return end, errors.New("the broker is starting")
	}
	b.logs.Sync()
	log, err := b.logs.Log(of.Topic, of.Partition)
	if err != nil {
		return end, err
	}
	hot, err := log.Hot()
	if err == nil {
		end.Epoch, end.Offset = hot.Tail()
	} else if errors.Is(err, ingest.ErrStorage) {
		return controller.LogEnd{Failed: true}, nil
	}
	return end, err
}

func (b *Broker) evict(reason error) {
	select {
	case b.evicted <- reason:
	default:
	}
}

func (b *Broker) handOver() {
	if b.member.HandOver(context.Background()) {
		b.logs.Sync()
		time.Sleep(lingerTime)
	}
}
