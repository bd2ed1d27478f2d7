// Package kafkaapi speaks the Kafka protocol. Each request has a file, in which
// a handler decodes, calls the domain and encodes. The table in apis.go feeds
// both ApiVersions and dispatch, and errors.go turns errors into Kafka's codes.
//
// Invariants:
//   - A connection's requests take effect, and are answered, in the order sent.
//   - A request that cannot be understood closes its own connection and no other.
package kafkaapi

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/time/rate"

	"firn/internal/config"
	"firn/meta"
	"firn/meta/cluster"
	"firn/meta/group"
	"firn/meta/txn"
	"firn/tiering"
)

const (
	// acceptPause follows a failed accept, which usually means that descriptors have run out.
	acceptPause = 100 * time.Millisecond
	// warnInterval is the least time between two warnings that clients can cause.
	warnInterval = 10 * time.Second
)

// Options configure a Server.
type Options struct {
	Config  *config.Broker
	Meta    *meta.Store
	Logs    *tiering.Store
	Groups  *group.Coordinator
	Txns    *txn.Coordinator
	Cluster *cluster.Member
	// Enlist is Txns.Enlist on whichever node coordinates the id.
	Enlist func(ctx context.Context, id string, p txn.Producer, partitions []txn.Partition, add bool) map[txn.Partition]error
	Logger *slog.Logger
}

// Server answers Kafka clients.
type Server struct {
	Options
	apis     map[kmsg.Key]api
	frames   framePool
	sessions *fetchSessions
	warnings rate.Sometimes

	running context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// NewServer returns a server that has no listeners yet.
func NewServer(o Options) *Server {
	s := &Server{
		Options: o, apis: map[kmsg.Key]api{}, sessions: newFetchSessions(o.Config.FetchSessions),
		warnings: rate.Sometimes{Interval: warnInterval},
	}
	for _, a := range apis() {
		s.apis[a.key] = a
	}
	s.running, s.stop = context.WithCancel(context.Background())
	return s
}

// Serve takes over a listener, whose name selects the addresses that its clients are given.
func (s *Server) Serve(name string, listener net.Listener) {
	s.workers.Go(func() {
		<-s.running.Done()
		_ = listener.Close()
	})
	s.workers.Go(func() {
		for s.running.Err() == nil {
			socket, err := listener.Accept()
			if err == nil {
				s.workers.Go(func() { newConn(s, name, socket).serve() })
			} else if s.running.Err() == nil {
				s.warn("cannot accept a connection", "listener", name, "err", err)
				time.Sleep(acceptPause)
			}
		}
	})
}

// Close stops reading requests, and returns once those in progress are answered.
func (s *Server) Close() error {
	s.stop()
	s.workers.Wait()
	return nil
}

func (s *Server) warn(message string, args ...any) {
	s.warnings.Do(func() { s.Logger.Warn(message, args...) })
}
