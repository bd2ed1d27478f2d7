package tiering

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"firn/ingest"
	"firn/ingest/segment"
	"firn/internal/clock"
	"firn/internal/config"
)

const (
	// diskInterval is how often free space is measured. In between, appends count down from the last figure.
	diskInterval = 200 * time.Millisecond

	// maxMargin bounds the room above the reserve in which a small disk counts as short.
	maxMargin = 1 << 30
)

// diskPolicy shares out the disk. As it fills, the cache shrinks, then uploaded
// segments are released, then large active ones are sealed so that they can
// follow, then transactions that hold uploads back are aborted, and last
// producers are refused.
type diskPolicy struct {
	cache int64 // the cache's size on a roomy disk
	// cacheFloor is the part of the cache that is worth more than uploaded
	// segments. Without it, a broker whose disk is always full would have no cache.
	cacheFloor int64
	low        int64 // with less free space the disk is short
	reserve    int64 // producers may not use this; the metadata needs it
}

func newDiskPolicy(cfg *config.Broker, total int64) diskPolicy {
	d := diskPolicy{cache: cfg.CacheBytes, reserve: cfg.Reserve(total)}
	if d.cache < 0 {
		d.cache = total / 10
	}
	d.cacheFloor = min(d.cache, total/10) / 4
	d.low = d.reserve + max(min(d.reserve, maxMargin), total/20)
	return d
}

// budget is what a diskPolicy asks for at one moment, in bytes.
type budget struct {
	cache, room   int64 // what the cache may hold, and producers may write
	release, seal int64 // what should leave the disk now, and soon
}

func (d diskPolicy) budget(free, cached int64) budget {
	spare := free + cached - d.low
	return budget{
		cache: min(max(spare, 0), d.cache), room: free - d.reserve,
		release: max(d.cacheFloor-spare, 0), seal: max(-spare, 0),
	}
}

func (s *Store) guardDisk(ctx context.Context) {
	for clock.Sleep(ctx, diskInterval) {
		if s.measureDisk().release > 0 {
			s.askForMaintenance()
		}
	}
}

// measureDisk tells the cache and the producers what they may use.
func (s *Store) measureDisk() budget {
	s.diskMu.Lock()
	defer s.diskMu.Unlock()
	space, err := s.FS.Space(s.Config.LogDir)
	if err != nil {
		s.warn.of(err, "cannot measure the disk")
		return budget{}
	}
	cached := s.cache.Stats().Bytes
	b := s.disk.budget(space.Free, cached)
	s.cache.Resize(b.cache)
	b.room += max(cached-s.cache.Stats().Bytes, 0)
	s.hot.SetRoom(b.room)
	if b.room <= 0 {
		err = fmt.Errorf("%s has %d bytes free and disk.reserve.bytes is %d", s.Config.LogDir, space.Free, s.disk.reserve)
		s.warn.of(err, "the disk is full, so producers are told to retry until uploads or retention make room")
	}
	return b
}

// cramped reports whether more bytes in the bucket would leave the disk short.
func (s *Store) cramped(bytes int64) bool {
	if !s.SharesDisk {
		return false
	}
	space, err := s.FS.Space(s.Config.LogDir)
	return err == nil && s.disk.budget(space.Free-bytes, s.cache.Stats().Bytes).seal > 0
}

// onDisk is a local segment that could make room.
type onDisk struct {
	segment.Info
	log *Log
	hot *ingest.Partition
}

func (s *Store) relieveDisk() {
	b := s.measureDisk()
	if b.release == 0 {
		return
	}
	var uploaded, active []onDisk
	var blocked []*ingest.Partition
	for _, l := range s.All() {
		status, hot, err := l.status()
		if err != nil {
			continue
		}
		for _, info := range status.sealed() {
			if info.End <= status.TieredEnd {
				uploaded = append(uploaded, onDisk{info, l, hot})
			}
			if info.End <= status.TieredEnd || status.Tiered && info.End <= status.stable {
				b.seal -= info.Size // it will leave without help
			}
		}
		if status.Tiered && status.stable < min(status.active().Base, status.highWatermark) {
			blocked = append(blocked, hot)
		}
		if info := status.active(); status.Tiered && info.Size > 0 {
			active = append(active, onDisk{info, l, hot})
		}
	}
	for _, d := range pickReleases(uploaded, b) {
		d.log.report(d.log.release(d.hot, d.End), "cannot release a segment")
	}
	for _, d := range pickSeals(active, b) {
		d.log.report(d.hot.Roll(), "cannot seal a segment")
	}
	if b.seal > 0 && b.room < (s.disk.low-s.disk.reserve)/2 && s.Abort != nil {
		for _, hot := range blocked {
			if producer, ok := hot.OldestOpen(); ok {
				s.Abort(producer)
			}
		}
	}
}

// pickReleases chooses the segments that were written longest ago.
func pickReleases(uploaded []onDisk, b budget) []onDisk {
	slices.SortStableFunc(uploaded, func(a, b onDisk) int { return cmp.Compare(a.LastAppend, b.LastAppend) })
	return takeBytes(uploaded, b.release, 0)
}

// pickSeals chooses the largest active segments. It spares those that are small
// beside their share of the room that is left, which would only make tiny objects.
func pickSeals(active []onDisk, b budget) []onDisk {
	slices.SortFunc(active, func(a, b onDisk) int { return cmp.Compare(b.Size, a.Size) })
	return takeBytes(active, b.seal, b.room/int64(2*len(active)+1))
}

func takeBytes(segments []onDisk, bytes, minSize int64) []onDisk {
	for i, s := range segments {
		if bytes <= 0 || s.Size < minSize {
			return segments[:i]
		}
		bytes -= s.Size
	}
	return segments
}
