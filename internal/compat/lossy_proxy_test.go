//go:build realparts

package compat

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// dropEvery is the distance between the Produce requests that get no reply.
const dropEvery = 7

// lossyProxy lets the broker answer a Produce request, and now and then hangs up in place of that answer.
type lossyProxy struct {
	net.Listener
	produces, dropped atomic.Int64
}

// listenLossily comes before the broker's start, since the broker has to advertise the address.
func listenLossily(t *testing.T) *lossyProxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return &lossyProxy{Listener: listener}
}

func (p *lossyProxy) forwardTo(t *testing.T, addr string) {
	var running sync.WaitGroup
	running.Go(func() {
		for client, err := p.Accept(); err == nil; client, err = p.Accept() {
			running.Go(func() { p.serve(t.Context(), client, addr) })
		}
	})
	t.Cleanup(func() {
		p.Close()
		running.Wait()
	})
}

func (p *lossyProxy) serve(ctx context.Context, client net.Conn, addr string) {
	defer client.Close()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	hangUp := func() {
		client.Close()
		server.Close()
	}
	defer context.AfterFunc(ctx, hangUp)()

	var doomed sync.Map // correlation ids
	var requests sync.WaitGroup
	defer requests.Wait()
	defer hangUp()
	requests.Go(func() {
		defer hangUp()
		relay(client, server, func(request []byte) bool {
			if binary.BigEndian.Uint16(request) == uint16(kmsg.Produce) && p.produces.Add(1)%dropEvery == 0 {
				doomed.Store(binary.BigEndian.Uint32(request[4:]), true)
			}
			return true
		})
	})
	relay(server, client, func(reply []byte) bool {
		_, drop := doomed.Load(binary.BigEndian.Uint32(reply))
		if drop {
			p.dropped.Add(1)
		}
		return !drop
	})
}

// relay copies frames until a side closes or pass refuses one.
func relay(from io.Reader, to io.Writer, pass func(body []byte) bool) {
	for {
		frame := make([]byte, 4)
		if _, err := io.ReadFull(from, frame); err != nil {
			return
		}
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
		if _, err := io.ReadFull(from, frame[4:]); err != nil || !pass(frame[4:]) {
			return
		}
		if _, err := to.Write(frame); err != nil {
			return
		}
	}
}
