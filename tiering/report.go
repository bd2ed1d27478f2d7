package tiering

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"firn/cache"
	"firn/ingest"
	"firn/ingest/batch"
	"firn/internal/vfs"
	"firn/meta"
	"firn/tiering/keys"
)

// maxKnots is about how many segments of each tier a Layout takes times from.
const maxKnots = 32

// Report is the state of one node's storage.
type Report struct {
	Disk    vfs.Space
	Reserve int64
	// Short means that the disk is being emptied early, and Full that producers are refused.
	Short, Full bool
	// LocalBytes is the size of all replicas, and Failed the number that are out of service.
	LocalBytes int64
	Failed     int
	Cache      cache.Stats
	// Lag is the age of the oldest committed record that the bucket does not have.
	Lag time.Duration
	// Point is the time of the latest complete restore point that this run knows of, or zero.
	Point time.Time
}

// Report works from the present state, so it also shows work that has stopped without an error.
func (s *Store) Report() Report {
	r := Report{Reserve: s.disk.reserve, Cache: s.cache.Stats()}
	if space, err := s.FS.Space(s.Config.LogDir); err == nil { // else measureDisk warns
		b := s.disk.budget(space.Free, r.Cache.Bytes)
		r.Disk, r.Short, r.Full = space, b.seal > 0, b.room <= 0
	}
	var since time.Time
	since, r.Point = s.exposure.State()
	for _, l := range s.All() {
		status, _, err := l.status()
		if err != nil {
			r.Failed++
		}
		for _, info := range status.local {
			r.LocalBytes += info.Size
			waits := status.Tiered && !l.mirrors && info.Size > 0 && info.End > status.Covered()
			if at := time.UnixMilli(info.FirstAppend); waits && s.Config.Bucket.MaxLag == 0 && (since.IsZero() || at.Before(since)) {
				since = at
			}
		}
	}
	if !since.IsZero() {
		r.Lag = time.Since(since)
	}
	return r
}

// noteCommits feeds the exposure. The records came after the last look, which was at the given time.
func (l *Log) noteCommits(s status, looked time.Time) {
	if s.highWatermark > l.seen && s.Tiered && !l.mirrors && l.store.Config.Bucket.MaxLag > 0 {
		l.store.exposure.Committed(looked)
	}
	l.seen = s.highWatermark
}

// Range is the offsets from Base up to End.
type Range struct{ Base, End int64 }

// Knot says that the records around an offset have about a timestamp.
type Knot struct{ Offset, Time int64 }

// Layout is where a partition's records are, as one replica sees it.
type Layout struct {
	Bounds
	LocalBytes int64
	// Cached are the chunks that this run has read from the bucket and still has. Their ends are estimates.
	Cached []Range
	// Times rise in both fields, and span the log if it has records with timestamps.
	Times []Knot
}

// Layouts describes those of a topic's partitions that this node can.
func (s *Store) Layouts(t *meta.Topic, partitions []int32) map[int32]Layout {
	cached := map[ingest.ID][]cache.Chunk{}
	for _, chunk := range s.cache.Held() {
		if key, ok := keys.ParseSegment(chunk.Object); ok && key.ID.Topic == t.ID && strings.HasSuffix(chunk.Object, keys.ExtLog) {
			cached[key.ID] = append(cached[key.ID], chunk)
		}
	}
	layouts := map[int32]Layout{}
	for _, partition := range partitions {
		l, err := s.Log(t.ID, partition)
		if err != nil {
			continue
		}
		if bounds, hot, err := l.Bounds(); err == nil {
			layout := Layout{Bounds: bounds, Cached: l.rangesOf(cached[l.ID()]), Times: l.knots(bounds, hot)}
			for _, segment := range hot.Segments() {
				layout.LocalBytes += segment.Info().Size
			}
			layouts[partition] = layout
		}
	}
	return layouts
}

// rangesOf takes offsets to be spread evenly over a segment's bytes, so that it needs no index.
func (l *Log) rangesOf(chunks []cache.Chunk) (ranges []Range) {
	slices.SortFunc(chunks, func(a, b cache.Chunk) int { return cmp.Compare(a.Object, b.Object) })
	var segment meta.Segment
	for _, chunk := range chunks {
		key, _ := keys.ParseSegment(chunk.Object)
		if segment.Object != key.Name {
			for segment = range l.catalog(key.Base) { // an error yields no segment, which matches no key
				break
			}
		}
		if segment.Object == key.Name {
			at := func(pos int64) int64 {
				return segment.Base + int64(float64(segment.End-segment.Base)*float64(pos)/float64(segment.Size))
			}
			ranges = append(ranges, Range{at(chunk.Offset), at(chunk.Offset + chunk.Size)})
		}
	}
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.Base, b.Base) })
	joined := ranges[:0]
	for _, r := range ranges {
		if last := len(joined) - 1; last >= 0 && r.Base <= joined[last].End {
			joined[last].End = max(joined[last].End, r.End)
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}

// knots samples the ends of segments, and reads nothing from the bucket.
func (l *Log) knots(b Bounds, hot *ingest.Partition) (knots []Knot) {
	add := func(offset, time int64) {
		if last := len(knots) - 1; time > 0 && offset >= b.Start && (last < 0 || offset > knots[last].Offset && time >= knots[last].Time) {
			knots = append(knots, Knot{offset, time})
		}
	}
	for offset, cold := b.Start, min(b.LocalStart, b.TieredEnd); offset < cold; {
		segment, err := l.segmentAt(offset)
		if err != nil {
			break
		}
		add(segment.End, segment.MaxTime)
		offset = max(segment.End, offset+(cold-b.Start)/maxKnots)
	}
	if view, err := l.findHot(hot, b.LocalStart); err == nil {
		defer view.Close()
		if first, err := l.store.hot.Decoder().FindTime(view.ScanTime(b.LocalStart, batch.NoTime), b.LocalStart, batch.NoTime); err == nil && first != nil {
			add(b.LocalStart, first.Time)
		}
	}
	local := hot.Segments()
	for i, segment := range local {
		if info := segment.Info(); i%(len(local)/maxKnots+1) == 0 || i >= len(local)-2 {
			add(info.End, info.MaxTime)
		}
	}
	if len(knots) == 0 || knots[0].Offset == b.Start {
		return knots
	}
	// The catalog has no first timestamp, so the pace of the rest is carried back.
	first, last := knots[0], knots[len(knots)-1]
	pace := float64(last.Time-first.Time) / float64(max(last.Offset-first.Offset, 1))
	return slices.Insert(knots, 0, Knot{b.Start, first.Time - int64(pace*float64(first.Offset-b.Start))})
}

// IsCold reports whether a read at an offset would go to the cache.
func (l *Log) IsCold(offset int64) bool {
	hot, err := l.Hot()
	return err == nil && offset < l.hotFrom(hot)
}
