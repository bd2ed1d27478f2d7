package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"firn/localstack/launch"
)

// The scenarios other than those that hotScenarios, rateScenarios and replicatedScenarios list.
const (
	uploadScenario    = "upload"
	latencyScenario   = "latency"
	toolsScenario     = "tools"
	floorScenario     = "floor"
	coldScenario      = "cold-1"
	wideColdScenario  = "cold-64"
	scaleScenario     = "scale"
	readyScenario     = "ready"
	offsetsScenario   = "offsets"
	siegeScenario     = "siege"
	telemetryScenario = "telemetry"

	trickleScenario = "tails-trickle"
	wideScenario    = "tails-wide"
	hotTailScenario = "tails-one"
	restoreScenario = "restore"

	secretScenario   = "cluster-secret"
	rollingScenario  = "cluster-rolling"
	failoverScenario = "cluster-failover"
	moveScenario     = "cluster-move"
)

// soloScenario starts its own brokers. Kafka takes part only in "ready".
type soloScenario struct {
	name    string
	measure func(*bench, context.Context) error
}

func soloScenarios() []soloScenario {
	return []soloScenario{
		{uploadScenario, (*bench).measureUpload},
		{coldScenario, func(b *bench, ctx context.Context) error { return b.measureCold(ctx, coldScenario, 1) }},
		{wideColdScenario, func(b *bench, ctx context.Context) error { return b.measureCold(ctx, wideColdScenario, 64) }},
		{readyScenario, (*bench).measureReady},
		{scaleScenario, (*bench).measureScale},
		{offsetsScenario, (*bench).measureOffsets},
		{siegeScenario, (*bench).measureSiege},
		{telemetryScenario, (*bench).measureTelemetry},
		{trickleScenario, (*bench).measureTrickle},
		{wideScenario, func(b *bench, ctx context.Context) error {
			return b.measureBusy(ctx, wideScenario, wideShape(), busyRate/4)
		}},
		{hotTailScenario, func(b *bench, ctx context.Context) error {
			return b.measureBusy(ctx, hotTailScenario, bulkShape(), busyRate)
		}},
		{restoreScenario, (*bench).measureRestore},
		{secretScenario, (*bench).measureSecret},
		{moveScenario, (*bench).measureMove},
	}
}

func scenarioNames() []string {
	var names []string
	for _, s := range hotScenarios() {
		names = append(names, s.name())
	}
	names = append(names, latencyScenario, toolsScenario)
	for _, s := range rateScenarios() {
		names = append(names, s.name())
	}
	for _, s := range soloScenarios() {
		names = append(names, s.name)
	}
	for _, s := range replicatedScenarios() {
		names = append(names, s.name())
	}
	return append(names, rollingScenario, failoverScenario)
}

// bench is one invocation of the command.
type bench struct {
	options
	workDir    string
	firnBinary string
	results    *results
}

func (b *bench) measure(ctx context.Context) (err error) {
	withFirn := slices.Contains(b.brokers, firn)
	if withFirn {
		if b.firnBinary, err = launch.BuildFirn(ctx, b.workDir); err != nil {
			return err
		}
	}
	if err := b.measureHot(ctx); err != nil {
		return err
	}
	if err := b.measureRates(ctx); err != nil {
		return err
	}
	for _, s := range soloScenarios() {
		if (withFirn || s.name == readyScenario) && b.scenarios.MatchString(s.name) {
			if err := s.measure(b, ctx); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	return b.measureClusters(ctx)
}

// alternate calls measure for each run and side. Who goes first changes from
// run to run, so that neither side always inherits the other's leftovers.
func alternate[T any](runs int, sides []T, measure func(run int, side T) error) error {
	sides = slices.Clone(sides)
	for run := 1; run <= runs; run++ {
		for _, side := range sides {
			if err := measure(run, side); err != nil {
				return err
			}
		}
		slices.Reverse(sides)
	}
	return nil
}

// cost is what a piece of work took.
type cost struct {
	elapsed   time.Duration
	brokerCPU time.Duration
}

// timed runs work against a broker. With -profiles and a label, it saves
// Firn's CPU profile under that label; in a cluster, that of the first node.
func (b *bench) timed(ctx context.Context, br *broker, label string, work func() error) (cost, error) {
	if err := prepareMachine(); err != nil {
		return cost{}, err
	}

	var c cost
	measure := func() error {
		began, cpu := time.Now(), br.cpu()
		err := work()
		c = cost{elapsed: time.Since(began), brokerCPU: br.cpu() - cpu}
		return err
	}
	var err error
	if br.name == firn && b.profileDir != "" && label != "" {
		err = profile(ctx, br.httpAddr, b.profileDir, label, measure)
	} else {
		err = measure()
	}
	return c, err
}

// prepareMachine gives each run the same start. It writes back what earlier work has left, and uses a stretch of
// memory for the page cache to take next: a hypervisor that reclaims its guest's free memory makes
// the first use of it so slow that the luck of a run would outweigh its broker.
func prepareMachine() error {
	syscall.Sync()
	memory, err := syscall.Mmap(-1, 0, 1<<30, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return err
	}
	for at := 0; at < len(memory); at += os.Getpagesize() {
		memory[at] = 1
	}
	return syscall.Munmap(memory)
}

// steps runs each in turn until one fails.
func steps(ctx context.Context, all ...func(context.Context) error) error {
	for _, step := range all {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// await polls until done reports true. It gives up with done's last error.
func await(ctx context.Context, what string, done func() (bool, error)) error {
	const patience = 5 * time.Minute
	deadline := time.After(patience)
	for {
		ok, err := done()
		if ok {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w", what, ctx.Err())
		case <-deadline:
			if err != nil {
				return fmt.Errorf("waited %s for %s: %w", patience, what, err)
			}
			return fmt.Errorf("waited %s for %s", patience, what)
		}
	}
}

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, time.Now().Format(time.TimeOnly)+" "+format+"\n", args...)
}
