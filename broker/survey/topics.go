package survey

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/broker/auth"
	"firn/internal/config"
	"firn/internal/peer"
	"firn/meta"
	"firn/tiering"
)

const callLayouts peer.Method[somePartitions, map[int32]tiering.Layout] = "survey.layouts"

// ErrNotFound is also the answer for what the caller may not know of.
var ErrNotFound = errors.New("it does not exist, or you may not describe it")

type somePartitions struct {
	Topic   uuid.UUID
	Numbers []int32
}

// Topic is what the metadata says of one.
type Topic struct {
	Name        string
	Internal    bool
	Replicas    int
	Partitions  Partitions
	BucketBytes int64
}

func summarise(t *meta.Topic) Topic {
	summary := Topic{Name: t.Name, Internal: meta.Internal(t.Name), Replicas: t.Partitions[0].Factor()}
	for _, p := range t.Partitions {
		summary.Partitions.add(p)
		summary.BucketBytes += p.TieredBytes
	}
	return summary
}

// Topics lists those that the caller may describe, by name.
func (s *Survey) Topics(who auth.Caller) (topics []Topic) {
	for t := range s.o.Meta.View().Topics() {
		if s.onTopic(who, kmsg.ACLOperationDescribe, t.Name) {
			topics = append(topics, summarise(t))
		}
	}
	slices.SortFunc(topics, func(a, b Topic) int { return cmp.Compare(a.Name, b.Name) })
	return topics
}

func (s *Survey) find(who auth.Caller, name string) (*meta.Topic, error) {
	if t := s.o.Meta.View().Topic(name); t != nil && s.onTopic(who, kmsg.ACLOperationDescribe, name) {
		return t, nil
	}
	return nil, ErrNotFound
}

// Partition is one with its leader's layout, if that has Answered.
type Partition struct {
	tiering.Layout
	meta.Replication
	Number   int32
	Answered bool
}

// Tiers is a topic with some of its partitions.
type Tiers struct {
	Topic
	Shown  []Partition
	Groups []Group
	// Settings are those that are set on the topic, if the caller may see them.
	Settings []config.Entry
}

// Tiers asks the leaders of count partitions, from a number on.
func (s *Survey) Tiers(ctx context.Context, who auth.Caller, name string, from, count int) (Tiers, error) {
	t, err := s.find(who, name)
	if err != nil {
		return Tiers{}, err
	}
	tiers, requests := Tiers{Topic: summarise(t)}, map[int32]somePartitions{}
	for number := from; number < min(from+count, len(t.Partitions)); number++ {
		p := t.Partitions[number]
		tiers.Shown = append(tiers.Shown, Partition{Replication: p.Replication, Number: int32(number)})
		requests[p.Leader] = somePartitions{t.ID, append(requests[p.Leader].Numbers, int32(number))}
	}
	delete(requests, meta.NoLeader)
	layouts := askEach(ctx, s, callLayouts, requests)
	for i, p := range tiers.Shown {
		tiers.Shown[i].Layout, tiers.Shown[i].Answered = layouts[p.Leader][p.Number]
	}
	tiers.Groups, _ = s.Groups(ctx, who, GroupFilter{Topic: name})
	if s.onTopic(who, kmsg.ACLOperationDescribeConfigs, name) {
		settings := s.o.Config.DescribeTopic(s.o.Logs.Dynamic(s.o.Meta.View()), t.Configs, tiers.Replicas)
		tiers.Settings = slices.DeleteFunc(settings, func(e config.Entry) bool { return e.Source != kmsg.ConfigSourceDynamicTopicConfig })
	}
	return tiers, nil
}

func (s *Survey) ownLayouts(_ context.Context, asked somePartitions) (map[int32]tiering.Layout, error) {
	t := s.o.Meta.View().TopicByID(asked.Topic)
	if t == nil {
		return nil, ErrNotFound
	}
	return s.o.Logs.Layouts(t, asked.Numbers), nil
}
