package kafkaapi_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch/batchtest"
)

const (
	ofTopic  = kmsg.ConfigResourceTypeTopic
	ofBroker = kmsg.ConfigResourceTypeBroker
)

func (c *client) configs(kind kmsg.ConfigResourceType, name string, keys ...string) kmsg.DescribeConfigsResponseResource {
	req := &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: keys}}}
	return ask[*kmsg.DescribeConfigsResponse](c, req).Resources[0]
}

func (c *client) alter(kind kmsg.ConfigResourceType, name string, op kmsg.IncrementalAlterConfigOp, key, value string) int16 {
	req := &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kind, ResourceName: name, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Op: op, Value: &value}},
	}}}
	return ask[*kmsg.IncrementalAlterConfigsResponse](c, req).Resources[0].ErrorCode
}

func (c *client) replaceConfigs(t topic, configs ...kmsg.AlterConfigsRequestResourceConfig) {
	req := &kmsg.AlterConfigsRequest{Version: 2, Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: ofTopic, ResourceName: t.name, Configs: configs}}}
	reply := ask[*kmsg.AlterConfigsResponse](c, req).Resources[0]
	is(c.t, nil, reply.ErrorCode, reply.ErrorMessage)
}

func (c *client) awaitConfig(t topic, key, value string, source kmsg.ConfigSource) {
	c.t.Helper()
	until(c.t, key+" is "+value, func() bool {
		config := c.configs(ofTopic, t.name, key).Configs[0]
		return *config.Value == value && config.Source == source
	})
}

func TestTopicSettingsChange(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		const key, own, standard = "max.message.bytes", kmsg.ConfigSourceDynamicTopicConfig, kmsg.ConfigSourceDefaultConfig
		topic := c.topic(1)
		is(t, nil, c.alter(ofTopic, topic.name, kmsg.IncrementalAlterConfigOpSet, key, "100"))
		c.awaitConfig(topic, key, "100", own)
		c.awaitConfig(topic, "retention.ms", "-1", own)
		until(t, "the limit holds", func() bool {
			return c.produce(produceRequest(9, topic, 0, batchtest.Of(strings.Repeat("x", 100)))).ErrorCode == kerr.MessageTooLarge.Code
		})
		is(t, nil, c.alter(ofTopic, topic.name, kmsg.IncrementalAlterConfigOpDelete, key, ""))
		c.awaitConfig(topic, key, "1048588", standard)

		c.replaceConfigs(topic, kmsg.AlterConfigsRequestResourceConfig{Name: key, Value: new("200")})
		c.awaitConfig(topic, key, "200", own)
		c.replaceConfigs(topic)
		c.awaitConfig(topic, key, "1048588", standard)
	})
}

func TestSettingsRefusals(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		const set = kmsg.IncrementalAlterConfigOpSet
		topic := c.topic(1)
		is(t, kerr.UnknownTopicOrPartition, c.configs(ofTopic, newName()).ErrorCode)
		is(t, kerr.InvalidTopicException, c.configs(ofTopic, "a b").ErrorCode)
		is(t, kerr.InvalidRequest, c.configs(ofBroker, "7").ErrorCode)
		is(t, kerr.UnknownTopicOrPartition, c.alter(ofTopic, newName(), set, "segment.ms", "5"))
		is(t, kerr.InvalidConfig, c.alter(ofTopic, topic.name, set, "segment.ms", "0"))
		is(t, kerr.InvalidConfig, c.alter(ofTopic, topic.name, set, "segmnt.ms", "5"))
		is(t, kerr.InvalidConfig, c.alter(ofTopic, topic.name, kmsg.IncrementalAlterConfigOpAppend, "segment.ms", "5"))
		is(t, kerr.InvalidRequest, c.alter(ofBroker, "1", set, "node.id", "5"))
	})
}

func TestWhatIsDescribedIsAcceptedBack(t *testing.T) {
	t.Parallel()
	c := startFirn(t).dial()
	var all []kmsg.AlterConfigsRequestResourceConfig
	topic := c.topic(1)
	for _, config := range c.configs(ofTopic, topic.name).Configs {
		all = append(all, kmsg.AlterConfigsRequestResourceConfig{Name: config.Name, Value: config.Value})
	}
	c.replaceConfigs(topic, all...)
	c.awaitConfig(topic, "segment.bytes", "1073741824", kmsg.ConfigSourceDynamicTopicConfig)
}

func TestBrokerDefaultsReachTopicsAndSurviveARestart(t *testing.T) {
	t.Parallel()
	node := startFirn(t)
	c := node.dial()
	topic := c.topic(1)
	is(t, nil, c.alter(ofBroker, "", kmsg.IncrementalAlterConfigOpSet, "message.max.bytes", "10"))
	is(t, kerr.MessageTooLarge, c.produce(produceRequest(9, topic, 0, batchtest.Of("a"))).ErrorCode)
	c = node.restart()
	require.Len(t, c.configs(ofBroker, "").Configs, 1)
	c.awaitConfig(topic, "max.message.bytes", "10", kmsg.ConfigSourceDynamicDefaultBrokerConfig)
}
