// Package kafkaapi speaks the Kafka protocol. Each request has a handler, which
// decodes, calls the domain and encodes. The table in apis.go feeds
// both ApiVersions and dispatch, and errors.go turns errors into Kafka's codes.
//
// Invariants:
//   - A connection's requests take effect, and are answered, in the order sent.
//   - A request that cannot be understood closes its own connection and no other.
//   - Nothing is served before the login, and every handler asks the ACLs before it acts.
package kafkaapi

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/otel/attribute"
	"golang.org/x/time/rate"

	"firn/broker/auth"
	"firn/internal/config"
	"firn/internal/telemetry"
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
	Config     *config.Broker
	Meta       *meta.Store
	Logs       *tiering.Store
	Groups     *group.Coordinator
	Txns       *txn.Coordinator
	Cluster    *cluster.Member
	Doorkeeper *auth.Doorkeeper
	Authorizer *auth.Authorizer
	// Enlist is Txns.Enlist on whichever node coordinates the id.
	Enlist    func(ctx context.Context, id string, p txn.Producer, partitions []txn.Partition, add bool) map[txn.Partition]error
	Logger    *slog.Logger
	Telemetry *telemetry.Telemetry
	Traffic   *Traffic
}

// Traffic counts the bytes of records that clients have sent, and been sent from each tier.
type Traffic struct{ Produced, FetchedLocal, FetchedCold atomic.Int64 }

func (t *Traffic) served(s tiering.Slice) {
	if s.Cold {
		t.FetchedCold.Add(s.Records.Len)
	} else {
		t.FetchedLocal.Add(s.Records.Len)
	}
}

// Server answers Kafka clients.
type Server struct {
	Options
	apis     map[kmsg.Key]api
	frames   framePool
	sessions *fetchSessions
	// warnings are by message, so that one kind cannot hide another.
	warnings sync.Map

	clients *clients
	meters  auth.Meters

	ordinaryMemory, largeMemory *budget
	decoding                    sync.Mutex

	running context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// NewServer returns a server that has no listeners yet.
func NewServer(o Options) *Server {
	s := &Server{
		Options: o, apis: map[kmsg.Key]api{}, sessions: newFetchSessions(o.Config.FetchSessions),
		clients:        newClients(o.Config.Limits),
		ordinaryMemory: newBudget(o.Config.Limits.RequestMemory / 2), largeMemory: newBudget(o.Config.Limits.RequestMemory / 2),
	}
	for _, a := range apis() {
		a.timer = o.Telemetry.Timer("firn.request.duration", "Kafka requests, from being read until the reply is ready. Long polls count.", attribute.String("request", a.key.Name()))
		s.apis[a.key] = a
	}
	s.running, s.stop = context.WithCancel(context.Background())
	s.workers.Go(s.endDeletedUsers)
	return s
}

// Serve takes over a listener, whose name selects the addresses that its clients are
// given. Encryption is nil unless the settings call for TLS.
func (s *Server) Serve(door config.Listener, listener net.Listener, encryption *tls.Config) {
	s.workers.Go(func() {
		<-s.running.Done()
		_ = listener.Close()
	})
	s.workers.Go(func() {
		for s.running.Err() == nil {
			socket, err := listener.Accept()
			if err == nil {
				s.admit(&door, socket, encryption)
			} else if s.running.Err() == nil {
				s.warn("cannot accept a connection", "listener", door.Name, "err", err)
				time.Sleep(acceptPause)
			}
		}
	})
}

func (s *Server) admit(door *config.Listener, socket net.Conn, encryption *tls.Config) {
	host := socket.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
	if err := s.clients.admit(host); err != nil {
		s.warn("refusing a connection", "client", socket.RemoteAddr(), "err", err)
		_ = socket.Close()
		return
	}
	s.workers.Go(func() {
		c := newConn(s, door, socket, encryption, host)
		defer s.clients.forget(c)
		c.serve()
	})
}

// Close stops reading requests, and returns once those in progress are answered.
func (s *Server) Close() error {
	s.stop()
	s.workers.Wait()
	return nil
}

func (s *Server) warn(message string, args ...any) {
	limit, _ := s.warnings.LoadOrStore(message, &rate.Sometimes{Interval: warnInterval})
	limit.(*rate.Sometimes).Do(func() { s.Logger.Warn(message, args...) })
}
