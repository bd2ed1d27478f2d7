package meta

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// Position is a place in the Raft log.
type Position struct {
	Term  uint64 `json:"term"`
	Index uint64 `json:"index"`
}

// View is the metadata, less the catalog, at one moment. Nothing that it holds
// ever changes, and a topic that a change left alone keeps its pointer.
type View struct {
	// Position is that of the last change.
	Position
	// Published is the last change that is known to be in the bucket.
	Published Publication

	Cluster Cluster
	Brokers map[int32]Broker
	// Defaults are the dynamic broker settings by node id, and the cluster's under "".
	Defaults map[string]map[string]string
	Access   *Access

	topics map[uuid.UUID]*Topic
	names  map[string]*Topic
}

// NewView returns the metadata of a cluster that has not been founded.
func NewView() *View {
	return &View{
		Brokers: map[int32]Broker{}, Defaults: map[string]map[string]string{},
		Access: &Access{map[string]User{}, map[string]ACL{}, map[string]Quota{}},
		topics: map[uuid.UUID]*Topic{}, names: map[string]*Topic{},
	}
}

// Topic returns the topic with a name, or nil.
func (v *View) Topic(name string) *Topic { return v.names[name] }

// TopicByID returns the topic with an id, or nil.
func (v *View) TopicByID(id uuid.UUID) *Topic { return v.topics[id] }

// Topics yields the topics in no particular order.
func (v *View) Topics() iter.Seq[*Topic] { return maps.Values(v.topics) }

// Partition returns a partition, and whether it exists.
func (v *View) Partition(topic uuid.UUID, partition int32) (Partition, bool) {
	if t := v.topics[topic]; t != nil && partition >= 0 && int(partition) < len(t.Partitions) {
		return t.Partitions[partition], true
	}
	return Partition{}, false
}

// With returns the view after a change.
func (v *View) With(at Position, change Change) (*View, error) {
	d := v.draft()
	d.Position = at
	for _, edit := range change {
		if err := d.apply(edit); err != nil {
			return nil, err
		}
	}
	return d.View, nil
}

// draft is a view under construction, which copies a topic when it first changes it.
type draft struct {
	*View
	copied    map[*Topic]bool
	inherited *Access
}

func (v *View) draft() draft {
	next := *v
	next.Brokers, next.Defaults = maps.Clone(v.Brokers), maps.Clone(v.Defaults)
	next.topics, next.names = maps.Clone(v.topics), maps.Clone(v.names)
	return draft{&next, map[*Topic]bool{}, v.Access}
}

func (d draft) apply(e Edit) (err error) {
	kind, rest, _ := strings.Cut(e.Key, "/")
	switch {
	case e.Key == keyCluster:
		err = json.Unmarshal(e.Value, &d.Cluster)
	case kind+"/" == prefixBroker && e.Value == nil:
		maps.DeleteFunc(d.Brokers, func(id int32, _ Broker) bool { return fmt.Sprint(id) == rest })
	case kind+"/" == prefixBroker:
		var b Broker
		err = json.Unmarshal(e.Value, &b)
		d.Brokers[b.ID] = b
	case kind+"/" == prefixDefaults:
		var configs map[string]string
		err = json.Unmarshal(e.Value, &configs)
		d.Defaults[rest] = configs
	case kind+"/" == prefixTopic:
		err = d.applyTopic(rest, e.Value)
	case kind+"/" == prefixPartition && e.Value != nil:
		err = d.applyPartition(rest, e.Value)
	case kind+"/" == prefixUser, kind+"/" == prefixACL, kind+"/" == prefixQuota:
		err = d.applyAccess(e)
	}
	if err != nil {
		return fmt.Errorf("metadata key %s: %w", e.Key, err)
	}
	return nil
}

func (d draft) applyTopic(key string, value json.RawMessage) error {
	id, err := uuid.Parse(key)
	if err != nil {
		return err
	}
	old := d.topics[id]
	if value == nil {
		if old != nil {
			delete(d.topics, id)
			delete(d.names, old.Name)
		}
		return nil
	}
	t := &Topic{}
	if old != nil {
		t.Partitions = slices.Clone(old.Partitions)
	}
	err = json.Unmarshal(value, t)
	d.own(t)
	return err
}

func (d draft) applyPartition(key string, value json.RawMessage) error {
	topic, number, _ := strings.Cut(key, "/")
	id, err := uuid.Parse(topic)
	if err != nil {
		return err
	}
	t := d.topics[id]
	n, err := strconv.Atoi(number)
	if err != nil || t == nil || n > len(t.Partitions) {
		return fmt.Errorf("partition %s belongs to no topic or leaves a gap", number)
	}
	if !d.copied[t] {
		t = new(*t)
		t.Partitions = slices.Clone(t.Partitions)
		d.own(t)
	}
	var p Partition
	err = json.Unmarshal(value, &p)
	if n == len(t.Partitions) {
		t.Partitions = append(t.Partitions, p)
	}
	t.Partitions[n] = p
	return err
}

func (d draft) own(t *Topic) { d.topics[t.ID], d.names[t.Name], d.copied[t] = t, t, true }
