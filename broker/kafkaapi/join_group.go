package kafkaapi

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/group"
)

func (c *call) joinGroup(req *kmsg.JoinGroupRequest, resp *kmsg.JoinGroupResponse) {
	join := group.Join{
		Identity: group.Identity{MemberID: req.MemberID, InstanceID: req.InstanceID}, Client: c.client(), ProtocolType: req.ProtocolType,
		Session: time.Duration(req.SessionTimeoutMillis) * time.Millisecond, Rebalance: time.Duration(req.RebalanceTimeoutMillis) * time.Millisecond,
		CanRetryWithID: req.Version >= 4, CanSkipAssignment: req.Version >= 9,
	}
	if join.Rebalance <= 0 { // version 0 has one timeout for both
		join.Rebalance = join.Session
	}
	for _, p := range req.Protocols {
		join.Protocols = append(join.Protocols, group.Protocol{Name: p.Name, Metadata: p.Metadata})
	}
	var joined group.Generation
	err := c.onGroup(opRead, req.Group)
	if err == nil {
		joined, err = c.Groups.Join(c.reading, req.Group, join)
	}
	if resp.ErrorCode, resp.MemberID = c.code(err), cmp.Or(joined.MemberID, req.MemberID); err != nil {
		if req.Version < 7 { // where it cannot be null
			resp.Protocol = new("")
		}
		return
	}
	resp.Generation, resp.ProtocolType, resp.Protocol = joined.Number, &joined.ProtocolType, &joined.Protocol
	resp.LeaderID, resp.SkipAssignment = joined.Leader, joined.SkipAssignment
	for _, m := range joined.Members {
		resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ProtocolMetadata: m.Metadata})
	}
}
