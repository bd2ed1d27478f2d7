package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/internal/clock"
)

// pollInterval is how often a command that waits looks at the cluster.
const pollInterval = 200 * time.Millisecond

// A ClusterStatus says how a cluster is.
type ClusterStatus struct {
	ID string `json:"id"`
	// Controller is nil if none answers.
	Controller *int32 `json:"controller"`
	Healthy    bool   `json:"healthy"`
	// Problems are why it is not healthy.
	Problems   []string `json:"problems"`
	Brokers    []Broker `json:"brokers"`
	Partitions int      `json:"partitions"`
	// Unsettled are the partitions that are offline, under-replicated or moving.
	Unsettled []Unsettled `json:"unsettled"`
}

// Unsettled is a partition with the worst of the states that apply to it.
type Unsettled struct {
	Placement
	State string `json:"state"`
}

// Err is nil if the cluster is healthy.
func (s ClusterStatus) Err() error {
	if s.Healthy {
		return nil
	}
	return errors.New("the cluster is not healthy: " + strings.Join(s.Problems, "; "))
}

// ClusterStatus describes a cluster that should have at least some number of brokers.
func (c *Client) ClusterStatus(ctx context.Context, expected int) (*ClusterStatus, error) {
	s, err := c.survey(ctx)
	if err != nil {
		return nil, err
	}
	c.visit(ctx, s)
	return s.status(expected), nil
}

// AwaitHealth keeps asking, also while no broker answers, and tells report what it
// is waiting for. When ctx ends it returns the last status, if any, and what was wrong.
func AwaitHealth(ctx context.Context, target Target, expected int, report func(string)) (last *ClusterStatus, _ error) {
	for reason := errors.New("no broker has answered"); ; {
		c, err := Connect(ctx, target)
		if errors.Is(err, ErrBadAddress) || errors.Is(err, ErrNoEntry) {
			return nil, err
		}
		var status *ClusterStatus
		if err == nil {
			// A handshake in progress ignores ctx, but not the client being closed.
			stop := context.AfterFunc(ctx, c.Close)
			status, err = c.ClusterStatus(ctx, expected)
			stop()
			c.Close()
		}
		if err == nil {
			err = status.Err()
		}
		if err == nil {
			return status, nil
		}
		if ctx.Err() == nil { // or the attempt was cut short, and says nothing about the cluster
			last, reason = status, err
			report("Waiting: " + err.Error())
		}
		if !clock.Sleep(ctx, pollInterval) {
			return last, fmt.Errorf("%w: %w", context.Cause(ctx), reason)
		}
	}
}

// visit asks each broker about its disk. That also finds one that has only just died.
func (c *Client) visit(ctx context.Context, s *survey) {
	var visits sync.WaitGroup
	defer visits.Wait()
	for i := range s.brokers {
		b := &s.brokers[i]
		if b.State != brokerUp {
			continue
		}
		visits.Go(func() {
			resp, err := ask[*kmsg.DescribeLogDirsResponse](ctx, persistent{c.kafka.Broker(int(b.ID))}, kmsg.NewPtrDescribeLogDirsRequest())
			if err != nil {
				b.State = brokerUnreachable
			} else if resp.ErrorCode == 0 {
				b.LocalBytes = new(sizeOf(resp.Dirs))
			}
		})
	}
}

func sizeOf(dirs []kmsg.DescribeLogDirsResponseDir) (size int64) {
	for _, dir := range dirs {
		for _, t := range dir.Topics {
			for _, p := range t.Partitions {
				size += p.Size
			}
		}
	}
	return size
}

// The states of an Unsettled partition.
const (
	offline         = "offline"
	underReplicated = "under-replicated"
	moving          = "moving"
)

// state is empty for a partition that is as it should be.
func (p Placement) state() string {
	switch {
	case p.Leader == nil:
		return offline
	case len(p.InSync) < len(p.Replicas)-len(p.Adding):
		return underReplicated
	case p.moving():
		return moving
	}
	return ""
}

func (s *survey) status(expected int) *ClusterStatus {
	status := &ClusterStatus{ID: s.id, Controller: s.controller, Problems: []string{}, Brokers: s.brokers, Partitions: len(s.partitions), Unsettled: []Unsettled{}}
	problem := func(format string, args ...any) {
		status.Problems = append(status.Problems, fmt.Sprintf(format, args...))
	}
	if s.controller == nil {
		problem("no controller answers")
	}
	if len(s.brokers) < expected {
		problem("it has %d of %d brokers", len(s.brokers), expected)
	}
	for _, b := range s.brokers {
		if b.State != brokerUp {
			problem("broker %d is %s", b.ID, b.State)
		}
	}
	counts := map[string]int{}
	for _, p := range s.partitions {
		if state := p.state(); state != "" {
			status.Unsettled = append(status.Unsettled, Unsettled{p, state})
			counts[state]++
		}
	}
	for _, state := range []string{offline, underReplicated, moving} {
		if counts[state] > 0 {
			problem("%s %s", english.Plural(counts[state], "partition is", "partitions are"), state)
		}
	}
	status.Healthy = len(status.Problems) == 0
	return status
}
