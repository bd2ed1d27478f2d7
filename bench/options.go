package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

type options struct {
	runs           int
	size, coldSize byteSize
	moveSize       byteSize
	readySize      byteSize
	partitions     int
	offsets        int
	segments       int
	duration       time.Duration
	warmUp         time.Duration
	timeout        time.Duration
	scenarios      *regexp.Regexp
	brokers        []string
	firnSettings   []string
	profileDir     string
	chart          string
	dir            string
}

func parseOptions(args []string, usage io.Writer) (options, error) {
	o := options{size: 192 << 20, coldSize: 2 << 30, moveSize: 5 << 30, readySize: 10 << 30}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(usage)
	flags.IntVar(&o.runs, "runs", 5, "runs of each scenario on each broker")
	flags.Var(&o.size, "size", "`bytes` of values in each run")
	flags.Var(&o.coldSize, "cold-size", "`bytes` of values in the cold replay")
	flags.Var(&o.moveSize, "move-size", "`bytes` of values in the bucket when a partition moves")
	flags.Var(&o.readySize, "ready-size", "`bytes` of values on local disk at a kill -9")
	flags.IntVar(&o.partitions, "partitions", 10_000, "how many partitions the scale scenario has, each with 100 segments")
	flags.IntVar(&o.offsets, "offsets", 1_000_000, "how many offsets the offsets scenario stores")
	flags.IntVar(&o.segments, "segments", 100_000, "how many segments the restore scenario puts in the bucket")
	flags.DurationVar(&o.duration, "duration", time.Second, "the length of each run of commits or txns, a fifth of one of latency, and a tenth of the siege's")
	flags.DurationVar(&o.warmUp, "warmup", 90*time.Second, "how long to warm Kafka's JVM up; half as long for commits and txns, and twice for a cluster")
	flags.DurationVar(&o.timeout, "timeout", 3*time.Hour, "give up after this long")
	scenarios := flags.String("scenarios", "", "run only the scenarios that match this `regexp`: "+strings.Join(scenarioNames(), " "))
	only := flags.String("only", "", "measure just one `broker`: firn or kafka")
	flags.Func("set", "a `key=value` setting for Firn; may be repeated", func(setting string) error {
		o.firnSettings = append(o.firnSettings, setting)
		return nil
	})
	flags.StringVar(&o.profileDir, "profiles", "", "save Firn's CPU profiles in this `folder`; profiling costs it a little CPU")
	flags.StringVar(&o.chart, "chart", "", "draw the comparison with Kafka in this SVG `file`")
	flags.StringVar(&o.dir, "dir", "", "keep data under this `folder`, on the disk to be measured (default the temporary folder)")
	if err := flags.Parse(args); err != nil {
		return o, err
	}

	switch *only {
	case "":
		o.brokers = []string{firn, kafka}
	case firn, kafka:
		o.brokers = []string{*only}
	default:
		return o, fmt.Errorf("-only is %q; use firn or kafka", *only)
	}
	var err error
	if o.scenarios, err = regexp.Compile(*scenarios); err != nil {
		return o, fmt.Errorf("-scenarios: %w", err)
	}
	switch {
	case !slices.ContainsFunc(scenarioNames(), o.scenarios.MatchString):
		return o, fmt.Errorf("-scenarios %q matches none of: %s", *scenarios, strings.Join(scenarioNames(), " "))
	case o.runs < 1:
		return o, errors.New("-runs must be at least 1")
	case o.offsets < 1:
		return o, errors.New("-offsets must be at least 1")
	case o.partitions < 10 || o.partitions > 10_000:
		return o, errors.New("-partitions must be between 10 and 10000")
	case o.segments < 1:
		return o, errors.New("-segments must be at least 1")
	case o.duration < 10*time.Millisecond:
		return o, errors.New("-duration must be at least 10ms")
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; see -help", flags.Arg(0))
	}
	return o, nil
}

// byteSize is a flag such as 256MiB.
type byteSize int64

func (s *byteSize) String() string { return humanize.IBytes(uint64(*s)) }

func (s *byteSize) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil {
		return err
	}
	if n < 1<<20 || n > 1<<50 {
		return errors.New("must be between 1MiB and 1PiB")
	}
	*s = byteSize(n)
	return nil
}
