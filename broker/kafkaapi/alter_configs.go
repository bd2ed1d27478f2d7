package kafkaapi

import (
	"cmp"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/internal/config"
	"firn/meta"
	"firn/meta/controller"
)

// alteration is what a request asks of one resource's settings.
type alteration struct {
	resource
	edits []config.Edit
	// replace drops the settings that the edits do not name.
	replace bool
}

func (c *call) alterConfigs(req *kmsg.AlterConfigsRequest, resp *kmsg.AlterConfigsResponse) {
	alterations := make([]alteration, len(req.Resources))
	for i, r := range req.Resources {
		alterations[i] = alteration{resource: resource{r.ResourceType, r.ResourceName}, replace: true}
		for _, setting := range r.Configs {
			alterations[i].edits = append(alterations[i].edits, config.Edit{Name: setting.Name, Value: setting.Value})
		}
	}
	resp.Resources = c.alterAll(alterations, req.ValidateOnly)
}

func (c *call) alterAll(alterations []alteration, validateOnly bool) (replies []kmsg.AlterConfigsResponseResource) {
	ctx, cancel := c.within(0)
	defer cancel()
	twice := repeated(alterations, func(a alteration) resource { return a.resource })
	for _, a := range alterations {
		err := c.checkResource(a.resource)
		if a.kind == kmsg.ConfigResourceTypeBroker && c.isBroker(a.name) {
			err = nil // its settings are in the metadata, which any node can change
		}
		if err = cmp.Or(c.onResource(opAlterConfigs, a.resource), err); twice[a.resource] {
			err = refuse(kerr.InvalidRequest, "The request names this resource twice.")
		}
		switch {
		case err != nil:
		case !a.isFlush():
			err = c.decide(ctx, validateOnly, a.decide)
		case !validateOnly:
			err = c.Logs.Flush(ctx)
		}
		replies = append(replies, kmsg.AlterConfigsResponseResource{ResourceType: a.kind, ResourceName: a.name, ErrorCode: c.code(err), ErrorMessage: message(err)})
	}
	return replies
}

// isFlush reports whether the alteration stands for a flush, which the protocol has no request for.
func (a alteration) isFlush() bool {
	return a.resource == resource{kmsg.ConfigResourceTypeBroker, ""} && !a.replace && len(a.edits) == 1 && a.edits[0].Name == config.FlushCommand
}

func (c *call) isBroker(name string) bool {
	id, err := strconv.ParseInt(name, 10, 32)
	_, registered := c.Meta.View().Brokers[int32(id)]
	return err == nil && registered && name == strconv.FormatInt(id, 10)
}

func (a alteration) decide(v *meta.View) (change meta.Change, _ error) {
	kept := func(current map[string]string) map[string]string {
		if a.replace {
			return nil
		}
		return current
	}
	if a.kind == kmsg.ConfigResourceTypeBroker {
		configs, err := config.AlterBroker(kept(v.Defaults[a.name]), a.edits)
		change.PutDefaults(a.name, configs)
		return change, err
	}
	t, err := controller.Find(v, a.name)
	if err != nil {
		return nil, err
	}
	altered := *t
	if altered.Configs, err = config.AlterTopic(kept(t.Configs), a.edits); err == nil {
		altered.Configs, err = pin(t.Name, altered.Configs)
	}
	change.PutTopic(altered)
	return change, err
}
