package kafkaapi

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/group"
)

func (c *call) describeGroups(req *kmsg.DescribeGroupsRequest, resp *kmsg.DescribeGroupsResponse) {
	for _, id := range distinct(req.Groups, itself) {
		var g group.Classic
		err := c.onGroup(opDescribe, id)
		if err == nil {
			g, err = c.Groups.DescribeClassic(c.open, id)
		}
		if errors.Is(err, kerr.GroupIDNotFound) {
			if g.State = "Dead"; req.Version < 6 { // KIP-1043
				err = nil
			}
		}
		reply := kmsg.NewDescribeGroupsResponseGroup()
		reply.Group, reply.State, reply.ProtocolType, reply.Protocol = id, g.State, g.ProtocolType, g.Protocol
		if reply.ErrorCode, reply.ErrorMessage = c.explain(err); err == nil && req.IncludeAuthorizedOperations {
			reply.AuthorizedOperations = c.groupOperations(id)
		}
		for _, m := range g.Members {
			reply.Members = append(reply.Members, kmsg.DescribeGroupsResponseGroupMember{
				MemberID: m.MemberID, InstanceID: m.InstanceID, ClientID: m.Client.ID, ClientHost: m.Client.Host,
				ProtocolMetadata: m.Metadata, MemberAssignment: m.Assignment,
			})
		}
		resp.Groups = append(resp.Groups, reply)
	}
}
