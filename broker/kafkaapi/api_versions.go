package kafkaapi

import (
	"maps"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var softwarePattern = regexp.MustCompile(`^[a-zA-Z0-9](?:[a-zA-Z0-9.-]*[a-zA-Z0-9])?$`)

// features tell clients that they may use the consumer protocol, and an epoch for each transaction.
var features = []struct {
	name  string
	level int16
}{{"group.version", 1}, {"transaction.version", 2}}

func (c *call) apiVersions(req *kmsg.ApiVersionsRequest, resp *kmsg.ApiVersionsResponse) {
	namesSoftware := softwarePattern.MatchString(req.ClientSoftwareName) && softwarePattern.MatchString(req.ClientSoftwareVersion)
	switch {
	case req.Version >= 3 && !namesSoftware, (req.ClusterID == nil) != (req.NodeID == -1):
		resp.ErrorCode = kerr.InvalidRequest.Code
	case req.ClusterID != nil && (*req.ClusterID != c.Meta.View().Cluster.ID || req.NodeID != c.Config.NodeID):
		resp.ErrorCode = kerr.RebootstrapRequired.Code // the client meant to reach another broker
	default:
		for _, key := range slices.Sorted(maps.Keys(c.apis)) {
			resp.ApiKeys = append(resp.ApiKeys, c.apis[key].advertised())
		}
		resp.FinalizedFeaturesEpoch = 0 // they never change
		for _, f := range features {
			resp.SupportedFeatures = append(resp.SupportedFeatures, kmsg.ApiVersionsResponseSupportedFeature{Name: f.name, MinVersion: f.level, MaxVersion: f.level})
			resp.FinalizedFeatures = append(resp.FinalizedFeatures, kmsg.ApiVersionsResponseFinalizedFeature{Name: f.name, MinVersionLevel: f.level, MaxVersionLevel: f.level})
		}
	}
}

// refuseAPIVersions answers a client that is newer than Firn, in the one version that all can read.
func (s *Server) refuseAPIVersions() kmsg.Response {
	resp := kmsg.NewPtrApiVersionsResponse()
	resp.ErrorCode = kerr.UnsupportedVersion.Code
	resp.ApiKeys = append(resp.ApiKeys, s.apis[kmsg.ApiVersions].advertised())
	return resp
}

func (a api) advertised() kmsg.ApiVersionsResponseApiKey {
	return kmsg.ApiVersionsResponseApiKey{ApiKey: a.key.Int16(), MinVersion: a.min, MaxVersion: a.max}
}
