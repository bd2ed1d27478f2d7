package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// An Entry is one setting in a DescribeConfigs reply.
type Entry struct {
	Name string
	// Value is nil for a broker setting that is unset and has no fixed default.
	Value               *string
	ReadOnly, Sensitive bool
	Source              kmsg.ConfigSource
	Type                kmsg.ConfigType
	Doc                 string
	// Synonyms are the values that the setting has been given, the one in force first.
	Synonyms []Synonym
}

// A Synonym is a setting's value at one level.
type Synonym struct {
	Name   string
	Value  *string
	Source kmsg.ConfigSource
}

// DescribeTopic lists every topic setting by name. AlterTopic accepts each value back.
func (b *Broker) DescribeTopic(dyn Dynamic, overrides map[string]string, replicas int) []Entry {
	layers := b.layers(dyn, overrides)
	var entries []Entry
	for name, s := range topicSettings {
		def := topicDefault(s, replicas)
		e := describe(s, name, layers[:], &def)
		if s.broker == "" {
			// Kafka gives a default as a synonym only under a broker name.
			e.Synonyms = e.Synonyms[:len(e.Synonyms)-1]
		}
		entries = append(entries, e)
	}
	return sorted(entries)
}

// DescribeBroker lists every broker setting by name. One that was given in
// minutes or hours appears under its name in milliseconds.
func (b *Broker) DescribeBroker(dyn Dynamic) []Entry {
	layers := b.layers(dyn, nil)
	derived := map[string]string{"log.dirs": b.LogDir, "bucket.url": b.Bucket.URL}
	var entries []Entry
	for _, s := range table {
		var def *string
		if value := cmp.Or(derived[s.broker], s.def); value != "" {
			def = &value
		}
		for _, name := range s.brokerNames() {
			if name.unitMs != 0 {
				continue
			}
			e := describe(s, name.name, layers[:], def)
			e.ReadOnly = !s.dynamic() || name.name != s.broker
			entries = append(entries, e)
		}
	}
	return sorted(entries)
}

// DescribeClusterDefaults answers for the broker resource with the empty name: only what has been set.
func DescribeClusterDefaults(dyn Dynamic) []Entry {
	layers := []layer{{kmsg.ConfigSourceDynamicDefaultBrokerConfig, dyn.Cluster}}
	var entries []Entry
	for name := range dyn.Cluster {
		if s := brokerSettings[name]; s != nil {
			entries = append(entries, describe(s, name, layers, nil))
		}
	}
	return sorted(entries)
}

func describe(s *setting, name string, layers []layer, def *string) Entry {
	e := Entry{Name: name, Source: kmsg.ConfigSourceDefaultConfig, Type: s.kind.typ, Doc: s.doc}
	if s.inert {
		e.Doc = "Has no effect. " + s.doc
	}
	for _, layer := range layers {
		if value, ok := layer.values[layer.key(s)]; ok {
			e.Synonyms = append(e.Synonyms, Synonym{layer.key(s), &value, layer.source})
		}
	}
	if def != nil {
		e.Synonyms = append(e.Synonyms, Synonym{s.broker, def, kmsg.ConfigSourceDefaultConfig})
	}
	if e.Sensitive = s.secret; s.secret {
		for i := range e.Synonyms {
			e.Synonyms[i].Value = nil
		}
	}
	if len(e.Synonyms) > 0 {
		e.Value, e.Source = e.Synonyms[0].Value, e.Synonyms[0].Source
	}
	return e
}

func sorted(entries []Entry) []Entry {
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries
}
