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
	v := c.Meta.View()
	resp.ClusterID, resp.Brokers = &v.Cluster.ID, c.brokers(v)
	resp.ControllerID = c.controller(resp.Brokers)
	if req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = c.clusterOperations()
	}
	if req.Topics == nil || req.Version == 0 && len(req.Topics) == 0 {
		for _, t := range slices.SortedFunc(v.Topics(), func(a, b *meta.Topic) int { return cmp.Compare(a.Name, b.Name) }) {
			if c.onTopic(opDescribe, t.Name) == nil {
				resp.Topics = append(resp.Topics, c.describeTopic(v, t, req))
			}
		}
		return
	}
	seen := map[topicRef]bool{}
	for _, asked := range req.Topics {
		ref := topicRef{id: asked.TopicID, byID: asked.Topic == nil || asked.TopicID != uuid.Nil}
		if !ref.byID {
			ref.name = *asked.Topic
		}
		if !seen[ref] {
			seen[ref] = true
			resp.Topics = append(resp.Topics, c.topicMetadata(ref, req))
		}
	}
}

func (c *call) topicMetadata(ref topicRef, req *kmsg.MetadataRequest) kmsg.MetadataResponseTopic {
	t, err := c.topic(opDescribe, ref)
	switch {
	case ref.byID && req.Version < 12:
		err = kerr.InvalidRequest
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
	if !ref.byID || req.Version < 12 {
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
	for i, p := range t.Partitions {
		out := &topic.Partitions[i]
		out.Partition, out.Leader, out.LeaderEpoch, out.Replicas, out.ISR = int32(i), p.Leader, p.LeaderEpoch, p.Replicas, p.ISR
		for _, id := range p.Replicas {
			if v.Brokers[id].Fenced {
				out.OfflineReplicas = append(out.OfflineReplicas, id)
			}
		}
		if _, ok := v.Brokers[p.Leader].Endpoints[c.door.Name]; !ok {
			if out.Leader, out.ErrorCode = meta.NoLeader, kerr.LeaderNotAvailable.Code; p.Leader != meta.NoLeader && req.Version >= 6 {
				out.ErrorCode = kerr.ListenerNotFound.Code
			}
		}
	}
	return topic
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
