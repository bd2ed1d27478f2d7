//go:build realparts

package compat

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// startWithSingleLogs gives each coordinator one partition, so that a formatter prints in the order of events.
func startWithSingleLogs(t *testing.T) *broker {
	return startThree(t, "offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1")
}

// format returns all of an internal topic as one of Kafka's formatters shows it.
func (b *broker) format(t *testing.T, topic, formatter string) string {
	t.Helper()
	count := len(b.readCommitted(t, topic)[0])
	return b.tool(t, "consumer.ConsoleConsumer")("--topic", topic, "--partition", "0", "--offset", "earliest",
		"--max-messages", fmt.Sprint(count), "--formatter", "org.apache.kafka.tools.consumer."+formatter)
}

// words makes a table independent of the width of its columns.
func words(text string) string { return strings.Join(strings.Fields(text), " ") }

// commitAsMember joins a group, commits after 30 records and stays.
func (b *broker) commitAsMember(t *testing.T, group, topic string, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	ctx, member := franz{addr: b.addr}.connect(t, append(opts,
		kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(), kgo.ClientID("app"))...)
	for range 30 {
		require.NoError(t, member.PollRecords(ctx, 1).Err())
	}
	require.NoError(t, member.CommitUncommittedOffsets(ctx))
	return member
}

func TestKafkaToolsManageGroupsAndReadTheirLog(t *testing.T) {
	t.Parallel()
	const topic = "orders"
	b := startWithSingleLogs(t)
	b.fillBucket(t, topic, 1, 100)
	groups := b.tool(t, "consumer.group.ConsumerGroupCommand")
	older := b.commitAsMember(t, "older", topic, kgo.Balancers(kgo.RangeBalancer()))
	newer := b.commitAsMember(t, "newer", topic, kgo.ServerSideBalancer())
	olderID, _ := older.GroupMetadata()
	newerID, _ := newer.GroupMetadata()

	list, description := words(groups("--list", "--type", "--state")), words(groups("--describe", "--all-groups"))
	require.Contains(t, list, "older Classic Stable")
	require.Contains(t, list, "newer Consumer Stable")
	require.Contains(t, description, "older orders 0 30 100 70 "+olderID+" /127.0.0.1 app")
	require.Contains(t, description, "newer orders 0 30 100 70 "+newerID+" /127.0.0.1 app")

	older.Close()
	newer.Close()
	groups("--reset-offsets", "--all-groups", "--topic", topic, "--shift-by", "12", "--execute")
	b.requireCommitted(t, "older", topic, 42)
	b.requireCommitted(t, "newer", topic, 42)
	require.Contains(t, words(groups("--delete-offsets", "--group", "newer", "--topic", topic)), "orders 0 Successful")
	require.Contains(t, groups("--delete", "--group", "older"), "was successful")
	require.Equal(t, "newer", words(groups("--list")))

	offsets := b.format(t, "__consumer_offsets", "OffsetsMessageFormatter")
	for _, group := range []string{"older", "newer"} {
		key := `"data":\{"group":"` + group + `","topic":"orders","partition":0\}\},"value":`
		commit := key + `\{"version":\d,"data":\{"offset":`
		require.Regexp(t, commit+`30,"leaderEpoch":\d.*`+commit+`42,.*`+key+`null`, offsets)
	}
	key := `"data":\{"group":"older"\}\},"value":`
	require.Regexp(t, key+`\{"version":\d,"data":\{"protocolType":"consumer","generation":1,"protocol":"range","leader":"`+olderID+`".*"clientId":"app".*`+key+`null`,
		b.format(t, "__consumer_offsets", "GroupMetadataMessageFormatter"))
}

func TestKafkaToolsShowAndEndTransactionsAndReadTheirLog(t *testing.T) {
	t.Parallel()
	const topic = "payments"
	b := startWithSingleLogs(t)
	b.createTopic(t, topic)
	transactions := b.tool(t, "TransactionsCommand")
	begin := func(id string) (context.Context, *kgo.Client) {
		ctx, producer := franz{addr: b.addr}.connect(t, kgo.TransactionalID(id), kgo.TransactionTimeout(4*patience), kgo.DefaultProduceTopic(topic))
		require.NoError(t, producer.BeginTransaction())
		require.NoError(t, producer.ProduceSync(ctx, kgo.StringRecord(id)).FirstErr())
		return ctx, producer
	}
	ctx, done := begin("done")
	require.NoError(t, done.EndTransaction(ctx, kgo.TryCommit))
	b.awaitOffset(t, b.admin.ListCommittedOffsets, topic, 2)
	ctx, stuck := begin("stuck")
	id, epoch, err := stuck.ProducerID(ctx)
	require.NoError(t, err)

	list := words(transactions("list"))
	require.Regexp(t, `done \d \d+ CompleteCommit`, list)
	require.Regexp(t, fmt.Sprintf(`stuck \d %d Ongoing`, id), list)
	require.Regexp(t, fmt.Sprintf(`\d stuck %d %d Ongoing 360000 \d+ \d+ payments-0$`, id, epoch), words(transactions("describe", "--transactional-id", "stuck")))
	// The last column is where the open transaction begins.
	require.Regexp(t, fmt.Sprintf(` %d %d -?\d+ 0 \d+ 2\b`, id, epoch), words(transactions("describe-producers", "--topic", topic, "--partition", "0")))

	transactions("forceTerminateTransaction", "--transactionalId", "stuck")
	b.awaitOffset(t, b.admin.ListCommittedOffsets, topic, 4)
	require.Equal(t, [][]string{{"done"}}, b.readCommitted(t, topic))

	log := b.format(t, "__transaction_state", "TransactionLogMessageFormatter")
	history := func(id string, statuses ...string) (pattern string) {
		for _, status := range statuses {
			pattern += fmt.Sprintf(`"transactionalId":%q\}\},"value":\{"version":\d,"data":\{[^{]*"transactionStatus":%q,.*`, id, status)
		}
		return pattern
	}
	require.Regexp(t, history("done", "Empty", "Ongoing", "PrepareCommit", "CompleteCommit"), log)
	require.Regexp(t, history("stuck", "Empty", "Ongoing", "PrepareAbort", "CompleteAbort"), log)
	require.Contains(t, log, `"transactionPartitions":[{"topic":"payments","partitionIds":[0]}]`)
}
