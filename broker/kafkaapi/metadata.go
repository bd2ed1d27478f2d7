package kafkaapi

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta"
	"firn/meta/controller"
)

func (c *call) metadata(req *kmsg.MetadataRequest, resp *kmsg.MetadataResponse) {
	byID := func(t kmsg.MetadataRequestTopic) bool { return t.Topic == nil || t.TopicID != uuid.Nil }
	if req.Version < 12 && slices.ContainsFunc(req.Topics, byID) { // these have the field, and not the feature
		for _, t := range req.Topics {
			failed := kmsg.NewMetadataResponseTopic()
			failed.Topic, failed.TopicID, failed.ErrorCode = cmp.Or(t.Topic, new("")), t.TopicID, kerr.InvalidRequest.Code
			resp.Topics = append(resp.Topics, failed)
		}
		return
	}
	v := c.Meta.View()
	resp.ClusterID, resp.Brokers = &v.Cluster.ID, c.brokers(v)
	resp.ControllerID = c.controller(resp.Brokers)
	if req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = c.clusterOperations()
	}
	if req.Topics == nil || req.Version == 0 && len(req.Topics) == 0 {
		for _, t := range c.visibleTopics(v) {
			resp.Topics = append(resp.Topics, c.describeTopic(v, t, req))
		}
		return
	}
	seen := map[topicRef]bool{}
	for _, asked := range req.Topics {
		ref := topicRef{id: asked.TopicID, byID: byID(asked)}
		if !ref.byID {
			ref.name = *asked.Topic
		}
		if !seen[ref] {
			seen[ref] = true
			resp.Topics = append(resp.Topics, c.topicMetadata(ref, req))
		}
	}
}

// visibleTopics returns those that the caller may know of, by name.
func (c *call) visibleTopics(v *meta.View) []*meta.Topic {
	topics := slices.SortedFunc(v.Topics(), func(a, b *meta.Topic) int { return cmp.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(topics, func(t *meta.Topic) bool { return c.onTopic(opDescribe, t.Name) != nil })
}

func (c *call) topicMetadata(ref topicRef, req *kmsg.MetadataRequest) kmsg.MetadataResponseTopic {
	t, err := c.topic(opDescribe, ref)
	switch {
	case err == nil || ref.byID || errors.Is(err, kerr.TopicAuthorizationFailed):
	case controller.CheckName(ref.name) != nil:
		err = kerr.InvalidTopicException
	case c.Config.AutoCreateTopics && (req.AllowAutoTopicCreation || req.Version < 4):
		if err = c.onTopicOrCluster(opCreate, ref.name); err == nil {
			t, err = c.autoCreate(ref.name)
		}
	}
	if err == nil {
		return c.describeTopic(c.Meta.View(), t, req)
	}
	failed := kmsg.NewMetadataResponseTopic()
	failed.TopicID, failed.ErrorCode = ref.id, c.code(err)
	if !ref.byID {
		failed.Topic = &ref.name
	}
	return failed
}

func (c *call) autoCreate(name string) (*meta.Topic, error) {
	ctx, cancel := c.within(0)
	defer cancel()
	topic := c.defaultTopic(name)
	err := c.decide(ctx, false, func(v *meta.View) (meta.Change, error) { return c.withinLimit(v, topic) })
	switch {
	case c.code(err) == kerr.RequestTimedOut.Code:
		return nil, kerr.LeaderNotAvailable // the one code on which every client asks again
	case err != nil && !errors.Is(err, controller.ErrTopicExists):
		return nil, err
	}
	return controller.Find(c.Meta.View(), name)
}

func (c *call) describeTopic(v *meta.View, t *meta.Topic, req *kmsg.MetadataRequest) kmsg.MetadataResponseTopic {
	topic := kmsg.NewMetadataResponseTopic()
	topic.Topic, topic.TopicID, topic.IsInternal = &t.Name, t.ID, meta.Internal(t.Name)
	if req.IncludeTopicAuthorizedOperations {
		topic.AuthorizedOperations = c.topicOperations(t.Name)
	}
	topic.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(t.Partitions))
	for i := range t.Partitions {
		p := c.describePartition(v, t, int32(i))
		if p.ErrorCode == kerr.ListenerNotFound.Code && req.Version < 6 {
			p.ErrorCode = kerr.LeaderNotAvailable.Code
		}
		topic.Partitions[i] = p
	}
	return topic
}

func (c *call) describePartition(v *meta.View, t *meta.Topic, number int32) kmsg.MetadataResponseTopicPartition {
	p := t.Partitions[number]
	out := kmsg.MetadataResponseTopicPartition{Partition: number, Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR}
	for _, id := range p.Replicas {
		if v.Brokers[id].Fenced {
			out.OfflineReplicas = append(out.OfflineReplicas, id)
		}
	}
	if _, ok := v.Brokers[p.Leader].Endpoints[c.door.Name]; !ok {
		if out.Leader, out.ErrorCode = meta.NoLeader, kerr.LeaderNotAvailable.Code; p.Leader != meta.NoLeader {
			out.ErrorCode = kerr.ListenerNotFound.Code
		}
	}
	return out
}

// brokers returns those that are in service and have the client's listener.
func (c *call) brokers(v *meta.View) (brokers []kmsg.MetadataResponseBroker) {
	for _, id := range slices.Sorted(maps.Keys(v.Brokers)) {
		if broker, ok := c.broker(v.Brokers[id]); ok && !v.Brokers[id].Fenced {
			brokers = append(brokers, broker)
		}
	}
	return brokers
}

// broker describes a broker by its address on the client's listener, if it has that.
func (c *call) broker(b meta.Broker) (kmsg.MetadataResponseBroker, bool) {
	at, ok := b.Endpoints[c.door.Name]
	broker := kmsg.MetadataResponseBroker{NodeID: b.ID, Host: at.Host, Port: at.Port}
	if b.Rack != "" {
		broker.Rack = &b.Rack
	}
	return broker, ok
}

// controller names a broker for admin requests. Any will do, but one that is stopping.
func (c *call) controller(brokers []kmsg.MetadataResponseBroker) int32 {
	leader, _ := c.Meta.Quorum().Leader()
	for _, id := range []int32{leader.Node, c.Config.NodeID} {
		if slices.ContainsFunc(brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == id }) {
			return id
		}
	}
	if len(brokers) > 0 {
		return brokers[0].NodeID
	}
	return -1
}
