package meta

import (
	"encoding/json"
	"fmt"

	"github.com/google/uuid"

	"firn/internal/peer"
)

// The metadata is a sorted set of keys with JSON values. These are the kinds.
const (
	keyCluster      = "cluster"
	prefixBroker    = "broker/"    // + node id
	prefixDefaults  = "defaults/"  // + node id, or nothing for the whole cluster
	prefixTopic     = "topic/"     // + topic id
	prefixPartition = "partition/" // + topic id/partition
	prefixSegment   = "segment/"   // + topic id/partition/end offset
	prefixUser      = "user/"      // + escaped name
	prefixACL       = "acl/"       // + all its fields
	prefixQuota     = "quota/"     // + escaped user/escaped client id

	// Keys under prefixLocal track the state machine itself and are not published.
	prefixLocal  = "~"
	keyProgress  = prefixLocal + "progress"
	prefixOutbox = prefixLocal + "outbox/" // + index/term/number of the edit
)

func partitionKey(topic uuid.UUID, partition int32) string {
	return fmt.Sprintf("%s%s/%05d", prefixPartition, topic, partition)
}

func segmentPrefix(topic uuid.UUID, partition int32) string {
	return fmt.Sprintf("%s%s/%05d/", prefixSegment, topic, partition)
}

// segmentKey ends in the end offset, so one seek finds the segment that holds an offset.
func segmentKey(topic uuid.UUID, partition int32, end int64) string {
	return fmt.Sprintf("%s%020d", segmentPrefix(topic, partition), end)
}

// Cluster is what holds for the whole cluster.
type Cluster struct {
	ID string `json:"id"`
	// Generation is part of every object key. A restore from the bucket raises it.
	Generation     int64 `json:"generation"`
	NextProducerID int64 `json:"next_producer_id"`
	// UploadFence bars from the catalog the uploads that began below this index.
	// Their objects may have been deleted as orphans.
	UploadFence uint64 `json:"upload_fence"`
	// Replays is set on a replay node, to the id of the cluster whose bucket it serves.
	Replays string `json:"replays,omitempty"`
}

// Floor is the first producer id, and the first index of the metadata, that this
// generation may use. It leaves the one before room to run on unaware.
func (c Cluster) Floor() int64 { return (c.Generation - 1) << 40 }

// Mirrors reports whether a topic is a replay node's copy of another cluster's.
func (c Cluster) Mirrors(t *Topic) bool { return c.Replays != "" && !Internal(t.Name) }

// Broker is a node's registration.
type Broker struct {
	ID   int32  `json:"id"`
	Rack string `json:"rack,omitempty"`
	// Directory names its data folder, and Process is new at each start.
	Directory string `json:"directory,omitempty"`
	Process   string `json:"process,omitempty"`
	// Address is that of its controller listener.
	Address string `json:"address,omitempty"`
	// Voter says that it asks for a vote.
	Voter bool `json:"voter,omitempty"`
	// Fenced means out of service: it leads nothing, is in no ISR, and clients are not told of it.
	Fenced bool `json:"fenced,omitempty"`
	// Endpoints are the advertised addresses, by listener name.
	Endpoints map[string]Endpoint `json:"endpoints"`
}

// Peer is how other nodes call the broker.
func (b Broker) Peer() peer.Target {
	if b.Directory == "" {
		return peer.Target{ID: peer.ID{Node: NoLeader}}
	}
	return peer.Target{ID: peer.ID{Node: b.ID, Directory: b.Directory}}
}

// Endpoint is an address that clients connect to.
type Endpoint struct {
	Host string `json:"host"`
	Port int32  `json:"port"`
}

// Topic is a topic with its partitions.
type Topic struct {
	ID   uuid.UUID `json:"id"`
	Name string    `json:"name"`
	// Configs are the settings that were given for this topic.
	Configs map[string]string `json:"configs,omitempty"`
	// DefaultReplicas says that it took the default number, which grows as brokers join.
	DefaultReplicas bool `json:"default_replicas,omitempty"`
	// WantedReplicas is another number to grow to: the one that it had before brokers were lost.
	WantedReplicas int         `json:"wanted_replicas,omitempty"`
	Partitions     []Partition `json:"-"`
}

// The topics in which the coordinators keep their logs.
const (
	OffsetsTopic      = "__consumer_offsets"
	TransactionsTopic = "__transaction_state"
)

// Internal reports whether only brokers may write to the topic with a name.
func Internal(name string) bool { return name == OffsetsTopic || name == TransactionsTopic }

// Partition is a partition's replicas and the bounds of its log.
type Partition struct {
	Replication
	// Start is the first offset that consumers can read, in any tier.
	Start int64 `json:"start"`
	// TieredEnd is the end of the last segment that was committed to the catalog.
	// The catalog covers all offsets from Start up to it.
	TieredEnd int64 `json:"tiered_end"`
	// TieredEpoch is the leader epoch of the record before TieredEnd.
	TieredEpoch int32 `json:"tiered_epoch,omitempty"`
	// TieredBytes is the size of the segments in the catalog.
	TieredBytes int64 `json:"tiered_bytes"`
	// Horizon lies after every marker, and every tombstone that was its key's last
	// record, that compaction has removed. Whoever has read only up to an earlier
	// offset must start again.
	Horizon int64 `json:"horizon,omitempty"`
	// Rewritten is the end of the last segment that compaction has replaced in the
	// catalog. No local copy of an earlier offset may be read.
	Rewritten int64 `json:"rewritten,omitempty"`
	// Rewrites counts those replacements.
	Rewrites   int64      `json:"rewrites,omitempty"`
	Compaction Compaction `json:"compaction,omitzero"`
}

// Covered is where the records start that are neither in the catalog nor deleted.
func (p Partition) Covered() int64 { return max(p.Start, p.TieredEnd) }

// Compaction is how far a partition has been compacted. The zero value is always safe.
type Compaction struct {
	// Before Clean no record is aborted, and one that is superseded has a successor at or after Clean.
	Clean int64 `json:"clean"`
	// Seen is the end of the records that a pass has looked at. Clean lags where a rewrite would have gained little.
	Seen int64 `json:"seen"`
	// Before Expired, tombstones and markers have had their delete.retention.ms.
	Expired int64 `json:"expired,omitempty"`
	// Waiting says since when later ones have been waiting, oldest first.
	Waiting []Waiting `json:"waiting,omitempty"`
	// Folder is set once local files have been compacted. All the above holds only for that copy of the partition.
	Folder uint64 `json:"folder,omitempty,string"`
}

// Waiting stands for about Bytes of tombstones and markers before End, whose older records were gone at Since.
type Waiting struct {
	End   int64 `json:"end"`
	Since int64 `json:"since"`
	Bytes int64 `json:"bytes"`
}

// Segment is an entry of the catalog: a range of a partition that is in the bucket.
type Segment struct {
	Base    int64 `json:"base"`
	End     int64 `json:"end"`
	Size    int64 `json:"size"`
	MaxTime int64 `json:"max_time"`
	// These are by the broker's clock. Retention uses LastAppend if no record has a timestamp.
	FirstAppend int64 `json:"first_append"`
	LastAppend  int64 `json:"last_append"`
	// LastEpoch is the leader epoch of the last record as it was uploaded, or -1.
	LastEpoch int32 `json:"last_epoch,omitempty"`
	// Object is the key of the .log object and of the .index object, less the extension.
	Object    string `json:"object"`
	IndexSize int64  `json:"index_size"`
	IndexCRC  uint32 `json:"index_crc"`
	// After is the metadata's index just before the commit. Any later publication has the segment.
	After uint64 `json:"after"`
}

// Edit sets or removes keys. Applying it twice does no harm.
type Edit struct {
	Key string `json:"key"`
	// Value is the new value. Without one the edit removes every key that starts
	// with Key and, if Through is set, is no greater than Through.
	Value   json.RawMessage `json:"value,omitempty"`
	Through string          `json:"through,omitempty"`
}

// Change is a list of edits that take effect together.
type Change []Edit

func (c *Change) put(key string, value any) {
	data, _ := json.Marshal(value) // records hold only strings and numbers
	*c = append(*c, Edit{Key: key, Value: data})
}

// drop removes one key, and none that it is a prefix of.
func (c *Change) drop(key string) { *c = append(*c, Edit{Key: key, Through: key}) }

// PutCluster replaces the cluster's record.
func (c *Change) PutCluster(cluster Cluster) { c.put(keyCluster, cluster) }

// PutBroker replaces a registration.
func (c *Change) PutBroker(b Broker) { c.put(fmt.Sprint(prefixBroker, b.ID), b) }

// DropBroker removes a registration.
func (c *Change) DropBroker(id int32) { c.drop(fmt.Sprint(prefixBroker, id)) }

// PutDefaults replaces the dynamic settings of a node or, if node is empty, of the cluster.
func (c *Change) PutDefaults(node string, configs map[string]string) {
	if configs == nil {
		configs = map[string]string{}
	}
	c.put(prefixDefaults+node, configs)
}

// PutTopic replaces a topic's record, but not its partitions.
func (c *Change) PutTopic(t Topic) { c.put(prefixTopic+t.ID.String(), t) }

// PutPartition replaces a partition of a topic, or adds the next.
func (c *Change) PutPartition(topic uuid.UUID, partition int32, p Partition) {
	c.put(partitionKey(topic, partition), p)
}

// PutSegment adds a segment to the catalog.
func (c *Change) PutSegment(topic uuid.UUID, partition int32, s Segment) {
	c.put(segmentKey(topic, partition, s.End), s)
}

// DropSegment removes from the catalog the segment that ends at end.
func (c *Change) DropSegment(topic uuid.UUID, partition int32, end int64) {
	*c = append(*c, Edit{Key: segmentKey(topic, partition, end)})
}

// DropSegments removes from the catalog the segments that end at or before offset.
func (c *Change) DropSegments(topic uuid.UUID, partition int32, offset int64) {
	*c = append(*c, Edit{Key: segmentPrefix(topic, partition), Through: segmentKey(topic, partition, offset)})
}

// DropTopic removes a topic with its partitions and segments.
func (c *Change) DropTopic(topic uuid.UUID) {
	for _, prefix := range []string{prefixTopic, prefixPartition, prefixSegment} {
		*c = append(*c, Edit{Key: prefix + topic.String()})
	}
}
