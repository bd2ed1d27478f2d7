package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/localstack/launch"
)

// awaitRelease waits until only the active segment is on local disk.
func (s *stream) awaitRelease() {
	s.t.Helper()
	until(s.t, "the sealed segments have left the disk", func() bool {
		segments, err := filepath.Glob(filepath.Join(s.firn.DataDir, s.topic+"-0", "*.log"))
		require.NoError(s.t, err)
		return len(segments) == 1
	})
	require.Positive(s.t, s.offset(s.admin.ListLocalLogStartOffsets))
}

// replayAfterACrash is the main job: records go in, leave the disk, outlive the process and come back.
func replayAfterACrash(t *testing.T, firn *launch.Firn, bytes int64) {
	s := newStream(t, firn, "history", "local.retention.bytes=0")
	s.write(bytes)
	s.awaitRelease()
	t.Logf("offsets below %d of %d are only in the bucket; peak RSS %d MiB", s.offset(s.admin.ListLocalLogStartOffsets), s.end, firn.PeakRSS()>>20)
	crash(t, firn)
	s.verify(0)
	t.Logf("ready %v after kill -9; peak RSS of the replay %d MiB", firn.ReadyIn, firn.PeakRSS()>>20)
}

func TestReplayFromAFolder(t *testing.T) {
	replayAfterACrash(t, start(t, "log.segment.bytes=4MiB"), 30<<20)
}

func TestCrashesUnderLoadLoseAndRepeatNothing(t *testing.T) {
	firn := start(t, "log.segment.bytes=1MiB")
	s := newStream(t, firn, "t", "local.retention.bytes=0")
	kill := func() { crash(t, firn) }
	s.write(80<<20, kill, kill, kill, kill, kill)
	s.awaitRelease()
	s.verify(0)
}
