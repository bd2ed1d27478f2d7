//go:build realparts

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	markup = `<img src=x onerror="window.hacked=1"><script>window.hacked=1</script>`
	// Partition p of the orders has one an hour since the first, and orderHours of them.
	orderPartitions, orderHours = 6, 720
)

// fillOrders leaves a month in every tier, and returns the time of its start.
func fillOrders(c *cluster, admin *kadm.Client) time.Time {
	t, first := c.t, time.Now().Add(-orderHours*time.Hour).Truncate(time.Hour)
	require.NoError(t, c.create(1, spread("orders", orderPartitions), "segment.bytes=65536", "local.retention.bytes=200000", "local.retention.ms=-1"))
	producer := c.client(kgo.DefaultProduceTopic("orders"), kgo.ProducerBatchMaxBytes(16<<10))
	var records []*kgo.Record
	for hour := range orderHours {
		for p := range int32(orderPartitions) {
			value := fmt.Appendf(nil, `{"order": %d, "status": "paid"}%s`, hour, strings.Repeat(" ", 900+100*int(p)))
			records = append(records, &kgo.Record{Partition: p, Key: fmt.Append(nil, "customer-", hour%97), Value: value, Timestamp: first.Add(time.Duration(hour) * time.Hour)})
		}
	}
	require.NoError(t, producer.ProduceSync(deadline(t), records...).FirstErr())
	until(t, "history has left the disks", func() bool {
		local, err := admin.ListLocalLogStartOffsets(deadline(t), "orders")
		done := err == nil
		local.Each(func(o kadm.ListedOffset) { done = done && o.Offset > orderHours*6/10 })
		return done
	})
	for group, at := range map[string]int64{"backfill": 150, markup: 560, "billing": orderHours} {
		offsets := kadm.Offsets{}
		for p := range int32(orderPartitions) {
			offsets.AddOffset("orders", p, at-int64(p)*(orderHours-at)/40, -1)
		}
		require.NoError(t, admin.CommitAllOffsets(deadline(t), group, offsets))
	}
	return first
}

func TestChromiumDrivesEveryPageOfTheConsole(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, false, inBucket(startMinIO(t).Endpoint, "console", "bucket.price.storage=1000000")...)
	c.start(1, 2, 3)
	b, admin := openBrowser(t, c.node(2).HTTPAddr), kadm.NewClient(c.client())
	for path, hint := range map[string]string{"/": "firn produce", "/topics": "firn topic create", "/groups": "firn consume"} {
		b.open(path)
		b.awaitText("main", hint)
	}
	b.inspect("empty")

	first := fillOrders(c, admin)
	require.NoError(t, c.create(1, spread("odd", 1)))
	writer := c.client(kgo.DefaultProduceTopic("odd"), kgo.TransactionalID("odd"), kgo.RequestTimeoutOverhead(patience))
	write := func(commit kgo.TransactionEndTry, records ...*kgo.Record) {
		require.NoError(t, writer.BeginTransaction())
		require.NoError(t, writer.ProduceSync(deadline(t), records...).FirstErr())
		require.NoError(t, writer.EndTransaction(deadline(t), commit))
	}
	write(kgo.TryAbort, kgo.StringRecord("aborted"))
	write(kgo.TryCommit, &kgo.Record{Key: []byte(markup), Value: []byte(markup), Headers: []kgo.RecordHeader{{Key: markup, Value: []byte(markup)}}},
		&kgo.Record{Key: []byte{}, Value: []byte{0xff, 0x00}}, &kgo.Record{Key: []byte("evil\u202etxt")}, kgo.StringRecord(strings.Repeat("é", 5000)))

	b.open("/topics/odd/records")
	b.awaitCount(".records tbody tr", 4)
	for _, text := range []string{markup + ": " + markup, "ff00 binary, 2 B", "null", "empty", `evil\u202etxt`, "é … 9.8 KiB in all"} {
		b.awaitText(".records", text)
	}
	b.await(`!window.hacked && !document.querySelector("main img, main script")`)
	b.inspect("odd-records")
	b.reach("Follow the end")
	b.awaitText("#records", "Following")
	write(kgo.TryCommit, kgo.StringRecord("just now"))
	b.awaitText(".records tbody tr", "just now")

	b.open("/topics/orders/records?partition=3")
	b.do(chromedp.KeyEvent("/\b" + first.Add(100*time.Hour).UTC().Format(time.RFC3339) + "\r")) // the driver types the slash in spite of the page
	b.awaitText(".records tbody tr", `{"order": 100,`)
	b.awaitText(".records tbody tr", "bucket")
	b.inspect("records")
	b.reach("Later")
	b.awaitText(".records tbody tr", `{"order": 150,`)
	for query, problem := range map[string]string{"from=2026-03-01": "time zone", "from=9999": "out of range", "partition=6": "no partition 6"} {
		b.open("/topics/orders/records?" + query)
		b.awaitText("[role=alert]", problem)
	}
	b.inspect("mistake")

	b.open("/")
	b.reach("Topics")
	b.awaitText("h1", "Topics")
	b.inspect("topics")
	b.reach("orders")
	for class, count := range map[string]int{".bucket": orderPartitions, ".local": orderPartitions, ".pending": orderPartitions, ".mark": 3 * orderPartitions} {
		b.awaitCount(".map "+class, count)
	}
	b.await(`document.querySelector(".map tbody tr:nth-child(4) .cached")`)
	b.inspect("tiers-by-offset")
	b.reach("By time")
	b.awaitText(".map .scale", first.Add(orderHours/2*time.Hour).UTC().Format("2006-"))
	// The group is at 150 of 720 hours.
	b.await(`Math.abs(parseFloat(document.querySelector(".map .mark").getAttribute("x")) - 21) < 3 && location.search == "?axis=time"`)
	b.inspect("tiers")

	b.reach("Groups")
	b.awaitText("tbody tr", "backfill")
	b.awaitText("tbody tr", "not moving")
	offsets := kadm.Offsets{}
	offsets.AddOffset("orders", 0, 400, -1)
	require.NoError(t, admin.CommitAllOffsets(deadline(t), "backfill", offsets))
	b.await(`/^\d+ (s|min)$/.test(document.querySelector("tbody tr td:nth-child(3)").textContent)`)
	b.inspect("groups")
	b.reach(markup)
	b.awaitText("h1", markup)
	b.awaitCount("tbody tr", orderPartitions)
	b.await(`!window.hacked && !document.querySelector("main img, main script")`)
	b.inspect("group")

	b.reach("Overview")
	b.awaitText("#health", "Healthy")
	b.await(`parseFloat(document.querySelector("#bill .figure").textContent.replaceAll(",", "")) > 3000`) // for over 3 MiB
	b.await(`document.querySelector("polyline").points.length > 1`)
	b.inspect("overview")

	wide := spread("wide", 1000)
	wide.ReplicationFactor = 1
	require.NoError(t, c.create(1, wide))
	b.open("/topics/wide?page=9")
	b.reach("Next")
	b.awaitText(".pager", "901 to 1,000 of 1,000")
	b.await(`[...document.querySelectorAll(".map tbody .bar")].filter((cell) => cell.textContent.trim() == "Empty").length == 100`)
	b.inspect("wide")
	b.open("/topics/absent")
	b.awaitText("[role=alert]", "does not exist")
	b.inspect("absent")

	b.reach("Brokers")
	b.awaitCount(".gauge", 3)
	b.inspect("brokers")
	c.kill(3)
	b.awaitText("main", "Out of service")
	b.reach("Overview")
	b.awaitText(".notice.critical", "Partitions without a leader")
	b.inspect("trouble")
	c.kill(2)
	b.await(`!document.getElementById("stale").hidden`)
}
