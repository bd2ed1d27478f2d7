package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// offsetClient commits and checks the offsets of groups in one topic, without joining them.
type offsetClient struct {
	*kgo.Client
	topic   string
	topicID [16]byte
}

func newOffsetClient(ctx context.Context, t *topic) (offsetClient, error) {
	// The default pause of 250 ms would blur the time to a first answer.
	const pause = 5 * time.Millisecond
	client, err := newClient(t.broker, kgo.RetryBackoffFn(func(int) time.Duration { return pause }), kgo.RequestRetries(int(time.Minute/pause)))
	if err != nil {
		return offsetClient{}, err
	}
	topics, err := kadm.NewClient(client).ListTopics(ctx, t.name)
	if err != nil {
		client.Close()
	}
	return offsetClient{client, t.name, topics[t.name].ID}, err
}

// commit sets the first partitions to offset, offset+1 and so on.
func (c offsetClient) commit(ctx context.Context, group string, partitions int32, offset int64) error {
	topic := kmsg.OffsetCommitRequestTopic{Topic: c.topic, TopicID: c.topicID}
	for p := range partitions {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: p, Offset: offset + int64(p), LeaderEpoch: -1})
	}
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.Topics = group, []kmsg.OffsetCommitRequestTopic{topic}
	resp, err := req.RequestWith(ctx, c)
	if err != nil {
		return fmt.Errorf("commit for group %s: %w", group, err)
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return fmt.Errorf("commit for group %s: %w", group, err)
			}
		}
	}
	return nil
}

// check requires the offsets of a commit with the same arguments.
func (c offsetClient) check(ctx context.Context, group string, partitions int32, offset int64) error {
	fetched, err := kadm.NewClient(c.Client).FetchOffsets(ctx, group)
	if err != nil {
		return fmt.Errorf("fetch the offsets of group %s: %w", group, err)
	}
	for p := range partitions {
		if got, found := fetched.Lookup(c.topic, p); !found || got.Err != nil || got.At != offset+int64(p) {
			return fmt.Errorf("group %s has %+v in partition %d instead of offset %d", group, got, p, offset+int64(p))
		}
	}
	return nil
}

// committer commits one offset at a time for a group of its own.
type committer struct {
	offsetClient
	group  string
	offset int64
}

func newCommitter(ctx context.Context, t *topic, group string, _ int32) (repeater, error) {
	client, err := newOffsetClient(ctx, t)
	return &committer{offsetClient: client, group: group}, err
}

func (c *committer) repeat(ctx context.Context) error {
	c.offset++
	return c.commit(ctx, c.group, 1, c.offset)
}

func (c *committer) verify(ctx context.Context) error { return c.check(ctx, c.group, 1, c.offset) }
