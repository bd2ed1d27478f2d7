package config

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Broker holds the settings that a node starts with.
type Broker struct {
	NodeID    int32
	Rack      string
	Listeners []Listener
	// LogDir is absolute.
	LogDir string

	NumPartitions                  int32
	AutoCreateTopics, DeleteTopics bool
	// ReplicationFactor is -1 when unset: 3, or every broker if fewer.
	ReplicationFactor int16

	MaxRequestBytes int32
	// IdleTimeout is always positive; no limit is given as a century.
	IdleTimeout    time.Duration
	FetchMaxBytes  int32
	FetchSessions  int
	ProducerExpiry time.Duration

	Access       Access
	Limits       Limits
	Cluster      Cluster
	Groups       Groups
	Transactions Transactions

	Bucket Bucket
	// CacheBytes is -1 when unset: 10% of the disk.
	CacheBytes int64
	// ReserveBytes is the free space that producers may not use. It is -1 when
	// unset: 10% of the disk, at least 16 MiB and at most 1 GiB.
	ReserveBytes int64

	// HTTPListener is empty when HTTP is off.
	HTTPListener string
	// HTTPHosts are the names that HTTP answers to, besides localhost and any IP address.
	HTTPHosts []string
	Profiling bool
	LogLevel  slog.Level

	// Notes are to be logged once at start.
	Notes []string

	// static holds the canonical values that were given, by each setting's main broker name.
	static map[string]string
}

// Load reads and checks the sources. Its error lists every problem, each with its origin.
func Load(src Sources) (*Broker, error) {
	l := &loader{given: map[string]assignment{}, chosen: map[string]assignment{}, values: map[string]string{}}
	if src.File != "" {
		if err := l.readFile(src.File); err != nil {
			return nil, err
		}
	}
	l.readEnv(src.Env)
	l.readFlags(src.Set)

	for _, s := range table {
		l.resolve(s)
	}
	l.screen()
	b := l.broker()
	if len(l.problems) > 0 {
		return nil, fmt.Errorf("invalid settings:\n  %s", strings.Join(l.problems, "\n  "))
	}
	return b, nil
}

// A loader carries on past a problem, so that one run reports them all.
type loader struct {
	given map[string]assignment // the strongest assignment to each key
	order []string              // the keys of given, as first seen

	// Both are keyed by a setting's main name. One that is chosen but has no value was invalid.
	chosen map[string]assignment
	values map[string]string

	problems, notes []string
}

// resolve picks the strongest assignment to any of the setting's names and checks it.
func (l *loader) resolve(s *setting) {
	var best assignment
	var name alias
	for _, n := range s.brokerNames() {
		if a, ok := l.given[n.name]; ok && (best.key == "" || a.rank > best.rank) {
			best, name = a, n
		}
	}
	if best.key == "" {
		return
	}
	l.chosen[s.broker] = best
	text, err := unwrap(best.text, s.kind)
	if err == nil {
		text, err = s.parseBroker(name, text)
	}
	switch {
	case err == nil:
		l.values[s.broker] = text
	case s.secret, strings.HasPrefix(s.broker, "bucket.") && strings.ContainsAny(best.text, "@?"):
		l.reject(best, "%v", err) // A URL may hold a secret too.
	default:
		l.reject(best, "invalid value %.200q: %v", best.text, err)
	}
}

func (l *loader) broker() *Broker {
	b := &Broker{
		NodeID:            int32(l.number("node.id")),
		Rack:              l.text("broker.rack"),
		LogDir:            l.logDir(),
		NumPartitions:     int32(l.number("num.partitions")),
		AutoCreateTopics:  l.text("auto.create.topics.enable") == "true",
		DeleteTopics:      l.text("delete.topic.enable") == "true",
		ReplicationFactor: int16(l.number("default.replication.factor")),
		MaxRequestBytes:   int32(l.number("socket.request.max.bytes")),
		IdleTimeout:       l.duration("connections.max.idle.ms"),
		FetchMaxBytes:     int32(l.number("fetch.max.bytes")),
		FetchSessions:     int(l.number("max.incremental.fetch.session.cache.slots")),
		ProducerExpiry:    l.duration("producer.id.expiration.ms"),
		CacheBytes:        l.number("cache.bytes"),
		ReserveBytes:      l.number("disk.reserve.bytes"),
		HTTPListener:      l.text("http.listener"),
		Profiling:         l.text("http.pprof.enable") == "true",
		static:            l.values,
	}
	_ = b.LogLevel.UnmarshalText([]byte(l.text("logger.level"))) // The table admits only slog's names.
	b.Groups, b.Transactions = l.groups(), l.transactions()
	b.Bucket = l.bucket(b.LogDir)
	bound, advertised := l.endpoints("listeners"), l.endpoints("advertised.listeners")
	b.Listeners, b.Cluster = l.listeners(bound, advertised), l.cluster(bound, advertised)
	b.Access, b.Limits, b.HTTPHosts = l.access(b.Listeners), l.limits(), l.httpHosts(b.Listeners)
	if !b.Cluster.Lone && l.text("bucket.url") == "" && l.valid("bucket.url", "node.id") {
		l.refuse("bucket.url", "the nodes of a cluster share one bucket; set it to s3://name/prefix, or to a folder that all of them mount")
	}
	if b.Bucket.ReadOnly {
		l.checkReplay(b)
	}
	l.noteRetention(b.Topic(Dynamic{}, nil, 1))
	b.Notes = l.notes
	return b
}

func (l *loader) noteRetention(t Topic) {
	if t.RetentionMs >= 0 {
		a := l.chosen["log.retention.ms"]
		l.note("%s (%s): records older than %s are deleted, from the bucket too, unless a topic sets retention.ms; -1 keeps them",
			a.key, a.origin, l.duration("log.retention.ms"))
	}
	if t.RetentionBytes >= 0 {
		a := l.chosen["log.retention.bytes"]
		l.note("%s (%s): a partition's oldest records beyond %d bytes are deleted, from the bucket too, unless a topic sets retention.bytes; -1 keeps them",
			a.key, a.origin, t.RetentionBytes)
	}
}

// text returns a setting's value, or its default if it is missing or invalid.
func (l *loader) text(name string) string {
	if value, ok := l.values[name]; ok {
		return value
	}
	return brokerSettings[name].def
}

// number returns -1 for a setting that has neither a value nor a fixed default.
func (l *loader) number(name string) int64 { return number(cmp.Or(l.text(name), "-1")) }

func (l *loader) decimal(name string) float64 {
	f, _ := strconv.ParseFloat(l.text(name), 64) // It has been checked.
	return f
}

// duration turns "no limit", and whatever would overflow a deadline, into a century.
func (l *loader) duration(name string) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	ms := l.number(name)
	if ms < 0 || ms > century.Milliseconds() {
		return century
	}
	return time.Duration(ms) * time.Millisecond
}

// valid reports whether none of the settings was rejected. A check that spans
// settings asks first, so that one mistake does not make a second, false, report.
func (l *loader) valid(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		_, chosen := l.chosen[name]
		_, parsed := l.values[name]
		return chosen && !parsed
	})
}

func (l *loader) reject(a assignment, format string, args ...any) {
	// Escaping shows the invisible character that makes a key look right and be wrong.
	key := strings.Trim(strconv.Quote(a.key), `"`)
	l.problems = append(l.problems, fmt.Sprintf("%s: %.100s: %s", a.origin, key, fmt.Sprintf(format, args...)))
}

// refuse is reject for a setting that may be at its default.
func (l *loader) refuse(name, format string, args ...any) {
	l.reject(cmp.Or(l.chosen[name], assignment{key: name, origin: "default"}), format, args...)
}

func (l *loader) note(format string, args ...any) {
	l.notes = append(l.notes, fmt.Sprintf(format, args...))
}
