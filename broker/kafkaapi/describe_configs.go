package kafkaapi

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/internal/config"
	"firn/meta"
	"firn/meta/controller"
)

func (c *call) describeConfigs(req *kmsg.DescribeConfigsRequest, resp *kmsg.DescribeConfigsResponse) {
	for _, r := range distinct(req.Resources, func(r kmsg.DescribeConfigsRequestResource) resource { return resource{r.ResourceType, r.ResourceName} }) {
		reply := kmsg.DescribeConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
		entries, err := c.configsOf(resource{r.ResourceType, r.ResourceName})
		reply.ErrorCode, reply.ErrorMessage = c.explain(err)
		for _, e := range entries {
			if len(r.ConfigNames) == 0 || slices.Contains(r.ConfigNames, e.Name) {
				reply.Configs = append(reply.Configs, describeEntry(e, req))
			}
		}
		resp.Resources = append(resp.Resources, reply)
	}
}

// resource is something that has settings.
type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

// checkResource passes topics, this broker, and the broker without a name that stands for all.
func (c *call) checkResource(r resource) error {
	switch {
	case r.kind == kmsg.ConfigResourceTypeTopic:
	case r.kind != kmsg.ConfigResourceTypeBroker:
		return refuse(kerr.InvalidRequest, "Firn has settings for topics and brokers, and none of type %s.", r.kind)
	case r.name != "" && r.name != strconv.Itoa(int(c.Config.NodeID)):
		return refuse(kerr.InvalidRequest, "This is broker %d, and the request is for broker %q.", c.Config.NodeID, r.name)
	}
	return nil
}

func (c *call) onResource(op kmsg.ACLOperation, r resource) error {
	switch r.kind {
	case kmsg.ConfigResourceTypeTopic:
		return c.onTopic(op, r.name)
	case kmsg.ConfigResourceTypeGroupConfig:
		return c.onGroup(op, r.name)
	default:
		return c.onCluster(op)
	}
}

func (c *call) configsOf(r resource) ([]config.Entry, error) {
	v := c.Meta.View()
	switch err := cmp.Or(c.onResource(opDescribeConfigs, r), c.checkResource(r)); {
	case err != nil:
		return nil, err
	case r.kind == kmsg.ConfigResourceTypeBroker && r.name == "":
		return config.DescribeClusterDefaults(c.Logs.Dynamic(v)), nil
	case r.kind == kmsg.ConfigResourceTypeBroker:
		return c.Config.DescribeBroker(c.Logs.Dynamic(v)), nil
	}
	if err := controller.CheckName(r.name); err != nil {
		return nil, err
	}
	t, err := controller.Find(v, r.name)
	if err != nil {
		return nil, err
	}
	return c.topicConfigs(v, t), nil
}

func (c *call) topicConfigs(v *meta.View, t *meta.Topic) []config.Entry {
	return c.Config.DescribeTopic(c.Logs.Dynamic(v), t.Configs, t.Partitions[0].Factor())
}

func describeEntry(e config.Entry, req *kmsg.DescribeConfigsRequest) kmsg.DescribeConfigsResponseResourceConfig {
	out := kmsg.DescribeConfigsResponseResourceConfig{
		Name: e.Name, Value: e.Value, ReadOnly: e.ReadOnly, IsSensitive: e.Sensitive,
		Source: e.Source, IsDefault: e.Source == kmsg.ConfigSourceDefaultConfig, ConfigType: e.Type,
	}
	if req.IncludeDocumentation {
		out.Documentation = &e.Doc
	}
	if req.IncludeSynonyms {
		for _, s := range e.Synonyms {
			out.ConfigSynonyms = append(out.ConfigSynonyms, kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{Name: s.Name, Value: s.Value, Source: s.Source})
		}
	}
	return out
}
