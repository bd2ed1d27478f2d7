package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// ResetOptions say where a group is to go on reading.
type ResetOptions struct {
	Group string
	// Topics is empty for all in which the group has an offset.
	Topics []string
	// Partition is nil for all of them.
	Partition *int32
	// Offset counts only if Time is nil.
	Offset int64
	Time   *time.Time
}

// A Reset is a planned change of a group's offsets.
type Reset struct {
	Group string `json:"group"`
	// Creates means that the group does not exist before the reset.
	Creates    bool   `json:"creates"`
	Executed   bool   `json:"executed"`
	Partitions []Move `json:"partitions"`
}

// A Move is one row of a Reset.
type Move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// From is nil if the group has committed nothing.
	From *int64 `json:"from"`
	To   int64  `json:"to"`
	// Lag is what the lag will be.
	Lag int64 `json:"lag"`
}

// PlanReset changes nothing. It refuses a group with members, which would overwrite the result.
func (c *Client) PlanReset(ctx context.Context, o ResetOptions) (Reset, error) {
	group, err := c.group(ctx, o.Group)
	reset := Reset{Group: o.Group, Creates: errors.Is(err, ErrNotFound) && len(o.Topics) > 0}
	var committed kadm.Offsets
	switch {
	case len(group.Members) > 0:
		err = groupError(o.Group, kerr.NonEmptyGroup)
	case reset.Creates:
		err = nil
	case err == nil:
		committed, err = c.committed(ctx, o.Group)
	}
	if err != nil {
		return reset, err
	}
	topics := slices.Compact(slices.Sorted(slices.Values(o.Topics)))
	if len(topics) == 0 {
		topics = slices.Sorted(maps.Keys(committed))
	}
	if len(topics) == 0 {
		return reset, fmt.Errorf("group %q has no offsets; name a topic with --topic", o.Group)
	}
	for _, topic := range topics {
		moves, err := c.moves(ctx, o, topic, committed)
		if err != nil {
			return reset, err
		}
		reset.Partitions = append(reset.Partitions, moves...)
	}
	return reset, nil
}

func (c *Client) moves(ctx context.Context, o ResetOptions, topic string, committed kadm.Offsets) (moves []Move, err error) {
	partitions, err := c.partitions(ctx, topic, o.Partition)
	if err != nil {
		return nil, err
	}
	starts := listOffsets(ctx, c.admin.ListStartOffsets, topic)
	targets := func(int32) kadm.ListedOffset { return kadm.ListedOffset{Offset: o.Offset} }
	if o.Time != nil {
		targets = c.offsetsAt(ctx, topic, o.Time)
	}
	ends := listOffsets(ctx, c.admin.ListEndOffsets, topic)
	for _, p := range partitions {
		start, target, end := starts(p), targets(p), ends(p)
		to, err := firstOffset(target.Offset, start.Offset, end.Offset)
		if err = cmp.Or(start.Err, target.Err, end.Err, err); err != nil {
			return nil, fmt.Errorf("topic %q, partition %d: %w", topic, p, err)
		}
		moves = append(moves, Move{topic, p, offsetIn(committed, topic, p), to, end.Offset - to})
	}
	return moves, nil
}

// ExecuteReset commits a plan's offsets in one request.
func (c *Client) ExecuteReset(ctx context.Context, reset *Reset) error {
	var offsets kadm.Offsets
	for _, m := range reset.Partitions {
		offsets.AddOffset(m.Topic, m.Partition, m.To, -1)
	}
	answers, err := c.admin.CommitOffsets(ctx, reset.Group, offsets)
	if err = cmp.Or(err, answers.Error()); errors.Is(err, kerr.UnknownMemberID) {
		err = kerr.NonEmptyGroup // one has joined since the plan
	}
	reset.Executed = err == nil
	return groupError(reset.Group, err)
}
