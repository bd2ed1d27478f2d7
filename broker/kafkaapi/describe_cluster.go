package kafkaapi

import (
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
	resp.ClusterID, resp.ControllerID = v.Cluster.ID, c.Config.NodeID
	for _, b := range c.brokers(v) {
		resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: b.NodeID, Host: b.Host, Port: b.Port, Rack: b.Rack})
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = clusterOperations
	}
}
