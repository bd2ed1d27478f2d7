package cleaner

import (
	"math"
	"slices"

	"firn/ingest/segment"
	"firn/internal/config"
	"firn/meta"
)

const (
	// fairGain is the share of a segment that makes its rewrite worthwhile.
	fairGain = 0.1
	// maxMergeBytes and maxMergePieces bound one rewrite's temporary file and its commit.
	maxMergeBytes  = 1 << 30
	maxMergePieces = 256
	// maxWaiting bounds the entries of meta.Compaction.Waiting.
	maxWaiting = 8
)

// Piece is a sealed segment that lies wholly below the last stable offset.
type Piece struct {
	segment.Info
	// Object is its name in the bucket, or empty if it is only on local disk.
	Object string
}

// Situation is a partition at one moment. Its methods decide, and do nothing.
type Situation struct {
	config.Topic
	Limits
	Progress meta.Compaction
	// Pieces follow each other from the log's start.
	Pieces []Piece
	Now    int64
}

// Job is a pass that is due.
type Job struct {
	Situation
	// thorough has every removable record go, however little that gains.
	thorough bool
	// expired is the number of entries of Progress.Waiting whose time is up.
	expired int
}

// timer answers whether times have passed, and remembers the least that one had to go.
type timer struct{ now, wait int64 }

func (t *timer) passed(since, duration int64) bool {
	left := duration - max(t.now-since, 0)
	if left > 0 {
		t.wait = min(t.wait, left)
	}
	return left <= 0
}

// Due returns the pass that is due, or else for how many milliseconds time alone will bring none.
func (s Situation) Due() (job *Job, wait int64) {
	clock := timer{s.Now, math.MaxInt64}
	if young := slices.IndexFunc(s.Pieces, func(p Piece) bool { return !clock.passed(p.LastAppend, s.MinCompactionLagMs) }); young >= 0 {
		s.Pieces = s.Pieces[:young]
	}
	if !s.Compact || len(s.Pieces) == 0 || s.end() < s.Progress.Clean {
		return nil, clock.wait
	}
	job = &Job{Situation: s}
	var total, dirty, expired int64
	for _, p := range s.Pieces {
		if total += p.Size; p.End > s.Progress.Seen {
			dirty += p.Size
		}
		job.thorough = job.thorough || p.End > s.Progress.Clean && clock.passed(p.FirstAppend, s.MaxCompactionLagMs)
	}
	for _, w := range s.Progress.Waiting {
		if !clock.passed(w.Since, s.DeleteRetentionMs) {
			break
		}
		job.expired, expired = job.expired+1, expired+w.Bytes
		job.thorough = job.thorough || clock.passed(w.Since+s.DeleteRetentionMs, s.MaxCompactionLagMs)
	}
	if job.thorough || float64(dirty) > s.MinDirtyRatio*float64(total) || s.worthwhile(expired, total) {
		return job, 0
	}
	return nil, clock.wait
}

func (s Situation) end() int64 { return s.Pieces[len(s.Pieces)-1].End }

// worthwhile reports whether it pays to go through size bytes in order to be rid of gain.
func (s Situation) worthwhile(gain, size int64) bool {
	return gain > 0 && (size <= s.cheapBytes() || float64(gain) >= min(fairGain, s.MinDirtyRatio)*float64(size))
}

// expiredBefore is the offset before which tombstones and markers may go.
func (j *Job) expiredBefore() int64 {
	if j.expired == 0 {
		return j.Progress.Expired
	}
	return j.Progress.Waiting[j.expired-1].End
}

// finding is what rewriting some neighbours into one segment would do.
type finding struct {
	pieces []Piece
	tally
	size int64
	// open holds the producers whose transactions have records before the first piece and no marker yet.
	open    map[int64]bool
	rewrite bool
}

func (f finding) kept() int64 { return f.size - f.removed }

// plan decides which pieces to rewrite, and merges those that become one segment.
func (j *Job) plan(findings []finding) (groups []finding) {
	for _, f := range findings {
		f.rewrite = j.thorough && f.removed > 0 || j.worthwhile(f.removed, f.size)
		for len(groups) > 0 && j.mayMerge(groups[len(groups)-1], f) {
			before := groups[len(groups)-1]
			f = finding{slices.Concat(before.pieces, f.pieces), before.plus(f.tally), before.size + f.size, before.open, true}
			groups = groups[:len(groups)-1]
		}
		groups = append(groups, f)
	}
	return groups
}

func (j *Job) mayMerge(a, b finding) bool {
	// A large segment is not copied for a crumb, so merging copies each byte only a few times.
	joins := func(f, other finding) bool { return f.rewrite || f.size <= max(j.cheapBytes(), 2*other.kept()) }
	first, last := a.pieces[0], b.pieces[len(b.pieces)-1]
	// Retention takes whole segments, so old records must not keep getting young company.
	expiresAlike := j.RetentionMs < 0 || last.LastAppend-first.FirstAppend <= j.RetentionMs/2
	return (first.Object == "") == (last.Object == "") && expiresAlike && joins(a, b) && joins(b, a) &&
		a.kept()+b.kept() <= min(j.SegmentBytes, maxMergeBytes) && len(a.pieces)+len(b.pieces) <= maxMergePieces
}

// advance returns the progress after a pass that took in the keys before end and carried out groups.
func (j *Job) advance(groups []finding, end, now int64) meta.Compaction {
	old := j.Progress
	next := old
	next.Clean, next.Seen, next.Expired = end, max(old.Seen, end), j.expiredBefore()
	next.Waiting = slices.Clone(old.Waiting[j.expired:])
	var lingering int64
	var rewrote bool
	for _, g := range groups {
		if lingering, rewrote = lingering+g.lingering, rewrote || g.rewrite; !g.rewrite {
			next.Clean = max(min(next.Clean, g.cause), old.Clean)
		}
	}
	if lingering == 0 || next.Clean == old.Clean && !rewrote {
		return next
	}
	// Joining the last entry only makes its tombstones stay longer.
	if n := len(next.Waiting); n == maxWaiting || n >= 2 && next.Waiting[n-1].Since-next.Waiting[n-2].Since < j.DeleteRetentionMs/maxWaiting {
		lingering, next.Waiting = lingering+next.Waiting[n-1].Bytes, next.Waiting[:n-1]
	}
	next.Waiting = append(next.Waiting, meta.Waiting{End: next.Clean, Since: now, Bytes: lingering})
	return next
}
