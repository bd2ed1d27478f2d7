package cut

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/tiering/keys"
)

func TestOnlyACompleteRoundEndsAnExposureAndOnlyUpToItsCut(t *testing.T) {
	var e Exposure
	since := func() time.Time {
		since, _ := e.State()
		return since
	}
	before, after := time.Unix(1, 0), time.Unix(2, 0)
	first, second, third := keys.Round{Number: 1}, keys.Round{Number: 2}, keys.Round{Number: 3}
	e.Committed(before)
	e.cut(first) // which fails
	e.cut(second)
	e.Committed(after)
	e.complete(first)
	require.Equal(t, before, since())
	e.complete(second)
	require.Equal(t, after, since())
	e.cut(third)
	e.complete(third)
	require.Zero(t, since())
}
