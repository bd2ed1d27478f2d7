package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
)

// A TopicSummary gives a topic's name and shape.
type TopicSummary struct {
	Name       string `json:"name"`
	Partitions int    `json:"partitions"`
	Replicas   int    `json:"replicas"`
}

// CreateTopic leaves a count of -1 to the broker's default.
func (c *Client) CreateTopic(ctx context.Context, name string, partitions int32, replicas int16, settings map[string]*string) (TopicSummary, error) {
	created, err := c.admin.CreateTopic(ctx, partitions, replicas, settings, name)
	return TopicSummary{name, int(created.NumPartitions), int(created.ReplicationFactor)}, topicError(name, err, created.ErrMessage)
}

// DeleteTopic deletes a topic and its records in every tier.
func (c *Client) DeleteTopic(ctx context.Context, name string) error {
	deleted, err := c.admin.DeleteTopic(ctx, name)
	return topicError(name, err, deleted.ErrMessage)
}

// ListTopics lists the topics by name, leaving out the broker's internal ones.
func (c *Client) ListTopics(ctx context.Context) ([]TopicSummary, error) {
	details, err := c.admin.ListTopics(ctx)
	if err != nil {
		return nil, fmt.Errorf("list topics: %w", err)
	}
	topics := []TopicSummary{}
	for _, d := range details.Sorted() {
		topics = append(topics, TopicSummary{d.Topic, len(d.Partitions), d.Partitions.NumReplicas()})
	}
	return topics, nil
}

// TopicNames lists the topics that ListTopics does.
func (c *Client) TopicNames(ctx context.Context) ([]string, error) {
	details, err := c.admin.ListTopics(ctx)
	return details.Names(), err
}

// A TopicChange is what to alter. Partitions is nil to leave their number.
type TopicChange struct {
	Partitions *int32
	Set        map[string]*string
	Unset      []string
}

// AlterTopic has the broker check both parts of a change before it makes either.
func (c *Client) AlterTopic(ctx context.Context, name string, change TopicChange) error {
	known, err := c.configs(ctx, name)
	if len(change.Unset) > 0 && err != nil {
		return err
	}
	var edits []kadm.AlterConfig
	for key, value := range change.Set {
		edits = append(edits, kadm.AlterConfig{Name: key, Value: value})
	}
	for _, key := range change.Unset {
		if !slices.ContainsFunc(known, func(c kadm.Config) bool { return c.Key == key }) { // the broker would pass a typo
			return fmt.Errorf("topics have no setting %q; see `firn topic describe %s`", key, name)
		}
		edits = append(edits, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: key})
	}
	for _, step := range []struct {
		edit func(context.Context, []kadm.AlterConfig, ...string) (kadm.AlterConfigsResponses, error)
		grow func(context.Context, int, ...string) (kadm.CreatePartitionsResponses, error)
	}{{c.admin.ValidateAlterTopicConfigs, c.admin.ValidateUpdatePartitions}, {c.admin.AlterTopicConfigs, c.admin.UpdatePartitions}} {
		if len(edits) > 0 {
			edited, err := step.edit(ctx, edits, name)
			outcome, _ := edited.On(name, nil)
			if err = topicError(name, cmp.Or(err, outcome.Err), outcome.ErrMessage); err != nil {
				return err
			}
		}
		if change.Partitions != nil {
			grown, err := step.grow(ctx, int(*change.Partitions), name)
			if err = topicError(name, cmp.Or(err, grown[name].Err), grown[name].ErrMessage); err != nil {
				return err
			}
		}
	}
	return nil
}
