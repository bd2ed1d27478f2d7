//go:build realparts && engines

package compat

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/localstack/launch"
)

// engine compiles a job of testdata/engines, and returns a function that runs it.
func engine(t *testing.T, jars launch.Jars, class string, env ...string) func(args ...string) string {
	dir := t.TempDir()
	require.NoError(t, jars.Compile(t.Context(), dir, "testdata/engines/"+class+".java"))
	return func(args ...string) string {
		cmd, err := jars.Program(t.Context(), dir, class, args...)
		require.NoError(t, err)
		opens := "JDK_JAVA_OPTIONS=--add-opens=java.base/sun.nio.ch=ALL-UNNAMED --add-opens=java.base/java.nio=ALL-UNNAMED --add-opens=java.base/java.util=ALL-UNNAMED"
		return runWith(t, append(env, opens), "", cmd.Path, cmd.Args[1:]...)
	}
}

func TestSparkReplaysAColdTopicAndResumesFromItsCheckpoint(t *testing.T) {
	const partitions, count = 3, 9000
	b, checkpoint := startThree(t), t.TempDir()
	job := engine(t, launch.Jars{"org.apache.spark:spark-sql_2.13:4.3.0", "org.apache.spark:spark-sql-kafka-0-10_2.13:4.3.0"}, "SparkCopy", "SPARK_LOCAL_IP=127.0.0.1")
	b.fillBucket(t, "from", partitions, count)
	b.createPartitioned(t, "to", partitions)
	job(b.addr, "from", "to", checkpoint)
	b.requireNumbered(t, "to", count)

	b.appendNumbered(t, "from", partitions, count, 2*count)
	b.moveToBucket(t, "from")
	job(b.addr, "from", "to", checkpoint)
	b.requireNumbered(t, "to", 2*count)
}

func TestFlinkReplaysAColdTopicExactlyOnceThroughAFailure(t *testing.T) {
	const partitions, count = 3, 9000
	b := startThree(t)
	job := engine(t, launch.Jars{
		"org.apache.flink:flink-clients:2.3.0", "org.apache.flink:flink-streaming-java:2.3.0", "org.apache.flink:flink-connector-base:2.3.0",
		"org.apache.flink:flink-connector-kafka:5.0.0-2.2", launch.SimpleLogger,
	}, "FlinkCopy")
	b.fillBucket(t, "from", partitions, count)
	b.createPartitioned(t, "to", partitions)
	require.Equal(t, "recovered", strings.TrimSpace(job(b.addr, "from", "to", "3")))
	b.requireNumbered(t, "to", count)
}
