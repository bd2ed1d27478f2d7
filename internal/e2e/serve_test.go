package e2e

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// refusal runs a broker that must not start, and returns what it said.
func refusal(t *testing.T, settings ...string) string {
	t.Helper()
	args := []string{"serve", "--set", "listeners=PLAINTEXT://127.0.0.1:0", "--set", "http.listener="}
	for _, setting := range settings {
		args = append(args, "--set", setting)
	}
	out, err := run(t, "", args...)
	require.ErrorContains(t, err, "exit status", out)
	return out
}

func TestHealthChecksAndACleanStop(t *testing.T) {
	firn := start(t, "num.io.threads=8")
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/debug/pprof/": 404} {
		resp, err := http.Get("http://" + firn.HTTPAddr + path)
		require.NoError(t, err)
		resp.Body.Close()
		require.Equal(t, want, resp.StatusCode, path)
	}
	require.NoError(t, firn.Stop())
	for _, want := range []string{"num.io.threads", "neither capacity nor protection", "msg=stopped"} {
		require.Contains(t, firn.Log(), want)
	}
}

func TestBadSettingsStopTheStart(t *testing.T) {
	require.Contains(t, refusal(t, "log.segmnt.bytes=5"), "log.segment.bytes")
	require.Contains(t, refusal(t, "zookeeper.connect=127.0.0.1:2181"), "zookeeper.connect")

	kafkas := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(kafkas, "meta.properties"), []byte("version=1\n"), 0o644))
	require.Contains(t, refusal(t, "log.dirs="+kafkas), "Apache Kafka")
}

func TestWhatARunningBrokerHoldsIsRefusedToASecond(t *testing.T) {
	firn := start(t)
	s := newStream(t, firn, "t")
	require.Contains(t, refusal(t, "log.dirs="+firn.DataDir), "another process is using")
	require.Contains(t, refusal(t, "listeners=PLAINTEXT://"+firn.Addr), "set listeners")
	require.Contains(t, refusal(t, "http.listener="+firn.HTTPAddr), "set http.listener")
	s.write(10_000)
	s.verify(0)
}

func TestAnotherClustersBucketIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, start(t, "bucket.url=file://"+dir).Stop())
	before := filesIn(t, dir)
	require.Contains(t, refusal(t, "bucket.url=file://"+dir), "firn restore")
	require.Equal(t, before, filesIn(t, dir))
}

// filesIn returns the size of each file below dir.
func filesIn(t *testing.T, dir string) map[string]int64 {
	files := map[string]int64{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			files[path] = info.Size()
		}
		return err
	}))
	return files
}
