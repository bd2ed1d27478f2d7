//go:build realparts

package compat

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// awaitCommitted returns once a topic has at least so many committed records.
func (b *broker) awaitCommitted(t *testing.T, topic string, count int) {
	t.Helper()
	ctx, client := franz{addr: b.addr}.connect(t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.FetchMaxWait(200*time.Millisecond), kgo.UnknownTopicRetries(-1))
	defer client.Close()
	for seen := 0; seen < count; seen += client.PollFetches(ctx).NumRecords() {
		require.NoError(t, ctx.Err(), "%s has %d of %d records", topic, seen, count)
	}
}

func TestStreamsCountsExactlyOnceAndRestoresItsStoreFromTheBucket(t *testing.T) {
	t.Parallel()
	const partitions, count, keys = 2, 2000, 100
	b := startThree(t)
	b.fillBucket(t, "words", partitions, count)
	b.createTopic(t, "counts")
	// Each instance starts with an empty disk.
	countUpTo := func(total int) (restored int64) {
		cmd := b.javaProgram(t.Context(), t, "WordCount", "words", "counts", t.TempDir())
		input, err := cmd.StdinPipe()
		require.NoError(t, err)
		var output strings.Builder
		cmd.Stdout, cmd.Stderr = &output, t.Output()
		require.NoError(t, cmd.Start())
		b.awaitCommitted(t, "counts", total)
		require.NoError(t, input.Close())
		require.NoError(t, cmd.Wait())
		for word := range strings.FieldsSeq(output.String()) {
			restored += number(t, word)
		}
		return restored
	}
	require.Zero(t, countUpTo(count))
	b.moveToBucket(t, "wordcount-counts-changelog")
	b.appendNumbered(t, "words", partitions, count, 2*count)
	require.GreaterOrEqual(t, countUpTo(2*count), int64(keys), "restored records")

	var want []string
	for n := range 2 * count {
		want = append(want, fmt.Sprintf("%02d:%d", n%keys, n/keys+1))
	}
	require.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(b.readCommitted(t, "counts")[0])))
}
