package kafkaapi

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/broker/auth"
	"firn/internal/config"
	"firn/internal/telemetry"
	"firn/internal/vfs"
)

const (
	// maxPipelined bounds the replies that one connection may be waiting for.
	maxPipelined = 64
	// readBufferBytes is small because every connection has one, and large requests bypass it.
	readBufferBytes = 4 << 10
	// closingGrace is how long replies may still take after the last request has been read.
	closingGrace = 5 * time.Second
	// A client that does not read writePieceBytes within writeTimeout is dropped.
	writePieceBytes = 1 << 20
	writeTimeout    = time.Minute
)

// errBadRequest marks what a client sent that ends its connection, as it does in Kafka.
var errBadRequest = errors.New("bad request")

// conn is a client's connection. One goroutine reads and begins requests, and
// another finishes them and writes the replies. So produces that are sent back
// to back share a sync, and a client that leaves ends its long poll. The first
// also writes a reply that need not wait, since waking the second costs more.
type conn struct {
	*Server
	door *config.Listener
	// socket is raw, or TLS over it.
	socket, raw net.Conn
	// who is settled by the login.
	who auth.Caller
	in  *bufio.Reader
	// out gathers replies, and writeErr is why no more can be sent. The
	// writing goroutine owns both while any request is waiting, and else the reading one.
	out      []byte
	writeErr error

	// reading ends when no more requests will be read, and open when no more replies will be written.
	reading, open context.Context
	stopReading   context.CancelFunc

	replies chan pending
	waiting atomic.Int32 // requests that are not yet answered
	// exclusive is held for a request that the next may not overtake.
	exclusive sync.WaitGroup
}

// pending is a request that has begun.
type pending struct {
	correlationID int32
	answer        answer
	exclusive     bool
	lease         *lease
	timer         telemetry.Timer
	began         time.Time
}

func newConn(s *Server, door *config.Listener, raw net.Conn, encryption *tls.Config, host netip.Addr) *conn {
	c := &conn{Server: s, door: door, socket: raw, raw: raw, who: auth.Caller{Name: auth.Anonymous, Host: host}}
	if encryption != nil {
		c.socket = tls.Server(raw, encryption)
	}
	c.in = bufio.NewReaderSize(c.socket, readBufferBytes)
	c.reading, c.stopReading = context.WithCancel(c.running)
	return c
}

// cut ends the connection at once, from any goroutine.
func (c *conn) cut() {
	_ = c.raw.Close()
	c.stopReading()
}

func (c *conn) serve() {
	defer c.cut()
	if err := c.logIn(); err != nil {
		if !errors.Is(err, io.EOF) && c.running.Err() == nil { // a health check connects and leaves
			c.warn("a client has failed to log in", "listener", c.door.Name, "client", c.socket.RemoteAddr(), "err", err)
		}
		return
	}
	var drop context.CancelFunc
	c.open, drop = context.WithCancel(context.Background())
	c.replies = make(chan pending, maxPipelined)
	var workers sync.WaitGroup
	workers.Go(func() {
		defer drop()
		defer c.stopReading()
		for p := range c.replies {
			c.finish(p)
		}
	})
	workers.Go(func() {
		defer close(c.replies)
		defer c.stopReading()
		if err := c.readRequests(); errors.Is(err, errBadRequest) {
			c.warn("closing a connection", "client", c.socket.RemoteAddr(), "err", err)
		}
	})

	<-c.reading.Done()
	_ = c.socket.SetReadDeadline(time.Now())
	select {
	case <-c.open.Done():
	case <-time.After(closingGrace):
		drop()
	}
	_ = c.socket.Close()
	workers.Wait()
}

// keepAlive restarts the idle timeout of reads.
func (c *conn) keepAlive() {
	_ = c.socket.SetReadDeadline(time.Now().Add(c.Config.IdleTimeout))
	if c.reading.Err() != nil {
		_ = c.socket.SetReadDeadline(time.Now())
	}
}

func (c *conn) readRequests() error {
	for c.reading.Err() == nil {
		c.keepAlive()
		size, key, err := peekFrame(c.in, c.Config.MaxRequestBytes)
		if errors.Is(err, os.ErrDeadlineExceeded) && c.waiting.Load() > 0 {
			continue // the client is waiting, not idle
		} else if err != nil {
			return err
		}
		c.exclusive.Wait()
		if err := c.readRequest(size, key); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) readRequest(size int, key kmsg.Key) error {
	a, ok := c.apis[key]
	if !ok {
		return fmt.Errorf("%w: request %d (%s) is not served", errBadRequest, key, key.Name())
	}
	in, err := c.receive(size, a)
	// Unless a request is pipelined, its answer is what uses it.
	kept := false
	defer func() {
		if !kept {
			c.release(in)
		}
	}()
	if err != nil {
		return err
	}
	began := time.Now()
	h, req, err := c.decode(in, a)
	var answer answer
	call := &call{conn: c, clientID: h.clientID}
	switch {
	case err == nil:
		answer, err = a.begin(call, req)
	case key == kmsg.ApiVersions && errors.Is(err, errVersion):
		answer, err = c.refuseAPIVersions, nil
	}
	if err != nil {
		return fmt.Errorf("%w: %s v%d: %w", errBadRequest, key.Name(), h.version, err)
	}
	if answer == nil {
		a.timer.Since(began)
		return nil
	}
	p := pending{correlationID: h.correlationID, answer: answer, exclusive: !a.pipelined, timer: a.timer, began: began}
	if kept = p.exclusive; kept {
		p.lease = in.lease
		c.exclusive.Add(1)
	}
	if c.waiting.Add(1) == 1 && call.settled {
		c.finish(p)
	} else {
		c.replies <- p
	}
	return nil
}

// finish answers a request, even once it cannot reply. Replies that are ready together leave in one write.
func (c *conn) finish(p pending) {
	if p.exclusive {
		c.flush()
	}
	reply := p.answer()
	p.timer.Since(p.began)
	c.release(intake{lease: p.lease})
	if p.exclusive {
		c.exclusive.Done()
	}
	c.writeReply(p.correlationID, reply)
	if len(c.replies) == 0 || len(c.out) >= gatherBytes {
		c.flush()
	}
	if c.writeErr != nil {
		c.stopReading()
	}
	c.waiting.Add(-1)
}

// flush sends the gathered replies. A pipelined answer calls it before it waits.
func (c *conn) flush() {
	if len(c.out) > 0 && c.writeErr == nil {
		c.writeErr = c.write(c.out)
	}
	if c.out = c.out[:0]; cap(c.out) > 2*gatherBytes {
		c.out = nil
	}
}

func (c *conn) write(data []byte) (err error) {
	if len(data) > 2*gatherBytes {
		held := &lease{budget: c.largeMemory, evict: c.evict}
		held.charge(int64(cap(data)))
		defer held.release()
	}
	for len(data) > 0 && err == nil {
		var n int
		c.allowWrite()
		n, err = c.socket.Write(data[:min(len(data), writePieceBytes)])
		data = data[n:]
	}
	return err
}

func (c *conn) writeSpan(span vfs.Span) (err error) {
	for sent := int64(0); sent < span.Len && err == nil; sent += writePieceBytes {
		c.allowWrite()
		err = span.File.SendTo(c.socket, span.Offset+sent, min(span.Len-sent, writePieceBytes))
	}
	return err
}

// allowWrite restarts both timeouts: a client that is being answered is not idle.
func (c *conn) allowWrite() {
	_ = c.socket.SetWriteDeadline(time.Now().Add(min(c.Config.IdleTimeout, writeTimeout)))
	c.keepAlive()
}
