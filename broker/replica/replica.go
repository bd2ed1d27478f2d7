// Package replica copies partitions between brokers and keeps their ISRs.
//
// A follower opens one stream to each leader and subscribes to partitions. The
// leader sends batches as they are appended, while it syncs them itself, and the
// follower confirms what it has synced. Neither waits for the other's turn.
//
// Invariants:
//   - A follower gets records only once its log is known to be a prefix of the leader's.
//   - A subscription lives within one leader epoch, and one copy of the log on each side.
//   - The high watermark waits for a follower from before it is proposed for the ISR.
package replica

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"firn/internal/config"
	"firn/internal/peer"
	"firn/meta"
	"firn/meta/controller"
	"firn/tiering"
)

const service = "replica"

// Options configure a Manager.
type Options struct {
	Config *config.Broker
	Meta   *meta.Store
	Logs   *tiering.Store
	Peers  *peer.Network
	// Process is this broker's, as it registered.
	Process string
	Log     *slog.Logger
}

// Manager leads and follows for one broker.
type Manager struct {
	Options
	listener net.Listener
	warnings rate.Sometimes
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// Start replicates until Close.
func Start(o Options) *Manager {
	m := &Manager{Options: o, listener: o.Peers.Listen(service), warnings: rate.Sometimes{Interval: 10 * time.Second}}
	var ctx context.Context
	ctx, m.stop = context.WithCancel(context.Background())
	m.workers.Go(func() { m.followLeaders(ctx) })
	m.workers.Go(func() { m.keepISRs(ctx) })
	m.workers.Go(func() {
		for {
			conn, err := m.listener.Accept()
			if err != nil {
				return
			}
			m.workers.Go(func() { m.serveFollower(ctx, conn) })
		}
	})
	return m
}

// Close ends all streams.
func (m *Manager) Close() {
	m.stop()
	m.listener.Close()
	m.workers.Wait()
}

// request opens a subscription.
type request struct {
	controller.Leader
	Follower int32  `json:"follower"`
	Process  string `json:"process"`
	// Tail is where the follower's log ends, and Empty says that it holds no record.
	Tail  controller.LogEnd `json:"tail"`
	Empty bool              `json:"empty"`
}

func (m *Manager) warn(err error, message string, args ...any) {
	if err != nil && !errors.Is(err, context.Canceled) {
		m.warnings.Do(func() { m.Log.Warn(message, append(args, "err", err)...) })
	}
}
