package kafkaapi

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/group"
)

func (c *call) listGroups(req *kmsg.ListGroupsRequest, resp *kmsg.ListGroupsResponse) {
	for _, filter := range [][]string{req.StatesFilter, req.TypesFilter} {
		for i, word := range filter {
			filter[i] = strings.ToLower(strings.TrimSpace(word))
		}
	}
	seesAll := c.onCluster(opDescribe) == nil
	err := c.Groups.List(c.open, func(g group.Summary) {
		if passes(req.StatesFilter, strings.ToLower(g.State)) && passes(req.TypesFilter, g.Type) && (seesAll || c.onGroup(opDescribe, g.ID) == nil) {
			resp.Groups = append(resp.Groups, kmsg.ListGroupsResponseGroup{Group: g.ID, ProtocolType: g.ProtocolType, GroupState: g.State, GroupType: g.Type})
		}
	})
	if resp.ErrorCode = c.code(err); err != nil {
		resp.Groups = nil
	}
}
