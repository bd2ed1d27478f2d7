package point

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"firn/meta"
	"firn/tiering/bucket"
	"firn/tiering/keys"
)

// Metadata reads what a cluster has published. It keeps the last image, and so
// downloads only deltas when it is asked for a later one.
type Metadata struct {
	Bucket bucket.Bucket
	last   *meta.Image
}

// Newest returns a generation's latest publication, or an empty image if it has none.
func (m *Metadata) Newest(ctx context.Context, generation int64) (*meta.Image, error) {
	objects, newest, err := m.list(ctx, generation)
	if err != nil || len(objects) == 0 {
		return meta.NewImage(), err
	}
	return m.follow(ctx, generation, objects, newest)
}

// Of returns a point's metadata, with what its marks add.
func (m *Metadata) Of(ctx context.Context, p *Point) (*meta.Image, error) {
	objects, _, err := m.list(ctx, p.Generation)
	if err != nil {
		return nil, err
	}
	image, err := m.follow(ctx, p.Generation, objects, p.Published.Index)
	if err != nil {
		return nil, err
	}
	if image, err = image.With(p.Pinned, p.Edits); err == nil {
		image, err = image.With(p.Pinned, p.additions(image))
	}
	if err != nil {
		return nil, Unreadable(p.Name().Key(), err)
	}
	return image, nil
}

// list returns keys by index. A snapshot sorts after the delta with its index, and so takes its place.
func (m *Metadata) list(ctx context.Context, generation int64) (objects map[uint64]string, newest uint64, _ error) {
	objects = map[uint64]string{}
	for object, err := range m.Bucket.List(ctx, keys.In(keys.Published, generation)) {
		if err != nil {
			return nil, 0, err
		}
		if at, ok := keys.ParseMetadata(object.Key); ok {
			objects[at.Index], newest = object.Key, at.Index
		}
	}
	return objects, newest, nil
}

// follow goes back from an index to a snapshot, or to the last image, and applies what it has passed.
func (m *Metadata) follow(ctx context.Context, generation int64, objects map[uint64]string, index uint64) (*meta.Image, error) {
	var deltas []meta.Change
	var end meta.Position
	wanted, image := objects[index], m.last
	for image == nil || image.Index != index {
		key, listed := objects[index]
		if !listed {
			return nil, Missing(fmt.Sprintf("%s%020d-*", keys.In(keys.Published, generation), index))
		}
		header, edits, err := m.read(ctx, key)
		if err != nil {
			return nil, err
		}
		if len(deltas) == 0 {
			end = header.Position
		}
		if key != keys.Metadata(generation, header.Position, true) {
			deltas, index = append(deltas, edits), header.Previous
		} else if image, err = meta.ImageOf(header.Position, edits); err != nil {
			return nil, Unreadable(key, err)
		}
	}
	if len(deltas) > 0 {
		slices.Reverse(deltas)
		var err error
		if image, err = image.With(end, slices.Concat(deltas...)); err != nil {
			return nil, Unreadable(wanted, err)
		}
	}
	m.last = image
	return image, nil
}

func (m *Metadata) read(ctx context.Context, key string) (header meta.ExportHeader, edits meta.Change, _ error) {
	data, err := Fetch(ctx, m.Bucket, key, 0, -1)
	if err != nil {
		return header, nil, err
	}
	header, edits, err = meta.ReadExport(bytes.NewReader(data))
	isDelta := key == keys.Metadata(header.Generation, header.Position, false)
	if err == nil && (isDelta && header.Previous >= header.Index || !isDelta && key != keys.Metadata(header.Generation, header.Position, true)) {
		err = errors.New("its header does not match its key")
	}
	if err != nil {
		return header, nil, Unreadable(key, err)
	}
	return header, edits, nil
}

// additions moves starts, and adds segments to the catalog, as far as the marks allow.
func (p *Point) additions(image *meta.Image) (change meta.Change) {
	for t := range image.Topics() {
		for i, mark := range p.Marks[t.ID][:min(len(p.Marks[t.ID]), len(t.Partitions))] {
			if state := t.Partitions[i]; mark.Start > state.Start || len(mark.Segments) > 0 {
				mark.addTo(&change, t.ID, int32(i), state, image.Catalog(t.ID, int32(i)))
			}
		}
	}
	return change
}

func (m Mark) addTo(change *meta.Change, topic uuid.UUID, partition int32, state meta.Partition, catalog []meta.Segment) {
	state.Start = max(state.Start, m.Start)
	change.DropSegments(topic, partition, state.Start)
	for _, s := range catalog {
		if s.End <= state.Start {
			state.TieredBytes -= s.Size
		}
	}
	for _, s := range m.Segments {
		if s.End > state.Covered() && s.End <= m.Stable {
			state.TieredEnd, state.TieredEpoch, state.TieredBytes = s.End, s.LastEpoch, state.TieredBytes+s.Size
			change.PutSegment(topic, partition, s)
		}
	}
	change.PutPartition(topic, partition, state)
}
