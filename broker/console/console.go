// Package console serves a node's HTTP listener: health checks, metrics, the web
// console and, on request, the profiler. Pages are rendered here, and work without scripts.
//
// Invariants:
//   - Nothing that is served can change the cluster.
//   - Names and records reach a page only through html/template, and no page may run inline code.
package console

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"sync"
	"time"

	"firn/broker/auth"
	"firn/broker/survey"
)

const (
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 32 << 10
)

// Options configure a Console.
type Options struct {
	Address string
	// Hosts are the names that it answers to, besides localhost and IP addresses.
	Hosts []string
	// Guarded asks for a login even on loopback, and Admit checks one.
	Guarded bool
	Admit   func(ctx context.Context, from netip.Addr, user, password string) (auth.Caller, error)
	// Survey returns nil unless the node is serving clients.
	Survey    func() *survey.Survey
	Metrics   http.Handler
	Profiling bool
	Log       *slog.Logger
}

// Console is a running HTTP server.
type Console struct {
	server  http.Server
	serving sync.WaitGroup
}

// Start binds the address and serves until Close.
func Start(o Options) (*Console, error) {
	listener, err := net.Listen("tcp", o.Address)
	if err != nil {
		return nil, fmt.Errorf("cannot open the HTTP listener; free its address or set http.listener: %w", err)
	}
	o.Log.Info("listening", "listener", "HTTP", "address", listener.Addr())
	o.Guarded = o.Guarded || !listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	c := &Console{server: http.Server{
		Handler: routes(o), ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(o.Log.Handler(), slog.LevelWarn),
	}}
	c.serving.Go(func() { _ = c.server.Serve(listener) }) // it retries by itself until Close
	return c, nil
}

func routes(o Options) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if o.Survey() == nil {
			http.Error(w, "starting or stopping", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	private := http.NewServeMux()
	private.Handle("GET /metrics", o.Metrics)
	newSite(o).route(private)
	if o.Profiling {
		private.HandleFunc("GET /debug/pprof/", pprof.Index)
		private.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		private.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	mux.Handle("/", guard(o, private))
	return mux
}

// Close drops all connections.
func (c *Console) Close() error {
	defer c.serving.Wait()
	return c.server.Close()
}
