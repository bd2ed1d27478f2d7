package ingest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAStateWithHolesIsRefused(t *testing.T) {
	for _, saved := range []string{`{"producers":null}`, `{"producers":{"1":null}}`} {
		require.ErrorContains(t, new(state).Load([]byte(saved)), "null in place of a producer")
	}
}
