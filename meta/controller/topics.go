package controller

import (
	"strings"

	"github.com/google/uuid"

	"firn/meta"
)

const (
	maxNameLength = 249
	// MaxNewPartitions bounds the partitions that one request creates, as in Kafka.
	MaxNewPartitions = 10_000
	// maxPartitions keeps a partition's folder name within 255 bytes.
	maxPartitions = 100_000
)

// NewTopic describes a topic to create.
type NewTopic struct {
	ID         uuid.UUID
	Name       string
	Configs    map[string]string
	Partitions int32
	// Replicas is the replication factor, or -1 for three, or every broker if there are fewer.
	Replicas int16
	// Assignment, if given, names each partition's replicas in place of the two counts.
	Assignment [][]int32
}

// MetadataTopic is the name under which Kafka's tools ask for the Raft log.
const MetadataTopic = "__cluster_metadata"

// CheckName refuses what Kafka refuses. That also makes names safe in paths and object keys.
func CheckName(name string) error {
	illegal := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-", r)
	}
	switch {
	case name == "" || name == "." || name == "..":
		return refuse(ErrTopicName, "A topic cannot be named %q.", name)
	case len(name) > maxNameLength:
		return refuse(ErrTopicName, "A topic name may have %d characters, and this one has %d.", maxNameLength, len(name))
	case strings.ContainsFunc(name, illegal):
		return refuse(ErrTopicName, "Topic name %q may hold only ASCII letters, digits, '.', '_' and '-'.", name)
	}
	return nil
}

// CreateTopic places a new topic's partitions.
func CreateTopic(v *meta.View, t NewTopic) (change meta.Change, err error) {
	if err := checkNameIsFree(v, t.Name); err != nil {
		return nil, err
	}
	byDefault := len(t.Assignment) == 0 && t.Replicas == -1
	if len(t.Assignment) == 0 {
		replicas := int(t.Replicas)
		if replicas == -1 {
			replicas = min(defaultReplicas, len(v.Brokers))
		}
		if t.Assignment, err = place(v, t.ID, 0, int(t.Partitions), replicas); err != nil {
			return nil, err
		}
	}
	change.PutTopic(meta.Topic{ID: t.ID, Name: t.Name, Configs: t.Configs, DefaultReplicas: byDefault})
	return addPartitions(v, change, t.ID, 0, t.Assignment, len(t.Assignment[0]))
}

func checkNameIsFree(v *meta.View, name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	if name == MetadataTopic {
		return refuse(ErrReservedName, "The name %s stands for the cluster's metadata.", name)
	}
	if v.Topic(name) != nil {
		return refuse(ErrTopicExists, "Topic '%s' already exists.", name)
	}
	// Metric names do not tell '.' from '_'.
	folded := strings.ReplaceAll(name, ".", "_")
	for other := range v.Topics() {
		if len(other.Name) == len(name) && strings.ReplaceAll(other.Name, ".", "_") == folded {
			return refuse(ErrTopicName, "Topic '%s' collides with existing topic: %s", name, other.Name)
		}
	}
	return nil
}

// GrowTopic raises a topic's partition count. The assignment of the new partitions is optional.
func GrowTopic(v *meta.View, name string, count int32, assignment [][]int32) (_ meta.Change, err error) {
	t, err := Find(v, name)
	if err != nil {
		return nil, err
	}
	have, replicas := len(t.Partitions), t.Partitions[0].Factor()
	switch added := int(count) - have; {
	case added <= 0:
		return nil, refuse(ErrPartitions, "Topic '%s' has %d partitions, so %d would not be an increase.", name, have, count)
	case assignment == nil:
		if assignment, err = place(v, t.ID, have, added, replicas); err != nil {
			return nil, err
		}
	case len(assignment) != added:
		return nil, refuse(ErrAssignment, "%d partitions are to be added, but %d are assigned.", added, len(assignment))
	}
	return addPartitions(v, nil, t.ID, have, assignment, replicas)
}

func checkCount(have, added int) error {
	if added > MaxNewPartitions || have+added > maxPartitions {
		return refuse(ErrTooManyPartitions, "A request may create %d partitions and a topic may have %d.", MaxNewPartitions, maxPartitions)
	}
	return nil
}

func addPartitions(v *meta.View, change meta.Change, topic uuid.UUID, first int, assignment [][]int32, width int) (meta.Change, error) {
	if err := checkCount(first, len(assignment)); err != nil {
		return nil, err
	}
	for i, replicas := range assignment {
		if len(replicas) == 0 || len(replicas) != width {
			return nil, refuse(ErrAssignment, "Partition %d is assigned %d replicas, but all need the same number and at least one.", first+i, len(replicas))
		}
		if err := checkReplicas(v, first+i, replicas); err != nil {
			return nil, err
		}
		r := settle(meta.Replication{Replicas: replicas, ISR: replicas, Leader: replicas[0]}, v.Brokers)
		if r.LeaderEpoch = 0; r.Leader == meta.NoLeader {
			return nil, refuse(ErrAssignment, "All the brokers that partition %d is assigned to are down.", first+i)
		}
		change.PutPartition(topic, int32(first+i), meta.Partition{Replication: r})
	}
	return change, nil
}

// Find returns the topic with a name.
func Find(v *meta.View, name string) (*meta.Topic, error) {
	if t := v.Topic(name); t != nil {
		return t, nil
	}
	return nil, refuse(ErrUnknownTopic, "Topic '%.249s' does not exist.", name)
}

// FindByID returns the topic with an id.
func FindByID(v *meta.View, id uuid.UUID) (*meta.Topic, error) {
	if t := v.TopicByID(id); t != nil {
		return t, nil
	}
	return nil, refuse(ErrUnknownTopicID, "No topic has this id.")
}
