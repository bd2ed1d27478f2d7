package kafkaapi

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/group"
)

// beginOffsetCommit appends the offsets, so that commits sent back to back share a sync.
func beginOffsetCommit(c *call, request kmsg.Request) (answer, error) {
	req, resp := request.(*kmsg.OffsetCommitRequest), request.ResponseKind().(*kmsg.OffsetCommitResponse)
	commit := offsetCommit{Commit: group.Commit{
		Identity: group.Identity{MemberID: req.MemberID, InstanceID: req.InstanceID}, Generation: req.Generation, KnowsEpochs: req.Version >= 9,
	}, denial: c.onGroup(opRead, req.Group)}
	for _, t := range req.Topics {
		replies := make([]kmsg.OffsetCommitResponseTopicPartition, len(t.Partitions))
		resp.Topics = append(resp.Topics, kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: replies})
		for i, p := range t.Partitions {
			replies[i].Partition = p.Partition
			commit.add(c, topicRef{t.Topic, t.TopicID, req.Version >= 10}, p, &replies[i].ErrorCode)
		}
	}
	wait := commit.begin(c, req.Group)
	return func() kmsg.Response {
		c.flush()
		err := wait()
		if errors.Is(err, kerr.GroupIDNotFound) && !commit.KnowsEpochs {
			err = kerr.IllegalGeneration
		}
		commit.conclude(c, err)
		return resp
	}, nil
}

// offsetCommit gathers the partitions of a request that may be committed.
type offsetCommit struct {
	group.Commit
	// denial is set if the caller may not use the group or the transaction.
	denial error
	// codes are where the outcome goes in the reply. Those of oversized have
	// their own error, which a refusal of the sender overrides.
	codes, oversized []*int16
}

func (oc *offsetCommit) add(c *call, ref topicRef, p kmsg.OffsetCommitRequestTopicPartition, code *int16) {
	t, err := c.topic(opRead, ref)
	if err == nil && (p.Partition < 0 || int(p.Partition) >= len(t.Partitions)) {
		err = kerr.UnknownTopicOrPartition
	}
	if err = cmp.Or(oc.denial, err); err != nil {
		*code = c.code(err)
		return
	}
	o := group.Offset{Partition: group.Partition{Topic: t.Name, Number: p.Partition}, TopicID: t.ID, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch}
	if p.Metadata != nil {
		o.Metadata = *p.Metadata
	}
	if *code = c.code(c.Groups.CheckMetadata(o.Metadata)); *code != 0 {
		oc.oversized = append(oc.oversized, code)
	} else {
		oc.Offsets, oc.codes = append(oc.Offsets, o), append(oc.codes, code)
	}
}

func (oc *offsetCommit) begin(c *call, id string) (wait func() error) {
	if len(oc.codes)+len(oc.oversized) == 0 {
		return func() error { return nil }
	}
	return c.Groups.Commit(c.open, id, oc.Commit)
}

func (oc *offsetCommit) conclude(c *call, err error) {
	if err != nil {
		code := c.code(err)
		for _, slot := range append(oc.codes, oc.oversized...) {
			*slot = code
		}
	}
}
