package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// stallTimeout is how long a consumer waits for records that should be there.
const stallTimeout = time.Minute

// consume reads the topic's workload from the start and checks every record.
func (t *topic) consume(ctx context.Context) error { return t.read(ctx, func(int32, int64) {}) }

// read is consume, and tells of each slab that has arrived.
func (t *topic) read(ctx context.Context, arrived func(partition int32, offset int64)) error {
	offsets := map[int32]kgo.Offset{}
	for partition := range int32(t.partitions) {
		offsets[partition] = kgo.NewOffset().At(t.first)
	}
	client, err := newClient(t.broker,
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.name: offsets}),
		kgo.FetchMaxPartitionBytes(4<<20),
		kgo.FetchMaxBytes(4<<20),
		kgo.WithPools(new(recordPool)),
	)
	if err != nil {
		return err
	}
	defer client.Close()

	for c := newChecker(&t.workload); c.left > 0; {
		if err := poll(ctx, client, c, arrived); err != nil {
			return fmt.Errorf("consume %s, with %d records to go: %w", t.name, c.left, err)
		}
	}
	return nil
}

func poll(ctx context.Context, client *kgo.Client, c *checker, arrived func(int32, int64)) error {
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	fetches := client.PollFetches(ctx)
	if err := fetches.Err(); err != nil {
		return err
	}
	for record := range fetches.RecordsAll() {
		if err := c.check(record); err != nil {
			return err
		}
		if (record.Offset+1)%slabRecords == 0 {
			arrived(record.Partition, record.Offset+1-slabRecords)
		}
		record.Recycle()
	}
	return nil
}

// recordPool reuses decoded records, which are larger than their values.
type recordPool struct{ slices sync.Pool }

var _ kgo.PoolRecords = (*recordPool)(nil)

func (p *recordPool) GetRecords(n int) []kgo.Record {
	if records, ok := p.slices.Get().(*[]kgo.Record); ok && cap(*records) >= n {
		return *records
	}
	return make([]kgo.Record, n)
}

func (p *recordPool) PutRecords(records []kgo.Record) { p.slices.Put(&records) }
