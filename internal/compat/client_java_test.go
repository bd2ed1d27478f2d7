//go:build realparts

package compat

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// javaConsole is kafka-console-producer and kafka-console-consumer.
type javaConsole struct{ addr string }

func (javaConsole) String() string { return "java" }

func (j javaConsole) write(t *testing.T, topic, codec string, records []record) {
	t.Helper()
	var input strings.Builder
	for _, r := range records {
		fmt.Fprintf(&input, "%s\t%s\t%s\n", r.Headers, r.Key, r.Value)
	}
	runTool(t, input.String(), "ConsoleProducer", "--bootstrap-server", j.addr, "--topic", topic, "--compression-codec", codec,
		"--reader-property", "parse.key=true",
		"--reader-property", "parse.headers=true",
		"--reader-property", "null.marker="+null)
}

func (j javaConsole) read(t *testing.T, topic string, offset int64, n int) []record {
	t.Helper()
	out := runTool(t, "", "consumer.ConsoleConsumer", "--bootstrap-server", j.addr, "--topic", topic,
		"--partition", "0", "--offset", fmt.Sprint(offset), "--max-messages", fmt.Sprint(n),
		"--formatter-property", "print.offset=true",
		"--formatter-property", "print.headers=true",
		"--formatter-property", "print.key=true",
		"--formatter-property", "null.literal="+null)
	var records []record
	for line := range strings.Lines(out) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), "\t", 4)
		require.Len(t, fields, 4)
		require.Equal(t, fmt.Sprint("Offset:", offset+int64(len(records))), fields[0])
		records = append(records, record{Headers: fields[1], Key: fields[2], Value: fields[3]})
	}
	return records
}
