//go:build realparts

package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// audit requires all that was confirmed before a time, and nothing that is torn or out of place.
// What it finds counts as confirmed from then on, and what it does not find must never appear.
func (b *business) audit(before time.Time) {
	b.t.Helper()
	admin := kadm.NewClient(b.client())
	var ends kadm.ListedOffsets
	b.eventually("no transaction is open", func() (err error) {
		stable, err := admin.ListCommittedOffsets(b.t.Context(), tieredTopic, tableTopic, transactionTopic)
		if err == nil {
			ends, err = admin.ListEndOffsets(b.t.Context(), tieredTopic, tableTopic, transactionTopic)
		}
		return cmp.Or(err, sameOffsets(ends, stable))
	})
	records := readUpTo(b.t, b.client, ends)
	offsets := func(group string) (fetched kadm.OffsetResponses) {
		b.eventually("the coordinator answers", func() (err error) {
			fetched, err = admin.FetchOffsets(kadm.RequireStable(b.t.Context()), group)
			return cmp.Or(err, fetched.Error())
		})
		return fetched
	}
	for partition := range int32(loadPartitions) {
		for _, at := range []place{{tieredTopic, partition}, {tableTopic, partition}} {
			end := ends[at.topic][partition].Offset
			require.GreaterOrEqual(b.t, end, promised(b.ends[at], before), "the end of %v", at)
			requireNumbered(b.t, at, records[at], end)
			b.ends[at] = []promise{{n: end}}
		}
		at, offset := place{tieredTopic, partition}, max(offsets(readerGroup)[tieredTopic][partition].At, 0)
		require.GreaterOrEqual(b.t, offset, promised(b.read[at], before), "the group's offset in %v", at)
		require.LessOrEqual(b.t, offset, ends[at.topic][partition].Offset, "the group is ahead of %v", at)
		b.read[at] = []promise{{n: offset}}
	}
	for clerk, n := range b.auditDeals(records, before) {
		require.Equal(b.t, n, max(offsets(clerkName(clerk))[tieredTopic][0].At, 0), "the offset of clerk %d", clerk)
	}
}

func sameOffsets(want, got kadm.ListedOffsets) error {
	err := cmp.Or(want.Error(), got.Error())
	want.Each(func(w kadm.ListedOffset) {
		if g, found := got.Lookup(w.Topic, w.Partition); err == nil && (!found || g.Offset != w.Offset) {
			err = fmt.Errorf("%s-%d is at %d, not %d", w.Topic, w.Partition, g.Offset, w.Offset)
		}
	})
	return err
}

// auditDeals returns the last transaction of each clerk that is there.
func (b *business) auditDeals(records map[place][]*kgo.Record, before time.Time) (last [clerks]int64) {
	b.t.Helper()
	parts := make([]int, len(b.deals))
	for partition := range int32(loadPartitions) {
		for _, r := range records[place{transactionTopic, partition}] {
			n, err := strconv.Atoi(string(r.Value))
			require.NoError(b.t, err)
			parts[n]++
		}
	}
	for n, d := range b.deals {
		require.Contains(b.t, []int{0, loadPartitions}, parts[n], "transaction %d is torn", n)
		if parts[n] == 0 {
			require.False(b.t, d.outcome == committed && d.at.Before(before), "transaction %d is lost", n)
			b.deals[n].outcome = aborted
		} else {
			require.NotEqual(b.t, aborted, d.outcome, "transaction %d was aborted, and is there", n)
			b.deals[n], last[d.clerk] = deal{clerk: d.clerk, outcome: committed}, int64(n)
		}
	}
	return last
}

// requireNumbered requires every record up to end or, of the table, the latest of each key.
func requireNumbered(t *testing.T, at place, records []*kgo.Record, end int64) {
	t.Helper()
	var start int64
	if at.topic == tableTopic {
		records, start = latest(records), max(end-loadKeys, 0)
	}
	require.Equal(t, end-start, int64(len(records)), "records in %v", at)
	for i, r := range records {
		if n := start + int64(i); r.Offset != n || string(r.Value) != string(padded(n)) {
			t.Fatalf("%v has record %s at offset %d, where %d was due", at, strings.TrimLeft(string(r.Value), "0"), r.Offset, n)
		}
	}
}

// readUpTo returns the committed records of partitions, from their starts to the given ends.
func readUpTo(t *testing.T, connect func(...kgo.Opt) *kgo.Client, ends kadm.ListedOffsets) map[place][]*kgo.Record {
	t.Helper()
	left, records := map[place]int64{}, map[place][]*kgo.Record{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			left[place{end.Topic, end.Partition}] = end.Offset
		}
	})
	client := connect(kgo.ConsumeTopics(slices.Collect(maps.Keys(ends))...), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer client.Close()
	for ctx := deadline(t); len(left) > 0; {
		fetches := client.PollFetches(ctx)
		require.NoError(t, fetches.Err(), "still to reach: %v", left)
		for r := range fetches.RecordsAll() {
			at := place{r.Topic, r.Partition}
			if r.Offset < left[at] && !r.Attrs.IsControl() {
				records[at] = append(records[at], r)
			}
			if r.Offset+1 >= left[at] {
				delete(left, at)
			}
		}
	}
	return records
}
