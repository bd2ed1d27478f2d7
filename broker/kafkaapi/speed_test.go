package kafkaapi_test

import (
	"encoding/binary"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch/batchtest"
)

// hotPath is a request whose whole way through the broker is measured.
type hotPath struct {
	name string
	// allocations leaves some room above what it takes, but none for one per record or batch.
	allocations float64
	// prepare returns a request that has been seen to succeed.
	prepare func(*client) kmsg.Request
}

func hotPaths() []hotPath {
	produce := func(settings ...string) func(*client) kmsg.Request {
		return func(c *client) kmsg.Request {
			req := produceRequest(13, c.topic(1, settings...), 0, batchtest.Full())
			is(c.t, nil, c.produce(req).ErrorCode)
			return req
		}
	}
	fetch := func(settings ...string) func(*client) kmsg.Request {
		return func(c *client) kmsg.Request {
			t := c.topic(1, settings...)
			for range 200 {
				c.write(t, 0, batchtest.Full())
			}
			if len(settings) > 0 {
				until(c.t, "the first segment has left the disk", func() bool { return c.listOffset(8, t, 0, -4).Offset > 0 })
			}
			req := fetchRequest(16, t, 0)
			until(c.t, "the fetch is full", func() bool { return len(c.fetch(req)[0].RecordBatches) > 1_000_000 })
			return req
		}
	}
	return []hotPath{
		{"produce", 36, produce()},
		{"unsynced produce", 18, produce("sync.before.ack=false")},
		{"local fetch", 42, fetch()},
		{"cached fetch", 66, fetch("segment.bytes=2097152", "local.retention.bytes=0")},
	}
}

// repeater sends a request and skips its reply, with no allocation of its own.
func (p hotPath) repeater(t testing.TB) func() {
	c := startFirn(t).dial()
	frame, reply := kmsg.NewRequestFormatter().AppendRequest(nil, p.prepare(c), 0), make([]byte, 4<<20)
	require.NoError(t, c.SetDeadline(time.Time{}))
	return func() {
		_, err := c.Write(frame)
		if err == nil {
			_, err = io.ReadFull(c, reply[:4])
		}
		if err == nil {
			_, err = io.ReadFull(c, reply[:binary.BigEndian.Uint32(reply)])
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestHotPathsAllocateLittle(t *testing.T) {
	for _, p := range hotPaths() {
		t.Run(p.name, func(t *testing.T) { require.LessOrEqual(t, testing.AllocsPerRun(300, p.repeater(t)), p.allocations) })
	}
}

func BenchmarkHotPaths(b *testing.B) {
	for _, p := range hotPaths() {
		b.Run(p.name, func(b *testing.B) {
			repeat := p.repeater(b)
			b.ReportAllocs()
			for b.Loop() {
				repeat()
			}
		})
	}
}
