package kafkaapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/internal/config"
)

func (c *call) incrementalAlterConfigs(req *kmsg.IncrementalAlterConfigsRequest, resp *kmsg.IncrementalAlterConfigsResponse) {
	var alterations []alteration
	for _, r := range req.Resources {
		a := alteration{resource: resource{r.ResourceType, r.ResourceName}}
		for _, edit := range r.Configs {
			a.edits = append(a.edits, config.Edit{Name: edit.Name, Op: edit.Op, Value: edit.Value})
		}
		alterations = append(alterations, a)
	}
	for _, reply := range c.alterAll(alterations, req.ValidateOnly) {
		resp.Resources = append(resp.Resources, kmsg.IncrementalAlterConfigsResponseResource(reply))
	}
}
