// Package clienttest does for tests what franz-go has no call for.
package clienttest

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const retryPause = 20 * time.Millisecond

// SendOffset adds an offset of a topic's first partition to a client's open transaction.
func SendOffset(ctx context.Context, client *kgo.Client, group, topic string, offset int64) error {
	for {
		err := tryOffset(ctx, client, group, topic, offset)
		if ctx.Err() != nil || !kerr.IsRetriable(err) && !errors.Is(err, kerr.ConcurrentTransactions) {
			return err
		}
		time.Sleep(retryPause)
	}
}

// tryOffset speaks the protocol, because franz-go adds offsets to a transaction only for a group's member.
func tryOffset(ctx context.Context, client *kgo.Client, group, topic string, offset int64) error {
	name := client.OptValue(kgo.TransactionalID).(string)
	id, epoch, err := client.ProducerID(ctx)
	if err != nil {
		return err
	}
	add := &kmsg.AddOffsetsToTxnRequest{TransactionalID: name, ProducerID: id, ProducerEpoch: epoch, Group: group}
	if added, err := add.RequestWith(ctx, client); err != nil {
		return err
	} else if added.ErrorCode != 0 {
		return kerr.ErrorForCode(added.ErrorCode)
	}
	req, p := kmsg.NewPtrTxnOffsetCommitRequest(), kmsg.NewTxnOffsetCommitRequestTopicPartition()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch, req.Group, p.Offset = name, id, epoch, add.Group, offset
	req.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{p}}}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}
