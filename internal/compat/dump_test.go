//go:build realparts

package compat

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDumpLogSegmentsReadsEveryRecordFromTheBucket(t *testing.T) {
	const topic = "archived"
	b := startBroker(t)
	b.createTopic(t, topic)
	var written []record
	for _, codec := range codecs() {
		records := sampleText(t, "codec:"+codec)
		franz{addr: b.addr}.write(t, topic, codec, records)
		written = append(written, records...)
	}
	b.moveToBucket(t, topic)
	files := b.downloadSegments(t)
	require.Greater(t, len(files), 1, "segment objects")

	dump := runTool(t, "", "DumpLogSegments", "--print-data-log", "--files", strings.Join(files, ","))
	var shown []string
	for line := range strings.Lines(dump) {
		switch line = strings.TrimSuffix(line, "\n"); {
		case strings.HasPrefix(line, "baseOffset: "):
			require.Contains(t, line, "isvalid: true")
		case strings.HasPrefix(line, "| "):
			shown = append(shown, line)
		default:
			// Anything else is a complaint, such as about bytes after the last batch.
			require.Regexp(t, `^(Dumping |Log starting offset: )`, line)
		}
	}
	require.Equal(t, len(written), len(shown), "number of records")
	for offset, r := range written {
		ending := "headerKeys: [codec]"
		if r.Key != null {
			ending += " key: " + r.Key
		}
		if r.Value != null {
			ending += " payload: " + r.Value
		}
		line := shown[offset]
		require.Contains(t, line, fmt.Sprintf("| offset: %d CreateTime: %d ", offset, r.Millis))
		require.True(t, strings.HasSuffix(line, ending), "%q should end in %q", line, ending)
	}
}
