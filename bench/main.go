// Command bench measures Firn beside Apache Kafka and says which of Firn's
// performance targets are met.
//
//	go run ./bench
//	go run ./bench -scenarios cold -profiles /tmp/profiles
//
// Both brokers get the same client, records and machine, in alternating runs.
// Every run reads its records back and checks them. Sizes and rates count the
// records' 100-byte values only, unless they are about the bucket. It needs
// Linux, Java and Maven for Kafka, and minio on PATH.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
)

func main() {
	if err := run(os.Args[1:]); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	opts, err := parseOptions(args, os.Stderr)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeoutCause(ctx, opts.timeout, errors.New("out of time: raise -timeout"))
	defer cancel()

	// The client shares the cores with the broker, so spend memory to save CPU.
	debug.SetGCPercent(400)

	dir, err := os.MkdirTemp(opts.dir, "firn-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	b := &bench{options: opts, workDir: dir, results: &results{}}
	err = b.measure(ctx)
	// What was measured before a failure is still worth seeing.
	report(os.Stdout, opts, b.results)
	if opts.chart != "" {
		err = errors.Join(err, os.WriteFile(opts.chart, chart(b.results), 0o644))
	}
	return errors.Join(err, context.Cause(ctx))
}
