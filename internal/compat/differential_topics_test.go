//go:build realparts

package compat

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	ofTopic, ofBroker = kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker
	otherDefaults     = "Settings that are not set"
	otherResources    = "Settings of groups, loggers and client metrics"
	internalChange    = "Deleting, growing or loosening an internal topic"
)

func topicScript() []func(*side) {
	return []func(*side){
		tryMetadata, tryDescribeTopicPartitions, tryCreateTopics, tryDeleteTopics, tryCreatePartitions,
		tryDescribeConfigs, tryAlterConfigs, tryIncrementalAlterConfigs, tryListConfigResources,
	}
}

func tryMetadata(s *side) {
	type request = *kmsg.MetadataRequest
	// Before version 4 every request may create what it names.
	named := func(name string) func(request) {
		return func(r request) {
			if s.version >= 4 {
				r.Topics[0].Topic = &name
			}
		}
	}
	byID := func(t topic) func(request) {
		return func(r request) {
			if s.version >= 10 {
				r.Topics[0] = kmsg.MetadataRequestTopic{TopicID: t.id}
			}
		}
	}
	try(s, 1, func() request { return metadata(s.history) }, cases[request]{
		"at another node":          elsewhere[request](s),
		"an unknown topic":         named(absent().name),
		"an invalid name":          named("a b"),
		"by id":                    byID(s.history),
		"an unknown id":            byID(absent()),
		"a topic twice":            func(r request) { r.Topics = slices.Repeat(r.Topics, 2) },
		"with operations":          func(r request) { r.IncludeTopicAuthorizedOperations, r.IncludeClusterAuthorizedOperations = true, true },
		"creating an invalid name": func(r request) { r.Topics[0].Topic, r.AllowAutoTopicCreation = new("a b"), true },
		"no topics": func(r request) {
			if s.version > 0 {
				r.Topics = r.Topics[:0]
			}
		},

		"Metadata that creates a topic": func(r request) { r.Topics[0].Topic, r.AllowAutoTopicCreation, s.final = new(s.newName()), true, true },
	})
}

func tryDescribeTopicPartitions(s *side) {
	type request = *kmsg.DescribeTopicPartitionsRequest
	names := []string{s.newTopic(3).name, s.newTopic(2).name}
	slices.Sort(names)
	from := func(topic string, partition int32) func(request) {
		return func(r request) {
			r.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: topic, Partition: partition}
		}
	}
	try(s, 1, func() request {
		return &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 100, Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: names[1]}, {Topic: names[0]}}}
	}, cases[request]{
		"an unknown topic":          func(r request) { r.Topics[0].Topic = absent().name },
		"an invalid name":           func(r request) { r.Topics[0].Topic = "a b" },
		"a topic twice":             func(r request) { r.Topics[0].Topic = names[0] },
		"a page within a topic":     func(r request) { r.ResponsePartitionLimit = 1 },
		"a page of two":             func(r request) { r.ResponsePartitionLimit = 2 },
		"a page of three":           func(r request) { r.ResponsePartitionLimit = 3 },
		"a page of five":            func(r request) { r.ResponsePartitionLimit = 5 },
		"an empty page":             func(r request) { r.ResponsePartitionLimit = 0 },
		"from the first topic":      from(names[0], 1),
		"from the second topic":     from(names[1], 1),
		"from past a topic's end":   from(names[0], 9),
		"from a negative partition": from(names[0], -1),
		"from another topic":        from(s.history.name, 0),
		"a page of all topics":      func(r request) { from(names[0], 1)(r); r.Topics, r.ResponsePartitionLimit = nil, 1 },
	})
}

func tryCreateTopics(s *side) {
	type request = *kmsg.CreateTopicsRequest
	// From version 5 the reply has all of a new topic's settings, which tryDescribeConfigs compares.
	s.omit = `CreateTopics.Topics.Configs`
	defer func() { s.omit = "" }()
	sized := func(partitions int32, replicas int16) func(request) {
		return func(r request) {
			r.Topics[0].ReplicaAssignment, r.Topics[0].NumPartitions, r.Topics[0].ReplicationFactor = nil, partitions, replicas
			s.then = nil
		}
	}
	on := func(replicas ...int32) func(request) {
		return func(r request) { r.Topics[0].ReplicaAssignment[0].Replicas = replicas }
	}
	with := func(settings ...string) func(request) {
		return func(r request) { r.Topics[0].Configs = newTopicRequest("", 0, settings...).Topics[0].Configs }
	}
	named := func(name string) func(request) { return func(r request) { r.Topics[0].Topic = name } }
	s.write(topic{name: ask[*kmsg.CreateTopicsResponse](s, 1, newTopicRequest("with.dot", 1)).Topics[0].Topic}, s.batch())
	try(s, 2, func() request {
		name := s.newName()
		s.observe(3, metadata(topic{name: name}))
		return newTopicRequest(name, 1)
	}, cases[request]{
		"by numbers":              sized(2, 2),
		"by the defaults":         sized(-1, -1),
		"no partitions":           sized(0, 1),
		"no replicas":             sized(1, 0),
		"too many replicas":       sized(1, 4),
		"numbers and a placement": func(r request) { r.Topics[0].NumPartitions = 1 },
		"an unknown broker":       on(1, 9),
		"a broker twice":          on(1, 1),
		"no broker":               on(),
		"a missing partition":     func(r request) { r.Topics[0].ReplicaAssignment[0].Partition = 1 },
		"an existing topic":       named(s.history.name),
		"an invalid name":         named("a b"),
		"an empty name":           named(""),
		"two dots":                named(".."),
		"a long name":             named(strings.Repeat("x", 250)),
		"a name that collides":    named("with_dot"),
		"the metadata's name":     named("__cluster_metadata"),
		"a topic twice":           func(r request) { r.Topics = slices.Repeat(r.Topics, 2) },
		"only a check":            func(r request) { r.ValidateOnly = true },
		"an unknown setting":      with("colour=blue"),
		"an invalid setting":      with("retention.ms=soon"),
		"a null setting":          func(r request) { r.Topics[0].Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "retention.ms"}} },
		"lags that cross":         with("min.compaction.lag.ms=9", "max.compaction.lag.ms=5"),

		"A topic with a `compression.type`": with("compression.type=gzip"),
	})
}

func tryDeleteTopics(s *side) {
	type request = *kmsg.DeleteTopicsRequest
	var t topic
	naming := func(names ...string) func(request) {
		return func(r request) {
			r.TopicNames, r.Topics = names, nil
			for _, name := range names {
				r.Topics = append(r.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
			}
		}
	}
	try(s, 2, func() request {
		if t.name == "" || s.send(1, metadata(t), true).(*kmsg.MetadataResponse).Topics[0].ErrorCode != 0 {
			t = s.newTopic(1)
		}
		s.observe(3, metadata(t))
		r := &kmsg.DeleteTopicsRequest{TimeoutMillis: timeoutMs}
		naming(t.name)(r)
		return r
	}, cases[request]{
		"an unknown topic": naming(absent().name),
		"an invalid name":  naming("a b"),
		"a topic twice":    func(r request) { naming(t.name, t.name)(r) },
		"by id":            func(r request) { r.Topics[0] = kmsg.DeleteTopicsRequestTopic{TopicID: t.id} },
		"an unknown id": func(r request) {
			naming(absent().name)(r)
			r.Topics[0] = kmsg.DeleteTopicsRequestTopic{TopicID: absent().id}
		},
		"name and id": func(r request) { naming(absent().name)(r); r.Topics[0].TopicID = t.id },
		"neither":     func(r request) { naming(absent().name)(r); r.Topics[0].Topic = nil },
	})
}

func tryCreatePartitions(s *side) {
	type request = *kmsg.CreatePartitionsRequest
	t := s.newTopic(1)
	on := func(replicas ...int32) func(request) {
		return func(r request) { r.Topics[0].Assignment[0].Replicas = replicas }
	}
	try(s, 2, func() request {
		count := len(ask[*kmsg.MetadataResponse](s, 1, metadata(t)).Topics[0].Partitions)
		s.observe(3, metadata(t))
		return &kmsg.CreatePartitionsRequest{TimeoutMillis: timeoutMs, Topics: []kmsg.CreatePartitionsRequestTopic{
			{Topic: t.name, Count: int32(count + 1), Assignment: []kmsg.CreatePartitionsRequestTopicAssignment{{Replicas: []int32{2, 3, 1}}}},
		}}
	}, cases[request]{
		"only a check":       func(r request) { r.ValidateOnly, r.Topics[0].Assignment = true, nil },
		"as many as it has":  func(r request) { r.Topics[0].Count--; r.Topics[0].Assignment = nil },
		"fewer":              func(r request) { r.Topics[0].Count, r.Topics[0].Assignment = 0, nil },
		"too few placements": func(r request) { r.Topics[0].Count++ },
		"too few replicas":   on(1),
		"an unknown broker":  on(1, 2, 9),
		"a broker twice":     on(1, 2, 2),
		"an unknown topic":   func(r request) { r.Topics[0].Topic = absent().name },
		"a topic twice":      func(r request) { r.Topics = slices.Repeat(r.Topics, 2) },

		internalChange: func(r request) {
			r.ValidateOnly, r.Topics[0] = true, kmsg.CreatePartitionsRequestTopic{Topic: "__consumer_offsets", Count: 5}
		},
	})
}

func tryDescribeConfigs(s *side) {
	type request = *kmsg.DescribeConfigsRequest
	t := s.newTopic(1, "retention.ms=5000000", "cleanup.policy=compact,delete")
	of := func(kind kmsg.ConfigResourceType, name string, keys ...string) func(request) {
		return func(r request) { *r = *describeConfigs(kind, name, keys...) }
	}
	try(s, 1, func() request {
		return describeConfigs(ofTopic, t.name, "retention.ms", "cleanup.policy", "max.message.bytes")
	}, cases[request]{
		"with synonyms":      func(r request) { r.IncludeSynonyms, r.Resources[0].ConfigNames = true, r.Resources[0].ConfigNames[1:] },
		"an unknown setting": of(ofTopic, t.name, "colour"),
		"an unknown topic":   of(ofTopic, absent().name),
		"an invalid name":    of(ofTopic, "a b"),
		"this broker":        of(ofBroker, "1", "node.id", "message.max.bytes", "auto.create.topics.enable"),
		"another broker":     of(ofBroker, "2", "node.id"),
		"no broker's name":   of(ofBroker, "one"),

		otherDefaults:  of(ofTopic, t.name),
		otherResources: of(kmsg.ConfigResourceTypeGroupConfig, "any"),
		"A request that describes one thing twice": func(r request) { r.Resources = slices.Repeat(r.Resources, 2) },
	})
}

// tryAlterConfigs names no resource twice, which Kafka never answers.
func tryAlterConfigs(s *side) {
	type request = *kmsg.AlterConfigsRequest
	t := s.newTopic(1)
	set := func(key string, value *string) func(request) {
		return func(r request) {
			r.Resources[0].Configs[0] = kmsg.AlterConfigsRequestResourceConfig{Name: key, Value: value}
		}
	}
	try(s, 2, func() request {
		s.observe(3, describeConfigs(ofTopic, t.name, "delete.retention.ms", "cleanup.policy"))
		return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{
			{ResourceType: ofTopic, ResourceName: t.name, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "delete.retention.ms", Value: new(s.newName()[1:])}}},
		}}
	}, cases[request]{
		"another setting":    set("cleanup.policy", new("compact")),
		"an unknown setting": set("colour", new("blue")),
		"an invalid value":   set("delete.retention.ms", new("-7")),
		"a null value":       set("delete.retention.ms", nil),
		"no settings":        func(r request) { r.Resources[0].Configs = nil },
		"a setting twice":    func(r request) { r.Resources[0].Configs = slices.Repeat(r.Resources[0].Configs, 2) },
		"an unknown topic":   func(r request) { r.Resources[0].ResourceName = absent().name },
		"an unknown kind":    func(r request) { r.Resources[0].ResourceType = 77 },
		"only a check":       func(r request) { r.ValidateOnly = true },
	})
}

func tryIncrementalAlterConfigs(s *side) {
	type request = *kmsg.IncrementalAlterConfigsRequest
	t := s.newTopic(1)
	edit := func(op kmsg.IncrementalAlterConfigOp, key string, value *string) func(request) {
		return func(r request) {
			r.Resources[0].Configs[0] = kmsg.IncrementalAlterConfigsRequestResourceConfig{Op: op, Name: key, Value: value}
		}
	}
	check := func(kind kmsg.ConfigResourceType, name, key, value string) func(request) {
		return func(r request) { *r = *incrementalAlter(kind, name, key, value); r.ValidateOnly = true }
	}
	const set, remove, add, subtract = 0, 1, 2, 3
	try(s, 2, func() request {
		s.observe(3, describeConfigs(ofTopic, t.name, "delete.retention.ms", "cleanup.policy"))
		return incrementalAlter(ofTopic, t.name, "delete.retention.ms", s.newName()[1:])
	}, cases[request]{
		"removing":                       edit(remove, "delete.retention.ms", nil),
		"removing an unknown":            edit(remove, "colour", nil),
		"adding to a list":               edit(add, "cleanup.policy", new("compact")),
		"taking from a list":             edit(subtract, "cleanup.policy", new("compact")),
		"adding to a number":             edit(add, "delete.retention.ms", new("1")),
		"an unknown setting":             edit(set, "colour", new("blue")),
		"an invalid value":               edit(set, "cleanup.policy", new("burn")),
		"a null value":                   edit(set, "delete.retention.ms", nil),
		"a setting twice":                func(r request) { r.Resources[0].Configs = slices.Repeat(r.Resources[0].Configs, 2) },
		"an unknown topic":               func(r request) { r.Resources[0].ResourceName = absent().name },
		"a default of the cluster":       check(ofBroker, "", "message.max.bytes", "2000000"),
		"a default of the broker":        check(ofBroker, "2", "message.max.bytes", "2000000"),
		"an invalid default":             check(ofBroker, "", "message.max.bytes", "lots"),
		"a setting that needs a restart": check(ofBroker, "2", "node.id", "5"),

		"An unknown setting for brokers": check(ofBroker, "", "colour", "blue"),
		otherResources:                   check(kmsg.ConfigResourceTypeGroupConfig, "any", "consumer.session.timeout.ms", "50000"),
		internalChange:                   check(ofTopic, "__consumer_offsets", "cleanup.policy", "delete"),
	})
}

func tryListConfigResources(s *side) {
	type request = *kmsg.ListConfigResourcesRequest
	of := func(kind kmsg.ConfigResourceType) func(request) {
		return func(r request) { r.ResourceTypes[0] = int8(kind) }
	}
	try(s, 1, func() request { return &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(ofBroker)}} }, cases[request]{
		"groups":          of(kmsg.ConfigResourceTypeGroupConfig),
		"an unknown kind": of(77),

		otherResources: of(kmsg.ConfigResourceTypeBrokerLogger),
	})
}
