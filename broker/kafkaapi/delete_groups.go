package kafkaapi

import "github.com/twmb/franz-go/pkg/kmsg"

func (c *call) deleteGroups(req *kmsg.DeleteGroupsRequest, resp *kmsg.DeleteGroupsResponse) {
	for _, id := range distinct(req.Groups, itself) {
		code, text := c.explain(unless(c.onGroup(opDelete, id), func() error { return c.Groups.Delete(c.open, id) }))
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: code, ErrorMessage: text})
	}
}
