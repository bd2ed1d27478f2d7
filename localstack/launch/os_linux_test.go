package launch

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestUsageIsKnownBeforeAndAfterKill(t *testing.T) {
	p, err := startScript(t, "echo ready; while :; do :; done")
	require.NoError(t, err)
	require.Positive(t, p.CPU())
	p.Kill()
	require.Positive(t, p.CPU())
	require.Positive(t, p.PeakRSS())
	require.NoError(t, p.Stop())
}
