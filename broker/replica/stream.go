package replica

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"firn/internal/vfs"
)

// The kinds of message. A follower numbers its subscriptions, and every message names one.
const (
	kindPing byte = iota

	// From the follower.
	kindFollow  // payload: a request
	kindConfirm // offset: the follower holds all before it
	kindLeave

	// From the leader. All but the first end the subscription.
	kindRecords  // offset: the high watermark; payload: whole batches, or none
	kindDiverged // offset: where the leader's log leaves the epoch in the payload
	kindRestart  // offset: where to begin afresh; payload: the state there
	kindRefused  // payload: why
)

const (
	headerBytes = 1 + 4 + 8 + 4
	// pieceBytes is about how much of one partition is sent before another has its turn.
	pieceBytes = 1 << 20
	// sendfileBytes is the size from which two more system calls cost less than a copy.
	sendfileBytes = 32 << 10
	gatherBytes   = 64 << 10
	maxPayload    = 1<<31 - 1
	pingInterval  = 250 * time.Millisecond
)

type message struct {
	kind         byte
	subscription uint32
	offset       int64
	payload      []byte
}

func (m message) appendHeader(dst []byte, payloadBytes int64) []byte {
	dst = binary.BigEndian.AppendUint32(append(dst, m.kind), m.subscription)
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, uint64(m.offset)), uint32(payloadBytes))
}

// stream is one end of the connection between a follower and a leader. One
// goroutine reads. Another sends, for the subscriptions that have been marked,
// so the work is in proportion to the partitions that have news.
type stream[Subscription comparable] struct {
	conn    net.Conn
	timeout time.Duration
	wake    chan struct{}

	mu     sync.Mutex
	posted []byte
	marked map[Subscription]struct{}

	out []byte // the sending goroutine's
}

func newStream[Subscription comparable](conn net.Conn, timeout time.Duration) *stream[Subscription] {
	return &stream[Subscription]{conn: conn, timeout: timeout, wake: make(chan struct{}, 1), marked: map[Subscription]struct{}{}}
}

// run returns why the connection ended. A payload is valid during receive only.
func (s *stream[Subscription]) run(ctx context.Context, receive func(message) error, send func(Subscription) error) error {
	ctx, end := context.WithCancelCause(ctx)
	var workers sync.WaitGroup
	workers.Go(func() { end(s.readAll(receive)) })
	workers.Go(func() { end(s.sendAll(ctx, send)) })
	<-ctx.Done()
	s.conn.Close()
	workers.Wait()
	return context.Cause(ctx)
}

// post and mark never block, so they may be called under any lock.
func (s *stream[Subscription]) post(m message) {
	s.signal(func() { s.posted = append(m.appendHeader(s.posted, int64(len(m.payload))), m.payload...) })
}

func (s *stream[Subscription]) mark(sub Subscription) {
	s.signal(func() { s.marked[sub] = struct{}{} })
}

func (s *stream[Subscription]) signal(note func()) {
	s.mu.Lock()
	note()
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *stream[Subscription]) readAll(receive func(message) error) error {
	in := bufio.NewReaderSize(s.conn, gatherBytes)
	var header [headerBytes]byte
	var payload []byte
	for {
		_ = s.conn.SetReadDeadline(time.Now().Add(s.timeout))
		if _, err := io.ReadFull(in, header[:]); err != nil {
			return err
		}
		size := binary.BigEndian.Uint32(header[13:])
		if size > maxPayload {
			return fmt.Errorf("a message announces %d bytes", size)
		}
		if cap(payload) > 4*pieceBytes {
			payload = nil
		}
		payload = slices.Grow(payload[:0], int(size))[:size]
		if _, err := io.ReadFull(in, payload); err != nil {
			return err
		}
		if header[0] == kindPing {
			continue
		}
		if err := receive(message{header[0], binary.BigEndian.Uint32(header[1:]), int64(binary.BigEndian.Uint64(header[5:])), payload}); err != nil {
			return err
		}
	}
}

func (s *stream[Subscription]) sendAll(ctx context.Context, send func(Subscription) error) error {
	ping := time.NewTicker(pingInterval)
	defer ping.Stop()
	marked := map[Subscription]struct{}{}
	for {
		select {
		case <-s.wake:
		case <-ping.C:
			s.put(message{kind: kindPing})
		case <-ctx.Done():
			return nil
		}
		s.mu.Lock()
		s.out, s.posted = append(s.out, s.posted...), s.posted[:0]
		marked, s.marked = s.marked, marked
		s.mu.Unlock()
		for sub := range marked {
			if err := send(sub); err != nil {
				return err
			}
		}
		clear(marked)
		if err := s.flush(); err != nil {
			return err
		}
	}
}

// put and putRecords are for the sending goroutine.
func (s *stream[Subscription]) put(m message) {
	s.out = append(m.appendHeader(s.out, int64(len(m.payload))), m.payload...)
}

func (s *stream[Subscription]) putRecords(m message, records vfs.Span) error {
	s.out = m.appendHeader(s.out, records.Len)
	if records.Len >= sendfileBytes {
		if err := s.flush(); err != nil {
			return err
		}
		return records.File.SendTo(s.conn, records.Offset, records.Len)
	}
	at := len(s.out)
	s.out = slices.Grow(s.out, int(records.Len))[:at+int(records.Len)]
	if _, err := records.File.ReadAt(s.out[at:], records.Offset); err != nil || len(s.out) < gatherBytes {
		return err
	}
	return s.flush()
}

func (s *stream[Subscription]) flush() error {
	if len(s.out) == 0 {
		return nil
	}
	_ = s.conn.SetWriteDeadline(time.Now().Add(s.timeout))
	_, err := s.conn.Write(s.out)
	s.out = s.out[:0]
	return err
}
