//go:build realparts

package compat

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// codecs are in the order of their numbers in a batch's attributes.
func codecs() []string { return []string{"none", "gzip", "snappy", "lz4", "zstd"} }

func TestClientsReadEachOthersRecordsInEveryCodecAndTier(t *testing.T) {
	t.Parallel()
	b := startCluster(t)
	clients := []client{kcat{b.addr}, franz{addr: b.addr}, javaConsole{b.addr}}

	// Each codec has a topic of its name, to which every client appends the text.
	written := map[string][]record{}
	write := func(writer client, codec string) {
		records := sampleText(t, fmt.Sprintf("writer:%s,origin:ледник,nothing:%s", writer, null))
		from := int64(len(written[codec]))
		to := from + int64(len(records))
		writer.write(t, codec, codec, records)
		b.awaitOffset(t, b.admin.ListEndOffsets, codec, to)
		requireStoredIn(t, codec, b.fetchBatches(t, codec, from, to), writer.String())
		written[codec] = append(written[codec], withoutTimes(records)...)
	}

	for _, codec := range codecs() {
		b.createTopic(t, codec)
		for _, writer := range clients {
			write(writer, codec)
		}
	}
	b.moveToBucket(t, codecs()...)
	for _, codec := range codecs() {
		write(franz{addr: b.addr}, codec)
	}
	for _, codec := range codecs() {
		for _, reader := range clients {
			t.Run(fmt.Sprint(codec, "/", reader), func(t *testing.T) {
				requireRecords(t, written[codec], withoutTimes(reader.read(t, codec, 0, len(written[codec]))))
			})
		}
	}
}

// requireStoredIn catches a client that, misled by the versions that the broker
// advertises, silently stops compressing.
func requireStoredIn(t *testing.T, codec string, batches []kmsg.RecordBatch, writer string) {
	t.Helper()
	// Clients send a batch as it is when compressing would not shrink it.
	const compressibleRecords = 20
	batches = slices.DeleteFunc(batches, func(b kmsg.RecordBatch) bool { return b.NumRecords < compressibleRecords })
	require.NotEmpty(t, batches, "%s wrote only tiny batches", writer)
	for _, batch := range batches {
		require.Equal(t, codec, codecs()[batch.Attributes&7], "the batch that %s wrote at offset %d", writer, batch.FirstOffset)
	}
}

// fetchBatches returns the batches between two offsets as the broker sends them.
func (b *broker) fetchBatches(t *testing.T, topic string, from, to int64) []kmsg.RecordBatch {
	t.Helper()
	var batches []kmsg.RecordBatch
	for from < to {
		data := b.fetch(t, topic, from)
		require.NotEmpty(t, data, "fetch of %s at offset %d", topic, from)
		const lengthEnd = 12 // A batch opens with its offset and its length.
		for len(data) >= lengthEnd && from < to {
			size := lengthEnd + int(binary.BigEndian.Uint32(data[8:]))
			if size > len(data) {
				break
			}
			var batch kmsg.RecordBatch
			require.NoError(t, batch.ReadFrom(data[:size]))
			batches = append(batches, batch)
			from, data = batch.FirstOffset+int64(batch.LastOffsetDelta)+1, data[size:]
		}
	}
	return batches
}

func (b *broker) fetch(t *testing.T, topic string, offset int64) []byte {
	t.Helper()
	topics, err := b.admin.ListTopics(t.Context(), topic)
	require.NoError(t, err)

	partition := kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.PartitionMaxBytes = offset, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.MinBytes, request.MaxWaitMillis = 1, 5000
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: topics[topic].ID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}

	response, err := request.RequestWith(t.Context(), b.client.Broker(int(topics[topic].Partitions[0].Leader)))
	require.NoError(t, err)
	require.NoError(t, kerr.ErrorForCode(response.ErrorCode))
	answer := response.Topics[0].Partitions[0]
	require.NoError(t, kerr.ErrorForCode(answer.ErrorCode))
	return answer.RecordBatches
}
