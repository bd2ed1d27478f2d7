package kafkaapi

import (
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// listConfigResources lists topics and brokers. Kafka's other kinds are known, and have no members.
func (c *call) listConfigResources(req *kmsg.ListConfigResourcesRequest, resp *kmsg.ListConfigResourcesResponse) {
	known := []kmsg.ConfigResourceType{
		kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger,
		kmsg.ConfigResourceTypeClientMetrics, kmsg.ConfigResourceTypeGroupConfig,
	}
	err := c.onCluster(opDescribeConfigs)
	if err == nil && slices.ContainsFunc(req.ResourceTypes, func(kind int8) bool { return !slices.Contains(known, kmsg.ConfigResourceType(kind)) }) {
		err = kerr.UnsupportedVersion
	}
	// The first version asks for subscriptions to client metrics.
	if resp.ErrorCode = c.code(err); err != nil || req.Version == 0 {
		return
	}
	list := func(kind kmsg.ConfigResourceType, name string) {
		if len(req.ResourceTypes) == 0 || slices.Contains(req.ResourceTypes, int8(kind)) {
			resp.ConfigResources = append(resp.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: name, Type: int8(kind)})
		}
	}
	req.ResourceTypes = distinct(req.ResourceTypes, itself)
	v := c.Meta.View()
	for _, id := range slices.Sorted(maps.Keys(v.Brokers)) {
		list(kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(id)))
	}
	for _, t := range c.visibleTopics(v) {
		list(kmsg.ConfigResourceTypeTopic, t.Name)
	}
}
