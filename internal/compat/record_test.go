//go:build realparts

package compat

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// null stands for a null key, value or header value, as distinct from an empty one.
const null = "<null>"

// record is a Kafka record in a form that every client can take and show.
type record struct {
	Key     string `json:"key"`
	Value   string `json:"value"`
	Headers string `json:"headers"` // name:value,name:value
	// Millis is the timestamp. The console clients neither set nor report it.
	Millis int64 `json:"millis"`
}

// client is a Kafka client under test. It works on partition 0.
type client interface {
	fmt.Stringer
	write(t *testing.T, topic, codec string, records []record)
	// read returns n records from offset on, having checked that their offsets count up from it.
	read(t *testing.T, topic string, offset int64, n int) []record
}

// sampleText is a record for each line of a text that fills a few small
// segments. Blank lines have null values, and some others have null keys.
func sampleText(t *testing.T, headers string) []record {
	t.Helper()
	license, err := os.ReadFile("../../LICENSE")
	require.NoError(t, err)
	text := string(license) + "Firn: Schnee vom Vorjahr, körnig und überfroren\nфирн, 万年雪, ثلج حبيبي 🏔\n"

	var records []record
	start := time.Now().Add(-time.Hour).UnixMilli()
	for line := range strings.Lines(strings.Repeat(text, 8)) {
		i := len(records)
		r := record{Key: fmt.Sprint("línea-", i), Value: strings.TrimSuffix(line, "\n"), Headers: headers, Millis: start + 10*int64(i)}
		if r.Value == "" {
			r.Value = null
		} else if i%7 == 0 {
			r.Key = null
		}
		records = append(records, r)
	}
	return records
}

// requireRecords names the first difference; a diff of thousands would bury it.
func requireRecords(t *testing.T, want, got []record) {
	t.Helper()
	for i := range min(len(want), len(got)) {
		require.Equal(t, want[i], got[i], "record %d", i)
	}
	require.Equal(t, len(want), len(got), "number of records")
}

func withoutTimes(records []record) []record {
	var out []record
	for _, r := range records {
		r.Millis = 0
		out = append(out, r)
	}
	return out
}

func toBytes(text string) []byte {
	if text == null {
		return nil
	}
	return []byte(text)
}

func toText(b []byte) string {
	if b == nil {
		return null
	}
	return string(b)
}
