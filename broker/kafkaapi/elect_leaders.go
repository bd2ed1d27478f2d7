package kafkaapi

import (
	"cmp"
	"context"
	"errors"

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
	topics, all := req.Topics, req.Topics == nil
	denial := c.onCluster(opAlter)
	if all && denial == nil {
		topics = everyPartition(c.Meta.View())
	}
	var partitions []partitionRef
	for _, t := range topics {
		for _, p := range t.Partitions {
			partitions = append(partitions, partitionRef{topicRef{name: t.Topic}, p})
		}
	}
	refusals, err := make([]error, len(partitions)), error(kerr.InvalidRequest)
	switch {
	case denial != nil:
		err = denial
	case req.ElectionType == electPreferred:
		err = c.electPreferred(ctx, partitions, refusals)
	case req.ElectionType == electUnclean:
		err = c.electUnclean(ctx, partitions, refusals)
	}
	resp.ErrorCode = c.code(err)
	for _, t := range topics {
		reply := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
		for i, p := range t.Partitions {
			if refusal := cmp.Or(err, refusals[i]); !all || !errors.Is(refusal, controller.ErrElectionNotNeeded) {
				reply.Partitions = append(reply.Partitions, kmsg.ElectLeadersResponseTopicPartition{Partition: p, ErrorCode: c.code(refusal), ErrorMessage: message(refusal)})
			}
		}
		resp.Topics, refusals = append(resp.Topics, reply), refusals[len(t.Partitions):]
	}
}

func everyPartition(v *meta.View) (topics []kmsg.ElectLeadersRequestTopic) {
	for t := range v.Topics() {
		topic := kmsg.ElectLeadersRequestTopic{Topic: t.Name}
		for p := range int32(len(t.Partitions)) {
			topic.Partitions = append(topic.Partitions, p)
		}
		topics = append(topics, topic)
	}
	return topics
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
