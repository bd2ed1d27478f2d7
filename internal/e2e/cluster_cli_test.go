package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/localstack/launch"
)

// operator runs the firn commands against a cluster.
type operator struct{ *cluster }

func (o operator) command(line string) *exec.Cmd {
	cmd, err := launch.Command(deadline(o.t), firnBinary, append(strings.Fields(line), "--brokers", strings.Join(o.Addrs(), ","))...)
	require.NoError(o.t, err)
	return cmd
}

func (o operator) try(line, stdin string) (stdout, stderr string, err error) {
	var out, errOut strings.Builder
	cmd := o.command(line)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &errOut
	err = cmd.Run()
	o.t.Logf("$ firn %s\n%s%.2000s", line, &errOut, &out)
	return out.String(), errOut.String(), err
}

func (o operator) must(line string) string {
	o.t.Helper()
	stdout, _, err := o.try(line, "")
	require.NoError(o.t, err)
	return stdout
}

// refused requires a command to fail for a reason, and returns its output.
func (o operator) refused(line, reason string) string {
	o.t.Helper()
	stdout, stderr, err := o.try(line, "")
	require.ErrorContains(o.t, err, "exit status")
	require.Contains(o.t, stderr, reason)
	return stdout
}

// begin returns a command that is running, once it has printed some lines of progress.
func (o operator) begin(line string, lines int, stdout *strings.Builder) *exec.Cmd {
	cmd := o.command(line)
	stderr, err := cmd.StderrPipe()
	require.NoError(o.t, err)
	cmd.Stdout = stdout
	require.NoError(o.t, cmd.Start())
	for progress := bufio.NewScanner(stderr); lines > 0; lines-- {
		require.True(o.t, progress.Scan(), "firn %s reports no progress", line)
	}
	return cmd
}

// fill creates a topic with a hundred records, which it returns in sorted order.
func (o operator) fill(topic, flags string) (records []string) {
	o.must("topic create " + topic + " " + flags)
	var input strings.Builder
	for i := range 100 {
		records = append(records, fmt.Sprintf("%03d", i))
		fmt.Fprintf(&input, "%d:%s\n", i, records[i])
	}
	_, _, err := o.try("produce --key-separator : "+topic, input.String())
	require.NoError(o.t, err)
	return records
}

func (o operator) read(topicAndFlags string) []string {
	return slices.Sorted(strings.FieldsSeq(o.must("consume --exit " + topicAndFlags)))
}

type clusterStatus struct {
	Controller int32
	Brokers    []struct {
		ID                int32
		Voter             bool
		Replicas, Leaders int
	}
}

func (o operator) healthy() (status clusterStatus) {
	o.t.Helper()
	require.NoError(o.t, json.Unmarshal([]byte(o.must("cluster status --wait --json")), &status))
	return status
}

func TestClusterStatusWaitsForHealthAndSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	o := operator{newCluster(t, 3, false, "broker.rack=east")}
	o.refused("cluster status --wait --timeout 300ms", "gave up after 300ms: no broker")
	var first strings.Builder
	waiting := o.begin("cluster status --wait --expect 3", 1, &first)
	o.start(1, 2, 3)
	require.NoError(t, waiting.Wait())
	require.Contains(t, first.String(), " is healthy ")
	o.refused("cluster status --expect 4", "it has 3 of 4 brokers")

	records := o.fill("orders", "--partitions 3 --replication-factor 3")
	o.must("topic create lone --partitions 3 --replication-factor 1")
	require.Equal(t, records, o.read("orders --group billing"))
	controller := o.healthy().Controller
	require.Regexp(t, `(?m)^2 +`+o.node(2).Addr+` +up +yes +east +7 +3 `, o.must("cluster status"))

	dead, spare := others(controller)[0], others(controller)[1]
	o.kill(dead)
	o.refused("cluster status", fmt.Sprint("broker ", dead, " is "))
	o.awaitISR(controller, "orders", controller, spare)
	status := o.refused("cluster status", "is fenced; 1 partition is offline; 6 partitions are under-replicated")
	require.Regexp(t, fmt.Sprintf(`(?m)^lone +\d +offline +- +%d `, dead), status)
	o.refused("cluster rebalance", fmt.Sprint("firn cluster decommission ", dead))
	o.refused(fmt.Sprint("cluster decommission ", dead), `too few brokers would remain: topic "__consumer_offsets" has a replication factor of 3`)
	o.refused(fmt.Sprint("cluster decommission ", spare), "too few voters would remain")

	// The other commands find the new leaders and coordinators.
	require.Len(t, strings.Split(strings.TrimSpace(o.must("topic describe orders")), "\n"), 6)
	require.Contains(t, o.must("group list"), "billing")
	require.Contains(t, o.must("group describe billing"), "lag: 0")
	o.must("group reset billing --offset start --execute")
	require.Contains(t, o.must("group describe billing"), "lag: 100")
	o.must("group delete billing")

	o.kill(spare)
	until(t, "the status shows no controller", func() bool {
		stdout, stderr, _ := o.try("cluster status", "")
		return strings.Contains(stdout, "controller: -") && strings.Contains(stderr, "no controller answers")
	})
	o.start(dead, spare)
	o.healthy()
}

func TestAFrozenBrokerAtTheHeadOfTheListDoesNotHideTheOthers(t *testing.T) {
	t.Parallel()
	o := operator{newCluster(t, 3, false, "broker.session.timeout.ms=1000")}
	o.start(1, 2, 3)
	require.NoError(t, o.node(1).Pause())
	until(t, "the status shows the broker as fenced", func() bool {
		_, stderr, _ := o.try("cluster status", "")
		return strings.Contains(stderr, "broker 1 is fenced")
	})
}

func TestBrokersAreAddedByRebalanceAndRemovedByDecommission(t *testing.T) {
	t.Parallel()
	o := operator{newCluster(t, 3, false, "auto.leader.rebalance.enable=false")}
	o.start(1, 2, 3)
	records := o.fill("orders", "--partitions 12 --replication-factor 2")
	o.add()
	o.start(4)
	before := o.healthy()

	require.Regexp(t, `(?m)^4 +0 -> 6 +0 -> 3$`, o.must("cluster rebalance --dry-run"))
	require.Contains(t, o.must("cluster decommission 1 --dry-run"), "Nothing has changed")
	require.Equal(t, before.Brokers, o.healthy().Brokers)
	require.Contains(t, o.must("cluster rebalance"), "Moved 6 partitions")
	for _, b := range o.healthy().Brokers {
		require.Equal(t, []int{6, 3}, []int{b.Replicas, b.Leaders}, "broker %d", b.ID)
		require.Equal(t, b.ID != 4, b.Voter)
	}
	require.Contains(t, o.must("cluster rebalance"), "balanced already")

	o.kill(4)
	require.Contains(t, o.must("cluster decommission 4"), "Decommissioned broker 4")
	require.Contains(t, o.must("cluster decommission 4"), "Broker 4 is not in the cluster")

	controller := o.healthy().Controller
	line := fmt.Sprint("cluster decommission ", controller)
	interrupted := o.begin(line, 2, new(strings.Builder))
	require.NoError(t, interrupted.Process.Signal(os.Interrupt))
	_ = interrupted.Wait() // It may have been quick enough to finish.
	o.must(line)
	select {
	case <-o.node(controller).Exited():
		require.NoError(t, o.node(controller).Stop())
	case <-deadline(t).Done():
		t.Fatal("the decommissioned broker goes on running")
	}
	remaining := o.healthy().Brokers
	require.Len(t, remaining, 2)
	for _, b := range remaining {
		require.Equal(t, 12, b.Replicas)
	}
	o.awaitQuorum(others(controller)[0], others(controller)...)
	require.Equal(t, records, o.read("orders"))
	o.refused(fmt.Sprint("cluster decommission ", remaining[0].ID), "too few brokers would remain")
}

func TestEveryBrokerKnowsOfAChangeOnceItIsAnswered(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, false)
	c.start(1, 2, 3)
	c.awaitHealth(1, 2, 3)
	for i := range int32(30) {
		// With its only replica elsewhere, the asked node has nothing to do before it answers.
		via, name := i%3+1, fmt.Sprint("t", i)
		topic := spread(name, -1)
		topic.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: others(via)[:1]}}
		require.NoError(t, c.create(via, topic))
		for _, id := range others(via) {
			require.Len(t, c.topic(id, name).Partitions, 1, "node %d, after a request to node %d", id, via)
		}
	}
}
