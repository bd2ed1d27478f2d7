package client

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
)

// A GroupDescription says who is in a group and how far it has read.
type GroupDescription struct {
	Group
	// Lag is the sum of the partitions' lags, where they are known.
	Lag        int64          `json:"lag"`
	Partitions []PartitionLag `json:"partitions"`
}

// A PartitionLag is one row of a GroupDescription.
type PartitionLag struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Committed and Lag are nil if the group has committed nothing.
	Committed *int64 `json:"committed"`
	End       int64  `json:"end"`
	Lag       *int64 `json:"lag"`
	// Member is the id of the member that holds the partition, if any does.
	Member string `json:"member,omitempty"`
	// Error is set, End is -1 and Lag is nil if the broker could not tell.
	Error string `json:"error,omitempty"`
}

// DescribeGroup covers each partition that the group has an offset for or has assigned.
func (c *Client) DescribeGroup(ctx context.Context, name string) (GroupDescription, error) {
	group, err := c.group(ctx, name)
	if err != nil {
		return GroupDescription{}, err
	}
	// Offsets before ends, so that a commit in between cannot show as a negative lag.
	committed, err := c.committed(ctx, name)
	if err != nil {
		return GroupDescription{}, err
	}
	partitions := committed.TopicsSet()
	for _, m := range group.Members {
		m.assigned.Each(func(topic string, partition int32) { partitions.Add(topic, partition) })
	}

	d := GroupDescription{Group: group, Partitions: []PartitionLag{}}
	for _, t := range partitions.Sorted() {
		ends := listOffsets(ctx, c.admin.ListEndOffsets, t.Topic)
		for _, p := range slices.Sorted(slices.Values(t.Partitions)) {
			row := PartitionLag{Topic: t.Topic, Partition: p, Committed: offsetIn(committed, t.Topic, p), End: -1, Member: group.owner(t.Topic, p)}
			if end := ends(p); end.Err != nil {
				row.Error = end.Err.Error()
			} else if row.End = end.Offset; row.Committed != nil {
				row.Lag = new(max(row.End-*row.Committed, 0))
				d.Lag += *row.Lag
			}
			d.Partitions = append(d.Partitions, row)
		}
	}
	return d, nil
}

func (c *Client) committed(ctx context.Context, group string) (kadm.Offsets, error) {
	fetched, err := c.admin.FetchOffsets(ctx, group)
	return fetched.Offsets(), groupError(group, cmp.Or(err, fetched.Error()))
}

func offsetIn(offsets kadm.Offsets, topic string, partition int32) *int64 {
	if o, found := offsets.Lookup(topic, partition); found && o.At >= 0 {
		return &o.At
	}
	return nil
}
