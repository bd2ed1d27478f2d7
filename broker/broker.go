// Package broker is one node. It wires the other parts together, and knows the
// order in which they start and stop.
package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"firn/broker/auth"
	"firn/broker/console"
	"firn/broker/kafkaapi"
	"firn/broker/replica"
	"firn/broker/survey"
	"firn/internal/config"
	"firn/internal/peer"
	"firn/internal/telemetry"
	"firn/internal/vfs"
	"firn/meta"
	"firn/meta/cluster"
	"firn/meta/group"
	"firn/meta/txn"
	"firn/tiering"
	"firn/tiering/bucket"
)

// maxBlockers bounds the producers that wait to be named to the coordinators.
const maxBlockers = 64

// Broker is a running node.
type Broker struct {
	cfg        *config.Broker
	logger     *slog.Logger
	listeners  map[string]net.Listener
	endpoints  map[string]meta.Endpoint
	encryption map[string]*tls.Config
	// recovered is set once the partitions are open, and ready while clients are served.
	recovered, ready atomic.Bool
	evicted          chan error
	ousted           bool // by what evicted has told
	blockers         chan int64

	telemetry  *telemetry.Telemetry
	traffic    kafkaapi.Traffic
	bucket     *bucket.Meter
	peers      *peer.Network
	meta       *meta.Store
	member     *cluster.Member
	doorkeeper *auth.Doorkeeper
	authorizer *auth.Authorizer
	logs       *tiering.Store
	txns       *txn.Coordinator
	groups     *group.Coordinator
	survey     *survey.Survey

	// stops undo the steps of the start, and run in reverse.
	stops []func() error
}

// Run serves until ctx ends or the cluster has no more use for this process, and then stops cleanly.
func Run(ctx context.Context, cfg *config.Broker, logger *slog.Logger) error {
	b, err := Start(ctx, cfg, logger)
	if err != nil && ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		logger.Info("stopping")
	case err = <-b.evicted:
		b.ousted = true
		if logger.Warn("stopping", "reason", err); errors.Is(err, kerr.BrokerIDNotRegistered) {
			err = nil // it was decommissioned
		}
	}
	if err = errors.Join(err, b.Close()); err == nil {
		logger.Info("stopped")
	}
	return err
}

// Start returns once clients are being served. Its context bounds only the start.
func Start(ctx context.Context, cfg *config.Broker, logger *slog.Logger) (*Broker, error) {
	b := &Broker{
		cfg: cfg, logger: logger, listeners: map[string]net.Listener{}, endpoints: map[string]meta.Endpoint{},
		evicted: make(chan error, 1), blockers: make(chan int64, maxBlockers),
	}
	for _, note := range cfg.Notes {
		logger.Warn(note)
	}
	if err := b.start(ctx); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Broker) start(ctx context.Context) error {
	steps := []func(context.Context) error{b.prepare, b.join, b.openLogs, b.serve}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	b.ready.Store(true)
	b.logger.Info("ready", "node", b.cfg.NodeID, "cluster", b.meta.View().Cluster.ID, "data", b.cfg.LogDir, "bucket", b.cfg.Bucket.URL)
	return nil
}

func (b *Broker) prepare(ctx context.Context) (err error) {
	if b.telemetry, err = telemetry.Start(ctx, b.cfg.NodeID, b.logger); err != nil {
		return err
	}
	b.onStop(infallible(b.telemetry.Close))
	if err := b.loadCertificates(); err != nil {
		return err
	}
	if err := b.lockFolder(); err != nil {
		return err
	}
	// A lone node's clients may as well wait for it. Those of a cluster should try another.
	if b.cfg.Cluster.Lone {
		if err := b.listen(); err != nil {
			return err
		}
	}
	if b.cfg.HTTPListener != "" {
		web, err := console.Start(console.Options{
			Address: b.cfg.HTTPListener, Hosts: b.cfg.HTTPHosts, Guarded: b.cfg.Access.Enforced, Admit: b.admitOperator,
			Survey: b.surveyIfReady, Metrics: b.telemetry.Prometheus, Profiling: b.cfg.Profiling, Log: b.logger,
		})
		if err != nil {
			return err
		}
		b.onStop(web.Close)
	}
	store, err := b.openBucket(ctx)
	if err != nil {
		return err
	}
	b.bucket = bucket.NewMeter(store, b.telemetry)
	return b.checkFirstStart(ctx)
}

func (b *Broker) openLogs(ctx context.Context) (err error) {
	b.logs, err = tiering.Open(tiering.Options{
		Config: b.cfg, FS: vfs.OS{}, Meta: b.meta, Bucket: b.bucket, Logger: b.logger,
		Abort: b.nameBlocker, Evict: b.evict, SharesDisk: b.bucketSharesDisk(),
		Syncs: b.telemetry.Timer("firn.sync.duration", "Rounds that make the waiting appends durable."),
	})
	if err != nil {
		return err
	}
	b.onStop(b.logs.Close)
	// Registering takes the place of an earlier process, so whatever can refuse the start comes before it.
	if err := errors.Join(b.logs.CheckBucket(ctx), b.listen()); err != nil {
		return err
	}
	if err := b.member.Register(ctx, b.endpoints, b.logs.Intact); err != nil {
		return err
	}
	if err := b.logs.Start(ctx); err != nil {
		return err
	}
	b.recovered.Store(true)
	if b.bucketSharesDisk() && !b.cfg.Bucket.ReadOnly {
		b.logger.Warn("the bucket is a folder on the data disk, so it adds neither capacity nor protection; in production set bucket.url", "bucket", b.cfg.Bucket.URL)
	}
	replicas := replica.Start(replica.Options{Config: b.cfg, Meta: b.meta, Logs: b.logs, Peers: b.peers, Process: b.member.Self.Process, Log: b.logger})
	b.onStop(infallible(replicas.Close))
	return nil
}

func (b *Broker) serve(ctx context.Context) error {
	if err := b.startCoordinators(); err != nil {
		return err
	}
	if err := b.member.AwaitCompany(ctx); err != nil {
		return err
	}
	if err := b.bootstrap(ctx); err != nil {
		return err
	}
	b.survey = survey.Start(survey.Options{
		Config: b.cfg, Meta: b.meta, Logs: b.logs, Groups: b.groups, Bucket: b.bucket, Traffic: &b.traffic, Authorizer: b.authorizer, Meter: b.telemetry.Meter,
	})
	b.onStop(infallible(b.survey.Close))
	server := kafkaapi.NewServer(kafkaapi.Options{
		Config: b.cfg, Meta: b.meta, Cluster: b.member, Logs: b.logs, Txns: b.txns, Enlist: b.enlist, Groups: b.groups,
		Doorkeeper: b.doorkeeper, Authorizer: b.authorizer, Logger: b.logger, Telemetry: b.telemetry, Traffic: &b.traffic,
	})
	b.onStop(infallible(b.shipRest))
	b.onStop(server.Close)
	for _, l := range b.cfg.Listeners {
		server.Serve(l, b.listeners[l.Name], b.encryption[l.Name])
	}
	b.onStop(infallible(b.handOver))
	return nil
}

func (b *Broker) surveyIfReady() *survey.Survey {
	if !b.ready.Load() {
		return nil
	}
	return b.survey
}

// Endpoint returns the advertised address of a listener.
func (b *Broker) Endpoint(listener string) meta.Endpoint { return b.endpoints[listener] }

func (b *Broker) onStop(stop func() error) { b.stops = append(b.stops, stop) }

func infallible(stop func()) func() error {
	return func() error {
		stop()
		return nil
	}
}

// Close hands its partitions to other brokers, answers the requests in progress and leaves all data synced and in the bucket.
func (b *Broker) Close() (err error) {
	b.ready.Store(false)
	for _, stop := range slices.Backward(b.stops) {
		err = errors.Join(err, stop())
	}
	b.stops = nil
	return err
}
