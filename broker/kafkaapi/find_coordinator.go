package kafkaapi

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// findCoordinator finds none. It is served because librdkafka sends lz4 only to brokers that have it.
func (c *call) findCoordinator(req *kmsg.FindCoordinatorRequest, resp *kmsg.FindCoordinatorResponse) {
	resp.NodeID, resp.Port = -1, -1
	resp.ErrorCode, resp.ErrorMessage = c.explain(refuse(kerr.CoordinatorNotAvailable, "Firn has no consumer groups or transactions yet."))
	for _, key := range req.CoordinatorKeys {
		resp.Coordinators = append(resp.Coordinators, kmsg.FindCoordinatorResponseCoordinator{
			Key: key, NodeID: -1, Port: -1, ErrorCode: resp.ErrorCode, ErrorMessage: resp.ErrorMessage,
		})
	}
}
