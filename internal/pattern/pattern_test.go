package pattern_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/internal/pattern"
)

func TestOnlyWholeNamesMatch(t *testing.T) {
	matches, err := pattern.Compile(`a|ab|[\w.-]{1,249}-logs`)
	require.NoError(t, err)
	for name, want := range map[string]bool{"a": true, "ab": true, "abc": false, "web-logs": true, "web-logs-2": false} {
		require.Equal(t, want, matches(name), name)
	}
}

func TestCostlyExpressionsAreRefused(t *testing.T) {
	for expression, want := range map[string]string{strings.Repeat("x{1000}", 100): "steps", strings.Repeat("x", 9000): "bytes", "(": "missing closing"} {
		_, err := pattern.Compile(expression)
		require.ErrorContains(t, err, want)
	}
}
