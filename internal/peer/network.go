// Package peer carries all traffic between nodes, on the CONTROLLER listener:
// streams for Raft and replication, and calls for the rest.
//
// A connection begins with one line from each side. The dialler names the node,
// its data folder and the service that it wants. So a node that has come back
// with an empty disk is never mistaken for the one that it was.
package peer

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/time/rate"
)

const (
	protocolVersion = 1
	dialTimeout     = time.Second
	// greetingTimeout bounds what a stranger can hold, and maxGreetings how many can.
	greetingTimeout = 5 * time.Second
	maxGreetings    = 256
	maxLineBytes    = 512
)

// ErrGone means that the node is certainly not running at its address.
var ErrGone = errors.New("the node is not running")

// ID names a node together with its data folder.
type ID struct {
	Node int32 `json:"node"`
	// Directory is random, and new whenever the folder's Raft log is. Empty matches any.
	Directory string `json:"directory"`
}

// Target is where to dial: a node, or whoever is at an address.
type Target struct {
	ID
	Address string `json:"-"`
}

func (t Target) String() string {
	if t.Address != "" {
		return t.Address
	}
	return fmt.Sprint("node ", t.Node)
}

type greeting struct {
	Version int    `json:"version"`
	From    int32  `json:"from"`
	To      ID     `json:"to"`
	Service string `json:"service"`
}

type welcome struct {
	Refusal string `json:"refusal,omitempty"`
	Gone    bool   `json:"gone,omitempty"`
}

// Options configure a Network.
type Options struct {
	// Listener is nil for a node that no other can reach.
	Listener net.Listener
	// TLS is nil only on loopback.
	TLS *tls.Config
	Log *slog.Logger
}

// Network is one node's end. Nothing works before Start.
type Network struct {
	opts      Options
	self      ID
	addresses func(ID) []string
	client    *http.Transport
	server    *http.Server
	warnings  rate.Sometimes

	running context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu       sync.Mutex
	services map[string]*service
	handlers map[string]handler
}

// New returns a network that takes over the listener.
func New(o Options) *Network {
	n := &Network{opts: o, services: map[string]*service{}, handlers: map[string]handler{}, warnings: rate.Sometimes{Interval: 10 * time.Second}}
	n.running, n.stop = context.WithCancel(context.Background())
	n.prepareCalls()
	return n
}

// Start accepts connections as self. Addresses says where a node may be, the likeliest first.
func (n *Network) Start(self ID, addresses func(ID) []string) {
	n.self, n.addresses = self, addresses
	if n.opts.Listener != nil {
		calls := n.Listen(callService)
		n.workers.Go(func() { _ = n.server.Serve(calls) })
		n.workers.Go(n.accept)
	}
}

// Self is this node.
func (n *Network) Self() ID { return n.self }

// Close stops accepting, and returns once no handler is running. Streams are their owners' to close.
func (n *Network) Close() {
	n.mu.Lock()
	n.stop()
	n.mu.Unlock()
	if n.opts.Listener != nil {
		_ = n.opts.Listener.Close()
	}
	_ = n.server.Close()
	n.client.CloseIdleConnections()
	n.workers.Wait()
}

func (n *Network) accept() {
	greetings := make(chan struct{}, maxGreetings)
	for n.running.Err() == nil {
		conn, err := n.opts.Listener.Accept()
		if err != nil {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		greetings <- struct{}{}
		n.workers.Go(func() {
			defer func() { <-greetings }()
			if err := n.admit(conn); err != nil {
				conn.Close()
				if !errors.Is(err, io.EOF) && n.running.Err() == nil {
					n.warnings.Do(func() {
						n.opts.Log.Warn("refused a connection to the controller listener", "from", conn.RemoteAddr(), "err", err)
					})
				}
			}
		})
	}
}

func (n *Network) admit(raw net.Conn) error {
	conn := raw
	if n.opts.TLS != nil {
		conn = tls.Server(raw, n.opts.TLS)
	}
	ctx, cancel := context.WithTimeout(n.running, greetingTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { raw.Close() })
	var g greeting
	if err := readLine(conn, &g); err != nil {
		return err
	}
	n.mu.Lock()
	s := n.services[g.Service]
	n.mu.Unlock()
	var w welcome
	switch {
	case g.Version != protocolVersion:
		w.Refusal = fmt.Sprintf("it speaks version %d between nodes, not %d", protocolVersion, g.Version)
	case g.To.Directory != "" && g.To != n.self:
		w = welcome{fmt.Sprintf("it is node %d with another data folder", n.self.Node), true}
	case s == nil:
		w.Refusal = "it is starting"
	}
	if err := json.NewEncoder(conn).Encode(w); err != nil || w.Refusal != "" || !keep() {
		return io.EOF // the dialler has the reason
	}
	select {
	case s.conns <- conn:
		return nil
	case <-s.closed:
	case <-ctx.Done():
	}
	return io.EOF
}

// Dial opens a stream to a service of another node.
func (n *Network) Dial(ctx context.Context, to Target, service string) (net.Conn, error) {
	addresses := []string{to.Address}
	if to.Address == "" {
		addresses = slices.Compact(slices.DeleteFunc(n.addresses(to.ID), func(a string) bool { return a == "" }))
	}
	failure := errors.New("its address is unknown")
	for i, address := range addresses {
		conn, err := n.dial(ctx, address, greeting{protocolVersion, n.self.Node, to.ID, service})
		if err == nil {
			return conn, nil
		}
		if i == 0 || errors.Is(failure, ErrGone) { // it is gone only if it is at none of them
			failure = err
		}
	}
	return nil, fmt.Errorf("cannot reach %s: %w", to, failure)
}

func (n *Network) dial(ctx context.Context, address string, g greeting) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fmt.Errorf("%w at %s", ErrGone, address)
	} else if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, func() { raw.Close() })
	conn := raw
	if n.opts.TLS != nil {
		config := n.opts.TLS.Clone()
		config.ServerName, _, _ = net.SplitHostPort(address)
		conn = tls.Client(raw, config)
	}
	var w welcome
	if err = json.NewEncoder(conn).Encode(g); err == nil {
		err = readLine(conn, &w)
	}
	switch {
	case !keep():
		return nil, fmt.Errorf("%s does not answer: %w", address, ctx.Err())
	case err != nil:
		err = fmt.Errorf("%s ended the handshake, as it does if cluster.secret or the certificates differ: %w", address, err)
	case w.Gone:
		err = fmt.Errorf("%w at %s: %s", ErrGone, address, w.Refusal)
	case w.Refusal != "":
		err = fmt.Errorf("%s refuses: %s", address, w.Refusal)
	default:
		return conn, nil
	}
	raw.Close()
	return nil, err
}

// readLine reads no further than the line, since the stream goes on to another reader.
func readLine(r io.Reader, value any) error {
	line := make([]byte, maxLineBytes)
	for i := range line {
		if _, err := io.ReadFull(r, line[i:i+1]); err != nil {
			return err
		}
		if line[i] == '\n' {
			return json.Unmarshal(line[:i], value)
		}
		if line[0] != '{' {
			break
		}
	}
	return errors.New("it is not a Firn node, or only one side has cluster.secret or a certificate")
}

// Listen returns the streams that other nodes open to a service.
func (n *Network) Listen(name string) net.Listener {
	s := &service{conns: make(chan net.Conn), closed: make(chan struct{})}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.services[name] = s
	return s
}

type service struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (s *service) Accept() (net.Conn, error) {
	select {
	case conn := <-s.conns:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *service) Close() error {
	s.once.Do(func() { close(s.closed) })
	return nil
}

func (s *service) Addr() net.Addr { return &net.TCPAddr{} }
