package client

import (
	"context"
	"fmt"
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
