package kafkaapi

import (
	"context"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/internal/config"
	"firn/meta"
	"firn/meta/controller"
)

// useDefault stands for the broker's default partition count or replication factor.
const useDefault = -1

func (c *call) createTopics(req *kmsg.CreateTopicsRequest, resp *kmsg.CreateTopicsResponse) {
	ctx, cancel := c.within(req.TimeoutMillis)
	defer cancel()
	name := func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic }
	twice := repeated(req.Topics, name)
	var partitions int64
	for _, t := range req.Topics {
		partitions += int64(max(c.partitionCount(t), 0))
	}
	for _, t := range distinct(req.Topics, name) {
		reply := kmsg.NewCreateTopicsResponseTopic()
		var err error
		switch {
		case twice[t.Topic]:
			err = refuse(kerr.InvalidRequest, "The request names this topic twice.")
		case partitions > controller.MaxNewPartitions:
			err = refuse(kerr.PolicyViolation, "A request may create %d partitions, and this one asks for %d.", controller.MaxNewPartitions, partitions)
		default:
			err = c.createTopic(ctx, t, req.ValidateOnly, &reply)
		}
		reply.Topic = t.Topic
		reply.ErrorCode, reply.ErrorMessage = c.explain(err)
		resp.Topics = append(resp.Topics, reply)
	}
}

func (c *call) partitionCount(t kmsg.CreateTopicsRequestTopic) int32 {
	switch {
	case len(t.ReplicaAssignment) > 0:
		return int32(len(t.ReplicaAssignment))
	case t.NumPartitions == useDefault:
		return c.defaultTopic(t.Topic).Partitions
	}
	return t.NumPartitions
}

func (c *call) createTopic(ctx context.Context, asked kmsg.CreateTopicsRequestTopic, validateOnly bool, reply *kmsg.CreateTopicsResponseTopic) (err error) {
	if err := c.onTopicOrCluster(opCreate, asked.Topic); err != nil {
		return err
	}
	topic := c.defaultTopic(asked.Topic)
	if topic.Partitions = c.partitionCount(asked); asked.ReplicationFactor != useDefault {
		topic.Replicas = asked.ReplicationFactor
	}
	if topic.Assignment, err = assignmentOf(asked); err != nil {
		return err
	}
	var edits []config.Edit
	for _, setting := range asked.Configs {
		if setting.Value == nil {
			return refuse(kerr.InvalidConfig, "The setting %s has no value.", setting.Name)
		}
		edits = append(edits, config.Edit{Name: setting.Name, Value: setting.Value})
	}
	if topic.Configs, err = config.AlterTopic(topic.Configs, edits); err != nil {
		return err
	}
	if topic.Configs, err = pin(topic.Name, topic.Configs); err != nil {
		return err
	}
	var after *meta.View
	err = c.decide(ctx, validateOnly, func(v *meta.View) (change meta.Change, err error) {
		if change, err = c.withinLimit(v, topic); err == nil {
			after, err = v.With(v.Position, change)
		}
		return change, err
	})
	if err != nil {
		return err
	}
	created := after.TopicByID(topic.ID)
	if reply.TopicID, reply.ConfigErrorCode = topic.ID, c.code(c.onTopic(opDescribeConfigs, topic.Name)); reply.ConfigErrorCode != 0 {
		return nil
	}
	reply.NumPartitions, reply.ReplicationFactor = topic.Partitions, int16(len(created.Partitions[0].Replicas))
	for _, e := range c.topicConfigs(after, created) {
		reply.Configs = append(reply.Configs, kmsg.CreateTopicsResponseTopicConfig{
			Name: e.Name, Value: e.Value, ReadOnly: e.ReadOnly, Source: int8(e.Source), IsSensitive: e.Sensitive,
		})
	}
	return nil
}

// withinLimit is controller.CreateTopic, bounded by max.partitions unless the coordinators need the topic.
func (c *call) withinLimit(v *meta.View, topic controller.NewTopic) (meta.Change, error) {
	change, err := controller.CreateTopic(v, topic)
	if err != nil || meta.Internal(topic.Name) && topic.Partitions == c.defaultTopic(topic.Name).Partitions {
		return change, err
	}
	return change, c.checkPartitions(v, topic.Partitions)
}

func (c *call) checkPartitions(v *meta.View, added int32) error {
	have := 0
	for t := range v.Topics() {
		have += len(t.Partitions)
	}
	if limit := c.Config.Limits.Partitions; have+int(added) > limit {
		return refuse(kerr.PolicyViolation, "The cluster has %d partitions, and %d more would exceed max.partitions, which is %d.", have, added, limit)
	}
	return nil
}

// assignmentOf returns the replicas that a request names by partition, or nil.
func assignmentOf(t kmsg.CreateTopicsRequestTopic) ([][]int32, error) {
	if len(t.ReplicaAssignment) == 0 {
		return nil, nil
	}
	if t.NumPartitions != useDefault || t.ReplicationFactor != useDefault {
		return nil, refuse(kerr.InvalidRequest, "With a replica assignment, the partition count and the replication factor must be -1.")
	}
	assignment := make([][]int32, len(t.ReplicaAssignment))
	for _, a := range t.ReplicaAssignment {
		if a.Partition < 0 || int(a.Partition) >= len(assignment) || assignment[a.Partition] != nil {
			return nil, refuse(kerr.InvalidReplicaAssignment, "The assignment must name partitions 0 to %d once each.", len(assignment)-1)
		}
		assignment[a.Partition] = a.Replicas
	}
	return assignment, nil
}

// newTopicID avoids ids whose base64 form starts with a dash, which Kafka's tools take for a flag.
func newTopicID() uuid.UUID {
	const dash = 62
	for {
		if id := uuid.New(); id[0]>>2 != dash {
			return id
		}
	}
}
