package kafkaapi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxPipelined bounds the replies that one connection may be waiting for.
	maxPipelined = 64
	// readBufferBytes is small because every connection has one, and large requests bypass it.
	readBufferBytes = 4 << 10
	// closingGrace is how long replies may still take after the last request has been read.
	closingGrace = 5 * time.Second
)

// errBadRequest marks what a client sent that ends its connection, as it does in Kafka.
var errBadRequest = errors.New("bad request")

// conn is a client's connection. One goroutine reads and begins requests, and
// another finishes them and writes the replies. So produces that are sent back
// to back share a sync, and a client that leaves ends its long poll.
type conn struct {
	*Server
	listener string
	socket   net.Conn
	in       *bufio.Reader
	// out gathers replies, and writeErr is why no more can be sent. The writing goroutine owns both.
	out      []byte
	writeErr error

	// reading ends when no more requests will be read, and open when no more replies will be written.
	reading, open context.Context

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
}

func newConn(s *Server, listener string, socket net.Conn) *conn {
	return &conn{
		Server: s, listener: listener, socket: socket,
		in: bufio.NewReaderSize(socket, readBufferBytes), replies: make(chan pending, maxPipelined),
	}
}

func (c *conn) serve() {
	var stopReading, drop context.CancelFunc
	c.reading, stopReading = context.WithCancel(c.running)
	c.open, drop = context.WithCancel(context.Background())
	var workers sync.WaitGroup
	workers.Go(func() {
		defer drop()
		defer stopReading()
		c.writeReplies(stopReading)
	})
	workers.Go(func() {
		defer close(c.replies)
		defer stopReading()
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
	var frame []byte
	if a.pipelined {
		buffer := c.frames.get(size)
		defer c.frames.put(buffer)
		frame = *buffer
	} else {
		frame = make([]byte, size)
	}
	if _, err := io.ReadFull(c.in, frame); err != nil {
		return err
	}
	h, req, err := decodeRequest(frame, a)
	var answer answer
	switch {
	case err == nil:
		answer, err = a.begin(&call{conn: c, clientID: h.clientID}, req)
	case key == kmsg.ApiVersions && errors.Is(err, errVersion):
		answer, err = c.refuseAPIVersions, nil
	}
	if err != nil {
		return fmt.Errorf("%w: %s v%d: %w", errBadRequest, key.Name(), h.version, err)
	}
	if answer != nil {
		if !a.pipelined {
			c.exclusive.Add(1)
		}
		c.waiting.Add(1)
		c.replies <- pending{h.correlationID, answer, !a.pipelined}
	}
	return nil
}

// writeReplies finishes every request that has begun, even once it cannot reply.
// Replies that are ready together leave in one write.
func (c *conn) writeReplies(fail func()) {
	for p := range c.replies {
		if p.exclusive {
			c.flush()
		}
		reply := p.answer()
		if p.exclusive {
			c.exclusive.Done()
		}
		c.writeReply(p.correlationID, reply)
		if len(c.replies) == 0 || len(c.out) >= gatherBytes {
			c.flush()
		}
		if c.writeErr != nil {
			fail()
		}
		c.waiting.Add(-1)
	}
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

func (c *conn) write(data []byte) error {
	_ = c.socket.SetWriteDeadline(time.Now().Add(c.Config.IdleTimeout))
	_, err := c.socket.Write(data)
	c.keepAlive()
	return err
}
