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

// broker sets the scene for the clients under test. Their topics have one partition.
type broker struct {
	addr           string
	bucketEndpoint string
	client         *kgo.Client
	admin          *kadm.Client
}

func newBroker(t *testing.T, addr, bucketEndpoint string) *broker {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.MetadataMinAge(10*time.Millisecond))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return &broker{addr: addr, bucketEndpoint: bucketEndpoint, client: client, admin: kadm.NewClient(client)}
}

func (b *broker) createTopic(t *testing.T, topic string) {
	t.Helper()
	key, value, _ := strings.Cut(smallSegments, "=")
	_, err := b.admin.CreateTopic(t.Context(), 1, 1, map[string]*string{key: &value}, topic)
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

func (b *broker) awaitOffset(t *testing.T, list func(context.Context, ...string) (kadm.ListedOffsets, error), topic string, want int64) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		offsets, err := list(t.Context(), topic)
		require.NoError(c, err)
		require.NoError(c, offsets.Error())
		require.Contains(c, offsets, topic)
		require.Equal(c, want, offsets[topic][0].Offset)
	}, patience, 20*time.Millisecond, "offset of %s", topic)
}
