package kafkaapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/group"
)

func (c *call) leaveGroup(req *kmsg.LeaveGroupRequest, resp *kmsg.LeaveGroupResponse) {
	if resp.ErrorCode = c.code(c.onGroup(opRead, req.Group)); resp.ErrorCode != 0 {
		return
	}
	if req.Version < 3 {
		req.Members = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}
	var leavers []group.Identity
	for _, m := range req.Members {
		leavers = append(leavers, group.Identity{MemberID: m.MemberID, InstanceID: m.InstanceID})
	}
	refusals, err := c.Groups.Leave(c.open, req.Group, leavers)
	for i, refusal := range refusals {
		resp.Members = append(resp.Members, kmsg.LeaveGroupResponseMember{MemberID: leavers[i].MemberID, InstanceID: leavers[i].InstanceID, ErrorCode: c.code(refusal)})
		if req.Version < 3 {
			err = refusal
		}
	}
	resp.ErrorCode = c.code(err)
}
