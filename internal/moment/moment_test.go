package moment

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTimesReadAsTheyAreTyped(t *testing.T) {
	want := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	for _, text := range []string{
		"2026-03-01T09:00:00Z", "2026-03-01 09:00:00.000Z", "2026-03-01 10:00:00+01:00", "2026-03-01T04:00-05:00", "2026-03-01 09:00 UTC",
		"36h", "-36h", "1d12h", "1.5 days ago", " 1 day  12 hours ago", "2160min ago", "129600000ms",
	} {
		got, err := Parse(text, want.Add(36*time.Hour))
		require.NoError(t, err)
		require.Equal(t, want, got.UTC(), text)
	}
}

func TestATimeThatCouldMeanTwoThingsIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"2026-03-01": "without a time zone", "1767225600": "seconds, milliseconds or a date", "01/03/2026": "not a valid time",
		"2 months ago": "not a valid time", "1M": "not a valid time", "2026-02-30T00:00Z": "not a valid time", "99999999w": "too long ago",
	} {
		_, err := Parse(text, time.Now())
		require.ErrorContains(t, err, want, text)
	}
}
