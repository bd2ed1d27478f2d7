package launch

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// startScript runs a shell script as a server that is ready once it prints "ready".
func startScript(t *testing.T, script string) (*Process, error) {
	t.Helper()
	p, err := newProcess("script", t.TempDir())
	require.NoError(t, err)
	p.mustExitZero = true
	cmd, err := Command(t.Context(), "sh", "-c", script)
	require.NoError(t, err)
	_, err = p.start(t.Context(), cmd, func(context.Context) error {
		if !strings.Contains(p.Log(), "ready") {
			return errors.New("silent so far")
		}
		return nil
	})
	t.Cleanup(p.Kill)
	return p, err
}

func TestFailedStartReportsTheOutput(t *testing.T) {
	_, err := startScript(t, "echo no such setting >&2; exit 2")
	require.ErrorContains(t, err, "exit status 2")
	require.ErrorContains(t, err, "no such setting")
}

func TestStopReportsAnUncleanExitOnce(t *testing.T) {
	p, err := startScript(t, "trap 'exit 3' TERM; echo ready; while :; do sleep 0.01; done")
	require.NoError(t, err)
	require.ErrorContains(t, p.Stop(), "exit status 3")
	require.NoError(t, p.Stop())
}

func TestChildrenInheritNoSettingsOrCredentials(t *testing.T) {
	t.Setenv("FIRN_LOG_DIRS", "inherited")
	t.Setenv("AWS_PROFILE", "inherited")
	p, err := startScript(t, `echo "[$FIRN_LOG_DIRS$AWS_PROFILE] $AWS_EC2_METADATA_DISABLED ready"; exec sleep 60`)
	require.NoError(t, err)
	require.Equal(t, "[] true ready\n", p.Log())
}

func TestMissingToolSaysHowToInstallIt(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := StartMinIO(t.Context(), t.TempDir())
	require.ErrorContains(t, err, "conda-forge minio-server")
}

func TestReservedPortsAreNotHandedOutAgain(t *testing.T) {
	var p Process
	seen := map[string]bool{}
	for range 500 {
		addr, err := p.reservePort()
		require.NoError(t, err)
		require.False(t, seen[addr], addr)
		seen[addr] = true
	}
	for _, lock := range p.portLocks {
		require.NoError(t, lock.Close())
	}
}
