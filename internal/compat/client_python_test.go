//go:build realparts

package compat

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

const oldKafkaPython = "kafka-python==2.0.2"

// kafkaPython is kafka-python 2.0.2, driven through testdata/old_kafka_python.py.
type kafkaPython struct{ addr string }

func (kafkaPython) String() string { return "kafka-python" }

func (p kafkaPython) write(t *testing.T, topic, codec string, records []record) {
	t.Helper()
	p.call(t, "write", topic, map[string]any{"codec": codec, "records": records}, new(any))
}

func (p kafkaPython) read(t *testing.T, topic string, offset int64, n int) (records []record) {
	t.Helper()
	p.call(t, "read", topic, map[string]any{"offset": offset, "count": n}, &records)
	return records
}

func (p kafkaPython) offsetsAt(t *testing.T, topic string, millis ...int64) (offsets []int64) {
	t.Helper()
	p.call(t, "offsets_at", topic, map[string]any{"millis": millis}, &offsets)
	return offsets
}

func (p kafkaPython) call(t *testing.T, function, topic string, arguments map[string]any, result any) {
	t.Helper()
	input, err := json.Marshal(arguments)
	require.NoError(t, err)
	out := python(t, []string{oldKafkaPython}, string(input), "testdata/old_kafka_python.py", function, p.addr, topic)
	require.NoError(t, json.Unmarshal([]byte(out), result))
}
