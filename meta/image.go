package meta

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/google/uuid"
)

// Image is the whole metadata in memory, the catalog included, apart from any
// Raft group. Like a View it never changes.
type Image struct {
	*View
	catalog map[string][]Segment // by segmentPrefix, in order
}

// NewImage returns the metadata of a cluster that has not been founded.
func NewImage() *Image { return &Image{NewView(), map[string][]Segment{}} }

// ImageOf returns the image that a snapshot's edits make. They are in the order
// of their keys, in which a partition comes before its topic.
func ImageOf(at Position, edits Change) (*Image, error) {
	var topics, rest Change
	for _, e := range edits {
		if strings.HasPrefix(e.Key, prefixTopic) {
			topics = append(topics, e)
		} else {
			rest = append(rest, e)
		}
	}
	return NewImage().With(at, append(topics, rest...))
}

// With returns the image after a change.
func (m *Image) With(at Position, change Change) (*Image, error) {
	view, err := m.View.With(at, change)
	if err != nil {
		return nil, err
	}
	next, owned := &Image{view, maps.Clone(m.catalog)}, map[string]bool{}
	for _, e := range change {
		if !strings.HasPrefix(e.Key, prefixSegment) {
			continue
		}
		if err := next.applySegments(e, owned); err != nil {
			return nil, fmt.Errorf("metadata key %s: %w", e.Key, err)
		}
	}
	return next, nil
}

// applySegments copies a partition's list before it first changes it.
func (m *Image) applySegments(e Edit, owned map[string]bool) error {
	prefix := e.Key[:strings.LastIndex(e.Key, "/")+1]
	list := m.catalog[prefix]
	if !owned[prefix] {
		list, owned[prefix] = slices.Clone(list), true
	}
	key := func(s Segment) string { return fmt.Sprintf("%s%020d", prefix, s.End) }
	switch {
	case prefix == prefixSegment: // a whole topic
		maps.DeleteFunc(m.catalog, func(partition string, _ []Segment) bool { return strings.HasPrefix(partition, e.Key) })
	case e.Value == nil:
		from := sort.Search(len(list), func(i int) bool { return key(list[i]) >= e.Key })
		until := sort.Search(len(list), func(i int) bool { return key(list[i]) > cmp.Or(e.Through, e.Key) })
		m.catalog[prefix] = slices.Delete(list, from, max(from, until))
	default:
		var s Segment
		if err := json.Unmarshal(e.Value, &s); err != nil {
			return err
		}
		if i, found := slices.BinarySearchFunc(list, s.End, byEnd); found {
			list[i], m.catalog[prefix] = s, list
		} else {
			m.catalog[prefix] = slices.Insert(list, i, s)
		}
	}
	return nil
}

func byEnd(s Segment, end int64) int { return cmp.Compare(s.End, end) }

// Catalog returns a partition's segments in order.
func (m *Image) Catalog(topic uuid.UUID, partition int32) []Segment {
	return m.catalog[segmentPrefix(topic, partition)]
}

// Edits yields the edits that make the image from nothing.
func (m *Image) Edits() iter.Seq[Edit] {
	return func(yield func(Edit) bool) {
		var c Change
		flush := func() bool {
			refused := slices.ContainsFunc(c, func(e Edit) bool { return !yield(e) })
			c = c[:0]
			return !refused
		}
		c.PutCluster(m.Cluster)
		for _, b := range m.Brokers {
			c.PutBroker(b)
		}
		for node, configs := range m.Defaults {
			c.PutDefaults(node, configs)
		}
		c = append(c, NewView().Access.ChangeTo(m.Access)...)
		for t := range m.Topics() {
			c.PutTopic(*t)
			for i, p := range t.Partitions {
				c.PutPartition(t.ID, int32(i), p)
				for _, s := range m.Catalog(t.ID, int32(i)) {
					c.PutSegment(t.ID, int32(i), s)
				}
				if !flush() {
					return
				}
			}
		}
		flush()
	}
}
