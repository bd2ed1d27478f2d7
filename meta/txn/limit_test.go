package txn_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestOnlyNewIDsAreRefusedPastTheLimit(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		fill := func(prefix string, room int) {
			for i := range room {
				_, err := r.Init(t.Context(), new(fmt.Sprint(prefix, i)), nobody, timeoutMs)
				require.NoError(t, err)
			}
			_, err := r.Init(t.Context(), new("one too many"), nobody, timeoutMs)
			require.ErrorIs(t, err, kerr.PolicyViolation)
		}
		r.init(nobody)
		fill("first", maxIDs-1)
		r.log.Elect(math.MaxInt64)
		fill("none", 0)
		_, err := r.End(t.Context(), id, r.begin(), true, false)
		require.NoError(t, err)
		_, err = r.Init(t.Context(), nil, nobody, timeoutMs)
		require.NoError(t, err, "an idempotent producer needs no id")

		time.Sleep(idExpiry + 2*time.Minute)
		fill("second", maxIDs)
	})
}
