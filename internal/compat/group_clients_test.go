//go:build realparts

package compat

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKcatAndKafkaPythonResumeWhereTheirGroupLeftOff(t *testing.T) {
	t.Parallel()
	const topic, count, first = "resumed", 1000, 400
	b := startThree(t)
	b.fillBucket(t, topic, 1, count)
	var want []string
	for n := range count {
		want = append(want, numbered(n))
	}

	readers := map[string]func(t *testing.T, group string, n int) []string{
		"kcat": func(t *testing.T, group string, n int) []string {
			return strings.Fields(run(t, "", "kcat", "-b", b.addr, "-G", group, "-q", "-c", fmt.Sprint(n), "-X", "auto.offset.reset=earliest", topic))
		},
		"kafka-python": func(t *testing.T, group string, n int) (values []string) {
			kafkaPython{b.addr}.call(t, "read_in_group", topic, map[string]any{"group": group, "count": n}, &values)
			return values
		},
	}
	for group, read := range readers {
		t.Run(group, func(t *testing.T) {
			require.Equal(t, want[:first], read(t, group, first))
			b.requireCommitted(t, group, topic, first)
			require.Equal(t, want[first:], read(t, group, count-first))
			b.requireCommitted(t, group, topic, count)
		})
	}
}
