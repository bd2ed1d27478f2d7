//go:build realparts

package compat

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
)

func driveSarama(t *testing.T, words ...string) string {
	verb, topic, args := words[0], words[2], words[3:]
	connect := func(configure func(*sarama.Config)) sarama.Client {
		config := sarama.NewConfig()
		config.Producer.Return.Successes, config.Producer.RequiredAcks = true, sarama.WaitForAll
		config.Consumer.Offsets.Initial, config.Consumer.IsolationLevel = sarama.OffsetOldest, sarama.ReadCommitted
		configure(config)
		client, err := sarama.NewClient([]string{words[1]}, config)
		require.NoError(t, err)
		t.Cleanup(func() { client.Close() })
		return client
	}
	switch verb {
	case "produce":
		for i, codec := range args[1:] {
			producer, err := sarama.NewSyncProducerFromClient(connect(func(c *sarama.Config) {
				require.NoError(t, c.Producer.Compression.UnmarshalText([]byte(codec)))
				c.Producer.Flush.Frequency = 50 * time.Millisecond
			}))
			require.NoError(t, err)
			var messages []*sarama.ProducerMessage
			for n := i * perCodec; n < (i+1)*perCodec; n++ {
				at := time.UnixMilli(number(t, args[0]) + 10*int64(n))
				messages = append(messages, &sarama.ProducerMessage{Topic: topic, Value: sarama.StringEncoder(numbered(n)), Timestamp: at})
			}
			require.NoError(t, producer.SendMessages(messages))
			require.NoError(t, producer.Close())
		}
		return ""
	case "consume":
		client := connect(func(*sarama.Config) {})
		offset, err := client.GetOffset(topic, 0, number(t, args[1]))
		require.NoError(t, err)
		return fmt.Sprint(saramaRead(t, client, topic, topic, number(t, args[0])), offset)
	}
	client := connect(func(c *sarama.Config) {
		c.Producer.Idempotent, c.Producer.Transaction.ID, c.Net.MaxOpenRequests = true, topic, 1
	})
	producer, err := sarama.NewSyncProducerFromClient(client)
	require.NoError(t, err)
	defer producer.Close()
	begin := func(value string) {
		require.NoError(t, producer.BeginTxn())
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: topic, Value: sarama.StringEncoder(value)})
		require.NoError(t, err)
	}
	begin("aborted")
	require.NoError(t, producer.AbortTxn())
	begin("committed")
	require.NoError(t, producer.AddOffsetsToTxn(map[string][]*sarama.PartitionOffsetMetadata{topic: {{Offset: 1, LeaderEpoch: -1}}}, topic))
	require.NoError(t, producer.CommitTxn())
	return saramaRead(t, client, topic+"-reader", topic, 1)
}

func saramaRead(t *testing.T, client sarama.Client, group, topic string, count int64) string {
	consumer, err := sarama.NewConsumerGroupFromClient(group, client)
	require.NoError(t, err)
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	reader := &saramaReader{left: count}
	require.NoError(t, consumer.Consume(ctx, []string{topic}, reader))
	return reader.printed
}

type saramaReader struct {
	left    int64
	printed string
}

func (*saramaReader) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*saramaReader) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (r *saramaReader) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		r.printed += string(message.Value) + "\n"
		session.MarkMessage(message, "")
		if r.left--; r.left == 0 {
			break
		}
	}
	session.Commit()
	return nil
}
