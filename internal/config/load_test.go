package config

import (
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func load(t *testing.T, set ...string) *Broker {
	t.Helper()
	b, err := Load(Sources{Set: set})
	require.NoError(t, err)
	return b
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "server.properties")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestNoSettingsGiveAWorkingBroker(t *testing.T) {
	dir, err := filepath.Abs("firn-data")
	require.NoError(t, err)
	b, internal := load(t), InternalTopic{Partitions: 50, Replicas: -1, SegmentBytes: 100 << 20}
	require.Equal(t, &Broker{
		NodeID:    1,
		Listeners: []Listener{{Name: "PLAINTEXT", Address: "127.0.0.1:9092", AdvertisedHost: "127.0.0.1", AdvertisedPort: 9092}},
		LogDir:    dir, NumPartitions: 1, AutoCreateTopics: true, DeleteTopics: true, ReplicationFactor: -1,
		MaxRequestBytes: 100 << 20, IdleTimeout: 10 * time.Minute, FetchMaxBytes: 55 << 20, FetchSessions: 1000,
		ProducerExpiry: 24 * time.Hour,
		Bucket:         Bucket{URL: b.Bucket.URL, SSE: "none", UploadRate: 1<<63 - 1, DownloadRate: 1<<63 - 1, UploadTimeout: 10 * time.Minute, DeleteDelay: 30 * time.Minute, MaxLag: time.Minute, AuditInterval: 12 * time.Hour, Prices: Prices{Storage: 0.023, Writes: 0.005, Reads: 0.0004}},
		CacheBytes:     -1, ReserveBytes: -1, HTTPListener: "127.0.0.1:9080", LogLevel: slog.LevelInfo,
		Cluster: Cluster{Voter: true, Lone: true, SessionTimeout: 3 * time.Second, ReplicaLag: 10 * time.Second, RebalanceAfter: 5 * time.Second},
		Groups: Groups{
			Topic: internal, CleanupInterval: 10 * time.Minute, MaxMetadataBytes: 4096, MemoryBytes: 256 << 20,
			InitialDelay: 3 * time.Second, MinSession: 6 * time.Second, MaxSession: 30 * time.Minute, MaxSize: 10_000,
			ConsumerSession: 45 * time.Second, ConsumerHeartbeat: 5 * time.Second, ConsumerMaxSize: 10_000,
		},
		Transactions: Transactions{Topic: internal, MaxTimeout: 15 * time.Minute, IDExpiry: 7 * 24 * time.Hour, CleanupInterval: time.Hour},
		HTTPHosts:    []string{"127.0.0.1", "127.0.0.1"},
		Limits: Limits{
			Connections: 20_000, ConnectionsPerAddress: 10_000, RequestMemory: 128 << 20,
			Partitions: 100_000, Groups: 100_000, TransactionalIDs: 100_000, ProducersPerPartition: 10_000,
		},
		static: map[string]string{},
	}, b)
}

func TestDefaultBucketURLSurvivesAnOddFolderName(t *testing.T) {
	u, err := url.Parse(load(t, "log.dirs=/data/100% a#b?c").Bucket.URL)
	require.NoError(t, err)
	require.Equal(t, "file", u.Scheme)
	require.Equal(t, "/data/100% a#b?c/bucket", u.Path)
}

func TestStockKafkaFileLoads(t *testing.T) {
	b, err := Load(Sources{File: "testdata/kafka4.properties"})
	require.NoError(t, err)
	require.Equal(t, []Listener{{Name: "PLAINTEXT", Address: ":9092", AdvertisedHost: "localhost", AdvertisedPort: 9092}}, b.Listeners)
	require.Len(t, b.Notes, 3)
	require.Contains(t, b.Notes[0], "num.io.threads")
	require.Contains(t, b.Notes[1], "CONTROLLER is bound to loopback only")
	require.Equal(t, "127.0.0.1:9093", b.Cluster.Listener.Address)
	require.Contains(t, b.Notes[2], "log.retention.hours (testdata/kafka4.properties:25): records older than 168h")
}

func TestAnEmptyValueUndoesTheFile(t *testing.T) {
	b, err := Load(Sources{File: "testdata/kafka4.properties", Set: []string{"listeners=PLAINTEXT://127.0.0.1:0", "advertised.listeners=", "controller.quorum.bootstrap.servers="}})
	require.NoError(t, err)
	require.Equal(t, []Listener{{Name: "PLAINTEXT", Address: "127.0.0.1:0", AdvertisedHost: "127.0.0.1", AdvertisedPort: 0}}, b.Listeners)
}

func TestStrongerSourceWinsAcrossAliases(t *testing.T) {
	src := Sources{File: file(t, "node.id=2\nlog.retention.hours=1\nlog.retention.ms=5\nlog.retention.minutes=1\nnum.partitions=x\n")}
	check := func(id int32, retentionMs int64) {
		t.Helper()
		b, err := Load(src)
		require.NoError(t, err)
		require.Equal(t, id, b.NodeID)
		require.Equal(t, retentionMs, b.Topic(Dynamic{}, nil, 1).RetentionMs)
	}
	src.Set = []string{"num.partitions=2", "num.partitions=3"}
	check(2, 5)
	src.Env = []string{"FIRN_BROKER_ID=3", "FIRN_LOG_RETENTION_HOURS=2", "FIRN_LOG_RETENTION_MINUTES=2"}
	check(3, 2*minuteMs)
	src.Set = append(src.Set, "node.id=4", "log.retention.hours=-1")
	check(4, -1)
}

func TestSizesTakeBinaryUnits(t *testing.T) {
	for text, want := range map[string]int64{
		"1024": 1024, "512B": 512, "64MiB": 64 << 20, "64 mib": 64 << 20, "64Mi": 64 << 20, "1.5GiB": 3 << 29, "-1": -1,
	} {
		require.Equal(t, want, load(t, "cache.bytes="+text).CacheBytes, text)
	}
}

func TestUnlimitedIdleTimeMakesAUsableDeadline(t *testing.T) {
	for _, ms := range []string{"-1", never} {
		require.Greater(t, time.Now().Add(load(t, "connections.max.idle.ms="+ms).IdleTimeout).Year(), time.Now().Year()+10)
	}
}

func TestListenersAreAdvertised(t *testing.T) {
	hostname, err := os.Hostname()
	require.NoError(t, err)
	b := load(t, "listeners=plaintext://:0, OUT://0.0.0.0:9093, V6://[::1]:9094",
		"advertised.listeners=OUT://firn.example:443", "listener.security.protocol.map=OUT:PLAINTEXT,V6:PLAINTEXT")
	require.Equal(t, []Listener{
		{Name: "PLAINTEXT", Address: ":0", AdvertisedHost: hostname, AdvertisedPort: 0}, {Name: "OUT", Address: "0.0.0.0:9093", AdvertisedHost: "firn.example", AdvertisedPort: 443}, {Name: "V6", Address: "[::1]:9094", AdvertisedHost: "::1", AdvertisedPort: 9094},
	}, b.Listeners)
}

func TestEachMistakeGetsOneMessageThatSaysWhatToDo(t *testing.T) {
	for set, want := range map[string]string{
		"log.retension.ms=1":               "--set: log.retension.ms: unknown setting; the nearest is log.retention.ms",
		"num.io.thread=1":                  "the nearest is num.io.threads",
		"segment.ms=1":                     "the nearest is log.roll.ms",
		"remote.storage.enable=false":      "set it on each topic",
		"node.id":                          "key=value",
		"num.partitions=0":                 "at least 1",
		"num.partitions=":                  "whole number",
		"log.roll.ms=6h":                   "without separators or a unit",
		"log.roll.ms=99999999999999999999": "at most",
		"log.retention.hours=0":            "use -1 for no limit",
		"log.segment.bytes=1G":             "write 1GiB for powers of 1024, or 1000000000",
		"log.segment.bytes=1gb":            "ambiguous",
		"log.segment.bytes=10,000":         "without separators",
		"log.segment.bytes=10.000":         "without separators",
		"log.segment.bytes=2GiB":           "at most 2147483647",
		"disk.reserve.bytes=1MiB":          "at least 16777216",
		"delete.topic.enable=maybe":        "true, false",
		"group.max.session.timeout.ms=5":   "too large beside",
		"log.dirs=/a,/b":                   "several data folders",
		"log.dirs=~/data":                  "full path",
		"log.dirs=${DATA}/firn":            "not expanded",
		"http.listener=9080":               "host:port",
		"node.id=1 broker.id=2":            "disagrees with node.id=1",

		"listeners=localhost:9092":                                        "NAME://host:port",
		"listeners=PLAINTEXT://:99999":                                    "0 to 65535",
		"listeners=PLAINTEXT://0.0.0.0:9092":                              "set advertised.listeners",
		"listeners=PLAINTEXT://:1,PLAINTEXT://:2":                         "name of its own",
		"listeners=PLAINTEXT://:1,CONTROLLER://:1":                        "its own port",
		"listeners=CONTROLLER://:9093":                                    "no listener for clients",
		"listeners=INSIDE://:9092":                                        "INSIDE:SASL_SSL",
		"advertised.listeners=OUT://a:1":                                  "not one of the listeners",
		"advertised.listeners=PLAINTEXT://[::]:1":                         "cannot be told",
		"process.roles=controller":                                        "broker,controller",
		"zookeeper.connect=zk:2181":                                       "empty log.dirs",
		"authorizer.class.name=x":                                         "StandardAuthorizer",
		"max.connection.creation.rate=10":                                 "limits on connections",
		"bucket.url=history":                                              "s3://name/prefix",
		"bucket.url=file://data/bucket":                                   "file:///absolute/path",
		"bucket.url=s3://minio:9000/history":                              "bucket.endpoint",
		"bucket.url=s3://b bucket.endpoint=minio:9000":                    "http://host:port",
		"bucket.url=b bucket.endpoint=http://minio:9000":                  "s3://name/prefix",
		"bucket.endpoint=http://minio:9000":                               "local folder",
		"bucket.upload.timeout.ms=1800000":                                "must exceed bucket.upload.timeout.ms",
		"bucket.upload.timeout.ms=x bucket.delete.delay.ms=2000":          "whole number",
		"node.id=x controller.quorum.voters=2@localhost:9093":             "whole number",
		"listeners=x advertised.listeners=OUT://a:1 process.roles=broker": "NAME://host:port",
	} {
		_, err := Load(Sources{Set: strings.Fields(set)})
		require.ErrorContains(t, err, want, set)
		require.Equal(t, 1, strings.Count(err.Error(), "\n"), err)
	}
}

func TestAllProblemsAreReportedWithTheirOrigins(t *testing.T) {
	path := file(t, "# comment\nlistenerz=x\n")
	_, err := Load(Sources{File: path, Env: []string{"FIRN_LOG_DRIS=/a"}, Set: []string{"node.id=one"}})
	require.ErrorContains(t, err, path+":2: listenerz: unknown setting; the nearest is listeners")
	require.ErrorContains(t, err, "FIRN_LOG_DRIS: log.dris: unknown setting; the nearest is FIRN_LOG_DIR")
	require.ErrorContains(t, err, `--set: node.id: invalid value "one"`)
}

func TestSecretsAreNeverRepeated(t *testing.T) {
	_, err := Load(Sources{
		File: file(t, "ssl.key.password=hunter2\nssl.key.password=hunter2b\nsasl.jaas.config=m \\\n password=\"hunter2\";\nhunter2==\nsl.pasword=hunter2\nx=\\uhunter2\n"),
		Env:  []string{"FIRN_BUCKET_URL=s3://me:hunter2@b", "FIRN_BUCKET_ENDPOINT=https://h?token=hunter2"},
		Set:  []string{"ssl.keystore.password:hunter2"},
	})
	require.ErrorContains(t, err, "ssl.key.password")
	require.NotContains(t, err.Error(), "hunter2")
}

func TestSettingsThatAskForNothingAreOnlyNoted(t *testing.T) {
	b := load(t, "authorizer.class.name=", "security.inter.broker.protocol=PLAINTEXT", "log.preallocate=true",
		"controller.quorum.voters=1@anywhere:9093", "broker.id=1", "node.id=1")
	require.Len(t, b.Notes, 1)
	require.Contains(t, b.Notes[0], "security.inter.broker.protocol, log.preallocate")
}

func TestKubernetesServiceLinksAreNotSettings(t *testing.T) {
	_, err := Load(Sources{Env: []string{
		"FIRN_PORT=tcp://10.0.0.1:9092", "FIRN_PORT_9092_TCP=tcp://10.0.0.1:9092", "FIRN_PORT_9092_TCP_PORT=9092",
		"FIRN_SERVICE_HOST=10.0.0.1", "FIRN_SERVICE_PORT=9092", "FIRN_SERVICE_PORT_KAFKA=9092",
		"FIRN_HTTP_PORT=tcp://10.0.0.2:9080", "FIRN_HTTP_SERVICE_HOST=10.0.0.2", "PATH=/bin",
	}})
	require.NoError(t, err)
	_, err = Load(Sources{Env: []string{"FIRN_PORT=9092"}})
	require.ErrorContains(t, err, "use listeners")
}
