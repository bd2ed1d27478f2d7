//go:build realparts

package compat

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
)

// javaProgram prepares a class of testdata/java. Each takes the broker's address first.
func (b *broker) javaProgram(ctx context.Context, t *testing.T, class string, args ...any) *exec.Cmd {
	t.Helper()
	require.NoError(t, compileJava())
	words := []string{b.addr}
	for _, arg := range args {
		words = append(words, fmt.Sprint(arg))
	}
	cmd, err := kafkaJars().Program(ctx, buildDir, class, words...)
	require.NoError(t, err)
	return cmd
}

func (b *broker) java(t *testing.T, class string, args ...any) string {
	t.Helper()
	cmd := b.javaProgram(t.Context(), t, class, args...)
	return strings.TrimSpace(run(t, "", cmd.Path, cmd.Args[1:]...))
}

func TestJavaProducerBatches(t *testing.T) {
	t.Parallel()
	const topic, count = "batched", 30_000
	b := startCoordinator(t)
	b.createPartitioned(t, topic, 3)
	requests, err := strconv.Atoi(b.java(t, "BatchingProducer", topic, count))
	require.NoError(t, err)
	require.Less(t, requests, count/10, "requests")
	b.moveToBucket(t, topic)
	b.requireNumbered(t, topic, count)
}

func TestJavaProducerWritesEachRecordOnceWhenRepliesAreDropped(t *testing.T) {
	t.Parallel()
	const topic, count = "retried", 15_000
	proxy := listenLossily(t)
	b := startCoordinator(t, "advertised.listeners=PLAINTEXT://"+proxy.Addr().String())
	proxy.forwardTo(t, b.addr)
	b.createPartitioned(t, topic, 3)
	b.java(t, "BatchingProducer", topic, count)
	require.GreaterOrEqual(t, proxy.dropped.Load(), int64(5), "dropped replies")
	b.moveToBucket(t, topic)
	b.requireNumbered(t, topic, count)
}

func TestJavaGroupsRebalanceAsMembersComeAndGo(t *testing.T) {
	t.Parallel()
	const topic, partitions, each = "shared", 6, 3000
	b := startCoordinator(t, "group.consumer.session.timeout.ms=6000")
	b.fillBucket(t, topic, partitions, partitions*each)
	tests := map[string]func(*testing.T){}
	for group, assignor := range map[string]string{
		"classic-eager":       "org.apache.kafka.clients.consumer.RangeAssignor",
		"classic-cooperative": "org.apache.kafka.clients.consumer.CooperativeStickyAssignor",
		"consumer-uniform":    "uniform",
		"consumer-range":      "range",
	} {
		tests[group] = func(t *testing.T) {
			protocol, _, _ := strings.Cut(group, "-")
			b.java(t, "Rebalancing", topic, partitions*each, group, protocol, assignor)
			b.requireCommitted(t, group, topic, slices.Repeat([]int64{each}, partitions)...)
		}
	}
	together(t, tests)
}

func TestJavaTransactionsThatFailLeaveNoTrace(t *testing.T) {
	t.Parallel()
	b := startCoordinator(t)
	together(t, map[string]func(*testing.T){
		"aborted half way": func(t *testing.T) {
			const topic = "aborted"
			b.createPartitioned(t, topic, 2)
			b.java(t, "AbortHalfWay", topic)
			b.requireCommitted(t, topic, topic, 1)
			b.moveToBucket(t, topic)
			require.Equal(t, "read_committed 0-999 2000-2999\nread_uncommitted 0-1499 2000-2999", b.java(t, "Census", topic))
		},
		"abandoned": func(t *testing.T) {
			const topic = "abandoned"
			b.createTopic(t, topic)
			if b.bucketEndpoint != "" {
				b.alter(t, []string{topic}, kadm.SetConfig, "local.retention.bytes=0")
			}
			b.java(t, "Abandon", topic)
			b.moveToBucket(t, topic)
			require.Equal(t, "read_committed 1000-1999\nread_uncommitted 0-1999", b.java(t, "Census", topic))
		},
	})
}
