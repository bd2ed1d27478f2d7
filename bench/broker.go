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

// broker is a running Firn or Kafka.
type broker struct {
	*launch.Process
	name     string
	dir      string
	addr     string
	dataDir  string
	httpAddr string // Firn only
	readyIn  func() time.Duration
	relaunch func(context.Context) error
	// earlierPeak is the peak resident memory before the latest restart.
	earlierPeak int64
}

// startBroker runs a broker in a new folder. The settings are for Firn only.
func (b *bench) startBroker(ctx context.Context, name string, settings ...string) (*broker, error) {
	dir, err := os.MkdirTemp(b.workDir, name+"-")
	if err != nil {
		return nil, err
	}
	if name == kafka {
		return startKafka(ctx, dir)
	}
	if b.profileDir != "" {
		settings = append(settings, "http.pprof.enable=true")
	}
	f, err := launch.StartFirn(ctx, b.firnBinary, dir, slices.Concat(settings, b.firnSettings)...)
	if err != nil {
		return nil, err
	}
	return &broker{
		Process: f.Process, name: firn, dir: dir, addr: f.Addr, dataDir: f.DataDir, httpAddr: f.HTTPAddr,
		readyIn:  func() time.Duration { return f.ReadyIn },
		relaunch: func(ctx context.Context) error { return f.Restart(ctx) },
	}, nil
}

func startKafka(ctx context.Context, dir string) (*broker, error) {
	k, err := launch.StartKafka(ctx, dir,
		// Let the kernel size socket buffers, as Firn does; Kafka's 100 KiB would hold it back.
		"socket.send.buffer.bytes=-1", "socket.receive.buffer.bytes=-1",
		// Remove deleted topics between runs, rather than during a later one.
		"log.segment.delete.delay.ms=200", "log.initial.task.delay.ms=200")
	if err != nil {
		return nil, err
	}
	return &broker{
		Process: k.Process, name: kafka, dir: dir, addr: k.Addr, dataDir: k.DataDir,
		readyIn:  func() time.Duration { return k.ReadyIn },
		relaunch: k.Restart,
	}, nil
}

func (br *broker) restart(ctx context.Context) error {
	br.earlierPeak = max(br.earlierPeak, br.PeakRSS())
	return br.relaunch(ctx)
}

// retire notes a broker's peak memory under scenario, ends it and removes its
// data. If *failure is set, it adds the end of the broker's log.
func (b *bench) retire(br *broker, scenario string, failure *error) {
	br.Kill()
	b.results.add(row{scenario, peakMemory}, br.name, float64(max(br.earlierPeak, br.PeakRSS()))/(1<<20))
	if *failure != nil && !errors.Is(*failure, context.Canceled) {
		log := br.Log()
		*failure = fmt.Errorf("%w\n\nthe end of %s's log:\n%s", *failure, br.name, log[max(0, len(log)-4096):])
	}
	*failure = errors.Join(*failure, os.RemoveAll(br.dir))
}
