package launch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// KafkaVersion is the release of Apache Kafka that is run.
const KafkaVersion = "4.4.0"

// KafkaJars are the broker, its tools, and any more of Kafka's own artifacts.
func KafkaJars(more ...string) Jars {
	jars := Jars{SimpleLogger}
	for _, artifact := range append(more, "kafka_2.13", "kafka-tools") {
		jars = append(jars, "org.apache.kafka:"+artifact+":"+KafkaVersion)
	}
	return jars
}

// kafkaClusterID is arbitrary: any 16 bytes in base64.
const kafkaClusterID = "Zmlybi1sb2NhbC1rYWZrYQ"

// Kafka is a running Apache Kafka: one node that is broker and KRaft controller.
type Kafka struct {
	*Process
	Addr    string // 127.0.0.1:PORT
	DataDir string // log.dirs
	// ReadyIn is the time from the latest exec to the first good Metadata
	// reply. Formatting the data folder is not part of it.
	ReadyIn time.Duration

	controllerAddr string
}

// StartKafka runs Kafka with its data in dir/data. Each setting is "key=value",
// and replaces any earlier one with the same key.
func StartKafka(ctx context.Context, dir string, settings ...string) (*Kafka, error) {
	k, err := newKafka(dir)
	if err != nil {
		return nil, err
	}
	if err := k.firstStart(ctx, 1, override(k.alone(), settings)); err != nil {
		return nil, err
	}
	return k, nil
}

// alone returns the settings of a node that has no others.
func (k *Kafka) alone() []string {
	return []string{
		"controller.quorum.voters=1@" + k.controllerAddr,
		"offsets.topic.replication.factor=1",
		"transaction.state.log.replication.factor=1",
		"transaction.state.log.min.isr=1",
	}
}

func newKafka(dir string) (*Kafka, error) {
	process, err := newProcess("kafka", dir)
	if err != nil {
		return nil, err
	}
	k := &Kafka{Process: process, DataDir: filepath.Join(dir, "data")}
	if k.Addr, err = process.reservePort(); err == nil {
		k.controllerAddr, err = process.reservePort()
	}
	return k, err
}

func (k *Kafka) firstStart(ctx context.Context, id int, settings []string) error {
	settings = override([]string{
		"process.roles=broker,controller",
		fmt.Sprint("node.id=", id),
		"controller.listener.names=CONTROLLER",
		"listeners=PLAINTEXT://" + k.Addr + ",CONTROLLER://" + k.controllerAddr,
		"log.dirs=" + k.DataDir,
		"group.initial.rebalance.delay.ms=0",
	}, settings)
	if err := k.format(ctx, settings); err != nil {
		return fmt.Errorf("format Kafka's data folder: %w", err)
	}
	return k.serve(ctx)
}

// Restart stops Kafka if it is running, and starts it on the same ports and data.
func (k *Kafka) Restart(ctx context.Context) error {
	if err := k.Stop(); err != nil {
		return err
	}
	return k.serve(ctx)
}

func (k *Kafka) configPath() string {
	return filepath.Join(k.dir, "server.properties")
}

func (k *Kafka) format(ctx context.Context, settings []string) error {
	if err := os.WriteFile(k.configPath(), []byte(strings.Join(settings, "\n")+"\n"), 0o644); err != nil {
		return err
	}
	cmd, err := KafkaJars().Program(ctx, "", "kafka.tools.StorageTool",
		"format", "--ignore-formatted", "--cluster-id", kafkaClusterID, "--config", k.configPath())
	if err != nil {
		return err
	}
	return finish(cmd)
}

func (k *Kafka) serve(ctx context.Context) error {
	// The heap and collector that Kafka's own start script chooses.
	options := []string{
		"-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
		"-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent",
		"-Dorg.slf4j.simpleLogger.showDateTime=true",
	}
	cmd, err := KafkaJars().java(context.WithoutCancel(ctx), "", options, "kafka.Kafka", k.configPath())
	if err != nil {
		return err
	}
	k.ReadyIn, err = k.start(ctx, cmd, func(ctx context.Context) error { return probeBroker(ctx, k.Addr) })
	return err
}
