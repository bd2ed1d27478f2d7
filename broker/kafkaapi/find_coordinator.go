package kafkaapi

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta"
	"firn/meta/ledger"
)

// The kinds of coordinator.
const (
	coordinatorOfGroup       = 0
	coordinatorOfTransaction = 1
)

func (c *call) findCoordinator(req *kmsg.FindCoordinatorRequest, resp *kmsg.FindCoordinatorResponse) {
	if req.Version < 4 {
		req.CoordinatorKeys = []string{req.CoordinatorKey}
	}
	topicOnce := sync.OnceValues(func() (*meta.Topic, error) { return c.coordinatorsTopic(req.CoordinatorType) })
	for _, key := range req.CoordinatorKeys {
		var topic *meta.Topic
		found, err := kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1}, c.onGroup(opDescribe, key)
		if req.CoordinatorType == coordinatorOfTransaction {
			err = c.onTransaction(opDescribe, key)
		}
		if err == nil {
			topic, err = topicOnce()
		}
		if err == nil {
			leader := topic.Partitions[ledger.PartitionOf(key, len(topic.Partitions))].Leader
			if at, ok := c.Meta.View().Brokers[leader].Endpoints[c.door.Name]; ok {
				found.NodeID, found.Host, found.Port = leader, at.Host, at.Port
			} else {
				err = kerr.CoordinatorNotAvailable
			}
		}
		found.ErrorCode, found.ErrorMessage = c.explain(err)
		resp.Coordinators = append(resp.Coordinators, found)
		resp.NodeID, resp.Host, resp.Port, resp.ErrorCode, resp.ErrorMessage = found.NodeID, found.Host, found.Port, found.ErrorCode, found.ErrorMessage
	}
}

func (c *call) coordinatorsTopic(kind int8) (*meta.Topic, error) {
	switch kind {
	case coordinatorOfGroup:
		return c.internalTopic(meta.OffsetsTopic)
	case coordinatorOfTransaction:
		if c.Config.Bucket.ReadOnly {
			return nil, refuse(kerr.TransactionalIDAuthorizationFailed, "This is a replay node, which takes no transactions.")
		}
		return c.internalTopic(meta.TransactionsTopic)
	}
	return nil, refuse(kerr.InvalidRequest, "Firn has coordinators for groups and transactions, and none of type %d.", kind)
}
