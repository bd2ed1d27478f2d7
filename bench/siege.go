package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch/batchtest"
)

// The clients of the siege, as the legend states them.
const (
	idlers, stallers, deafReaders = 5000, 200, 200
	// One staller in stallerStride sends nearly all of its frame first.
	stallerStride = 20
	bombers       = 4
	largestFrame  = 100 << 20
)

// siege is the badly behaved clients of one broker.
type siege struct {
	*topic
	workers sync.WaitGroup
}

// measureSiege runs the steady load beside clients that try to use up the broker's memory.
func (b *bench) measureSiege(ctx context.Context) (err error) {
	br, err := b.startBroker(ctx, firn)
	if err != nil {
		return err
	}
	defer b.retire(br, siegeScenario, &err)
	t, err := createTopic(ctx, br, "besieged", newWorkload(bulkShape(), b.size/4), localSettings(firn, true))
	if err != nil {
		return err
	}
	if err := t.produce(ctx); err != nil {
		return err
	}
	normal, err := createTopic(ctx, br, "normal", newWorkload(shape{partitions: steadyProducers}, 0), localSettings(firn, true))
	if err != nil {
		return err
	}

	s := &siege{topic: t}
	defer s.workers.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	err = (&steadyLoad{topic: normal}).during(ctx, func(_ context.Context, load *steadyLoad) error {
		began := time.Now()
		if err := s.begin(ctx, end); err != nil {
			return err
		}
		time.Sleep(10 * b.duration)
		_, err := load.awaitWrites(ctx, time.Now())
		b.results.add(row{siegeScenario, longestStall}, firn, load.longestStall(began).Seconds()*1000)
		return err
	})
	if err != nil {
		return err
	}
	return normal.consume(ctx)
}

func (s *siege) begin(ctx context.Context, fail func(error)) error {
	zeros, fetch, bomb := make([]byte, largestFrame), s.greedyFetch(), s.bomb()
	for _, kind := range []struct {
		count int
		act   func(int, net.Conn)
	}{
		{idlers, func(int, net.Conn) {}},
		{stallers, func(i int, conn net.Conn) {
			// The broker may close these, so errors are expected.
			_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, largestFrame), zeros[:16]...))
			if i%stallerStride == 0 {
				_, _ = conn.Write(zeros[:largestFrame-1024])
			}
		}},
		{deafReaders, func(_ int, conn net.Conn) { _, _ = conn.Write(bytes.Repeat(fetch, 10)) }},
		{bombers, func(_ int, conn net.Conn) {
			for ctx.Err() == nil {
				if err := expectRefusal(conn, bomb); err != nil && ctx.Err() == nil {
					fail(fmt.Errorf("a batch that inflates: %w", err))
				}
			}
		}},
	} {
		for i := range kind.count {
			conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", s.broker.addr)
			if err != nil {
				return err
			}
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			s.workers.Go(func() { kind.act(i, conn) })
		}
	}
	return nil
}

func (s *siege) greedyFetch() []byte {
	req, p := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	p.PartitionMaxBytes = largestFrame
	req.Version, req.Topics = 11, []kmsg.FetchRequestTopic{{Topic: s.name, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	return kmsg.NewRequestFormatter().AppendRequest(nil, req, 1)
}

// bomb is a produce whose batch inflates to 4 GiB.
func (s *siege) bomb() *kmsg.ProduceRequest {
	records := batchtest.Spec{Records: batchtest.Records(""), Edit: func(b *kmsg.RecordBatch) {
		b.Attributes, b.Records = 4, bytes.Repeat(zstd.EncodeTo(nil, make([]byte, 4<<20)), 1024)
	}}.Build()
	return &kmsg.ProduceRequest{Version: 8, Acks: -1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: s.name, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}},
	}}
}

func expectRefusal(conn net.Conn, req *kmsg.ProduceRequest) error {
	if _, err := conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, req, 1)); err != nil {
		return err
	}
	var header struct{ Size, CorrelationID int32 }
	if err := binary.Read(conn, binary.BigEndian, &header); err != nil {
		return err
	}
	body, resp := make([]byte, header.Size-4), req.ResponseKind().(*kmsg.ProduceResponse)
	if _, err := io.ReadFull(conn, body); err != nil {
		return err
	}
	if err := resp.ReadFrom(body); err != nil {
		return err
	}
	if code := resp.Topics[0].Partitions[0].ErrorCode; code != kerr.MessageTooLarge.Code {
		return fmt.Errorf("the answer has code %d", code)
	}
	return nil
}
