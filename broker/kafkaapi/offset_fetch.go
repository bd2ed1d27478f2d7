package kafkaapi

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/group"
)

func (c *call) offsetFetch(req *kmsg.OffsetFetchRequest, resp *kmsg.OffsetFetchResponse) {
	if req.Version >= 8 {
		for _, g := range distinct(req.Groups, func(g kmsg.OffsetFetchRequestGroup) string { return g.Group }) {
			resp.Groups = append(resp.Groups, c.fetchOffsets(req, g))
		}
		return
	}
	asked := kmsg.NewOffsetFetchRequestGroup()
	if asked.Group = req.Group; req.Topics != nil || req.Version < 2 {
		asked.Topics = []kmsg.OffsetFetchRequestGroupTopic{}
	}
	for _, t := range req.Topics {
		asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	reply := c.fetchOffsets(req, asked)
	resp.ErrorCode = reply.ErrorCode
	for _, t := range reply.Topics {
		single := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			single.Partitions = append(single.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, single)
	}
}

func (c *call) fetchOffsets(req *kmsg.OffsetFetchRequest, asked kmsg.OffsetFetchRequestGroup) kmsg.OffsetFetchResponseGroup {
	fetch := group.Fetch{MemberID: asked.MemberID, Epoch: asked.MemberEpoch, All: asked.Topics == nil, Stable: req.RequireStable}
	refusals := make([]error, len(asked.Topics))
	for i, t := range asked.Topics {
		if req.Version >= 10 {
			if found := c.Meta.View().TopicByID(t.TopicID); found != nil {
				t.Topic = found.Name
			} else {
				refusals[i] = kerr.UnknownTopicID
			}
		}
		refusals[i] = cmp.Or(refusals[i], c.onTopic(opDescribe, t.Topic))
		for _, number := range t.Partitions {
			fetch.Partitions = append(fetch.Partitions, group.Partition{Topic: t.Topic, Number: number})
		}
	}
	var fetched []group.Fetched
	err := c.onGroup(opDescribe, asked.Group)
	if err == nil {
		fetched, err = c.Groups.Fetch(c.open, asked.Group, fetch)
	}
	reply := kmsg.OffsetFetchResponseGroup{Group: asked.Group, ErrorCode: c.code(err)}
	if err != nil && req.Version >= 2 {
		return reply
	} else if err != nil { // which earlier versions can report only by partition
		for _, p := range fetch.Partitions {
			fetched = append(fetched, group.NoOffset(p, err))
		}
	}
	add := func(f group.Fetched) {
		last := &reply.Topics[len(reply.Topics)-1]
		last.Partitions = append(last.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
			Partition: f.Number, Offset: f.Offset.Offset, LeaderEpoch: f.LeaderEpoch, Metadata: &f.Metadata, ErrorCode: c.code(f.Err),
		})
	}
	for i, t := range asked.Topics {
		reply.Topics = append(reply.Topics, kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic, TopicID: t.TopicID})
		for _, f := range fetched[:len(t.Partitions)] {
			if refusals[i] != nil && err == nil {
				f = group.NoOffset(f.Partition, refusals[i])
			}
			add(f)
		}
		fetched = fetched[len(t.Partitions):]
	}
	fetched = slices.DeleteFunc(fetched, func(f group.Fetched) bool { return c.onTopic(opDescribe, f.Topic) != nil })
	for i, f := range fetched { // if all were asked for
		if i == 0 || f.Topic != fetched[i-1].Topic {
			reply.Topics = append(reply.Topics, kmsg.OffsetFetchResponseGroupTopic{Topic: f.Topic, TopicID: f.TopicID})
		}
		add(f)
	}
	return reply
}
