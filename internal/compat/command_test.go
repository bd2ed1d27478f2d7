//go:build realparts

package compat

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"firn/localstack/launch"
)

// run feeds input to a program, requires it to succeed and returns its output.
func run(t *testing.T, input, name string, args ...string) string {
	t.Helper()
	return runWith(t, nil, input, name, args...)
}

// runWith is run with more variables in the environment.
func runWith(t *testing.T, env []string, input, name string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd, err := launch.Command(ctx, name, args...)
	require.NoError(t, err)
	cmd.Env = append(cmd.Env, env...)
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
	cmd, err := kafkaJars().Program(t.Context(), "", "org.apache.kafka.tools."+class, args...)
	require.NoError(t, err)
	return run(t, input, cmd.Path, cmd.Args[1:]...)
}

// python is run for a script that needs packages from PyPI.
func python(t *testing.T, packages []string, input string, args ...string) string {
	t.Helper()
	dir, err := launch.Install(t.Context(), "pip", packages, func(dir string) []string {
		return append([]string{"python3", "-m", "pip", "install", "--quiet", "--target", dir}, packages...)
	})
	require.NoError(t, err)
	return runWith(t, []string{"PYTHONPATH=" + dir, "PYTHONDONTWRITEBYTECODE=1"}, input, "python3", args...)
}

// node is run for a script that needs packages from npm.
func node(t *testing.T, packages []string, args ...string) string {
	t.Helper()
	dir, err := launch.Install(t.Context(), "npm", packages, func(dir string) []string {
		return append([]string{"npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", dir}, packages...)
	})
	require.NoError(t, err)
	return runWith(t, []string{"NODE_PATH=" + filepath.Join(dir, "node_modules")}, "", "node", args...)
}

// daemon starts a class of Connect that runs until the test ends, or until the result is called.
func daemon(t *testing.T, class string, args ...string) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	cmd, err := connectJars().Program(ctx, "", class, args...)
	require.NoError(t, err)
	var output strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, patience
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	require.NoError(t, cmd.Start())
	stop = sync.OnceFunc(func() {
		cancel()
		_ = cmd.Wait() // a JVM reports the signal as a failure
	})
	t.Cleanup(func() {
		if stop(); t.Failed() {
			t.Log(class, "printed:\n", output.String()[max(0, output.Len()-8000):])
		}
	})
	return stop
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// eventually is for a check that takes a while to hold.
func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, 2*patience, 100*time.Millisecond)
}
