package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A TopicDescription says where a topic's records are and how it is set up.
type TopicDescription struct {
	Name       string      `json:"name"`
	ID         string      `json:"id"`
	Partitions []Partition `json:"partitions"`
	// Settings are those that are not at their default.
	Settings []Setting `json:"settings"`
}

// A Partition is one row of a TopicDescription.
type Partition struct {
	Partition int32   `json:"partition"`
	Leader    int32   `json:"leader"`
	Epoch     int32   `json:"epoch"`
	Replicas  []int32 `json:"replicas"`
	// Start is the first offset and End is the next to be written.
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	// Bucket and Local are nil for a tier that holds no records. They may overlap.
	Bucket *Span `json:"bucket"`
	Local  *Span `json:"local"`
	// LocalBytes is the size on the leader's disk.
	LocalBytes int64 `json:"local_bytes"`
	// Error is set, and the offsets and size are -1, if the broker could not tell.
	Error string `json:"error,omitempty"`
}

// A Span is a run of offsets, both ends included.
type Span struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// A Setting's Source is "topic", "broker" or "cluster".
type Setting struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Source string `json:"source"`
}

// DescribeTopic describes as many partitions as it can; see Partition.Error.
func (c *Client) DescribeTopic(ctx context.Context, name string) (TopicDescription, error) {
	detail, err := c.detail(ctx, name)
	if err != nil {
		return TopicDescription{}, err
	}
	configs, err := c.configs(ctx, name)
	if err != nil {
		return TopicDescription{}, err
	}
	// All four offsets only grow. Asked in this order, an upload or a write in
	// between cannot show as a gap between the tiers.
	start := listOffsets(ctx, c.admin.ListStartOffsets, name)
	firstLocal := listOffsets(ctx, c.admin.ListLocalLogStartOffsets, name)
	lastInBucket := listOffsets(ctx, c.admin.ListLatestRemoteOffsets, name)
	end := listOffsets(ctx, c.admin.ListEndOffsets, name)
	dirs, dirsErr := c.admin.DescribeAllLogDirs(ctx, kadm.TopicDetails{name: detail}.TopicsSet())

	d := TopicDescription{Name: name, ID: uuid.UUID(detail.ID).String(), Settings: nonDefault(configs)}
	for _, p := range detail.Partitions.Sorted() {
		row := Partition{Partition: p.Partition, Leader: p.Leader, Epoch: p.LeaderEpoch, Replicas: p.Replicas, Start: -1, End: -1, LocalBytes: -1}
		s, l, b, e := start(p.Partition), firstLocal(p.Partition), lastInBucket(p.Partition), end(p.Partition)
		onDisk, found := dirs[p.Leader].LookupPartition(name, p.Partition)
		err := cmp.Or(p.Err, s.Err, l.Err, b.Err, e.Err)
		if err == nil && !found {
			err = cmp.Or(dirsErr, errors.New("the leader reports no size for it"))
		}
		if err != nil {
			row.Error = err.Error()
		} else {
			row.Start, row.End, row.LocalBytes = s.Offset, e.Offset, onDisk.Size
			row.Bucket, row.Local = tiers(s.Offset, l.Offset, b.Offset, e.Offset)
		}
		d.Partitions = append(d.Partitions, row)
	}
	return d, nil
}

// tiers cuts both tiers off at start, as whole segments outlive the deletion of their first records.
func tiers(start, firstLocal, lastInBucket, end int64) (bucket, local *Span) {
	if lastInBucket >= start {
		bucket = &Span{start, lastInBucket}
	}
	if first := max(start, firstLocal); first < end {
		local = &Span{first, end - 1}
	}
	return bucket, local
}

func nonDefault(configs []kadm.Config) []Setting {
	settings := []Setting{}
	for _, config := range configs {
		source := "broker"
		switch config.Source {
		case kmsg.ConfigSourceDefaultConfig:
			continue
		case kmsg.ConfigSourceDynamicTopicConfig:
			source = "topic"
		case kmsg.ConfigSourceDynamicDefaultBrokerConfig:
			source = "cluster"
		}
		settings = append(settings, Setting{config.Key, config.MaybeValue(), source})
	}
	slices.SortFunc(settings, func(a, b Setting) int { return cmp.Compare(a.Name, b.Name) })
	return settings
}

func (c *Client) detail(ctx context.Context, topic string) (kadm.TopicDetail, error) {
	details, err := c.admin.ListTopicsWithInternal(ctx, topic)
	detail, found := details[topic]
	if err == nil && !found {
		err = errNoAnswer
	}
	return detail, topicError(topic, cmp.Or(err, detail.Err), "")
}

func (c *Client) configs(ctx context.Context, topic string) ([]kadm.Config, error) {
	all, err := c.admin.DescribeTopicConfigs(ctx, topic)
	if err != nil {
		return nil, fmt.Errorf("read the settings of topic %q: %w", topic, err)
	}
	resource, err := all.On(topic, nil)
	return resource.Configs, topicError(topic, cmp.Or(err, resource.Err), resource.ErrMessage)
}

var errNoAnswer = errors.New("the broker's answer leaves it out")

// listOffsets returns a lookup by partition, which fails only for the partitions that got no answer.
func listOffsets(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error), topic string) func(int32) kadm.ListedOffset {
	offsets, err := list(ctx, topic)
	return func(partition int32) kadm.ListedOffset {
		offset, found := offsets.Lookup(topic, partition)
		if !found {
			offset.Err = cmp.Or(err, errNoAnswer)
		}
		return offset
	}
}
