package tiering

import (
	"iter"

	"firn/ingest/batch"
	"firn/ingest/segment"
	"firn/internal/config"
	"firn/meta"
)

// settleMs is how long the active segment must rest before retention seals it.
// Without it, a backfill of old records would make a segment every second.
const settleMs = 5 * 60 * 1000

// status is a log at one moment. Its methods decide what to do, and do nothing.
type status struct {
	config.Topic
	meta.Partition
	local         []segment.Info // the last is the active one
	highWatermark int64
	stable        int64 // the last stable offset
	now           int64
	leading       bool
}

func (s status) active() segment.Info   { return s.local[len(s.local)-1] }
func (s status) sealed() []segment.Info { return s.local[:len(s.local)-1] }

// shouldRoll reports whether the active segment is to be sealed before it is full.
func (s status) shouldRoll() bool {
	a := s.active()
	overstayed := s.Tiered && s.LocalRetentionMs >= 0 && s.now-a.LastAppend > max(s.LocalRetentionMs, settleMs)
	overdue := s.Compact && s.now-a.FirstAppend >= s.MaxCompactionLagMs
	return a.Size > 0 && (s.now-a.FirstAppend >= s.SegmentMs || a.End <= s.Start || overstayed || overdue)
}

// compactedLocally returns the segments that compaction may rewrite on disk: the
// stable ones that are not in the bucket and not on their way there.
func (s status) compactedLocally() (local []segment.Info) {
	for _, info := range s.sealed() {
		if !s.Tiered && info.End > s.Covered() && info.End <= s.stable {
			local = append(local, info)
		}
	}
	return local
}

// nextUpload returns the sealed segment that is to be uploaded now. It must be
// stable, so that its index can say which of its transactions were aborted.
func (s status) nextUpload() (segment.Info, bool) {
	for _, info := range s.sealed() {
		if info.End > s.Covered() {
			return info, s.leading && s.Tiered && info.End <= s.stable
		}
	}
	return segment.Info{}, false
}

// retainFrom returns the log's start after retention. Segments go whole and
// oldest first, and one that is in two tiers counts once.
func (s status) retainFrom(catalog iter.Seq2[meta.Segment, error]) (start int64, err error) {
	start = s.Start
	if !s.leading || s.RetentionMs < 0 && s.RetentionBytes < 0 {
		return start, nil
	}
	total := s.TieredBytes
	for _, info := range s.local {
		if info.End > s.Covered() {
			total += info.Size
		}
	}
	tooOld := func(maxTime, lastAppend int64) bool {
		return s.RetentionMs >= 0 && s.now-recordTime(maxTime, lastAppend) > s.RetentionMs
	}
	tooLarge := func(size int64) bool { return s.RetentionBytes >= 0 && total-size >= s.RetentionBytes }

	for c, err := range catalog {
		if err != nil || !tooOld(c.MaxTime, c.LastAppend) && !tooLarge(c.Size) {
			return start, err
		}
		start, total = c.End, total-c.Size
	}
	for _, info := range s.local {
		expired := tooOld(info.MaxTime, info.LastAppend)
		if info == s.active() {
			expired = expired && s.now-info.LastAppend > min(s.RetentionMs, settleMs)
		} else {
			expired = expired || tooLarge(info.Size)
		}
		if info.End > start {
			if !expired || info.End > s.highWatermark {
				break
			}
			start, total = info.End, total-info.Size
		}
	}
	return start, nil
}

// releaseBefore returns the end of the uploaded segments that local retention
// no longer wants on disk.
func (s status) releaseBefore() (end int64) {
	var total int64
	for _, info := range s.local {
		total += info.Size
	}
	for _, info := range s.sealed() {
		// A timestamp from the future must not pin a segment to the disk.
		age := s.now - min(recordTime(info.MaxTime, info.LastAppend), info.LastAppend)
		tooOld := s.LocalRetentionMs >= 0 && age > s.LocalRetentionMs
		tooLarge := s.LocalRetentionBytes >= 0 && total-info.Size >= s.LocalRetentionBytes
		if !s.Tiered || info.End > s.TieredEnd || !tooOld && !tooLarge {
			break
		}
		end, total = info.End, total-info.Size
	}
	return end
}

// recordTime is the time from which a segment's age counts.
func recordTime(maxTime, lastAppend int64) int64 {
	if maxTime == batch.NoTime {
		return lastAppend
	}
	return maxTime
}
