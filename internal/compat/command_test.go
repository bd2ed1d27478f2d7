//go:build realparts

package compat

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/localstack/launch"
)

// run feeds input to a program, requires it to succeed and returns its output.
func run(t *testing.T, input, name string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd, err := launch.Command(ctx, name, args...)
	require.NoError(t, err)
	var stdout, stderr strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	err = cmd.Run()
	// Some tools report a failure here and still exit with 0.
	if stderr.Len() > 0 {
		// The end is what matters, after a client's many warnings about retries.
		t.Log(stderr.String()[max(0, stderr.Len()-4000):])
	}
	require.NoError(t, err, "%s\n%.2000s", cmd, stdout.String())
	return stdout.String()
}

// runTool is run for a class below org.apache.kafka.tools.
func runTool(t *testing.T, input, class string, args ...string) string {
	t.Helper()
	// No deadline of its own here: the first call may have to fetch Kafka.
	cmd, err := launch.KafkaTool(t.Context(), "org.apache.kafka.tools."+class, args...)
	require.NoError(t, err)
	return run(t, input, cmd.Path, cmd.Args[1:]...)
}
