// Package client does the work of the firn client commands. It speaks only the
// Kafka protocol, so it works against any Kafka-compatible broker, and it prints
// nothing: results and errors go back to the command.
package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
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

var (
	// ErrBadAddress is a mistake in the list of brokers.
	ErrBadAddress = errors.New("--brokers must be host:port")
	// ErrNoBroker means that none of them could be reached.
	ErrNoBroker = errors.New("no broker answers")
	// ErrNotFound is in the error for a topic or a group that is not there.
	ErrNotFound = errors.New("does not exist")

	errTimedOut = errors.New("timed out")
)

// A Client is connected to one cluster.
type Client struct {
	target  Target
	kafka   *kgo.Client
	admin   *kadm.Client
	closing sync.Once
}

// Connect fails within seconds if no broker answers. It tries all addresses at
// once, since one that has frozen would use up the time of those after it.
func Connect(ctx context.Context, target Target) (*Client, error) {
	brokers := target.Brokers
	var candidates []*Client
	var chosen *Client
	var pings sync.WaitGroup
	defer pings.Wait()
	defer func() {
		for _, c := range candidates {
			if c != chosen {
				c.Close()
			}
		}
	}()
	for _, address := range brokers {
		c := &Client{target: target}
		c.target.Brokers = []string{address}
		var err error
		if c.kafka, err = c.open(); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrBadAddress, err)
		}
		c.admin, candidates = kadm.NewClient(c.kafka), append(candidates, c)
	}

	failures, answered := make([]error, len(candidates)), make(chan int, len(candidates))
	for i, c := range candidates {
		pings.Go(func() {
			failures[i] = c.ping(ctx)
			answered <- i
		})
	}
	for range candidates {
		if i := <-answered; failures[i] == nil {
			chosen = candidates[i]
			chosen.target.Brokers = slices.Concat(brokers[i:], brokers[:i])
			return chosen, nil
		}
	}
	if len(failures) == 0 {
		return nil, ErrBadAddress
	}
	for i, address := range brokers {
		if err := target.diagnose(ctx, address, failures[i]); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%w at %s (%w); start one with `firn serve`, or give its address with --brokers host:port",
		ErrNoBroker, strings.Join(brokers, ","), failures[0])
}

// Close drops the connections.
func (c *Client) Close() { c.closing.Do(c.kafka.Close) }

// open makes a new franz-go client. Producing and consuming each need their own,
// as their options are fixed at creation and depend on the topic.
func (c *Client) open(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(slices.Concat(opts, c.target.options()),
		kgo.ClientID("firn-cli"),
		kgo.DialTimeout(answerTimeout),
		kgo.RetryTimeout(retryTimeout),
		// The default of 5 s would be the wait for a new topic's leader.
		kgo.MetadataMinAge(250*time.Millisecond),
		kgo.DisableClientMetrics(),
	)...)
}

func (c *Client) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	// A handshake in progress ignores ctx, but not the client being closed.
	stop := context.AfterFunc(ctx, c.Close)
	err := c.kafka.Ping(ctx)
	if !stop() {
		err = ctx.Err()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errTimedOut
	}
	return err
}

// topicError words the broker's refusal of something that concerns one topic.
func topicError(topic string, err error, message string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.UnknownTopicID):
		return fmt.Errorf("topic %q %w; see `firn topic list`", topic, ErrNotFound)
	case message != "":
		err = worded{err, message}
	}
	return fmt.Errorf("topic %q: %w", topic, err)
}

// worded is one of Kafka's errors in the broker's own words.
type worded struct {
	code error
	text string
}

func (w worded) Error() string { return w.text }
func (w worded) Unwrap() error { return w.code }

func checkPartition(topic string, partition int32, count int) error {
	if partition < 0 || int(partition) >= count {
		return fmt.Errorf("topic %q has no partition %d; its partitions are 0 to %d", topic, partition, count-1)
	}
	return nil
}
