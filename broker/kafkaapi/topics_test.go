package kafkaapi_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch/batchtest"
)

func (c *client) describe(version int16, asked kmsg.MetadataRequestTopic, create bool) kmsg.MetadataResponseTopic {
	req := &kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{asked}, AllowAutoTopicCreation: create, IncludeTopicAuthorizedOperations: true}
	return ask[*kmsg.MetadataResponse](c, req).Topics[0]
}

func (c *client) named(name string) kmsg.MetadataResponseTopic {
	return c.describe(12, kmsg.MetadataRequestTopic{Topic: &name}, false)
}

func TestMetadata(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		topic := c.topic(2)
		byID := c.describe(12, kmsg.MetadataRequestTopic{TopicID: topic.id}, false)
		require.Equal(t, c.named(topic.name), byID)
		require.Equal(t, topic.name, *byID.Topic)
		require.EqualValues(t, 3576, byID.AuthorizedOperations)
		require.Len(t, byID.Partitions, 2)
		require.Equal(t, []int32{1}, byID.Partitions[0].ISR)

		is(t, kerr.UnknownTopicID, c.describe(12, kmsg.MetadataRequestTopic{TopicID: [16]byte{9}}, true).ErrorCode)
		is(t, kerr.UnknownTopicOrPartition, c.named(newName()).ErrorCode)
		is(t, kerr.InvalidTopicException, c.named("../up").ErrorCode)
		is(t, kerr.InvalidTopicException, c.describe(12, kmsg.MetadataRequestTopic{Topic: new("a b")}, true).ErrorCode)

		none := []kmsg.MetadataRequestTopic{}
		require.NotEmpty(t, ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 0, Topics: none}).Topics)
		require.NotEmpty(t, ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 1}).Topics)
		require.Empty(t, ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 1, Topics: none}).Topics)
	})
}

func TestMetadataCreatesTopicsOnRequest(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		for _, version := range []int16{0, 12} {
			name := newName()
			c.describe(version, kmsg.MetadataRequestTopic{Topic: &name}, true)
			until(t, "the topic exists", func() bool { return len(c.named(name).Partitions) == 1 })
		}
	})
}

func TestCreationAndDeletionCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	c := startFirn(t, "auto.create.topics.enable=false", "delete.topic.enable=false").dial()
	is(t, kerr.UnknownTopicOrPartition, c.describe(12, kmsg.MetadataRequestTopic{Topic: new("new")}, true).ErrorCode)
	is(t, kerr.TopicDeletionDisabled, c.delete(kmsg.DeleteTopicsRequestTopic{TopicID: c.topic(1).id}).ErrorCode)
}

func TestCreateTopicsRefusals(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		taken := "a.b" + newName()
		is(t, nil, c.create(newTopic(taken, -1))[0].ErrorCode)
		with := func(edit func(*kmsg.CreateTopicsRequestTopic)) kmsg.CreateTopicsRequestTopic {
			topic := newTopic(newName(), -1)
			edit(&topic)
			return topic
		}
		assigned := func(partitions, partition int32, replicas ...int32) kmsg.CreateTopicsRequestTopic {
			topic := newTopic(newName(), partitions)
			topic.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Partition: partition, Replicas: replicas}}
			return topic
		}
		for i, test := range []struct {
			topic kmsg.CreateTopicsRequestTopic
			want  error
		}{
			{newTopic(taken, 1), kerr.TopicAlreadyExists},
			{newTopic(strings.Replace(taken, ".", "_", 1), 1), kerr.InvalidTopicException},
			{newTopic("", 1), kerr.InvalidTopicException},
			{newTopic("..", 1), kerr.InvalidTopicException},
			{newTopic("a/b", 1), kerr.InvalidTopicException},
			{newTopic(strings.Repeat("x", 250), 1), kerr.InvalidTopicException},
			{newTopic(newName(), 0), kerr.InvalidPartitions},
			{newTopic(newName(), 1_000_000), kerr.PolicyViolation},
			{newTopic(newName(), 1, "no.such=1"), kerr.InvalidConfig},
			{newTopic(newName(), 1, "retention.ms=soon"), kerr.InvalidConfig},
			{with(func(t *kmsg.CreateTopicsRequestTopic) {
				t.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "retention.ms"}}
			}), kerr.InvalidConfig},
			{with(func(t *kmsg.CreateTopicsRequestTopic) { t.ReplicationFactor = 2 }), kerr.InvalidReplicationFactor},
			{with(func(t *kmsg.CreateTopicsRequestTopic) { t.ReplicationFactor = 0 }), kerr.InvalidReplicationFactor},
			{assigned(1, 0, 1), kerr.InvalidRequest},
			{assigned(-1, 1, 1), kerr.InvalidReplicaAssignment},
			{assigned(-1, 0, 7), kerr.InvalidReplicaAssignment},
			{assigned(-1, 0, 1, 1), kerr.InvalidReplicaAssignment},
			{assigned(-1, 0, 1), nil},
			{newTopic((newName() + strings.Repeat("x", 249))[:249], 1), nil},
		} {
			is(t, test.want, c.create(test.topic)[0].ErrorCode, "case %d", i)
		}
		twice := newTopic(newName(), 1)
		replies := c.create(twice, twice)
		require.Len(t, replies, 1)
		is(t, kerr.InvalidRequest, replies[0].ErrorCode)
	})
}

func TestValidateOnlyCreatesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		req := &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 30000, ValidateOnly: true, Topics: []kmsg.CreateTopicsRequestTopic{newTopic(newName(), 3, "segment.ms=5")}}
		reply := ask[*kmsg.CreateTopicsResponse](c, req).Topics[0]
		require.EqualValues(t, 3, reply.NumPartitions)
		require.EqualValues(t, 1, reply.ReplicationFactor)
		require.Contains(t, reply.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: "segment.ms", Value: new("5"), Source: 1})
		is(t, nil, c.create(req.Topics...)[0].ErrorCode)
	})
}

func (c *client) delete(topics ...kmsg.DeleteTopicsRequestTopic) kmsg.DeleteTopicsResponseTopic {
	return ask[*kmsg.DeleteTopicsResponse](c, &kmsg.DeleteTopicsRequest{Version: 6, TimeoutMillis: 30000, Topics: topics}).Topics[0]
}

func TestADeletedTopicComesBackEmpty(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		old := c.topic(1)
		c.write(old, 0, batchtest.Of("old"))
		byName, byID := kmsg.DeleteTopicsRequestTopic{Topic: &old.name}, kmsg.DeleteTopicsRequestTopic{TopicID: old.id}
		is(t, kerr.InvalidRequest, c.delete(kmsg.DeleteTopicsRequestTopic{Topic: &old.name, TopicID: old.id}).ErrorCode)
		is(t, kerr.InvalidRequest, c.delete(kmsg.DeleteTopicsRequestTopic{}).ErrorCode)
		is(t, kerr.InvalidRequest, c.delete(byName, byName).ErrorCode)
		require.Equal(t, kmsg.DeleteTopicsResponseTopic{Topic: &old.name, TopicID: old.id}, c.delete(byID))
		is(t, kerr.UnknownTopicID, c.delete(byID).ErrorCode)
		is(t, kerr.UnknownTopicOrPartition, c.delete(byName).ErrorCode)

		require.NotEqual(t, old.id, c.create(newTopic(old.name, 1))[0].TopicID)
		until(t, "the new topic is served", func() bool { return c.end(old) == 0 })
		req := &kmsg.DeleteTopicsRequest{Version: 1, TimeoutMillis: 30000, TopicNames: []string{old.name}}
		is(t, nil, ask[*kmsg.DeleteTopicsResponse](c, req).Topics[0].ErrorCode)
	})
}

func TestCreatePartitions(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		topic := c.topic(2)
		grow := func(name string, count int32, assignment ...kmsg.CreatePartitionsRequestTopicAssignment) int16 {
			req := &kmsg.CreatePartitionsRequest{Version: 3, TimeoutMillis: 30000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: count, Assignment: assignment}}}
			return ask[*kmsg.CreatePartitionsResponse](c, req).Topics[0].ErrorCode
		}
		is(t, kerr.UnknownTopicOrPartition, grow(newName(), 3))
		is(t, kerr.InvalidPartitions, grow(topic.name, 2))
		is(t, kerr.InvalidReplicaAssignment, grow(topic.name, 4, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: []int32{1}}))
		is(t, nil, grow(topic.name, 4))
		until(t, "the new partition is served", func() bool { return c.listOffset(7, topic, 3, -1).ErrorCode == 0 })
	})
}

func TestDescribeCluster(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		req := &kmsg.DescribeClusterRequest{Version: 2, EndpointType: 1, IncludeClusterAuthorizedOperations: true}
		resp, metadata := ask[*kmsg.DescribeClusterResponse](c, req), ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 4})
		require.Equal(t, *metadata.ClusterID, resp.ClusterID)
		require.Equal(t, []kmsg.DescribeClusterResponseBroker{{NodeID: 1, Host: "127.0.0.1", Port: metadata.Brokers[0].Port}}, resp.Brokers)
		require.EqualValues(t, 8096, resp.ClusterAuthorizedOperations)
		req.EndpointType = 2
		is(t, kerr.MismatchedEndpointType, ask[*kmsg.DescribeClusterResponse](c, req).ErrorCode)
	})
}

func TestDescribeLogDirs(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		topic, records := c.topic(2), batchtest.Of("a")
		c.write(topic, 1, records)
		req := &kmsg.DescribeLogDirsRequest{Version: 4, Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: topic.name, Partitions: []int32{1, 7}}}}
		want := []kmsg.DescribeLogDirsResponseDirTopic{{Topic: topic.name, Partitions: []kmsg.DescribeLogDirsResponseDirTopicPartition{{Partition: 1, Size: int64(len(records))}}}}
		require.Equal(t, want, ask[*kmsg.DescribeLogDirsResponse](c, req).Dirs[0].Topics)
	})
}
