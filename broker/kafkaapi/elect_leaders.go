package kafkaapi

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta"
	"firn/meta/controller"
)

// The kinds of election.
const (
	electPreferred = 0
	electUnclean   = 1
)

func (c *call) electLeaders(req *kmsg.ElectLeadersRequest, resp *kmsg.ElectLeadersResponse) {
	ctx, cancel := c.within(req.TimeoutMillis)
	defer cancel()
	all := req.Topics == nil
	var partitions []partitionRef
	for t := range c.Meta.View().Topics() {
		for i := 0; all && i < len(t.Partitions); i++ {
			partitions = append(partitions, partitionRef{topicRef{name: t.Name}, int32(i)})
		}
	}
	for _, t := range req.Topics {
		for _, p := range slices.Compact(slices.Sorted(slices.Values(t.Partitions))) {
			partitions = append(partitions, partitionRef{topicRef{name: t.Topic}, p})
		}
	}
	refusals, err := make([]error, len(partitions)), error(kerr.InvalidRequest)
	switch req.ElectionType {
	case electPreferred:
		err = c.electPreferred(ctx, partitions, refusals)
	case electUnclean:
		err = c.electUnclean(ctx, partitions, refusals)
	}
	resp.ErrorCode = c.code(err)
	for i, p := range partitions {
		if err != nil {
			refusals[i] = err
		}
		if all && errors.Is(refusals[i], controller.ErrElectionNotNeeded) {
			continue
		}
		if n := len(resp.Topics); n == 0 || resp.Topics[n-1].Topic != p.topic.name {
			resp.Topics = append(resp.Topics, kmsg.ElectLeadersResponseTopic{Topic: p.topic.name})
		}
		last := &resp.Topics[len(resp.Topics)-1]
		last.Partitions = append(last.Partitions, kmsg.ElectLeadersResponseTopicPartition{Partition: p.partition, ErrorCode: c.code(refusals[i]), ErrorMessage: message(refusals[i])})
	}
}

func (c *call) electPreferred(ctx context.Context, partitions []partitionRef, refusals []error) error {
	return c.decide(ctx, false, func(v *meta.View) (all meta.Change, _ error) {
		for i, p := range partitions {
			var change meta.Change
			t, err := p.topic.find(v)
			if err == nil {
				change, err = controller.Prefer(v, t, p.partition)
			}
			all, refusals[i] = append(all, change...), err
		}
		return all, nil
	})
}

func (c *call) electUnclean(ctx context.Context, partitions []partitionRef, refusals []error) error {
	if err := c.Meta.CatchUp(ctx); err != nil {
		return err
	}
	v, leaders := c.Meta.View(), make([]controller.Leader, len(partitions))
	for i, p := range partitions {
		if t := v.Topic(p.topic.name); t != nil {
			state, _ := v.Partition(t.ID, p.partition)
			leaders[i] = controller.Leader{Topic: t.ID, Partition: p.partition, Epoch: state.LeaderEpoch}
		}
	}
	outcomes, err := c.Cluster.Recover(ctx, leaders, true)
	copy(refusals, outcomes)
	return err
}
