// Package broker is one node. It wires the other parts together, and knows the
// order in which they start and stop.
package broker

import (
	"context"
	"encoding/base64"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/google/uuid"

	"firn/broker/console"
	"firn/broker/kafkaapi"
	"firn/internal/config"
	"firn/internal/vfs"
	"firn/meta"
	"firn/meta/controller"
	"firn/meta/group"
	"firn/meta/txn"
	"firn/tiering"
	"firn/tiering/bucket"
)

// Broker is a running node.
type Broker struct {
	cfg    *config.Broker
	logger *slog.Logger
	self   meta.Broker
	ready  atomic.Bool

	meta   *meta.Store
	logs   *tiering.Store
	txns   atomic.Pointer[txn.Coordinator]
	groups *group.Coordinator

	// stops undo the steps of the start, and run in reverse.
	stops []func() error
}

// Run serves until ctx ends, and then stops cleanly.
func Run(ctx context.Context, cfg *config.Broker, logger *slog.Logger) error {
	b, err := Start(ctx, cfg, logger)
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	<-ctx.Done()
	logger.Info("stopping")
	if err := b.Close(); err != nil {
		return err
	}
	logger.Info("stopped")
	return nil
}

// Start returns once clients are being served. Its context bounds only the start.
func Start(ctx context.Context, cfg *config.Broker, logger *slog.Logger) (*Broker, error) {
	b := &Broker{cfg: cfg, logger: logger}
	for _, note := range cfg.Notes {
		logger.Warn(note)
	}
	if err := b.start(ctx); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Broker) start(ctx context.Context) error {
	if err := b.lockFolder(); err != nil {
		return err
	}
	// Ports come early: one that is taken should fail the start before recovery, not after.
	listeners, err := b.listen()
	if err != nil {
		return err
	}
	if b.cfg.HTTPListener != "" {
		web, err := console.Start(console.Options{Address: b.cfg.HTTPListener, Ready: b.ready.Load, Profiling: b.cfg.Profiling, Log: b.logger})
		if err != nil {
			return err
		}
		b.onStop(web.Close)
	}

	b.meta, err = meta.Open(ctx, meta.Options{Dir: filepath.Join(b.cfg.LogDir, "meta"), NodeID: b.cfg.NodeID, Log: b.logger})
	if err != nil {
		return err
	}
	b.onStop(b.meta.Close)
	if err := b.openLogs(ctx); err != nil {
		return err
	}
	if err := b.startCoordinators(); err != nil {
		return err
	}

	server := kafkaapi.NewServer(kafkaapi.Options{Config: b.cfg, Meta: b.meta, Logs: b.logs, Groups: b.groups, Txns: b.txns.Load(), Logger: b.logger})
	b.onStop(server.Close)
	for name, listener := range listeners {
		server.Serve(name, listener)
	}
	b.ready.Store(true)
	b.logger.Info("ready", "node", b.cfg.NodeID, "cluster", b.meta.View().Cluster.ID, "data", b.cfg.LogDir, "bucket", b.cfg.Bucket.URL)
	return nil
}

func (b *Broker) openLogs(ctx context.Context) error {
	where := b.cfg.Bucket
	store, err := bucket.Open(ctx, bucket.Options{URL: where.URL, Endpoint: where.Endpoint, Region: where.Region, Driver: where.Driver})
	if err != nil {
		return err
	}
	b.onStop(infallible(func() { bucket.Close(store) }))
	b.logs, err = tiering.Open(tiering.Options{Config: b.cfg, FS: vfs.OS{}, Meta: b.meta, Bucket: store, Logger: b.logger, Abort: b.abortBlocker})
	if err != nil {
		return err
	}
	b.onStop(b.logs.Close)
	newCluster := uuid.New()
	err = b.meta.Update(ctx, func(v *meta.View) (meta.Change, error) {
		return controller.Register(v, b.self, base64.RawURLEncoding.EncodeToString(newCluster[:])), nil
	})
	if err != nil {
		return err
	}
	if err := b.logs.Start(ctx); err != nil {
		return err
	}
	b.warnOfLocalBucket()
	return nil
}

// Endpoint returns the advertised address of a listener.
func (b *Broker) Endpoint(listener string) meta.Endpoint { return b.self.Endpoints[listener] }

func (b *Broker) onStop(stop func() error) { b.stops = append(b.stops, stop) }

func infallible(stop func()) func() error {
	return func() error {
		stop()
		return nil
	}
}

// Close answers the requests in progress and leaves all data synced.
func (b *Broker) Close() (err error) {
	b.ready.Store(false)
	for _, stop := range slices.Backward(b.stops) {
		err = errors.Join(err, stop())
	}
	b.stops = nil
	return err
}
