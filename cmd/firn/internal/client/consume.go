package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The two values of ConsumeOptions.Offset and ResetOptions.Offset that are not offsets.
const (
	FromStart = -2
	FromEnd   = -1
)

const (
	// fetchWait is short because a fetch that waits on finished partitions holds up the others.
	fetchWait = 500 * time.Millisecond
	// stallTimeout is how long a bounded read waits for records before it checks that any are still to come.
	stallTimeout = 500 * time.Millisecond
)

// ConsumeOptions say which records to read.
type ConsumeOptions struct {
	Topic string
	// Group is the consumer group to read in, unless it is empty.
	Group string
	// Partition is nil for all of them.
	Partition *int32
	// Offset is where to begin in each partition for which Group has committed nothing.
	Offset int64
	// Since takes the place of Offset, unless it is nil.
	Since *time.Time
	// Before and Until move the end of each partition back, unless they are nil.
	Before *int64
	Until  *time.Time
	// Last skips all but that many records before the end, unless it is 0.
	Last int64
	// Progress is told how many offsets a bounded read has passed, unless it is nil.
	Progress func(done, total int64)
	// Count ends the read after that many records, unless it is 0.
	Count int64
	// StopAtEnd ends the read at the offsets that were the end when it began.
	StopAtEnd bool
	// Uncommitted includes the records of aborted and open transactions.
	Uncommitted bool
}

func (o ConsumeOptions) isolation() kgo.IsolationLevel {
	if o.Uncommitted {
		return kgo.ReadUncommitted()
	}
	return kgo.ReadCommitted()
}

// reading is one call of Consume.
type reading struct {
	*Client
	ConsumeOptions
	// firsts are the offsets at which partitions begin.
	firsts   map[int32]int64
	progress *progress
	consumer *kgo.Client
}

// Consume hands records to emit as they arrive, in order within each partition.
// In a group it commits the records for which emit has succeeded, and no others.
func (c *Client) Consume(ctx context.Context, o ConsumeOptions, emit func([]*kgo.Record) error) error {
	r := &reading{Client: c, ConsumeOptions: o, firsts: map[int32]int64{}, progress: newProgress(o.Count)}
	stretches, err := r.plan(ctx)
	if err != nil {
		return err
	}
	for p, s := range stretches {
		if o.Last > 0 {
			s.next = s.end
		}
		r.progress.expect(p, s.next, s.end, o.StopAtEnd)
	}
	if o.Last > 0 {
		last, err := r.lastRecords(ctx, stretches, o.Last)
		if err = cmp.Or(err, emit(last)); err != nil {
			return err
		}
	}
	return r.run(ctx, emit)
}

// run reads what its progress expects.
func (r *reading) run(ctx context.Context, emit func([]*kgo.Record) error) error {
	if r.progress.done() {
		return nil
	}
	source, err := r.source(ctx)
	if err != nil {
		return err
	}
	r.consumer, err = r.open(append(source,
		// Skipping records that retention has taken would pass for a complete read.
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		// A partition's last offset can be a transaction marker.
		kgo.KeepControlRecords(),
		kgo.FetchIsolationLevel(r.isolation()),
		kgo.FetchMaxWait(fetchWait),
	)...)
	if err != nil {
		return err
	}
	defer r.consumer.CloseAllowingRebalance()

	for total := r.progress.remaining(); err == nil && !r.progress.done(); {
		if err = r.poll(ctx, emit); r.Progress != nil {
			r.Progress(total-r.progress.remaining(), total)
		}
	}
	if r.Group != "" {
		return cmp.Or(r.commit(ctx), err)
	}
	return err
}

// plan turns the options into exact offsets, so that a wrong one fails before anything is printed.
func (r *reading) plan(ctx context.Context) (map[int32]stretch, error) {
	partitions, err := r.partitions(ctx, r.Topic, r.Partition)
	if err != nil {
		return nil, err
	}
	// Times are looked up first, so that no record can lie between their answers and the ends.
	sinces, untils := r.offsetsAt(ctx, r.Topic, r.Since), r.offsetsAt(ctx, r.Topic, r.Until)
	starts := listOffsets(ctx, r.admin.ListStartOffsets, r.Topic)
	stables := listOffsets(ctx, r.admin.ListCommittedOffsets, r.Topic)
	ends := listOffsets(ctx, r.admin.ListEndOffsets, r.Topic)
	stretches := map[int32]stretch{}
	for _, p := range partitions {
		start, stop, end, since, until := starts(p), stables(p), ends(p), sinces(p), untils(p)
		if r.Uncommitted {
			stop = end
		}
		first, err := firstOffset(r.Offset, start.Offset, end.Offset)
		if err = cmp.Or(start.Err, stop.Err, end.Err, since.Err, until.Err, err); err != nil {
			return nil, fmt.Errorf("topic %q, partition %d: %w", r.Topic, p, err)
		}
		if r.Since != nil {
			first = since.Offset
		}
		if r.Until != nil {
			stop.Offset = min(stop.Offset, until.Offset)
		}
		if r.Before != nil && *r.Before != FromEnd {
			stop.Offset = min(stop.Offset, *r.Before)
		}
		if r.firsts[p] = first; r.Group != "" {
			first = start.Offset // until the group says where it is
		}
		stretches[p] = stretch{first, stop.Offset}
	}
	return stretches, nil
}

// offsetsAt finds each partition's first record at or after a time, or else its end.
func (c *Client) offsetsAt(ctx context.Context, topic string, at *time.Time) func(int32) kadm.ListedOffset {
	if at == nil {
		return func(int32) kadm.ListedOffset { return kadm.ListedOffset{} }
	}
	return listOffsets(ctx, func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
		// To the broker, negative times are commands.
		return c.admin.ListOffsetsAfterMilli(ctx, max(at.UnixMilli(), 0), topics...)
	}, topic)
}

// partitions returns the numbers of a topic's partitions, or of only one.
func (c *Client) partitions(ctx context.Context, topic string, only *int32) ([]int32, error) {
	detail, err := c.detail(ctx, topic)
	if err != nil {
		return nil, err
	}
	if only != nil {
		return []int32{*only}, checkPartition(topic, *only, len(detail.Partitions))
	}
	return slices.Sorted(slices.Values(detail.Partitions.Numbers())), nil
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

// source returns the options that tell the consumer what to read.
func (r *reading) source(ctx context.Context) ([]kgo.Opt, error) {
	if r.Group != "" {
		return r.membership(ctx)
	}
	offsets := map[int32]kgo.Offset{}
	for p, s := range r.progress.unfinished() {
		offsets[p] = kgo.NewOffset().At(s.next)
	}
	return []kgo.Opt{kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{r.Topic: offsets})}, nil
}

func (r *reading) poll(ctx context.Context, emit func([]*kgo.Record) error) error {
	poll, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	fetches := r.consumer.PollFetches(poll)
	defer r.consumer.AllowRebalance()

	passed, finished := r.progress.take(fetches.Records())
	r.consumer.PauseFetchPartitions(map[string][]int32{r.Topic: finished})
	if err := emit(slices.DeleteFunc(slices.Clone(passed), func(r *kgo.Record) bool { return r.Attrs.IsControl() })); err != nil {
		return err
	}
	r.consumer.MarkCommitRecords(passed...)
	if ctx.Err() != nil || r.progress.done() {
		return ctx.Err()
	}
	for _, f := range fetches.Errors() {
		if err := r.fetchError(ctx, f); err != nil {
			return err
		}
	}
	return nil
}

func (r *reading) fetchError(ctx context.Context, f kgo.FetchError) error {
	session, inSession := errors.AsType[*kgo.ErrGroupSession](f.Err)
	switch {
	case inSession:
		return r.sessionError(session.Err)
	case errors.Is(f.Err, context.DeadlineExceeded) && r.StopAtEnd:
		return r.settle(ctx)
	case errors.Is(f.Err, context.DeadlineExceeded):
		return nil
	case errors.Is(f.Err, kerr.OffsetOutOfRange) && r.Group != "":
		return fmt.Errorf("topic %q, partition %d: the offset of group %q is out of range; move it with `firn group reset`", r.Topic, f.Partition, r.Group)
	case errors.Is(f.Err, kerr.OffsetOutOfRange):
		return fmt.Errorf("topic %q, partition %d: the next offset is out of range, as records were deleted during the read; run it again", r.Topic, f.Partition)
	}
	return topicError(r.Topic, fmt.Errorf("partition %d: %w", f.Partition, f.Err), "")
}
