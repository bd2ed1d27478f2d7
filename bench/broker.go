package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"firn/localstack/launch"
)

// The brokers' names.
const (
	firn  = "firn"
	kafka = "kafka"
)

// node is one process of Firn or Kafka.
type node struct {
	*launch.Process
	addr     string
	dataDir  string
	httpAddr string // Firn only
	readyIn  func() time.Duration
	relaunch func(context.Context) error
	// earlierPeak is the peak resident memory before the latest restart.
	earlierPeak int64
}

// broker is a running Firn or Kafka, of one node or of several.
type broker struct {
	*node // the first
	name  string
	dir   string
	// nodes holds node i+1 at index i.
	nodes []*node
}

func newBroker[T any](name, dir string, asNode func(T) *node, servers ...T) *broker {
	br := &broker{name: name, dir: dir}
	for _, server := range servers {
		br.nodes = append(br.nodes, asNode(server))
	}
	br.node = br.nodes[0]
	return br
}

func firnNode(f *launch.Firn) *node {
	return &node{
		Process: f.Process, addr: f.Addr, dataDir: f.DataDir, httpAddr: f.HTTPAddr,
		readyIn:  func() time.Duration { return f.ReadyIn },
		relaunch: func(ctx context.Context) error { return f.Restart(ctx) },
	}
}

func kafkaNode(k *launch.Kafka) *node {
	return &node{
		Process: k.Process, addr: k.Addr, dataDir: k.DataDir,
		readyIn:  func() time.Duration { return k.ReadyIn },
		relaunch: k.Restart,
	}
}

// startBroker runs a broker in a new folder. The settings are for Firn only.
func (b *bench) startBroker(ctx context.Context, name string, settings ...string) (*broker, error) {
	if name == firn {
		return b.startFirn(ctx, nil, settings...)
	}
	dir, err := os.MkdirTemp(b.workDir, kafka+"-")
	if err != nil {
		return nil, err
	}
	k, err := launch.StartKafka(ctx, dir, kafkaSettings()...)
	if err != nil {
		return nil, err
	}
	return newBroker(kafka, dir, kafkaNode, k), nil
}

func (b *bench) startFirn(ctx context.Context, env []string, settings ...string) (*broker, error) {
	dir, err := os.MkdirTemp(b.workDir, firn+"-")
	if err != nil {
		return nil, err
	}
	f, err := launch.NewFirn(b.firnBinary, dir, b.withFlags(settings)...)
	if err != nil {
		return nil, err
	}
	f.Env = env
	return newBroker(firn, dir, firnNode, f), f.Restart(ctx)
}

// withFlags adds what the command line asks of Firn.
func (b *bench) withFlags(settings []string) []string {
	if b.profileDir != "" {
		settings = append(settings, "http.pprof.enable=true")
	}
	return slices.Concat(settings, b.firnSettings)
}

func kafkaSettings() []string {
	return []string{
		// Let the kernel size socket buffers, as Firn does; Kafka's 100 KiB would hold it back.
		"socket.send.buffer.bytes=-1", "socket.receive.buffer.bytes=-1", "replica.socket.receive.buffer.bytes=-1",
		// Remove deleted topics between runs, rather than during a later one.
		"log.segment.delete.delay.ms=200", "log.initial.task.delay.ms=200",
	}
}

func (n *node) restart(ctx context.Context) error {
	n.earlierPeak = max(n.earlierPeak, n.PeakRSS())
	return n.relaunch(ctx)
}

// cpu is what all nodes have used since they last started.
func (br *broker) cpu() (total time.Duration) {
	for _, n := range br.nodes {
		total += n.CPU()
	}
	return total
}

// retire notes the peak memory of a broker's largest node under scenario, ends it
// and removes its data. If *failure is set, it adds the end of each node's log.
func (b *bench) retire(br *broker, scenario string, failure *error) {
	var peak int64
	for i, n := range br.nodes {
		n.Kill()
		peak = max(peak, n.earlierPeak, n.PeakRSS())
		if *failure != nil && !errors.Is(*failure, context.Canceled) {
			log := n.Log()
			*failure = fmt.Errorf("%w\n\nthe end of the log of %s %d:\n%s", *failure, br.name, i+1, log[max(0, len(log)-4096):])
		}
	}
	b.results.add(row{scenario, peakMemory}, br.name, float64(peak)/(1<<20))
	*failure = errors.Join(*failure, os.RemoveAll(br.dir))
}
