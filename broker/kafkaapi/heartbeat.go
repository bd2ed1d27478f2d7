package kafkaapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/group"
)

func (c *call) heartbeat(req *kmsg.HeartbeatRequest, resp *kmsg.HeartbeatResponse) {
	who := group.Identity{MemberID: req.MemberID, InstanceID: req.InstanceID}
	resp.ErrorCode = c.memberCode(unless(c.onGroup(opRead, req.Group), func() error { return c.Groups.Heartbeat(c.open, req.Group, who, req.Generation) }))
}
