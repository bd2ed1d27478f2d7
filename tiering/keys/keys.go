// Package keys names the objects in a bucket, and reads those names. Firn deletes
// only objects whose keys it can read.
package keys

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"math"
	"regexp"
	"strconv"

	"github.com/google/uuid"

	"firn/ingest"
	"firn/meta"
)

// The bucket's folders, and the extensions of a segment's two objects.
const (
	Claims    = "cluster/"
	Published = "metadata/"
	Segments  = "segments/"
	Points    = "points/"
	Tails     = "tails/"

	ExtLog   = ".log"
	ExtIndex = ".index"
)

var (
	claimPattern    = regexp.MustCompile(`^cluster/(\d{10})-([\w-]+)\.json$`)
	metadataPattern = regexp.MustCompile(`^metadata/\d{10}/(\d{20})-(\d+)\.(?:snapshot|delta)\.jsonl\.gz$`)
	segmentPattern  = regexp.MustCompile(`^(segments/\d{10}/([^/]+)/([0-9a-f-]{36})/(\d+)/\d{20}-(\d+)-\w+/(\d{20}))\.(?:log|index)$`)
	pointPattern    = regexp.MustCompile(`^points/(\d{10})/(\d{10})-(\d{20})(\.partial)?\.json\.gz$`)
	tailPattern     = regexp.MustCompile(`^tails/(\d{10})/(\d{10})-(\d{20})-\w+\.tail$`)
)

// In returns a generation's part of a folder.
func In(folder string, generation int64) string { return fmt.Sprintf("%s%010d/", folder, generation) }

// Claim returns the key of a generation's claim.
func Claim(c meta.Cluster) string { return fmt.Sprintf("%s%010d-%s.json", Claims, c.Generation, c.ID) }

// ParseClaim is the inverse of Claim.
func ParseClaim(key string) (c meta.Cluster, ok bool) {
	m := claimPattern.FindStringSubmatch(key)
	if m == nil {
		return c, false
	}
	return meta.Cluster{ID: m[2], Generation: int64(number(m[1]))}, true
}

// Metadata returns the key of a snapshot or a delta.
func Metadata(generation int64, at meta.Position, snapshot bool) string {
	kind := "delta"
	if snapshot {
		kind = "snapshot"
	}
	return fmt.Sprintf("%s%020d-%d.%s.jsonl.gz", In(Published, generation), at.Index, at.Term, kind)
}

// ParseMetadata returns the position of a snapshot or a delta.
func ParseMetadata(key string) (at meta.Position, ok bool) {
	m := metadataPattern.FindStringSubmatch(key)
	if m == nil {
		return at, false
	}
	return meta.Position{Index: number(m[1]), Term: number(m[2])}, true
}

// NewSegment returns a name that no other upload has. The unique part is a
// folder, because Kafka's tools want a .log file to be named by its offset alone.
func NewSegment(v *meta.View, l ingest.Label, base int64) string {
	return fmt.Sprintf("%s%s/%s/%d/%020d-%d-%.10s/%020d",
		In(Segments, v.Cluster.Generation), l.TopicName, l.Topic, l.Partition, base, v.Index, rand.Text(), base)
}

// Segment is what the key of a segment's object says.
type Segment struct {
	// Name is the key less its extension.
	Name  string
	Topic string
	ID    ingest.ID
	Base  int64
	// Began is the metadata's index when the upload began.
	Began uint64
}

// ParseSegment reads the key of a .log or an .index object.
func ParseSegment(key string) (s Segment, ok bool) {
	m := segmentPattern.FindStringSubmatch(key)
	if m == nil {
		return s, false
	}
	topic, err := uuid.Parse(m[3])
	partition := number(m[4])
	ok = err == nil && partition <= math.MaxInt32
	return Segment{m[1], m[2], ingest.ID{Topic: topic, Partition: int32(partition)}, int64(number(m[6])), number(m[5])}, ok
}

// Round is one attempt at a restore point, by the controller of a Raft term. A
// restore's own point has term 0. Numbers go on rising through terms and generations.
type Round struct {
	Generation int64  `json:"generation"`
	Term       uint64 `json:"term"`
	Number     uint64 `json:"number"`
}

// Compare orders rounds, oldest first.
func (r Round) Compare(other Round) int {
	return cmp.Or(cmp.Compare(r.Generation, other.Generation), cmp.Compare(r.Term, other.Term), cmp.Compare(r.Number, other.Number))
}

// String is the name by which an operator chooses a restore point.
func (r Round) String() string { return fmt.Sprintf("%d-%d-%d", r.Generation, r.Term, r.Number) }

func (r Round) stem(folder string) string {
	return fmt.Sprintf("%s%010d-%020d", In(folder, r.Generation), r.Term, r.Number)
}

func roundOf(m []string) Round { return Round{int64(number(m[1])), number(m[2]), number(m[3])} }

// Point is what the key of a restore point says.
type Point struct {
	Round
	Partial bool
}

// Key is the key of the point's object.
func (p Point) Key() string {
	if p.Partial {
		return p.stem(Points) + ".partial.json.gz"
	}
	return p.stem(Points) + ".json.gz"
}

// ParsePoint is the inverse of Key.
func ParsePoint(key string) (p Point, ok bool) {
	m := pointPattern.FindStringSubmatch(key)
	if m == nil {
		return p, false
	}
	return Point{roundOf(m), m[4] != ""}, true
}

// NewTail returns a key that no other tail has.
func NewTail(r Round) string { return fmt.Sprintf("%s-%.10s.tail", r.stem(Tails), rand.Text()) }

// ParseRound returns the round in which a tail or a restore point was written.
func ParseRound(key string) (Round, bool) {
	if m := tailPattern.FindStringSubmatch(key); m != nil {
		return roundOf(m), true
	}
	p, ok := ParsePoint(key)
	return p.Round, ok
}

// number reads digits that a pattern has matched. Too many give the largest value.
func number(digits string) uint64 {
	n, _ := strconv.ParseUint(digits, 10, 63)
	return n
}
