package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"firn/localstack/launch"
)

const legend = `Scenarios are partitions x batch size. In "sync" both brokers sync before they
acknowledge, in "nosync" neither does, and in "defaults" only Firn does. Only
"upload", "cold", "tails", "restore" and "cluster-move" use a bucket. CPU is the
broker's, for each GiB of values. "floor" is not Firn, but the least that any
broker must do. "latency" offers half of Kafka's "nosync" rate under each broker's
default durability, and counts from when a record was due to be sent. "tools" is
"defaults" with Kafka's own perf tools. "scale-N" has N partitions, and from its
second start on 100 segments of each in the catalog.
After kill -9 Kafka waits for its old session to expire (9 s by default).
In "commits-N" each of N clients commits one offset at a time, and in "txns-N" a
transaction of one record. For their "sync", Kafka has flush.messages=1 on its
internal topics too. Memory in "offsets" includes reading every offset back.
"siege" has the steady producers described below, beside 5,000 idle connections,
200 that announce the largest frame and stall (10 after sending nearly all of it),
200 consumers that never read, and 4 producers of batches that inflate to 4 GiB.
"tails-trickle" gives each of 1,000 partitions a record a second, under default
settings. The other two send 32 MiB/s to 128 partitions or to one for five lag
bounds of 12 s, and count uploads until all is sealed. Each is one run.

A "cluster" is three nodes, each broker and voter, in plaintext on loopback. Topics
have three replicas and min.insync.replicas=2. A run has a third of the size, CPU
is that of all nodes, and memory that of the largest. "cluster-secret" is
"cluster-1x1m-sync" with TLS between the nodes. In "rolling" and "failover" each
broker has its default durability and timeouts, and six producers each send 1,000
records/s to a partition. They retry after 100 ms, refresh metadata at most every
50 ms and do not linger. A stall is a gap between acknowledgements, and the return
of leaders counts too. "cluster-move" moves the only replica of a partition.`

func report(w io.Writer, opts options, r *results) {
	if len(r.rows) == 0 {
		return
	}
	fmt.Fprintf(w, "\nFirn beside Apache Kafka %s on %s\n", launch.KafkaVersion, hardware())
	fmt.Fprintf(w, "Median (least to most) of %d runs, each of %s (cold: %s) in %d-byte values,\n",
		opts.runs, &opts.size, &opts.coldSize, valueBytes)
	fmt.Fprintf(w, "or of %s (commits, txns), or with %s offsets, or %s in the bucket (move).\n%s\n\n",
		opts.duration, humanize.Comma(int64(opts.offsets)), &opts.moveSize, legend)

	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "scenario\tmeasure\tFirn\tKafka\tFirn/Kafka")
	line := func(at row, ours, theirs samples) {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", at.scenario, at.metric, ours, theirs, number(ours.median()/theirs.median()))
	}
	for _, s := range hotShapes() {
		for _, metric := range []string{produceRate, produceCPU} {
			ours := r.of(row{hotScenario{shape: s, sync: true}.name(), metric}, firn)
			theirs := r.of(row{hotScenario{shape: s}.name(), metric}, kafka)
			if len(ours) > 0 && len(theirs) > 0 {
				line(row{s.name + "-defaults", metric}, ours, theirs)
			}
		}
	}
	for _, at := range r.rows {
		line(at, r.of(at, firn), r.of(at, kafka))
	}
	table.Flush()

	fmt.Fprintln(w)
	for _, t := range targets(r, opts.partitions) {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s %s\n", t.verdict(), t.what, number(t.got), t.relation, number(t.bound))
	}
	table.Flush()
}

func hardware() string {
	var memoryKiB uint64
	_, _ = fmt.Sscan(procField("/proc/meminfo", "MemTotal"), &memoryKiB) // Shown as 0 if unknown.
	return fmt.Sprintf("%d x %s, %s of memory, %s/%s, %s", runtime.NumCPU(), procField("/proc/cpuinfo", "model name"),
		humanize.IBytes(memoryKiB<<10), runtime.GOOS, runtime.GOARCH, runtime.Version())
}

func procField(path, name string) string {
	content, _ := os.ReadFile(path) // A missing file has no fields.
	for line := range strings.Lines(string(content)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return "unknown"
}
