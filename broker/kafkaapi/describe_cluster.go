package kafkaapi

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The kinds of endpoint that a client can ask for.
const (
	endpointBrokers     = 1
	endpointControllers = 2
)

func (c *call) describeCluster(req *kmsg.DescribeClusterRequest, resp *kmsg.DescribeClusterResponse) {
	if req.EndpointType != endpointBrokers {
		code := kerr.UnsupportedEndpointType
		if req.EndpointType == endpointControllers {
			code = kerr.MismatchedEndpointType
		}
		resp.ErrorCode, resp.ErrorMessage = c.explain(refuse(code, "This listener describes only brokers."))
		return
	}
	v := c.Meta.View()
	resp.ClusterID, resp.ControllerID = v.Cluster.ID, c.controller(c.brokers(v))
	for _, id := range slices.Sorted(maps.Keys(v.Brokers)) {
		fenced := v.Brokers[id].Fenced
		if b, ok := c.broker(v.Brokers[id]); ok && (!fenced || req.IncludeFencedBrokers) {
			resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: id, Host: b.Host, Port: b.Port, Rack: b.Rack, IsFenced: fenced})
		}
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = c.clusterOperations()
	}
}
