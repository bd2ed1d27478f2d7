package restore

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"firn/internal/ordered"
	"firn/tiering/bucket"
	"firn/tiering/keys"
	"firn/tiering/point"
)

// PointInfo describes a restore point.
type PointInfo struct {
	Name string    `json:"name"`
	Time time.Time `json:"time,omitzero"`
	// Partial is why it is not complete, and Damage why it cannot be read.
	Partial string `json:"partial,omitempty"`
	Damage  string `json:"damage,omitempty"`
}

func infoOf(p *point.Point) PointInfo {
	return PointInfo{Name: p.String(), Time: p.Time, Partial: p.Partial}
}

// Points lists the restore points, newest first.
func Points(ctx context.Context, b bucket.Bucket) ([]PointInfo, error) {
	claim, err := point.NewestClaim(ctx, b)
	if err != nil {
		return nil, err
	}
	names, err := point.List(ctx, b)
	if err != nil {
		return nil, err
	}
	type reading struct {
		PointInfo
		err error
	}
	read := func(ctx context.Context, name keys.Point) reading {
		p, err := point.Read(ctx, b, claim.Cluster, name)
		if errors.Is(err, point.ErrDamaged) {
			return reading{PointInfo{Name: name.String(), Damage: err.Error()}, nil}
		} else if err != nil {
			return reading{err: err}
		}
		return reading{infoOf(p), nil}
	}
	points := []PointInfo{}
	for r := range ordered.Map(ctx, parallelChecks, slices.Values(names), read) {
		if r.err != nil {
			return nil, r.err
		}
		points = append(points, r.PointInfo)
	}
	return points, ctx.Err()
}

// Amount is a number of objects, and their size.
type Amount struct {
	Objects int64 `json:"objects"`
	Bytes   int64 `json:"bytes"`
}

func (a Amount) plus(o bucket.Object) Amount { return Amount{a.Objects + 1, a.Bytes + o.Size} }

// Usage is what a bucket holds. A topic includes what waits to be deleted, also of an earlier topic with its name.
type Usage struct {
	Topics map[string]Amount `json:"topics"`
	// Tails hold the unsealed records of all topics. Metadata includes claims and restore points.
	Tails    Amount `json:"tails"`
	Metadata Amount `json:"metadata"`
	// Foreign objects are not Firn's.
	Foreign Amount `json:"foreign"`
	Total   Amount `json:"total"`
}

// Measure lists a bucket. It needs no catalog, and so works on a damaged one.
func Measure(ctx context.Context, b bucket.Bucket) (Usage, error) {
	if inUse, err := point.InUse(ctx, b); err != nil {
		return Usage{}, err
	} else if !inUse {
		return Usage{}, point.ErrNoCluster
	}
	u := Usage{Topics: map[string]Amount{}}
	for object, err := range b.List(ctx, "") {
		if err != nil {
			return Usage{}, err
		}
		segment, isSegment := keys.ParseSegment(object.Key)
		_, ofRound := keys.ParseRound(object.Key)
		_, isMetadata := keys.ParseMetadata(object.Key)
		_, isClaim := keys.ParseClaim(object.Key)
		switch u.Total = u.Total.plus(object); {
		case isSegment:
			u.Topics[segment.Topic] = u.Topics[segment.Topic].plus(object)
		case ofRound && strings.HasPrefix(object.Key, keys.Tails):
			u.Tails = u.Tails.plus(object)
		case ofRound, isMetadata, isClaim:
			u.Metadata = u.Metadata.plus(object)
		default:
			u.Foreign = u.Foreign.plus(object)
		}
	}
	return u, nil
}
