package tiering

import (
	"crypto/rand"
	"fmt"
	"math"
	"regexp"
	"strconv"

	"github.com/google/uuid"

	"firn/ingest"
	"firn/meta"
)

// The bucket's three folders. Firn deletes only keys that match the patterns below.
const (
	claimsPrefix   = "cluster/"
	metadataPrefix = "metadata/"
	segmentsPrefix = "segments/"

	extLog   = ".log"
	extIndex = ".index"
)

var (
	claimPattern    = regexp.MustCompile(`^cluster/(\d{10})-([\w-]+)\.json$`)
	metadataPattern = regexp.MustCompile(`^metadata/\d{10}/(\d{20})-(\d+)\.(?:snapshot|delta)\.jsonl\.gz$`)
	segmentPattern  = regexp.MustCompile(`^(segments/\d{10}/[^/]+/([0-9a-f-]{36})/(\d+)/\d{20}-(\d+)-\w+/(\d{20}))\.(?:log|index)$`)
)

func generationPrefix(prefix string, c meta.Cluster) string {
	return fmt.Sprintf("%s%010d/", prefix, c.Generation)
}

func claimKey(c meta.Cluster) string {
	return fmt.Sprintf("%s%010d-%s.json", claimsPrefix, c.Generation, c.ID)
}

func parseClaimKey(key string) (c meta.Cluster, ok bool) {
	m := claimPattern.FindStringSubmatch(key)
	if m == nil {
		return c, false
	}
	return meta.Cluster{ID: m[2], Generation: int64(number(m[1]))}, true
}

func metadataKey(c meta.Cluster, at meta.Position, snapshot bool) string {
	kind := "delta"
	if snapshot {
		kind = "snapshot"
	}
	return fmt.Sprintf("%s%020d-%d.%s.jsonl.gz", generationPrefix(metadataPrefix, c), at.Index, at.Term, kind)
}

func parseMetadataKey(key string) (at meta.Position, ok bool) {
	m := metadataPattern.FindStringSubmatch(key)
	if m == nil {
		return at, false
	}
	return meta.Position{Index: number(m[1]), Term: number(m[2])}, true
}

// newObjectName returns a name that no other upload has. The unique part is a
// folder, because Kafka's tools want a .log file to be named by its offset alone.
func newObjectName(v *meta.View, l ingest.Label, base int64) string {
	return fmt.Sprintf("%s%s/%s/%d/%020d-%d-%.10s/%020d",
		generationPrefix(segmentsPrefix, v.Cluster), l.TopicName, l.Topic, l.Partition, base, v.Index, rand.Text(), base)
}

// objectName is what the key of a segment's object says.
type objectName struct {
	name  string // the key less its extension
	id    ingest.ID
	base  int64
	began uint64 // the metadata's index when the upload began
}

func parseSegmentKey(key string) (o objectName, ok bool) {
	m := segmentPattern.FindStringSubmatch(key)
	if m == nil {
		return o, false
	}
	topic, err := uuid.Parse(m[2])
	partition := number(m[3])
	ok = err == nil && partition <= math.MaxInt32
	return objectName{m[1], ingest.ID{Topic: topic, Partition: int32(partition)}, int64(number(m[5])), number(m[4])}, ok
}

// number reads digits that a pattern has matched. Too many give the largest value.
func number(digits string) uint64 {
	n, _ := strconv.ParseUint(digits, 10, 63)
	return n
}
