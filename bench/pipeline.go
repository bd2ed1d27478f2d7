package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch"
	"firn/internal/ordered"
	"firn/internal/vfs"
	"firn/tiering"
	"firn/tiering/keys"
)

const pipelineConnections = 16

// barePipeline is the floor of a replay: parallel GETs into files, which go to a socket
// in order. The other end decodes and checks the records as a consumer does.
func (h *history) barePipeline(ctx context.Context, dir string) (time.Duration, error) {
	if err := prepareMachine(); err != nil {
		return 0, err
	}
	began := time.Now()
	_, err := overLoopback(func(conn net.Conn) error { return h.relay(ctx, dir, conn) }, h.checkStream)
	return time.Since(began), err
}

type objectRange struct {
	key       string
	off, size int64
}

func (h *history) relay(ctx context.Context, dir string, conn net.Conn) error {
	var ranges []objectRange
	for _, object := range h.segments {
		for off := int64(0); off < object.Size; off += tiering.DefaultChunkBytes {
			ranges = append(ranges, objectRange{object.Key, off, min(tiering.DefaultChunkBytes, object.Size-off)})
		}
	}
	// Each download yields the rest of its work.
	download := func(ctx context.Context, r objectRange) func() error {
		path := filepath.Join(dir, fmt.Sprint("range-", slices.Index(ranges, r)))
		file, err := vfs.OS{}.Create(path)
		if err != nil {
			return func() error { return err }
		}
		body, err := h.bucket.Get(ctx, r.key, r.off, r.size)
		if err == nil {
			_, err = io.CopyBuffer(io.NewOffsetWriter(file, 0), struct{ io.Reader }{body}, make([]byte, 128<<10))
			err = errors.Join(err, body.Close())
		}
		return func() error {
			if err == nil {
				err = file.SendTo(conn, 0, r.size)
			}
			return errors.Join(err, file.Close(), os.Remove(path))
		}
	}
	for send := range ordered.Map(ctx, pipelineConnections, slices.Values(ranges), download) {
		if err := send(); err != nil {
			return err
		}
	}
	return nil
}

// checkStream reads the segments as they follow one another.
func (h *history) checkStream(conn net.Conn) error {
	c, pool, buffer := newChecker(&h.workload), new(recordPool), make([]byte, h.batchBytes+batch.HeaderSize)
	for _, object := range h.segments {
		name, _ := keys.ParseSegment(object.Key)
		for left := object.Size; left > 0; {
			if _, err := io.ReadFull(conn, buffer[:batch.HeaderSize]); err != nil {
				return err
			}
			size := batch.Batch(buffer).Size()
			if _, err := io.ReadFull(conn, buffer[batch.HeaderSize:size]); err != nil {
				return err
			}
			left -= size
			got, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Partition: name.ID.Partition, Pools: []kgo.Pool{pool}},
				&kmsg.FetchResponseTopicPartition{Partition: name.ID.Partition, RecordBatches: buffer[:size]}, kgo.DefaultDecompressor(), nil)
			err := got.Err
			for _, record := range got.Records {
				err = cmp.Or(err, c.check(record))
				record.Recycle()
			}
			if err != nil {
				return err
			}
		}
	}
	if c.left > 0 {
		return fmt.Errorf("the segments lack %d records", c.left)
	}
	return nil
}
