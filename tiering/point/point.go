// Package point holds the formats from which a cluster is restored or replayed:
// restore points, the tails that they list, and the published metadata that they pin.
//
// Invariants:
//   - A point is written after everything that it refers to.
//   - For each partition its catalog, its marked segments and its tails cover every offset from the start to the mark's end.
//   - An object that the store cannot deliver just now is never taken for a damaged one.
package point

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/google/uuid"

	"firn/ingest"
	"firn/internal/envelope"
	"firn/meta"
	"firn/tiering/bucket"
	"firn/tiering/keys"
)

const (
	format  = "firn-point"
	version = 1
)

// Point is the whole cluster at one moment.
type Point struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Cluster string `json:"cluster_id"`
	keys.Round
	// Time is when the cut was taken.
	Time time.Time `json:"time"`
	// Partial is why some records may be missing or some transactions torn. It is empty for a complete point.
	Partial string `json:"partial,omitempty"`
	// LeaseMs is how long the cluster may go on deleting after it was fenced.
	LeaseMs int64 `json:"lease_ms"`

	// Edits lead from the Published metadata to the Pinned, which is the point's.
	Published meta.Publication `json:"published"`
	Edits     meta.Change      `json:"edits,omitempty"`
	Pinned    meta.Position    `json:"pinned"`

	// Marks are by topic id and partition.
	Marks map[uuid.UUID][]Mark `json:"marks"`
	// Tails are in the order in which they were written.
	Tails []Tail `json:"tails"`
}

// Mark is how far a partition reaches.
type Mark struct {
	End int64 `json:"end,omitempty"`
	// Epochs are the leader epochs of the offsets between the catalog and End.
	Epochs ingest.Epochs `json:"epochs,omitempty"`
	// Since is the number of the first round whose tails count. Earlier ones are of a log that was given up.
	Since uint64 `json:"since,omitempty"`

	// These three spare a tail the records that were deleted or uploaded while it was
	// made. Segments go on from the catalog, and the last may reach past End. Those
	// that end after Stable may say how a transaction ended later, so only their records count.
	Start    int64          `json:"start,omitempty"`
	Segments []meta.Segment `json:"segments,omitempty"`
	Stable   int64          `json:"stable,omitempty"`

	// Final is the leader epoch, if the partition had no leader in it. Then End is the end for as long as that lasts.
	Final int32 `json:"final,omitempty"`
	// Untiered means that the topic uploads nothing, so there are no tails.
	Untiered bool `json:"untiered,omitempty"`
	// Damaged means that tails may be missing, and GivenUp that an operator has accepted the loss.
	Damaged bool `json:"damaged,omitempty"`
	GivenUp bool `json:"given_up,omitempty"`
}

// Name is what the point's key says.
func (p *Point) Name() keys.Point { return keys.Point{Round: p.Round, Partial: p.Partial != ""} }

// Mark returns a partition's mark, which is zero if the point does not know it.
func (p *Point) Mark(id ingest.ID) Mark {
	if marks := p.Marks[id.Topic]; id.Partition >= 0 && int(id.Partition) < len(marks) {
		return marks[id.Partition]
	}
	return Mark{}
}

// Write stores the point.
func (p *Point) Write(ctx context.Context, b bucket.Bucket) error {
	p.Format, p.Version = format, version
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	if err := errors.Join(json.NewEncoder(zipped).Encode(p), zipped.Close()); err != nil {
		return err
	}
	return b.Put(ctx, p.Name().Key(), bucket.Bytes(data.Bytes()))
}

// List returns the names of all points, newest first.
func List(ctx context.Context, b bucket.Bucket) (names []keys.Point, _ error) {
	for object, err := range b.List(ctx, keys.Points) {
		if err != nil {
			return nil, err
		}
		if name, ok := keys.ParsePoint(object.Key); ok {
			names = append(names, name)
		}
	}
	slices.Reverse(names)
	return names, nil
}

// Read returns a point of the cluster with an id.
func Read(ctx context.Context, b bucket.Bucket, cluster string, name keys.Point) (*Point, error) {
	data, err := Fetch(ctx, b, name.Key(), 0, -1)
	if err != nil {
		return nil, err
	}
	p, err := decode(data)
	if err == nil && (p.Cluster != cluster || p.Name() != name) {
		err = fmt.Errorf("it holds point %s of cluster %s", p.Round, p.Cluster)
	}
	if err != nil {
		return nil, Unreadable(name.Key(), err)
	}
	return p, nil
}

func decode(data []byte) (*Point, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(unzipped)
	}
	if err != nil {
		return nil, err
	}
	var p Point
	switch err := json.Unmarshal(data, &p); {
	case p.Format == format && p.Version > version:
		return nil, fmt.Errorf("format version %d: %w", p.Version, envelope.ErrTooNew)
	case err != nil:
		return nil, err
	case p.Format != format:
		return nil, errors.New("it is not a restore point")
	}
	return &p, nil
}

// Latest returns the newest point of a cluster's generation or an earlier one
// that is not damaged. If there is none it returns an empty point.
func Latest(ctx context.Context, b bucket.Bucket, c meta.Cluster) (*Point, error) {
	names, err := List(ctx, b)
	for _, name := range names {
		if name.Generation > c.Generation {
			continue
		}
		if p, err := Read(ctx, b, c.ID, name); !errors.Is(err, ErrDamaged) {
			return p, err
		}
	}
	return &Point{}, err
}
