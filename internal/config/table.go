package config

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	never = "9223372036854775807"

	// The host is empty, a name, an IPv4 address, or an IPv6 address in brackets.
	hostPortPattern = `(?:[\w.-]*|\[[\w:.%]+\]):\d+`
	listenerPattern = `[\w-]+://` + hostPortPattern

	noRecompression = "Concerns recompression; batches are stored as sent."
	noThrottling    = "Moves are not throttled: they copy only what is not in the bucket."
)

// table defines every setting, in the order of the docs.
var table = []*setting{
	// The node.
	{broker: "node.id", aliases: []alias{{name: "broker.id"}}, kind: int32From(0), def: "1", kafka: "none",
		doc: "This node's id."},
	{broker: "broker.rack", kind: freeText(), unset: "none",
		doc: "The rack or zone that clients are told this node is in."},
	{broker: "log.dirs", aliases: []alias{{name: "log.dir"}}, kind: folder(), def: "firn-data", kafka: "/tmp/kafka-logs",
		doc: "The folder for all local data. A relative path starts at the working directory."},
	{broker: "logger.level", kind: oneOf("debug", "info", "warn", "error"), def: "info",
		doc: "The least severe messages that are logged."},

	// The network.
	{broker: "listeners", kind: listOf(shaped("NAME://host:port", listenerPattern)), def: "PLAINTEXT://127.0.0.1:9092", kafka: "PLAINTEXT://:9092",
		doc: "Where clients connect. An empty host binds every interface, and port 0 takes a free port."},
	{broker: "advertised.listeners", kind: listOf(shaped("NAME://host:port", listenerPattern)), unset: "as in listeners",
		doc: "The address that clients of each listener are told to use. An empty host stands for this machine's name."},
	{broker: "listener.security.protocol.map", kind: listOf(shaped("NAME:PROTOCOL", `[\w-]+\s*:\s*\w+`)), unset: "a listener's name is its protocol",
		doc: "The protocol of each listener: PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL."},
	{broker: "socket.request.max.bytes", kind: size(int32From(1)), def: "104857600",
		doc: "The largest request that is read. A larger one closes its connection."},
	{broker: "connections.max.idle.ms", kind: int64From(1).orMinusOne(), def: "600000",
		doc: "How long a silent connection stays open; -1 for no limit."},
	{broker: "fetch.max.bytes", kind: size(int32From(1024)), def: "57671680",
		doc: "The most record bytes in one fetch reply. Its first batch is sent whatever its size."},
	{broker: "max.incremental.fetch.session.cache.slots", kind: int32From(0), def: "1000",
		doc: "How many fetch sessions are remembered."},
	{broker: "http.listener", kind: bindAddress(), def: "127.0.0.1:9080",
		doc: "Where /healthz and /readyz are served. Empty turns HTTP off."},
	{broker: "http.pprof.enable", kind: boolean(), def: "false",
		doc: "Serves Go's profiler under /debug/pprof/ on the HTTP listener."},
	{broker: "http.allowed.hosts", kind: listOf(shaped("name", `[\w.-]+`)), unset: "none",
		doc: "Names that HTTP answers to, besides localhost, IP addresses and the listeners' hosts."},

	// Security.
	{broker: "ssl.keystore.location", perListener: true, kind: freeText(), unset: "none",
		doc: "A PEM file with the listener's certificates and unencrypted key. It is read again when it changes."},
	{broker: "ssl.truststore.location", perListener: true, kind: freeText(), unset: "none",
		doc: "A PEM file with the authorities that sign clients. It is read again when it changes."},
	{broker: "ssl.keystore.type", aliases: []alias{{name: "ssl.truststore.type"}}, perListener: true, kind: oneOf("PEM"), def: "PEM", kafka: "JKS",
		doc: "The format of those two files."},
	{broker: "ssl.client.auth", perListener: true, kind: oneOf("none", "requested", "required"), def: "none",
		doc: "Whether clients show a certificate. On an SSL listener it gives them their name."},
	{broker: "ssl.principal.mapping.rules", perListener: true, kind: principalRules(), def: "DEFAULT",
		doc: "How a certificate's subject becomes a user's name."},
	{broker: "ssl.enabled.protocols", perListener: true, kind: listOf(oneOf("TLSv1.2", "TLSv1.3")), def: "TLSv1.2,TLSv1.3",
		doc: "Leave TLSv1.2 out to refuse it. TLSv1.3 is always offered."},
	{broker: "sasl.enabled.mechanisms", perListener: true, kind: listOf(oneOf("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")), def: "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512", kafka: "GSSAPI",
		doc: "How clients of a SASL listener may log in."},
	{broker: "bootstrap.user", kind: freeText(), unset: "none",
		doc: "A super user, who is created at start unless there is a user of that name."},
	{broker: "bootstrap.password", kind: password(), unset: "none", secret: true,
		doc: "The password that this user is created with."},
	{broker: "bootstrap.password.file", kind: freeText(), unset: "none",
		doc: "A file that holds that password."},
	{broker: "authorizer.class.name", kind: oneOf("org.apache.kafka.metadata.authorizer.StandardAuthorizer", "kafka.security.authorizer.AclAuthorizer", ""), unset: "none",
		doc: "Enforces ACLs even if no listener authenticates. They are always enforced if one does."},
	{broker: "super.users", kind: freeText(), unset: "none",
		doc: "Principals whom no ACL binds, as in User:ann;User:bob."},
	{broker: "allow.everyone.if.no.acl.found", kind: boolean(), def: "false",
		doc: "Opens to everyone each resource that no ACL covers."},

	// Limits.
	{broker: "max.connections", kind: int32From(1), def: "20000", kafka: "no limit",
		doc: "The most client connections to this broker."},
	{broker: "max.connections.per.ip", kind: int32From(1), def: "10000", kafka: "no limit",
		doc: "The most of them from one address."},
	{broker: "queued.max.request.bytes", kind: size(int64From(16 << 20)), def: "134217728", kafka: "no limit",
		doc: "The memory that requests in flight share."},
	{broker: "max.partitions", kind: int32From(1), def: "100000",
		doc: "The most partitions in the cluster."},
	{broker: "max.groups", kind: int32From(1), def: "100000",
		doc: "The most groups that this broker coordinates."},
	{broker: "group.max.memory.bytes", kind: size(int64From(1 << 20)), def: "268435456",
		doc: "The memory that the members of those groups share."},
	{broker: "max.transactional.ids", kind: int32From(1), def: "100000",
		doc: "The most transactional ids that this broker coordinates."},
	{broker: "max.producers.per.partition", kind: int32From(1), def: "10000",
		doc: "The most producers that a partition remembers. Give every broker the same value."},

	// The cluster.
	{broker: "process.roles", kind: listOf(oneOf("broker", "controller")), def: "broker,controller",
		doc: "Must include broker: every node serves clients. A voter needs controller too."},
	{broker: "controller.listener.names", kind: listOf(shaped("NAME", `[\w-]+`)), def: "CONTROLLER",
		doc: "The listener that carries all traffic between nodes."},
	{broker: "controller.quorum.voters", kind: listOf(shaped("id@host:port", `\d+@`+hostPortPattern)), unset: "a cluster of one",
		doc: "The voters and their controller listeners. A node that finds its own id here asks for a vote; any other joins without one."},
	{broker: "controller.quorum.bootstrap.servers", kind: listOf(shaped("host:port", hostPortPattern)), unset: "none",
		doc: "Controller listeners through which to join an existing cluster."},
	{broker: "cluster.secret", kind: secretText(), unset: "none", secret: true,
		doc: "Authenticates and encrypts traffic between nodes. The same on all of them."},
	{broker: keyStoreSetting, kind: freeText(), unset: "none",
		doc: "In place of cluster.secret, mutual TLS: a PEM file with this node's certificate and unencrypted key."},
	{broker: trustStoreSetting, kind: freeText(), unset: "none",
		doc: "A PEM file with the authorities that sign nodes, and nothing else."},
	{broker: "listener.name.controller.ssl.keystore.type", aliases: []alias{{name: "listener.name.controller.ssl.truststore.type"}}, kind: oneOf("PEM"), def: "PEM", kafka: "JKS",
		doc: "The format of those two files."},
	{broker: "listener.name.controller.ssl.client.auth", kind: oneOf("required"), def: "required", kafka: "none",
		doc: "Every node must show its certificate."},
	{broker: "broker.session.timeout.ms", kind: int32From(1000), def: "3000", kafka: "9000",
		doc: "How long a broker may be silent before it is fenced. One whose port is closed is fenced at once."},
	{broker: "replica.lag.time.max.ms", kind: int32From(1000), def: "10000", kafka: "30000",
		doc: "How long a follower may be behind before it leaves the in-sync replicas."},
	{broker: "auto.leader.rebalance.enable", kind: boolean(), def: "true",
		doc: "Gives each partition back to its first replica."},
	{broker: "leader.imbalance.check.interval.seconds", kind: int32From(1), def: "5", kafka: "300",
		doc: "How long a broker must have been in service before that."},

	// Topics and producers.
	{broker: "num.partitions", kind: int32From(1), def: "1",
		doc: "Partitions of a topic that is created without a number."},
	{broker: "default.replication.factor", kind: replicas(), unset: "3, or every broker if fewer", kafka: "1",
		doc: "Replicas of a topic that is created without a number."},
	{broker: "auto.create.topics.enable", kind: boolean(), def: "true",
		doc: "Lets a client create a topic by asking for its metadata."},
	{broker: "delete.topic.enable", kind: boolean(), def: "true",
		doc: "Lets clients delete topics."},
	{broker: "producer.id.expiration.ms", kind: int32From(1), def: "86400000",
		doc: "How long a partition remembers an idle producer, in order to recognise its retries."},

	// Consumer groups.
	{broker: "offsets.topic.num.partitions", kind: integer(kmsg.ConfigTypeInt, 1, 1000), def: "50",
		doc: "Partitions of __consumer_offsets, when it is created."},
	{broker: "offsets.topic.replication.factor", kind: replicas(), unset: "as for other topics", kafka: "3",
		doc: "Replicas of __consumer_offsets, when it is created."},
	{broker: "offsets.topic.segment.bytes", kind: size(int32From(1024)), def: "104857600",
		doc: "The segment size of __consumer_offsets, when it is created."},
	{broker: "offsets.retention.minutes", kind: int32From(1).orMinusOne(), def: "-1", kafka: "10080",
		doc: "How long offsets are kept that no member of their group is using; -1 keeps them while their topic exists."},
	{broker: "offsets.retention.check.interval.ms", kind: int64From(1), def: "600000",
		doc: "How often expired offsets and unused groups are removed."},
	{broker: "offset.metadata.max.bytes", kind: size(integer(kmsg.ConfigTypeInt, 0, math.MaxInt16)), def: "4096",
		doc: "The longest metadata that may be committed with an offset."},
	{broker: "group.initial.rebalance.delay.ms", kind: int32From(0), def: "3000",
		doc: "How long an empty classic group waits for more members before its first rebalance."},
	{broker: "group.min.session.timeout.ms", kind: int32From(1), def: "6000",
		doc: "The shortest session timeout that a member of a classic group may ask for."},
	{broker: "group.max.session.timeout.ms", kind: int32From(1), def: "1800000",
		doc: "The longest session timeout that a member of a classic group may ask for."},
	{broker: "group.max.size", kind: int32From(1), def: "10000", kafka: "no limit",
		doc: "The most members of a classic group."},
	{broker: "group.consumer.session.timeout.ms", kind: int32From(1), def: "45000",
		doc: "How long a member that uses the consumer protocol may be silent."},
	{broker: "group.consumer.heartbeat.interval.ms", kind: int32From(1), def: "5000",
		doc: "How often such a member is told to send a heartbeat."},
	{broker: "group.consumer.max.size", kind: int32From(1), def: "10000", kafka: "no limit",
		doc: "The most members of a group that uses the consumer protocol."},

	// Transactions.
	{broker: "transaction.state.log.num.partitions", kind: integer(kmsg.ConfigTypeInt, 1, 1000), def: "50",
		doc: "Partitions of __transaction_state, when it is created."},
	{broker: "transaction.state.log.replication.factor", kind: replicas(), unset: "as for other topics", kafka: "3",
		doc: "Replicas of __transaction_state, when it is created."},
	{broker: "transaction.state.log.segment.bytes", kind: size(int32From(1024)), def: "104857600",
		doc: "The segment size of __transaction_state, when it is created."},
	{broker: "transaction.max.timeout.ms", kind: int32From(1), def: "900000",
		doc: "The longest transaction timeout that a producer may ask for."},
	{broker: "transactional.id.expiration.ms", kind: int32From(1), def: "604800000",
		doc: "How long an unused transactional id is remembered."},
	{broker: "transaction.remove.expired.transaction.cleanup.interval.ms", kind: int32From(1), def: "3600000",
		doc: "How often expired transactional ids are removed."},

	// The bucket and the disk.
	{broker: "bucket.url", kind: bucketURL(), unset: "the folder bucket/ in log.dirs",
		doc: "Where history is kept. Credentials come from the usual AWS variables, files and roles."},
	{broker: "bucket.endpoint", kind: endpointURL(), unset: "AWS",
		doc: "The address of an S3-compatible store such as MinIO."},
	{broker: "bucket.region", kind: shaped("us-east-1", `[\w-]*`), unset: "left to the driver",
		doc: "The bucket's region."},
	{broker: "bucket.driver", kind: oneOf("aws", "minio"), unset: "minio with an endpoint, else aws",
		doc: "The library that talks to an s3:// bucket: aws-sdk-go-v2 or minio-go."},
	{broker: "bucket.ca.file", kind: freeText(), unset: "the system's authorities",
		doc: "A PEM file with the authorities that the endpoint's certificate is checked against."},
	{broker: "bucket.sse", kind: oneOf("none", "s3", "kms"), def: "none",
		doc: "The server-side encryption that uploads ask for. With none the bucket's own default applies."},
	{broker: "bucket.sse.kms.key.id", kind: freeText(), unset: "the account's key for S3",
		doc: "The key for bucket.sse=kms."},
	{broker: uploadRateSetting, kind: size(int64From(1 << 20)), def: never,
		doc: "The most bytes a second that this broker uploads. Six segments must fit in bucket.upload.timeout.ms."},
	{broker: downloadRateSetting, kind: size(int64From(minDownloadRate)), def: never,
		doc: "The most bytes a second that this broker downloads."},
	{broker: "bucket.max.lag.ms", kind: int32From(100).orMinusOne(), def: "60000",
		doc: "How far the bucket may trail what is committed. With -1 only sealed segments are uploaded, and the cluster can be neither restored nor replayed."},
	{broker: "bucket.read.only", kind: boolean(), def: "false",
		doc: "Makes this a replay node, which serves the topics of the cluster in bucket.url and writes nothing there."},
	{broker: "bucket.upload.timeout.ms", kind: int32From(1), def: "600000",
		doc: "How long one segment's upload may take before it is given up and tried again."},
	{broker: "bucket.delete.delay.ms", kind: int64From(1), def: "1800000",
		doc: "How long an object that nothing refers to is kept. Must exceed bucket.upload.timeout.ms."},
	{broker: "cache.bytes", kind: size(int64From(0)).orMinusOne(), unset: "10% of the disk",
		doc: "Disk space for chunks read back from the bucket."},
	{broker: "disk.reserve.bytes", kind: size(int64From(16 << 20)).orMinusOne(), unset: "10% of the disk, from 16 MiB to 1 GiB",
		doc: "Free space that producers may not use."},

	// Topic settings, and the broker settings that are their defaults.
	{topic: "segment.bytes", broker: "log.segment.bytes", kind: size(int32From(1024)), def: "1073741824",
		doc: "The size at which a segment is sealed, and so can be uploaded."},
	{topic: "segment.ms", broker: "log.roll.ms", aliases: []alias{{"log.roll.hours", hourMs}}, kind: int64From(1), def: "21600000", kafka: "604800000",
		doc: "The age at which a segment is sealed, even if nothing more is written."},
	{topic: "retention.ms", broker: "log.retention.ms", aliases: []alias{{"log.retention.minutes", minuteMs}, {"log.retention.hours", hourMs}}, kind: int64From(-1), def: "-1", kafka: "604800000",
		doc: "How long records are kept in any tier; -1 for no limit."},
	{topic: "retention.bytes", broker: "log.retention.bytes", kind: size(int64From(math.MinInt64)), def: "-1",
		doc: "How much of each partition is kept, over all tiers; negative for no limit."},
	{topic: "local.retention.ms", broker: "log.local.retention.ms", kind: int64From(-2), def: "86400000", kafka: "-2",
		doc: "How long an uploaded segment also stays on local disk, space permitting; -1 for no limit, -2 to follow retention.ms."},
	{topic: "local.retention.bytes", broker: "log.local.retention.bytes", kind: size(int64From(-2)), def: "-1", kafka: "-2",
		doc: "The local size of a partition above which uploaded segments leave the disk; -1 for no limit, -2 to follow retention.bytes."},
	{topic: "cleanup.policy", broker: "log.cleanup.policy", kind: listOf(oneOf("compact", "delete")), def: "delete",
		doc: "With delete, retention.ms and retention.bytes apply. With compact, only each key's latest record need be kept. Both may be given; empty keeps every record."},
	{topic: "delete.retention.ms", broker: "log.cleaner.delete.retention.ms", kind: int64From(0), def: "86400000",
		doc: "How long a tombstone stays after compaction has first passed it."},
	{topic: "min.compaction.lag.ms", broker: "log.cleaner.min.compaction.lag.ms", kind: int64From(0), def: "0",
		doc: "The age before which a record is not compacted away."},
	{topic: "max.compaction.lag.ms", broker: "log.cleaner.max.compaction.lag.ms", kind: int64From(1), def: never,
		doc: "The age at which a record is compacted, however little that gains."},
	{topic: "min.cleanable.dirty.ratio", broker: "log.cleaner.min.cleanable.ratio", kind: ratio(), def: "0.5",
		doc: "The share of a partition that must be new before it is compacted."},
	{topic: "remote.storage.enable", kind: boolean(), def: "true", kafka: "false",
		doc: "Uploads sealed segments. Turning it off stops uploads; what is in the bucket stays readable."},
	{topic: "remote.log.copy.disable", kind: boolean(), def: "false",
		doc: "Stops uploads, just as remote.storage.enable=false does."},
	{topic: "sync.before.ack", broker: "log.sync.before.ack", kind: boolean(), def: "true", kafka: "no sync",
		doc: "Answers acks=all only once the batch is synced to disk. With false, a power cut can lose acknowledged records."},
	{topic: "flush.messages", broker: "log.flush.interval.messages", kind: int64From(1), def: never,
		doc: "Any value below the default turns sync.before.ack on."},
	{topic: "flush.ms", broker: "log.flush.interval.ms", aliases: []alias{{name: "log.flush.scheduler.interval.ms"}}, kind: int64From(0), def: never,
		doc: "Any value below the default turns sync.before.ack on."},
	{topic: "min.insync.replicas", broker: "min.insync.replicas", kind: int32From(1), unset: "a majority of the topic's replicas", kafka: "1",
		doc: "The fewest replicas that must hold a batch before acks=all is answered."},
	{topic: "unclean.leader.election.enable", broker: "unclean.leader.election.enable", kind: boolean(), def: "false",
		doc: "Elects the best replica that is up even if one that is down has more. Acknowledged records can be lost."},
	{topic: "max.message.bytes", broker: "message.max.bytes", kind: size(int32From(0)), def: "1048588",
		doc: "The largest batch that is accepted, as sent."},
	{topic: "message.timestamp.type", broker: "log.message.timestamp.type", kind: oneOf("CreateTime", "LogAppendTime"), def: "CreateTime",
		doc: "Whether records carry the producer's time or the broker's."},
	{topic: "message.timestamp.before.max.ms", broker: "log.message.timestamp.before.max.ms", kind: int64From(0), def: never,
		doc: "How far a producer's timestamp may lie behind the broker's clock."},
	{topic: "message.timestamp.after.max.ms", broker: "log.message.timestamp.after.max.ms", kind: int64From(0), def: "3600000",
		doc: "How far a producer's timestamp may lie ahead of the broker's clock."},

	// Topic settings of which Firn honours only the default.
	{topic: "compression.type", broker: "compression.type", def: "producer",
		kind: oneOf("producer", "uncompressed", "gzip", "snappy", "lz4", "zstd").only("recompression is not supported yet, so choose the codec in the producer", "producer"),
		doc:  "Batches keep the producer's codec."},
	{topic: "max.decompressed.message.bytes", broker: "max.decompressed.message.bytes", def: "2147483639",
		kind: size(int32From(1)).only("a limit on single decompressed records is not supported yet", "2147483639"),
		doc:  "No limit can be set on a single decompressed record."},
	{topic: "remote.copy.lag.ms", broker: "log.remote.copy.lag.ms", def: "0",
		kind: int64From(-1).only("delaying uploads is not supported", "0"),
		doc:  "A sealed segment is uploaded at once."},
	{topic: "remote.log.delete.on.disable", def: "false",
		kind: boolean().only("turning uploads off never deletes history, which only retention and DeleteRecords do", "false"),
		doc:  "Turning uploads off never deletes history."},

	// Topic settings that make no difference.
	{inert: true, topic: "compression.gzip.level", broker: "compression.gzip.level", kind: integer(kmsg.ConfigTypeInt, 1, 9).orMinusOne(), def: "-1", doc: noRecompression},
	{inert: true, topic: "compression.lz4.level", broker: "compression.lz4.level", kind: integer(kmsg.ConfigTypeInt, 1, 17), def: "9", doc: noRecompression},
	{inert: true, topic: "compression.zstd.level", broker: "compression.zstd.level", kind: integer(kmsg.ConfigTypeInt, -131072, 22), def: "3", doc: noRecompression},
	{inert: true, topic: "index.interval.bytes", broker: "log.index.interval.bytes", kind: size(int32From(0)), def: "4096",
		doc: "Firn spaces index entries itself."},
	{inert: true, topic: "segment.index.bytes", broker: "log.index.size.max.bytes", kind: size(int32From(4)), def: "10485760",
		doc: "An index grows with its segment."},
	{inert: true, topic: "segment.jitter.ms", broker: "log.roll.jitter.ms", aliases: []alias{{"log.roll.jitter.hours", hourMs}}, kind: int64From(0), def: "0",
		doc: "Segments are sealed at segment.ms, not before."},
	{inert: true, topic: "preallocate", broker: "log.preallocate", kind: boolean(), def: "false",
		doc: "Firn lays out its files itself."},
	{inert: true, topic: "file.delete.delay.ms", broker: "log.segment.delete.delay.ms", kind: int64From(0), def: "60000",
		doc: "Reads in progress survive a segment's deletion without a delay."},
	{inert: true, topic: "remote.copy.lag.bytes", broker: "log.remote.copy.lag.bytes", kind: size(int64From(-1)), def: "-1",
		doc: "Never delays an upload while remote.copy.lag.ms is 0."},
	{inert: true, topic: "leader.replication.throttled.replicas", kind: throttledReplicas(), doc: noThrottling},
	{inert: true, topic: "follower.replication.throttled.replicas", kind: throttledReplicas(), doc: noThrottling},
	{inert: true, topic: "errors.deadletterqueue.group.enable", kind: boolean(), def: "false",
		doc: "Concerns share groups, which Firn does not have."},
}

func throttledReplicas() kind { return listOf(shaped("partition:broker", `\d+:\d+|\*`)) }

func replicas() kind { return integer(kmsg.ConfigTypeInt, 1, math.MaxInt16).orMinusOne() }

func secretText() kind {
	k := freeText()
	k.typ, k.accepts = kmsg.ConfigTypePassword, fmt.Sprintf("at least %d characters", minSecretLength)
	k.parse = func(text string) (string, error) {
		if text != "" && len(text) < minSecretLength {
			return "", fmt.Errorf("must have at least %d characters; make one with: openssl rand -hex 24", minSecretLength)
		}
		return text, nil
	}
	return k
}
