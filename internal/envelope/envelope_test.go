package envelope_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/internal/envelope"
)

func TestOnlyAnIntactEnvelopeOfAKnownVersionOpens(t *testing.T) {
	format := envelope.Format{Magic: "FIRNTEST", Version: 1}
	data := format.Wrap([]byte("payload"))
	payload, err := format.Unwrap(data)
	require.NoError(t, err)
	require.Equal(t, "payload", string(payload))

	for i := range data {
		flipped := slices.Clone(data)
		flipped[i] ^= 1
		_, err = format.Unwrap(flipped)
		require.ErrorIs(t, err, envelope.ErrDamaged)
		_, err = format.Unwrap(data[:i])
		require.ErrorIs(t, err, envelope.ErrDamaged)
	}
	_, err = format.Unwrap(envelope.Format{Magic: "FIRNTEST", Version: 2}.Wrap(nil))
	require.ErrorIs(t, err, envelope.ErrTooNew)
}
