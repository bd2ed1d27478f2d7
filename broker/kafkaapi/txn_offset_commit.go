package kafkaapi

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/group"
	"firn/meta/ledger"
)

func (c *call) txnOffsetCommit(req *kmsg.TxnOffsetCommitRequest, resp *kmsg.TxnOffsetCommitResponse) {
	commit := offsetCommit{Commit: group.Commit{
		Identity: group.Identity{MemberID: req.MemberID, InstanceID: req.InstanceID}, Generation: req.Generation,
		Transaction: &ledger.Transaction{ID: req.TransactionalID, Producer: req.ProducerID, Epoch: req.ProducerEpoch, Implicit: req.Version >= 5},
	}, denial: cmp.Or(c.onTransaction(opWrite, req.TransactionalID), c.onGroup(opRead, req.Group))}
	for _, t := range req.Topics {
		replies := make([]kmsg.TxnOffsetCommitResponseTopicPartition, len(t.Partitions))
		resp.Topics = append(resp.Topics, kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: replies})
		for i, p := range t.Partitions {
			replies[i].Partition = p.Partition
			offset := kmsg.OffsetCommitRequestTopicPartition{Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata}
			commit.add(c, topicRef{t.Topic, t.TopicID, req.Version >= 6}, offset, &replies[i].ErrorCode)
		}
	}
	commit.conclude(c, refusalToTxnCommit(commit.begin(c, req.Group)(), req.Version))
}

// refusalToTxnCommit turns the errors of both coordinators into those that a producer of a version expects.
func refusalToTxnCommit(err error, version int16) error {
	switch {
	case errors.Is(err, kerr.ProducerFenced):
		return kerr.InvalidProducerEpoch
	case errors.Is(err, kerr.TransactionAbortable) && version < 4:
		return kerr.InvalidTxnState
	case (errors.Is(err, kerr.GroupIDNotFound) || errors.Is(err, kerr.StaleMemberEpoch)) && version < 6:
		return kerr.IllegalGeneration
	case errors.Is(err, kerr.ConcurrentTransactions), errors.Is(err, kerr.CoordinatorLoadInProgress):
		if version < 2 {
			return kerr.CoordinatorNotAvailable
		}
		return kerr.CoordinatorLoadInProgress // on which a client asks the same node again
	}
	return err
}
