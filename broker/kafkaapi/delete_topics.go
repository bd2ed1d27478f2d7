package kafkaapi

import (
	"cmp"
	"context"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta"
)

func (c *call) deleteTopics(req *kmsg.DeleteTopicsRequest, resp *kmsg.DeleteTopicsResponse) {
	ctx, cancel := c.within(req.TimeoutMillis)
	defer cancel()
	for _, name := range req.TopicNames {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	refOf := func(t kmsg.DeleteTopicsRequestTopic) topicRef {
		if t.Topic == nil {
			return topicRef{id: t.TopicID, byID: true}
		}
		return topicRef{name: *t.Topic, id: t.TopicID}
	}
	twice := repeated(req.Topics, refOf)
	for _, t := range distinct(req.Topics, refOf) {
		ref := refOf(t)
		reply := kmsg.DeleteTopicsResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		var err error
		switch {
		case !c.Config.DeleteTopics && req.Version < 3:
			err = kerr.InvalidRequest
		case !c.Config.DeleteTopics:
			err = refuse(kerr.TopicDeletionDisabled, "delete.topic.enable is false.")
		case ref.byID == (ref.id == uuid.Nil):
			err = refuse(kerr.InvalidRequest, "Give either the topic's name or its id.")
		case twice[ref]:
			err = refuse(kerr.InvalidRequest, "The request names this topic twice.")
		default:
			err = c.deleteTopic(ctx, ref, &reply)
		}
		reply.ErrorCode, reply.ErrorMessage = c.explain(err)
		resp.Topics = append(resp.Topics, reply)
	}
}

func (c *call) deleteTopic(ctx context.Context, ref topicRef, reply *kmsg.DeleteTopicsResponseTopic) error {
	visible := func(name string) error {
		if c.onCluster(opDelete) == nil {
			return nil
		}
		return c.onTopic(opDescribe, name)
	}
	if err := visible(ref.name); err != nil && !ref.byID {
		return err
	}
	return c.decide(ctx, false, func(v *meta.View) (change meta.Change, _ error) {
		t, err := ref.find(v)
		if err == nil {
			err = visible(t.Name)
		}
		if err != nil {
			return nil, err
		}
		reply.Topic, reply.TopicID = &t.Name, t.ID
		change.DropTopic(t.ID)
		return change, cmp.Or(c.onTopicOrCluster(opDelete, t.Name), refuseInternal(t.Name, "delete"))
	})
}
