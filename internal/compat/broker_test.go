//go:build realparts

package compat

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// patience bounds every wait, generously: CI may be compiling at the same time.
const patience = 90 * time.Second

// broker sets the scene for the clients under test.
type broker struct {
	addr string
	// addrs has every node of a cluster.
	addrs          []string
	bucketEndpoint string
	client         *kgo.Client
	admin          *kadm.Client
	// crash is kill -9 and a restart.
	crash func()
}

func newBroker(t *testing.T, addr, bucketEndpoint string) *broker {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.MetadataMinAge(10*time.Millisecond))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return &broker{addr: addr, addrs: []string{addr}, bucketEndpoint: bucketEndpoint, client: client, admin: kadm.NewClient(client)}
}

func (b *broker) createTopic(t *testing.T, topic string) {
	t.Helper()
	b.createPartitioned(t, topic, 1)
}

func (b *broker) createPartitioned(t *testing.T, topic string, partitions int32) {
	t.Helper()
	configs := map[string]*string{}
	if b.bucketEndpoint != "" { // Kafka's segments cannot be this small.
		key, value, _ := strings.Cut(smallSegments, "=")
		configs[key] = &value
	}
	_, err := b.admin.CreateTopic(t.Context(), partitions, -1, configs, topic)
	require.NoError(t, err)
	b.awaitOffset(t, b.admin.ListEndOffsets, topic, 0)
}

// alter applies op to each "key=value" or "key".
func (b *broker) alter(t *testing.T, topics []string, op kadm.IncrementalOp, settings ...string) {
	t.Helper()
	var changes []kadm.AlterConfig
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		changes = append(changes, kadm.AlterConfig{Op: op, Name: key, Value: &value})
	}
	responses, err := b.admin.AlterTopicConfigs(t.Context(), changes, topics...)
	require.NoError(t, err)
	for _, response := range responses {
		require.NoError(t, response.Err, response.ErrMessage)
	}
}

type offsetLister func(context.Context, ...string) (kadm.ListedOffsets, error)

func (b *broker) awaitOffset(t *testing.T, list offsetLister, topic string, want int64) {
	t.Helper()
	b.awaitOffsets(t, list, topic, func(int32) int64 { return want })
}

func (b *broker) awaitOffsets(t *testing.T, list offsetLister, topic string, want func(partition int32) int64) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		offsets, err := list(t.Context(), topic)
		require.NoError(c, err)
		require.NoError(c, offsets.Error())
		require.Contains(c, offsets, topic)
		for partition, listed := range offsets[topic] {
			require.Equal(c, want(partition), listed.Offset, "partition %d", partition)
		}
	}, patience, 20*time.Millisecond, "offset of %s", topic)
}
