// Package client does the work of the firn client commands. It speaks only the
// Kafka protocol, so it works against any Kafka-compatible broker, and it prints
// nothing: results and errors go back to the command.
package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// answerTimeout is how long a broker has to show that it is there.
	answerTimeout = 3 * time.Second
	// retryTimeout bounds the retries of one administrative request.
	retryTimeout = 10 * time.Second
)

// A Client is connected to one cluster.
type Client struct {
	brokers []string
	kafka   *kgo.Client
	admin   *kadm.Client
}

// Connect fails within seconds if no broker answers.
func Connect(ctx context.Context, brokers []string) (*Client, error) {
	c := &Client{brokers: brokers}
	var err error
	if c.kafka, err = c.open(); err != nil {
		return nil, fmt.Errorf("--brokers must be host:port: %w", err)
	}
	c.admin = kadm.NewClient(c.kafka)
	if err := c.ping(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close drops the connections.
func (c *Client) Close() { c.kafka.Close() }

// open makes a new franz-go client. Producing and consuming each need their own,
// as their options are fixed at creation and depend on the topic.
func (c *Client) open(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts,
		kgo.SeedBrokers(c.brokers...),
		kgo.ClientID("firn-cli"),
		kgo.DialTimeout(answerTimeout),
		kgo.RetryTimeout(retryTimeout),
		// The default of 5 s would be the wait for a new topic's leader.
		kgo.MetadataMinAge(250*time.Millisecond),
		kgo.DisableClientMetrics(),
	)...)
}

func (c *Client) ping(ctx context.Context) error {
	// Ping tries the addresses in turn, so each needs its share of the time.
	ctx, cancel := context.WithTimeout(ctx, time.Duration(len(c.brokers))*answerTimeout)
	defer cancel()
	// A handshake in progress ignores ctx, but not the client being closed.
	stop := context.AfterFunc(ctx, c.Close)
	err := c.kafka.Ping(ctx)
	if !stop() {
		err = ctx.Err()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("timed out")
	}
	if err != nil {
		return fmt.Errorf("no broker answers at %s (%w); start one with `firn serve`, or give its address with --brokers host:port",
			strings.Join(c.brokers, ","), err)
	}
	return nil
}

// topicError words the broker's refusal of something that concerns one topic.
func topicError(topic string, err error, message string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.UnknownTopicID):
		return fmt.Errorf("topic %q does not exist; see `firn topic list`", topic)
	case message != "":
		return fmt.Errorf("topic %q: %s", topic, message)
	}
	return fmt.Errorf("topic %q: %w", topic, err)
}

func checkPartition(topic string, partition int32, count int) error {
	if partition < 0 || int(partition) >= count {
		return fmt.Errorf("topic %q has no partition %d; its partitions are 0 to %d", topic, partition, count-1)
	}
	return nil
}
