//go:build realparts

package compat

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"firn/localstack/launch"
)

func TestFranzGoPassesItsOwnTests(t *testing.T) {
	t.Parallel()
	// These are all that use a broker, but for the five with share groups.
	runFranzSuite(t, startThree(t, "log.segment.bytes=1048576").addrs, strings.Fields(`
		TestAddRemovePartitions TestClient_ProduceLargeMessages TestConsumeMaxDecompressBatchBytes TestConsumeRegex
		TestConsumeTopicRetrieval TestConsumeTopicRetrieval_Many TestDirectPartitionPurge TestGroupETL TestGroupSimple
		TestHookPollStart TestIssue1034 TestIssue325 TestIssue337 TestIssue434 TestIssue523 TestIssue648 TestIssue769
		TestIssue810 TestIssue831 TestIssue865 TestIssueFetchLargerThanBrokerMaxReadBytes TestIssueProduceBrokerTooOldFailsRecords
		TestIssueProduceSyncManualPartitionNegativeDoesNotPanic TestPauseIssue489 TestPauseIssueOct2023 TestPing TestPooling
		TestTxnEtl TestUnknownGroupOffsetFetchPinned`)...)
	// This one expects two topics, and stops polling at any two, of which __consumer_offsets
	// may be one. Only a lone broker is sure to deliver the expected ones together.
	runFranzSuite(t, startCoordinator(t).addrs, "Test848RegexBrokerResolves")
}

func runFranzSuite(t *testing.T, seeds []string, names ...string) {
	// This runs alone before the others, and makes the suite ask what the broker
	// supports. Without it, a test may skip the consumer protocol.
	names = append(names, "TestClient_Produce")
	cmd, err := launch.Command(t.Context(), "go", "test", "-json", "-count=1", "-vet=off", "-parallel=16", "-timeout=5m",
		"-run=^("+strings.Join(names, "|")+")$", "github.com/twmb/franz-go/pkg/kgo")
	require.NoError(t, err)
	cmd.Env = append(cmd.Env, "KGO_SEEDS="+strings.Join(seeds, ","), fmt.Sprint("KGO_TEST_RF=", len(seeds)), "KGO_TEST_RECORDS=50000", "KGO_LOG_LEVEL=none")
	cmd.Stderr = t.Output()
	events, failure := cmd.Output()

	outcomes, output := map[string]string{}, map[string]string{}
	for _, name := range names {
		outcomes[name] = "did not run"
	}
	for line := range strings.Lines(string(events)) {
		var event struct {
			Action, Test, Output string
			Elapsed              float64
		}
		require.NoError(t, json.Unmarshal([]byte(line), &event), line)
		switch event.Action {
		case "output", "build-output":
			output[event.Test] += event.Output
		case "run":
			outcomes[event.Test] = "did not end"
		case "pass", "fail", "skip":
			outcomes[event.Test] = event.Action
			t.Logf("%s %s (%.1fs)", event.Action, event.Test, event.Elapsed)
		}
	}
	for name, outcome := range outcomes {
		if name == "TestIssueProduceBrokerTooOldFailsRecords" {
			// It has nothing to test if Produce is advertised from version 0, as by Kafka, for librdkafka's sake.
			assert.Contains(t, output[name], "broker still takes produce v2")
			continue
		}
		assert.Equal(t, "pass", outcome, "%s\n%.8000s", name, output[name])
		// The suite passes a test that it has not checked if the broker refuses a commit as older ones did.
		assert.NotContains(t, output[name], "skipping validation", name)
	}
	require.NoError(t, failure)
}
