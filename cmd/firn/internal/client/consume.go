package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The two values of ConsumeOptions.Offset that are not offsets.
const (
	FromStart = -2
	FromEnd   = -1
)

// stallTimeout is how long a bounded read waits for records before it checks that the topic is still there.
const stallTimeout = 5 * time.Second

// ConsumeOptions say which records to read.
type ConsumeOptions struct {
	Topic string
	// Partition is nil for all of them.
	Partition *int32
	// Offset is where to begin in each partition.
	Offset int64
	// Count ends the read after that many records, unless it is 0.
	Count int64
	// StopAtEnd ends the read at the offsets that were the end when it began.
	StopAtEnd bool
}

// Consume hands records to emit as they arrive, in order within each partition.
// It joins no group and commits nothing.
func (c *Client) Consume(ctx context.Context, o ConsumeOptions, emit func([]*kgo.Record) error) error {
	offsets, progress, err := c.plan(ctx, o)
	if err != nil || progress.done() {
		return err
	}
	consumer, err := c.open(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{o.Topic: offsets}),
		// Skipping records that retention has taken would pass for a complete read.
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		// A partition's last offset can be a transaction marker.
		kgo.KeepControlRecords(),
		// A fetch that waits on finished partitions holds up the others.
		kgo.FetchMaxWait(500*time.Millisecond),
	)
	if err != nil {
		return err
	}
	defer consumer.Close()

	for !progress.done() {
		poll, cancel := context.WithTimeout(ctx, stallTimeout)
		fetches := consumer.PollFetches(poll)
		cancel()
		records, finished := progress.take(fetches.Records())
		consumer.PauseFetchPartitions(map[string][]int32{o.Topic: finished})
		if err := cmp.Or(emit(records), ctx.Err()); err != nil {
			return err
		}
		if err := c.fetchError(ctx, o, fetches); err != nil && !progress.done() {
			return err
		}
	}
	return nil
}

// plan turns the options into exact offsets, so that a wrong one fails before anything is printed.
func (c *Client) plan(ctx context.Context, o ConsumeOptions) (map[int32]kgo.Offset, *progress, error) {
	detail, err := c.detail(ctx, o.Topic)
	if err != nil {
		return nil, nil, err
	}
	var partitions []int32
	for _, p := range detail.Partitions.Sorted() {
		partitions = append(partitions, p.Partition)
	}
	if o.Partition != nil {
		if err := checkPartition(o.Topic, *o.Partition, len(partitions)); err != nil {
			return nil, nil, err
		}
		partitions = []int32{*o.Partition}
	}
	starts, ends := listOffsets(ctx, c.admin.ListStartOffsets, o.Topic), listOffsets(ctx, c.admin.ListEndOffsets, o.Topic)
	offsets, progress := map[int32]kgo.Offset{}, newProgress(o.Count)
	for _, p := range partitions {
		start, end := starts(p), ends(p)
		first, err := firstOffset(o.Offset, start.Offset, end.Offset)
		if err = cmp.Or(start.Err, end.Err, err); err != nil {
			return nil, nil, fmt.Errorf("topic %q, partition %d: %w", o.Topic, p, err)
		}
		if progress.expect(p, first, end.Offset, o.StopAtEnd) {
			offsets[p] = kgo.NewOffset().At(first)
		}
	}
	return offsets, progress, nil
}

func firstOffset(wanted, start, end int64) (int64, error) {
	switch {
	case wanted == FromStart:
		return start, nil
	case wanted == FromEnd:
		return end, nil
	case wanted < start || wanted > end:
		return 0, fmt.Errorf("offset %d is out of range; it starts at %d and ends at %d", wanted, start, end)
	}
	return wanted, nil
}

func (c *Client) fetchError(ctx context.Context, o ConsumeOptions, fetches kgo.Fetches) error {
	for _, f := range fetches.Errors() {
		switch {
		case errors.Is(f.Err, context.DeadlineExceeded):
			// franz-go retries without end. That suits following a topic, but not a script that waits for the result.
			if o.StopAtEnd {
				_, err := c.detail(ctx, o.Topic)
				return err
			}
		case errors.Is(f.Err, kerr.OffsetOutOfRange):
			return fmt.Errorf("topic %q, partition %d: the next offset is out of range, as records were deleted during the read; run it again", o.Topic, f.Partition)
		default:
			return topicError(o.Topic, fmt.Errorf("partition %d: %w", f.Partition, f.Err), "")
		}
	}
	return nil
}
