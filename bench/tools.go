package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"

	"firn/localstack/launch"
)

// toolSizes is how many times a run's size the tools get, since their own JVM starts cold.
const toolSizes = 3

// Each has the number of records and then their rate.
var (
	producerSummary = regexp.MustCompile(`(\d+) records sent, ([\d.]+) records/sec.*99\.9th`)
	consumerSummary = regexp.MustCompile(`(?m), (\d+), [\d.]+, -?\d+, \d+, [\d.]+, ([\d.]+)$`)
)

// measureTools repeats default against default with Kafka's own perf tools, which count records and do not check them.
func (b *bench) measureTools(ctx context.Context, brokers []*broker) error {
	if !b.scenarios.MatchString(toolsScenario) {
		return nil
	}
	for _, s := range []shape{narrowShape(), wideShape()} {
		label := toolsScenario + "-" + s.name
		if err := alternate(b.runs, brokers, func(run int, br *broker) error { return b.toolsRun(ctx, br, s, label, run) }); err != nil {
			return fmt.Errorf("%s: %w", label, err)
		}
	}
	return nil
}

func (b *bench) toolsRun(ctx context.Context, br *broker, s shape, label string, run int) error {
	t, err := createTopic(ctx, br, fmt.Sprint(label, "-run", run), newWorkload(s, toolSizes*b.size), localSettings(br.name, br.name == firn))
	if err != nil {
		return err
	}
	count := fmt.Sprint(t.records())
	for _, tool := range []struct {
		class, rate, cpu string
		summary          *regexp.Regexp
		args             []string
	}{
		{"ProducerPerformance", produceRate, produceCPU, producerSummary, []string{"--record-size", fmt.Sprint(valueBytes), "--throughput", "-1"}},
		{"ConsumerPerformance", consumeRate, consumeCPU, consumerSummary, []string{"--group", t.name, "--timeout", fmt.Sprint(stallTimeout.Milliseconds())}},
	} {
		cmd, err := launch.KafkaJars().Program(ctx, "", "org.apache.kafka.tools."+tool.class,
			append(tool.args, "--bootstrap-server", br.addr, "--topic", t.name, "--num-records", count)...)
		if err != nil {
			return err
		}
		cmd.Env, cmd.Stderr = append(cmd.Env, "_JAVA_OPTIONS=-XX:TieredStopAtLevel=4"), os.Stderr
		var out []byte
		c, err := b.timed(ctx, br, "", func() (err error) {
			out, err = cmd.Output()
			return err
		})
		found := tool.summary.FindStringSubmatch(string(out))
		if err != nil || found == nil || found[1] != count {
			return fmt.Errorf("%s did not get through %s records (%v):\n%s", tool.class, count, cmd.ProcessState, out)
		}
		rate, _ := strconv.ParseFloat(found[2], 64) // the pattern has seen to that
		b.results.add(row{label, tool.rate}, br.name, rate)
		b.results.add(row{label, tool.cpu}, br.name, t.cpuPerGiB(c))
		progress("%s %s: %s records/s by %s", t.name, br.name, number(rate), tool.class)
	}
	return t.remove(ctx)
}
