package config

import (
	_ "embed"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A refusal covers Kafka settings whose silent loss would mislead.
type refusal struct {
	// names are keys, or prefixes if they end in a dot.
	names []string
	// harmless is a value that asks for nothing. An empty value never does either.
	harmless string
	advice   string
}

var refusals = []refusal{
	{names: []string{"zookeeper."},
		advice: "Firn keeps its own metadata and cannot read ZooKeeper's; remove it and start with an empty log.dirs"},
	{names: []string{"ssl.key.password", "ssl.keystore.password", "ssl.truststore.password", "ssl.keystore.key", "ssl.keystore.certificate.chain", "ssl.truststore.certificates"},
		advice: "TLS reads PEM files with unencrypted keys; remove it, and convert a store with: openssl pkcs12 -nodes -in store.p12 -out store.pem"},
	{names: []string{"sasl.jaas.config"},
		advice: "users are kept in the cluster; remove it, set bootstrap.user, and add the others with firn user"},
	{names: []string{"ssl.", "sasl.", "listener.name.", "delegation.token.", "security.providers", "principal.builder.class"},
		advice: "Firn would not act on it; remove it, and see docs/security.md for the TLS and SASL settings that it has"},
	{names: []string{"connections.max.reauth.ms"}, harmless: "0",
		advice: "a login lasts until its connection ends or its user is deleted; remove it"},
	{names: []string{"security.inter.broker.protocol"}, harmless: "PLAINTEXT",
		advice: "nodes talk only on the controller listener; remove it, and set cluster.secret to get TLS there"},
	{names: []string{"create.topic.policy.class.name", "alter.config.policy.class.name"},
		advice: "Firn cannot run Java classes, so the policy would not be enforced; remove it"},
	{names: []string{"max.connections.per.ip.overrides", "max.connection.creation.rate"}, harmless: "2147483647",
		advice: "the limits on connections are max.connections and max.connections.per.ip; remove it"},
	{names: []string{"client.quota.callback.class", "quota.producer.default", "quota.consumer.default"}, harmless: never,
		advice: "remove it, and set quotas with kafka-configs"},
	{names: []string{"leader.replication.throttled.rate", "follower.replication.throttled.rate", "replica.alter.log.dirs.io.max.bytes.per.second"}, harmless: never,
		advice: "moves are not throttled, as they copy only what is not in the bucket; remove it"},
	{names: []string{"remote.log.storage.manager.class.name", "rsm.config."},
		advice: "Firn has its own tiered storage and cannot read a plugin's; remove it and set bucket.url"},
	{names: []string{"port", "host.name", "advertised.port", "advertised.host.name"},
		advice: "use listeners and advertised.listeners, as in PLAINTEXT://host:9092"},
	{names: []string{"log.message.timestamp.difference.max.ms"}, harmless: never,
		advice: "use log.message.timestamp.before.max.ms and log.message.timestamp.after.max.ms"},
	{names: []string{"config.providers", "config.providers."},
		advice: "${...} is not expanded; remove it and give such values in FIRN_* variables"},
	{names: []string{"cordoned.log.dirs"},
		advice: "the one data folder takes every new partition; remove it"},
}

// Whole names rather than prefixes, so that a typo in one of them is still caught.
//
//go:embed ignored.txt
var ignoredNames string

func ignored(key string) bool {
	return slices.Contains(strings.Fields(ignoredNames), key) || strings.HasPrefix(key, "rlmm.config.")
}

func refusalOf(key string) (refusal, bool) {
	if brokerSettings[key] != nil {
		return refusal{}, false
	}
	for _, r := range refusals {
		for _, name := range r.names {
			if key == name || strings.HasSuffix(name, ".") && strings.HasPrefix(key, name) {
				return r, true
			}
		}
	}
	return refusal{}, false
}

// screen deals with the keys that Firn does not act on. It never repeats their values, which may be secrets.
func (l *loader) screen() {
	var unused []string
	for _, key := range l.order {
		a, s := l.given[key], brokerSettings[key]
		r, refused := refusalOf(key)
		switch _, perListener := listenerSetting(key); {
		case s != nil && !s.inert, perListener != nil:
		case refused && a.text != "" && !strings.EqualFold(a.text, r.harmless):
			l.reject(a, "%s", r.advice)
		case s != nil, refused, ignored(key):
			unused = append(unused, key)
		case a.rank == fromFile && !strings.Contains(key, ".") && strings.Trim(a.text, "=") == "":
			// Not a typo but stray text, such as one line of a pasted private key.
			l.problems = append(l.problems, a.origin+": is not key=value; remove the line or start it with #")
		default:
			l.reject(a, "%s", unknownBrokerKey(key, a.rank))
		}
	}
	if len(unused) > 0 {
		l.note("ignoring Kafka settings that have no meaning in Firn: %s", strings.Join(unused, ", "))
	}
}

func unknownBrokerKey(key string, from rank) string {
	var match string
	switch s := topicSettings[key]; {
	case s == nil:
		names := slices.AppendSeq(strings.Fields(ignoredNames), maps.Keys(brokerSettings))
		for _, r := range refusals {
			names = append(names, r.names...)
		}
		match = nearest(key, slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, ".") }))
	case s.broker == "":
		return "is a topic setting with no broker default; set it on each topic"
	default:
		match = s.broker
	}
	if from == fromEnv {
		match = envName(match)
	}
	return "unknown setting; the nearest is " + match
}

// nearest returns the name with the least edit distance from key. It sorts names, to break ties the same way each time.
func nearest(key string, names []string) string {
	const longest = 100 // The key may come from a client, and the work grows with its length.
	key = strings.ToLower(key[:min(len(key), longest)])
	slices.Sort(names)
	return slices.MinFunc(names, func(a, b string) int {
		return levenshtein.ComputeDistance(key, a) - levenshtein.ComputeDistance(key, b)
	})
}
