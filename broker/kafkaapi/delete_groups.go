package kafkaapi

import "github.com/twmb/franz-go/pkg/kmsg"

func (c *call) deleteGroups(req *kmsg.DeleteGroupsRequest, resp *kmsg.DeleteGroupsResponse) {
	done := map[string]bool{}
	for _, id := range req.Groups {
		if !done[id] {
			reply := kmsg.DeleteGroupsResponseGroup{Group: id}
			reply.ErrorCode, reply.ErrorMessage = c.explain(c.Groups.Delete(c.open, id))
			resp.Groups, done[id] = append(resp.Groups, reply), true
		}
	}
}
