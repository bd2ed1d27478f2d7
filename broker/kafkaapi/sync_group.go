package kafkaapi

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/group"
)

func (c *call) syncGroup(req *kmsg.SyncGroupRequest, resp *kmsg.SyncGroupResponse) {
	if req.Version >= 5 && (req.ProtocolType == nil || req.Protocol == nil) { // KIP-559
		resp.ErrorCode = kerr.InconsistentGroupProtocol.Code
		return
	}
	if resp.ErrorCode = c.code(c.onGroup(opRead, req.Group)); resp.ErrorCode != 0 {
		return
	}
	sync := group.Sync{
		Identity: group.Identity{MemberID: req.MemberID, InstanceID: req.InstanceID}, Generation: req.Generation,
		ProtocolType: req.ProtocolType, Protocol: req.Protocol, Assignments: map[string][]byte{},
	}
	for _, a := range req.GroupAssignment {
		sync.Assignments[a.MemberID] = a.MemberAssignment
	}
	generation, assignment, err := c.Groups.Sync(c.reading, req.Group, sync)
	if resp.ErrorCode = c.memberCode(err); err == nil {
		resp.ProtocolType, resp.Protocol, resp.MemberAssignment = &generation.ProtocolType, &generation.Protocol, assignment
	}
}
