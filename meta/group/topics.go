package group

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/google/uuid"

	"firn/meta"
)

type topic struct {
	id         uuid.UUID
	name       string
	partitions int32
}

// topics is what groups need of the metadata. It never changes, and is replaced
// only when a topic is created, grown or deleted, and not with every upload.
type topics struct {
	byName map[string]topic
	// deletions rises whenever topics have gone.
	deletions int
}

type viewedTopics struct {
	view   *meta.View
	topics *topics
}

func (c *Coordinator) currentTopics() *topics {
	view, _ := c.Watch()
	if latest := c.latest.Load(); latest.view == view {
		return latest.topics
	}
	c.refreshing.Lock()
	defer c.refreshing.Unlock()
	view, _ = c.Watch() // or a slow caller would bring back an older one
	latest := c.latest.Load()
	if latest.view != view {
		latest = &viewedTopics{view, latest.topics.updated(view)}
		c.latest.Store(latest)
	}
	return latest.topics
}

func (ts *topics) updated(view *meta.View) *topics {
	next := &topics{make(map[string]topic, len(ts.byName)), ts.deletions}
	for t := range view.Topics() {
		next.byName[t.Name] = topic{t.ID, t.Name, int32(len(t.Partitions))}
	}
	if maps.Equal(ts.byName, next.byName) {
		return ts
	}
	for name, t := range ts.byName {
		if !next.has(name, t.id) {
			next.deletions++
		}
	}
	return next
}

// has reports whether a name still belongs to the topic with an id.
func (ts *topics) has(name string, id uuid.UUID) bool {
	t, ok := ts.byName[name]
	return ok && t.id == id
}

// TopicPartitions are some partitions of a topic.
type TopicPartitions struct {
	ID         uuid.UUID
	Partitions []int32
}

type partition struct {
	topic  uuid.UUID
	number int32
}

func comparePartitions(a, b partition) int {
	return cmp.Or(bytes.Compare(a.topic[:], b.topic[:]), cmp.Compare(a.number, b.number))
}

// partitions is a set. In a member's assignment, each has the epoch at which it was given.
type partitions map[partition]int32

// byTopic returns the set in order, and never nil.
func (ps partitions) byTopic() []TopicPartitions {
	list := []TopicPartitions{}
	for _, p := range slices.SortedFunc(maps.Keys(ps), comparePartitions) {
		if len(list) == 0 || list[len(list)-1].ID != p.topic {
			list = append(list, TopicPartitions{ID: p.topic})
		}
		last := &list[len(list)-1]
		last.Partitions = append(last.Partitions, p.number)
	}
	return list
}

func (ps partitions) has(p partition) bool {
	_, ok := ps[p]
	return ok
}

// count returns how many of the listed partitions are in the set, and how many are not.
func (ps partitions) count(list []TopicPartitions) (in, out int) {
	for _, t := range list {
		for _, number := range t.Partitions {
			if ps.has(partition{t.ID, number}) {
				in++
			} else {
				out++
			}
		}
	}
	return in, out
}
