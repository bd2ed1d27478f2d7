//go:build realparts

package campaign

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"firn/internal/campaign/history"
	"firn/internal/clock"
	"firn/localstack/launch"
)

var soakTime = flag.Duration("soak", 10*time.Second, "how long topics, groups and producers come and go; from 15m on, what they cost must be flat")

const (
	// settleTime is how long Raft's log, Badger and the journal take to reach their sizes.
	settleTime = 15 * time.Minute
	samples    = 60
	// allowedGrowth is from the soak's third quarter to its last.
	allowedGrowth = 1.15
	churnRecords  = 300
	// cycleTime keeps the load steady. Orphans wait a fixed time, so their number follows the rate of deletions.
	cycleTime = 3 * time.Second
)

// gauges are what must not grow. Each is summed over the nodes.
var gauges = []string{"process_resident_memory_bytes", "go_memstats_heap_alloc_bytes", "go_goroutines", "process_open_fds", "disk_bytes", "orphans"}

func TestNothingPilesUpAsClientsComeAndGo(t *testing.T) {
	h := &history.History{}
	c := newCluster(t, build(t, nil), startMinIO(t), h, append(slices.Clip(tinySettings), "broker.session.timeout.ms=9000", "replica.lag.time.max.ms=30000",
		"producer.id.expiration.ms=30000", "transactional.id.expiration.ms=30000", "transaction.remove.expired.transaction.cleanup.interval.ms=5000")...)
	require.NoError(t, c.createTopic(t.Context(), "lasting", 2, "retention.ms=30000 local.retention.bytes=0"))
	series, cycles, began := map[string][]float64{}, 0, time.Now()
	pace := time.NewTicker(cycleTime)
	defer pace.Stop()
	for taken := 0; time.Since(began) < *soakTime; cycles++ {
		<-pace.C
		ctx, cancel := context.WithTimeout(t.Context(), *patience)
		c.churn(ctx, fmt.Sprint("passing-", cycles), []string{"local.retention.bytes=0", "cleanup.policy=compact", ""}[cycles%3])
		if time.Since(began) > time.Duration(taken)**soakTime/samples {
			taken++
			for name, value := range c.measure(ctx) {
				series[name] = append(series[name], value)
			}
		}
		cancel()
	}
	c.tend()
	require.Empty(t, h.Check(history.State{}))

	t.Logf("%d topics, groups and transactional ids came and went; medians by quarter:", cycles)
	for _, name := range gauges {
		var medians []float64
		for q, all := 0, series[name]; q < 4; q++ {
			from := q * len(all) / 4
			quarter := slices.Sorted(slices.Values(all[from:max((q+1)*len(all)/4, from+1)]))
			medians = append(medians, quarter[len(quarter)/2])
		}
		if t.Logf("%-30s %12.0f", name, medians); *soakTime >= settleTime {
			assert.LessOrEqual(t, medians[3], allowedGrowth*medians[2]+10, name)
		}
	}
}

// churn takes a topic, a transactional id and a group through their whole lives.
func (c *cluster) churn(ctx context.Context, name, settings string) {
	require.NoError(c.t, c.createTopic(ctx, name, 2, settings))
	producer := c.client(kgo.TransactionalID(name), kgo.RequestTimeoutOverhead(*patience))
	defer producer.Close()
	for n := 0; n < churnRecords; {
		var records []*kgo.Record
		for ; len(records) < churnRecords/2; n++ {
			for _, topic := range []string{name, "lasting"} {
				id := history.ID{Writer: name, Number: n}
				records = append(records, &kgo.Record{Topic: topic, Partition: int32(n % 2), Key: []byte(strconv.Itoa(n)), Value: valueOf(id)})
			}
		}
		require.NoError(c.t, producer.BeginTransaction())
		require.NoError(c.t, producer.ProduceSync(ctx, records...).FirstErr())
		require.NoError(c.t, producer.EndTransaction(ctx, kgo.TryCommit))
	}
	clock.Sleep(ctx, time.Second) // for some of it to leave the disk

	member := c.client(kgo.ConsumerGroup(name), kgo.ConsumeTopics(name), kgo.RequestTimeoutOverhead(*patience))
	defer member.Close()
	for unread := churnRecords; unread > 0; {
		fetches := member.PollFetches(ctx)
		require.NoError(c.t, fetches.Err())
		for r := range fetches.RecordsAll() {
			n, _ := strconv.Atoi(string(r.Key))
			require.Equal(c.t, valueOf(history.ID{Writer: name, Number: n}), r.Value)
			unread--
		}
	}
	require.NoError(c.t, errors.Join(member.CommitUncommittedOffsets(ctx), member.LeaveGroupContext(ctx)))
	require.True(c.t, c.eventually("the group and the topic are gone", func(ctx context.Context) error {
		if groups, err := c.admin.DeleteGroups(ctx, name); err != nil {
			return err
		} else if err := groups.Error(); !gone(err) {
			return err
		}
		if _, err := c.admin.DeleteTopic(ctx, name); !gone(err) {
			return err
		}
		return nil
	}))
}

func gone(err error) bool {
	return err == nil || errors.Is(err, kerr.GroupIDNotFound) || errors.Is(err, kerr.UnknownTopicOrPartition)
}

var sampleLine = regexp.MustCompile(`(?m)^(\w+) (\S+)$`)

func (c *cluster) measure(ctx context.Context) map[string]float64 {
	sums := map[string]float64{}
	for _, n := range c.nodes {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.HTTPAddr+"/metrics", nil)
		require.NoError(c.t, err)
		resp, err := http.DefaultClient.Do(req)
		require.NoError(c.t, err)
		page, err := io.ReadAll(resp.Body)
		require.NoError(c.t, errors.Join(err, resp.Body.Close()))
		usage, _ := output(launch.Command(ctx, "du", "--summarize", "--block-size=1", n.DataDir)) // which fails if a file goes meanwhile
		for _, match := range sampleLine.FindAllStringSubmatch(string(page)+"disk_bytes "+strings.Fields(string(usage))[0], -1) {
			value, _ := strconv.ParseFloat(match[2], 64) // all that count are numbers
			sums[match[1]] += value
		}
	}
	var verdict struct{ Orphans []string }
	report, err := output(c.outsider().Command(ctx, "bucket", "verify", "--json"))
	require.NoError(c.t, errors.Join(err, json.Unmarshal(report, &verdict)))
	sums["orphans"] = float64(len(verdict.Orphans))
	return sums
}
