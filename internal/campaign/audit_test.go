//go:build realparts

package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/internal/campaign/history"
	"firn/tiering/bucket"
	"firn/tiering/point"
)

// audit holds the history against each replica, and then against a node that has only the bucket.
func (tr *trial) audit() {
	if tr.checkLogs(); !tr.eventually("tombstones are kept", tr.keepTombstones) || !tr.eventually("every replica is in sync", tr.healthy) {
		return
	}
	first := map[history.Partition][]history.Record{}
	for _, n := range tr.nodes {
		var s history.State
		if !tr.eventually(fmt.Sprint("node ", n.id, " serves all that it has"), func(ctx context.Context) (err error) {
			s, err = tr.stateOf(ctx, n.Addr, int32(n.id), topicNames)
			return err
		}) {
			return
		}
		for p, log := range s.Logs {
			if other, seen := first[p]; !seen {
				first[p] = log
			} else if !compacted(p.Topic) && !slices.Equal(log, other) { // each compacts in its own time
				tr.Witness(history.Conflict, "node %d serves other records of %s than the nodes before it", n.id, p)
			}
		}
		tr.judge(fmt.Sprint("what node ", n.id, " holds"), s)
	}
	if tr.eventually("every replica is in sync again", tr.healthy) &&
		tr.eventually("the bucket has it all", func(ctx context.Context) error { return tr.firn(ctx, "cluster", "flush") }) {
		tr.checkLogs()
		tr.shutDown()
		tr.auditBucket()
	}
}

// keepTombstones lets the last readers take their time.
func (tr *trial) keepTombstones(ctx context.Context) error {
	for _, topic := range []string{tableTopic, localTopic} {
		change := []kadm.AlterConfig{{Name: "delete.retention.ms", Value: new("86400000")}}
		if results, err := tr.admin.AlterTopicConfigs(ctx, change, topic); err != nil || results[0].Err != nil {
			return cmp.Or(err, errors.New("it was refused"))
		}
	}
	return nil
}

func (tr *trial) auditBucket() {
	ctx, cancel := context.WithTimeout(tr.t.Context(), *patience)
	defer cancel()
	tr.auditCatalog(ctx)
	restored := tr.outsider()
	for _, command := range []string{"bucket verify --deep", "restore"} {
		if _, err := output(restored.Command(ctx, strings.Fields(command)...)); err != nil {
			tr.Witness(history.LostWrite, "firn %s: %v", command, err)
			return
		}
	}
	var s history.State
	if tr.eventually("the restored node serves all", func(ctx context.Context) (err error) {
		if restored.ReadyIn == 0 {
			err = restored.Restart(ctx)
		}
		if err == nil {
			s, err = tr.stateOf(ctx, restored.Addr, 1, slices.DeleteFunc(slices.Clone(topicNames), func(name string) bool { return name == localTopic }))
		}
		return err
	}) {
		tr.judge("what was restored from the bucket", s)
	}
}

// auditCatalog requires each offset to have been uploaded once. A second upload would show to clients
// only much later, when retention deletes too much or compaction leaves the other copy behind.
func (tr *trial) auditCatalog(ctx context.Context) {
	store, err := bucket.Open(ctx, tr.bucket)
	require.NoError(tr.t, err)
	defer bucket.Close(store)
	image, err := (&point.Metadata{Bucket: store}).Newest(ctx, 1)
	if err != nil {
		tr.Witness(history.LostWrite, "the catalog cannot be read: %v", err)
		return
	}
	for t := range image.Topics() {
		for i, p := range t.Partitions {
			var bytes int64
			catalog := image.Catalog(t.ID, int32(i))
			for j, s := range catalog {
				if bytes += s.Size; j > 0 && s.Base != catalog[j-1].End || s.End > p.TieredEnd {
					tr.Witness(history.Conflict, "the catalog of %s-%d has offsets %d to %d out of place", t.Name, i, s.Base, s.End)
				}
			}
			if bytes != p.TieredBytes {
				tr.Witness(history.Conflict, "the catalog of %s-%d has taken in %d bytes and holds %d", t.Name, i, p.TieredBytes, bytes)
			}
		}
	}
}

// stateOf reads one node's replicas of some topics, whether it leads them or not, and the groups' offsets.
func (tr *trial) stateOf(ctx context.Context, addr string, id int32, names []string) (history.State, error) {
	s := history.State{Logs: map[history.Partition][]history.Record{}, Offsets: map[string]int64{}}
	client := tr.client(kgo.SeedBrokers(addr))
	defer client.Close()
	admin := kadm.NewClient(client)
	details, err := admin.ListTopics(ctx, names...)
	ends, endsErr := admin.ListEndOffsets(ctx, names...)
	if err = errors.Join(err, details.Error(), endsErr, ends.Error()); err != nil {
		return s, err
	}
	for _, p := range ownPartitions() {
		if end, _ := ends.Lookup(p.Topic, p.Number); slices.Contains(details[p.Topic].Partitions[p.Number].Replicas, id) {
			if s.Logs[p], err = tr.readReplica(ctx, client.SeedBrokers()[0], details[p.Topic].ID, p, end.Offset); err != nil {
				return s, fmt.Errorf("%s: %w", p, err)
			}
		}
	}
	for name, group := range admin.FetchManyOffsets(kadm.RequireStable(ctx), tr.Groups()...) {
		if err := errors.Join(group.Err, group.Fetched.Error()); err != nil {
			return s, fmt.Errorf("the offset of %s: %w", name, err)
		}
		if offset, ok := group.Fetched.Lookup(coldTopic, 0); ok {
			s.Offsets[name] = offset.At
		}
	}
	return s, nil
}

func (tr *trial) readReplica(ctx context.Context, node kmsg.Requestor, topic kadm.TopicID, p history.Partition, end int64) (log []history.Record, _ error) {
	req, wanted := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	req.IsolationLevel, req.MinBytes, req.MaxWaitMillis = 1, 1, 2000
	for wanted.Partition, wanted.PartitionMaxBytes = p.Number, 1<<20; wanted.FetchOffset < end; {
		req.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, TopicID: topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
		resp, err := req.RequestWith(ctx, node)
		if err != nil {
			return nil, err
		}
		got := &resp.Topics[0].Partitions[0]
		if len(got.RecordBatches) == 0 {
			return nil, cmp.Or(kerr.ErrorForCode(got.ErrorCode), fmt.Errorf("it has nothing at offset %d, where %d is the end", wanted.FetchOffset, end))
		}
		read, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: wanted.FetchOffset, IsolationLevel: kgo.ReadCommitted()}, got, kgo.DefaultDecompressor(), nil)
		if read.Err != nil || next == wanted.FetchOffset {
			tr.Witness(history.BadAnswer, "damaged records at offset %d of %s: %v", next, p, read.Err)
			break
		}
		for _, r := range read.Records {
			log = append(log, history.Record{ID: idOf(r), Offset: r.Offset})
		}
		wanted.FetchOffset = next
	}
	return log, nil
}
