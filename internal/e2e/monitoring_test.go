//go:build realparts

package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"firn/localstack/launch"
)

const monitoringDir = "../../localstack/monitoring/"

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func promtool(t *testing.T, input string, args ...string) {
	cmd, err := launch.Command(deadline(t), "promtool", args...)
	require.NoError(t, err)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestEveryAlertIsTestedAndHasARunbookEntry(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "config", monitoringDir+"prometheus.yml")
	promtool(t, "", "test", "rules", monitoringDir+"alerts_test.yml")
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readFile(t, monitoringDir+"alerts.yml"), -1)
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		require.Contains(t, readFile(t, monitoringDir+"alerts_test.yml"), "alertname: "+alert[1]+"\n")
		require.Contains(t, readFile(t, "../../docs/monitoring.md"), "| `"+alert[1]+"` |")
	}
}

func TestPrometheusFeedsTheDashboardAndAlertsWhenMinIOStops(t *testing.T) {
	t.Parallel()
	minio := startMinIO(t)
	c := newCluster(t, 3, false, inBucket(minio.Endpoint, "watched", "log.segment.bytes=1MiB", "bucket.max.lag.ms=3000")...)
	c.start(1, 2, 3)
	rules, err := filepath.Abs(monitoringDir + "alerts.yml")
	require.NoError(t, err)
	prometheus, err := launch.StartPrometheus(t.Context(), t.TempDir(), rules, c.Nodes...)
	require.NoError(t, err)
	t.Cleanup(prometheus.Kill)
	await := func(query string) {
		t.Helper()
		c.eventually("Prometheus has "+query, func() error {
			if _, body := get(t, prometheus.URL+"/api/v1/query?query="+url.QueryEscape(query)); !strings.Contains(body, `"value"`) {
				return fmt.Errorf("it says %s", body)
			}
			return nil
		})
	}
	awaitHealth := func(class string) {
		t.Helper()
		until(t, "the console's status is "+class, func() bool {
			_, page := get(t, "http://"+c.node(2).HTTPAddr)
			return strings.Contains(page, `<a class="pill `+class+`"`)
		})
	}

	s := c.streamOn([]int32{1, 2, 3}, "t", "local.retention.bytes=0")
	s.write(3 << 20)
	s.awaitRelease()
	s.verify(0)
	require.NoError(t, s.admin.CommitAllOffsets(deadline(t), "readers", kadm.Offsets{"t": {0: {Topic: "t", At: s.end - 7, LeaderEpoch: -1}}}))
	await(`firn_consumer_lag{group="readers"} == 7`)
	await(`firn_fetched_bytes_total{tier="bucket"} > 1e6`)
	await(`count(firn_bucket_lag_seconds == 0) == 3`)
	awaitHealth("ok")

	_, metrics := get(t, "http://"+c.node(1).HTTPAddr+"/metrics")
	promtool(t, metrics, "check", "metrics")
	for _, family := range regexp.MustCompile(`# TYPE (firn_\w+)`).FindAllStringSubmatch(metrics, -1) {
		require.Contains(t, readFile(t, "../../docs/monitoring.md"), "`"+family[1]+"`")
	}
	for _, name := range regexp.MustCompile(`\bfirn_\w+`).FindAllString(readFile(t, rules), -1) {
		await(name)
	}
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(readFile(t, monitoringDir+"dashboard.json")), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			await(strings.NewReplacer("$job", "firn", "$__rate_interval", "1m").Replace(target.Expr))
		}
	}

	const firing = `ALERTS{alertname="FirnRecoveryPointStale", alertstate="firing"}`
	await("absent(" + firing + ")")
	minio.Kill()
	s.write(10_000)
	await(firing)
	await(`sum(firn_bucket_errors_total) > 0`)
	awaitHealth("critical")

	require.NoError(t, minio.Restart(t.Context()))
	await("absent(" + firing + ")")
	awaitHealth("ok")
}
