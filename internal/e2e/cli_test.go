package e2e

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheCommandsManageWriteAndReadATopic(t *testing.T) {
	firn := start(t)
	must := func(stdin string, args ...string) string {
		t.Helper()
		out, err := run(t, stdin, append(args, "--brokers", firn.Addr)...)
		require.NoError(t, err, out)
		return out
	}
	const text = "première ligne\n\n  indented\t\n最後\n"
	must("", "topic", "create", "notes", "--config", "segment.ms=1", "--config", "local.retention.bytes=0")
	must(text, "produce", "notes")
	require.Contains(t, must("", "topic", "list"), "notes")
	until(t, "the records are only in the bucket", func() bool {
		return regexp.MustCompile(`(?m)^0 .* 0-3 +- +0 B$`).MatchString(must("", "topic", "describe", "notes"))
	})
	require.Equal(t, text, must("", "consume", "notes", "--exit"))

	must("", "topic", "delete", "notes")
	out, err := run(t, "", "topic", "describe", "notes", "--brokers", firn.Addr)
	require.Error(t, err)
	require.Contains(t, out, "notes")
}
