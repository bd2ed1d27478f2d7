//go:build realparts

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch"
)

// audit holds every replica of every partition, from its first offset, against what the load was told.
func (l *load) audit() {
	l.t.Helper()
	l.auditOffsets(l.auditTransactions())
	for _, topic := range l.metadata(1).Topics {
		name := *topic.Topic
		compacted := topic.IsInternal || slices.Contains(numberedTopics[name], "cleanup.policy=compact")
		for _, p := range topic.Partitions {
			require.ElementsMatch(l.t, []int32{1, 2, 3}, p.Replicas, name)
			records := l.readAllReplicas(topic, p.Partition, compacted)
			if numberedTopics[name] == nil {
				continue
			}
			want := l.sent
			if compacted {
				want = min(want, loadKeys)
			}
			require.Equal(l.t, want, int64(len(records)), "records in %s-%d", name, p.Partition)
			for i, r := range records {
				if n := l.sent - want + int64(i); r.Offset != n || !bytes.Equal(r.Value, padded(n)) {
					l.t.Fatalf("%s-%d has record %s at offset %d, where %d was due", name, p.Partition, bytes.TrimLeft(r.Value, "0"), r.Offset, n)
				}
			}
		}
	}
}

// readAllReplicas requires that the replicas have equal files and serve equal records. Each compacts
// in its own time, so of a compacted log only its end and the latest record of each key count.
func (c *cluster) readAllReplicas(topic kmsg.MetadataResponseTopic, partition int32, compacted bool) (records []*kgo.Record) {
	c.t.Helper()
	name := fmt.Sprint(*topic.Topic, "-", partition)
	var end int64
	c.eventually("the replicas' files are equal", func() (err error) {
		end, err = c.compareFiles(name, compacted)
		return err
	})
	for id := int32(1); id <= 3; id++ {
		served := c.readReplica(id, topic, partition, end)
		if compacted {
			served = latest(served)
		}
		if id == 1 {
			records = served
		}
		require.True(c.t, slices.EqualFunc(records, served, func(a, b *kgo.Record) bool {
			return a.Offset == b.Offset && a.LeaderEpoch == b.LeaderEpoch && bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value)
		}), "%s differs: node 1 serves %d records and node %d serves %d", name, len(records), id, len(served))
	}
	return records
}

func latest(records []*kgo.Record) []*kgo.Record {
	last := map[string]int64{}
	for _, r := range records {
		last[string(r.Key)] = r.Offset
	}
	return slices.DeleteFunc(records, func(r *kgo.Record) bool { return last[string(r.Key)] != r.Offset })
}

// compareFiles returns where a partition's local logs end, if that is at one offset.
func (c *cluster) compareFiles(folder string, compacted bool) (end int64, _ error) {
	batches, ends := map[int64]batch.Batch{}, make([]int64, len(c.Nodes))
	for i, f := range c.Nodes {
		segments, _ := filepath.Glob(filepath.Join(f.DataDir, folder, "*.log")) // the pattern is sound
		for _, path := range segments {
			data, err := os.ReadFile(path)
			base, nameErr := strconv.ParseInt(filepath.Base(path)[:20], 10, 64)
			if err = errors.Join(err, nameErr); err != nil {
				return 0, err
			}
			for ends[i] = base; len(data) > 0; {
				b, err := batch.First(data)
				if err != nil {
					return 0, fmt.Errorf("%s: %w", path, err)
				}
				if other := batches[b.BaseOffset()]; other != nil && !compacted && !bytes.Equal(b, other) {
					return 0, fmt.Errorf("%s has another batch at offset %d than the nodes before", path, b.BaseOffset())
				}
				batches[b.BaseOffset()], ends[i], data = b, b.EndOffset(), data[len(b):]
			}
		}
	}
	if slices.Min(ends) != slices.Max(ends) {
		return 0, fmt.Errorf("the copies of %s end at %v", folder, ends)
	}
	return ends[0], nil
}

// auditTransactions requires that each is whole on every partition or absent from all.
// It settles those in doubt by the first partition, so that they too must stay as they are.
func (l *load) auditTransactions() (offsets map[string]int64) {
	l.t.Helper()
	offsets = map[string]int64{}
	l.eventually("no transaction is open", func() error {
		described, err := l.admin.DescribeTransactions(l.t.Context(), transactionalID)
		if state := described[transactionalID].State; err != nil || !strings.HasPrefix(state, "Complete") {
			return errors.Join(err, fmt.Errorf("the last is in state %q", state))
		}
		return nil
	})
	for partition := range int32(loadPartitions) {
		var got, want []int
		for _, r := range l.readAllReplicas(l.topic(1, transactionTopic), partition, false) {
			n, err := strconv.Atoi(string(r.Value))
			require.NoError(l.t, err)
			got = append(got, n)
		}
		for n := range l.outcomes {
			if l.outcomes[n] == inDoubt {
				if l.outcomes[n] = aborted; slices.Contains(got, n*transactionRounds) {
					l.outcomes[n] = committed
				}
			}
			offsets[transactionGroup(n)] = -1
			for round := 0; round < transactionRounds && l.outcomes[n] == committed; round++ {
				want, offsets[transactionGroup(n)] = append(want, n*transactionRounds+round), int64(n)
			}
		}
		require.Equal(l.t, want, got, "partition %d", partition)
	}
	return offsets
}

// auditOffsets requires the given offsets by group, where -1 is none, and those of the plain commits.
func (l *load) auditOffsets(want map[string]int64) {
	l.t.Helper()
	for n := range l.commits.Load() {
		want[plainGroup(n)] = n
	}
	var fetched kadm.FetchOffsetsResponses
	l.eventually("the coordinators answer", func() (err error) {
		fetched = l.admin.FetchManyOffsets(kadm.RequireStable(l.t.Context()), slices.Collect(maps.Keys(want))...)
		for _, group := range fetched {
			if err = errors.Join(group.Err, group.Fetched.Error()); err != nil {
				break
			}
		}
		return err
	})
	for group, offset := range want {
		got, ok := fetched[group].Fetched.Lookup(tieredTopic, 0)
		if !ok {
			got.At = -1
		}
		require.Equal(l.t, offset, got.At, "the offset of %s", group)
	}
}
