// Command localstack runs MinIO and a cluster of three brokers on loopback, without Docker.
//
//	go run ./localstack
//	go run ./localstack --demo
//
// It needs minio on PATH. Its data is temporary, and goes when Ctrl-C stops it.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"firn/localstack/launch"
)

const brokers = 3

type options struct {
	demo           bool
	replay         time.Duration
	first, console string
}

func main() {
	var o options
	flag.BoolVar(&o.demo, "demo", false, "load a month of sample events, and replay it")
	flag.DurationVar(&o.replay, "replay", 45*time.Second, "how long the demo's replay is made to last")
	flag.StringVar(&o.first, "broker", "127.0.0.1:9092", "the first broker's address; if it is empty or taken, a free one")
	flag.StringVar(&o.console, "console", "127.0.0.1:9080", "the console's address, likewise")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err := run(ctx, o, os.Stdout); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "localstack:", err)
		os.Exit(1)
	}
}

// run returns once ctx has ended, with everything stopped and removed.
func run(ctx context.Context, o options, out io.Writer) error {
	for _, addr := range []string{o.first, o.console} {
		if host, _, _ := net.SplitHostPort(addr); addr != "" && !net.ParseIP(host).IsLoopback() {
			return fmt.Errorf("%q is no address on loopback, such as 127.0.0.1:9092", addr)
		}
	}
	dir, err := os.MkdirTemp("", "firn-localstack-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	minio, err := launch.StartMinIO(ctx, filepath.Join(dir, "minio"))
	if err != nil {
		return err
	}
	defer minio.Kill()
	fmt.Fprintln(out, "Building Firn and starting three brokers...")
	binary, err := launch.BuildFirn(ctx, dir)
	if err != nil {
		return err
	}
	settings := []string{"bucket.url=s3://" + launch.Bucket + "/local", "bucket.endpoint=" + minio.Endpoint, "group.initial.rebalance.delay.ms=0"}
	if o.demo {
		settings = append(settings, demoCache)
	}
	cluster, err := launch.NewCluster(binary, dir, brokers, false, settings...)
	if err != nil {
		return err
	}
	defer cluster.Close()
	first := cluster.Nodes[0]
	first.Prefer(o.first, o.console)
	if err := cluster.Start(ctx); err != nil {
		return err
	}
	if err := cluster.AwaitHealth(ctx); err != nil {
		return err
	}
	fmt.Fprintf(out, "\n  Brokers  %s\n  Console  http://%s\n  MinIO    %s, bucket %s, keys %s and %s\n  Logs     %s\n  Client   %s topic list --brokers %s\n\nCtrl-C stops it all, and deletes the data.\n",
		strings.Join(cluster.Addrs(), ","), first.HTTPAddr, minio.Endpoint, launch.Bucket, minio.AccessKey, minio.SecretKey, filepath.Join(dir, "*", "*.log"), binary, first.Addr)
	if o.demo {
		return newDemo(cluster.Addrs(), first.HTTPAddr, out).run(ctx, o.replay)
	}
	<-ctx.Done()
	return nil
}
