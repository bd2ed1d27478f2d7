package config

import (
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func sets(pairs ...string) []Edit {
	var edits []Edit
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		edits = append(edits, Edit{Name: name, Value: &value})
	}
	return edits
}

func topicWith(t *testing.T, pairs ...string) Topic {
	t.Helper()
	overrides, err := AlterTopic(nil, sets(pairs...))
	require.NoError(t, err)
	return load(t).Topic(Dynamic{}, overrides, 1)
}

func entry(t *testing.T, entries []Entry, name string) Entry {
	t.Helper()
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name })
	require.GreaterOrEqual(t, i, 0, name)
	return entries[i]
}

func TestTopicsAreTieredSyncedAndKeptByDefault(t *testing.T) {
	require.Equal(t, Topic{
		SegmentBytes: 1 << 30, SegmentMs: 6 * hourMs, RetentionMs: -1, RetentionBytes: -1,
		LocalRetentionMs: 24 * hourMs, LocalRetentionBytes: -1, MaxMessageBytes: 1048588,
		TimestampBeforeMaxMs: math.MaxInt64, TimestampAfterMaxMs: hourMs,
		DeleteRetentionMs: 24 * hourMs, MaxCompactionLagMs: math.MaxInt64, MinDirtyRatio: 0.5, Deletes: true,
		Tiered: true, SyncBeforeAck: true, MinInSync: 1,
	}, topicWith(t))
}

func TestMinInSyncDefaultsToAMajority(t *testing.T) {
	for replicas, want := range map[int]int{1: 1, 2: 2, 3: 2, 5: 3} {
		require.Equal(t, want, load(t).Topic(Dynamic{}, nil, replicas).MinInSync)
	}
}

func TestLocalRetentionCanFollowTheTotal(t *testing.T) {
	topic := topicWith(t, "retention.ms=5", "retention.bytes=-7", "local.retention.ms=-2", "local.retention.bytes=-2")
	require.EqualValues(t, 5, topic.LocalRetentionMs)
	require.EqualValues(t, -1, topic.LocalRetentionBytes)
}

func TestEmptyCleanupPolicyKeepsEverything(t *testing.T) {
	topic := topicWith(t, "retention.ms=5", "retention.bytes=5", "cleanup.policy=")
	require.EqualValues(t, -1, topic.RetentionMs)
	require.EqualValues(t, -1, topic.RetentionBytes)
}

func TestAFlushBoundTurnsSyncOn(t *testing.T) {
	require.False(t, topicWith(t, "sync.before.ack=false").SyncBeforeAck)
	require.True(t, topicWith(t, "sync.before.ack=false", "flush.ms=1000").SyncBeforeAck)
	require.True(t, topicWith(t, "sync.before.ack=false", "flush.messages=1").SyncBeforeAck)
}

func TestEitherKafkaSwitchStopsUploads(t *testing.T) {
	require.False(t, topicWith(t, "remote.storage.enable=FALSE").Tiered)
	require.False(t, topicWith(t, "remote.log.copy.disable=true").Tiered)
}

func TestNearestLevelWinsAndTheOthersAreSynonyms(t *testing.T) {
	b := load(t, "log.retention.minutes=1")
	dyn := Dynamic{Cluster: map[string]string{"log.retention.ms": "3"}, Broker: map[string]string{"log.retention.ms": "2"}}
	overrides := map[string]string{"retention.ms": "1"}
	require.EqualValues(t, 1, b.Topic(dyn, overrides, 1).RetentionMs)
	require.EqualValues(t, 2, b.Topic(dyn, nil, 1).RetentionMs)
	require.EqualValues(t, 3, b.Topic(Dynamic{Cluster: dyn.Cluster}, nil, 1).RetentionMs)

	synonyms := []Synonym{
		{"retention.ms", new("1"), kmsg.ConfigSourceDynamicTopicConfig},
		{"log.retention.ms", new("2"), kmsg.ConfigSourceDynamicBrokerConfig},
		{"log.retention.ms", new("3"), kmsg.ConfigSourceDynamicDefaultBrokerConfig},
		{"log.retention.ms", new("60000"), kmsg.ConfigSourceStaticBrokerConfig},
		{"log.retention.ms", new("-1"), kmsg.ConfigSourceDefaultConfig},
	}
	e := entry(t, b.DescribeTopic(dyn, overrides, 1), "retention.ms")
	require.Equal(t, synonyms, e.Synonyms)
	require.Equal(t, synonyms[0], Synonym{e.Name, e.Value, e.Source})
	require.Equal(t, synonyms[1:], entry(t, b.DescribeBroker(dyn), "log.retention.ms").Synonyms)

	defaults := DescribeClusterDefaults(dyn)
	require.Len(t, defaults, 1)
	require.Equal(t, synonyms[2:3], defaults[0].Synonyms)
}

func TestWhatIsDescribedIsAcceptedBack(t *testing.T) {
	b := load(t, "log.roll.hours=1", "log.cleanup.policy=", "log.segment.bytes=1MiB", "log.retention.bytes=1TiB")
	var edits []Edit
	for _, e := range b.DescribeTopic(Dynamic{}, nil, 3) {
		edits = append(edits, Edit{Name: e.Name, Value: e.Value})
	}
	overrides, err := AlterTopic(nil, edits)
	require.NoError(t, err)
	require.Equal(t, b.Topic(Dynamic{}, nil, 3), load(t).Topic(Dynamic{}, overrides, 3))

	for _, e := range b.DescribeBroker(Dynamic{}) {
		if e.Value != nil {
			_, err := AlterBroker(nil, []Edit{{Name: e.Name, Value: e.Value}})
			require.Equal(t, e.ReadOnly, err != nil, "%s: %v", e.Name, err)
		}
	}
}

func TestEveryKafkaTopicSettingHasKafkasTypeAndADocumentedDefault(t *testing.T) {
	list, err := os.ReadFile("testdata/kafka4-topic-settings.txt")
	require.NoError(t, err)
	entries := load(t).DescribeTopic(Dynamic{}, nil, 1)
	for _, line := range strings.Split(strings.TrimSpace(string(list)), "\n")[1:] {
		fields := append(strings.Fields(line), "")
		name, typ, def := fields[0], fields[1], fields[2]
		e := entry(t, entries, name)
		require.Equal(t, typ, e.Type.String(), name)
		if *e.Value != def {
			require.Equal(t, def, topicSettings[name].kafka, name)
		}
		_, err := AlterTopic(nil, sets(name+"="+def))
		require.NoError(t, err)
	}
}

func TestAlterReturnsCanonicalValuesInANewMap(t *testing.T) {
	const list = "leader.replication.throttled.replicas"
	current := map[string]string{"retention.ms": "1", list: "0:1"}
	next, err := AlterTopic(current, append(sets("segment.bytes= 64MiB ", "message.timestamp.type=logappendtime"),
		Edit{Name: "retention.ms", Op: kmsg.IncrementalAlterConfigOpDelete},
		Edit{Name: "never.set", Op: kmsg.IncrementalAlterConfigOpDelete},
		Edit{Name: list, Op: kmsg.IncrementalAlterConfigOpAppend, Value: new("1:1, 0:1")},
		Edit{Name: "cleanup.policy", Op: kmsg.IncrementalAlterConfigOpSubtract, Value: new("delete")},
	))
	require.NoError(t, err)
	require.Equal(t, map[string]string{
		"segment.bytes": "67108864", "message.timestamp.type": "LogAppendTime", list: "0:1,1:1", "cleanup.policy": "",
	}, next)
	require.Equal(t, map[string]string{"retention.ms": "1", list: "0:1"}, current)
}

func TestBadEditsGetKafkasCodeAndAPlainMessage(t *testing.T) {
	appendTo := func(name, value string) []Edit {
		return []Edit{{name, kmsg.IncrementalAlterConfigOpAppend, &value}}
	}
	for _, c := range []struct {
		alter func(map[string]string, []Edit) (map[string]string, error)
		edits []Edit
		code  *kerr.Error
		want  string
	}{
		{AlterTopic, sets("retension.ms=1"), kerr.InvalidConfig, "the nearest is retention.ms"},
		{AlterTopic, sets("log.roll.ms=1"), kerr.InvalidConfig, "the nearest is segment.ms"},
		{AlterTopic, sets("retention.ms=-2"), kerr.InvalidConfig, "at least -1"},
		{AlterTopic, sets("segment.bytes=1023"), kerr.InvalidConfig, "at least 1024"},
		{AlterTopic, sets("compression.type=zstd"), kerr.InvalidConfig, "compression.type: recompression"},
		{AlterTopic, sets("remote.log.delete.on.disable=true"), kerr.InvalidConfig, "never deletes"},
		{AlterTopic, sets("segment.ms=" + strings.Repeat("9", 40000)), kerr.InvalidConfig, "longer than"},
		{AlterTopic, sets(strings.Repeat("x", 40000) + "=1"), kerr.InvalidConfig, "Unknown topic config"},
		{AlterTopic, appendTo("cleanup.policy", "squash"), kerr.InvalidConfig, "cleanup.policy"},
		{AlterTopic, appendTo("retention.ms", "1"), kerr.InvalidConfig, "not a list"},
		{AlterTopic, sets("segment.ms=1", "segment.ms=1"), kerr.InvalidRequest, "Duplicate"},
		{AlterTopic, []Edit{{Name: "segment.ms"}}, kerr.InvalidRequest, "Null"},
		{AlterTopic, []Edit{{"segment.ms", 9, new("1")}}, kerr.InvalidRequest, "Unknown operation"},
		{AlterBroker, sets("log.roll.ms=x"), kerr.InvalidRequest, "whole number"},
		{AlterBroker, sets("log.retention.ms=0"), kerr.InvalidRequest, "use -1"},
		{AlterBroker, sets("log.retention.hours=1"), kerr.InvalidRequest, "use log.retention.ms"},
		{AlterBroker, sets("node.id=2"), kerr.InvalidRequest, "restart"},
		{AlterBroker, sets("num.io.threads=2"), kerr.InvalidRequest, "no meaning"},
		{AlterBroker, sets("ssl.key.password=x"), kerr.InvalidRequest, "TLS"},
		{AlterBroker, sets("log.rol.ms=1"), kerr.InvalidConfig, "the nearest is log.roll.ms"},
	} {
		_, err := c.alter(nil, c.edits)
		require.ErrorIs(t, err, c.code, c.want)
		require.ErrorContains(t, err, c.want)
		require.NotContains(t, err.Error(), c.code.Message)
		require.Less(t, len(err.Error()), 500)
	}
}
