package e2e

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"firn/broker"
	"firn/internal/config"
	"firn/localstack/launch"
	"firn/tiering/restore"
)

// shortLease spares a restore most of its wait.
const shortLease = "bucket.upload.timeout.ms=1000"

// awaitPoint returns once the newest restore point is from after the call, and of the given kind.
func awaitPoint(t *testing.T, node *launch.Firn, partial bool) {
	t.Helper()
	since := time.Now()
	until(t, "there is a new restore point", func() bool {
		points := offlineJSON[[]restore.PointInfo](t, node, "bucket", "points")
		return len(points) > 0 && points[0].Time.After(since) && partial == (points[0].Partial != "")
	})
}

// ruin is the bucket of a lone node that is gone. Its topic has 100 sealed records and 20 in two tails.
type ruin struct {
	t   *testing.T
	dir string
}

func newRuin(t *testing.T) ruin {
	r := ruin{t, t.TempDir()}
	node := start(t, r.settings()...)
	s := newStream(t, node, "t", "local.retention.bytes=0", "segment.bytes=1024")
	s.write(100 * recordBytes)
	configure := func(key, value string) {
		_, err := s.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: key, Value: &value}}, s.topic)
		require.NoError(t, err)
	}
	configure("segment.ms", "1")
	until(t, "all is uploaded", func() bool { return s.offset(s.admin.ListLocalLogStartOffsets) == s.end })
	configure("segment.ms", "86400000")
	configure("segment.bytes", "1048576")
	for range 2 {
		s.write(10 * recordBytes)
		flush(t, node)
	}
	node.Kill()
	return r
}

func (r ruin) settings() []string { return []string{"bucket.url=file://" + r.dir, shortLease} }

// clone returns a copy of the bucket, and a node with an empty folder that uses it.
func (r ruin) clone(t *testing.T) (ruin, *launch.Firn) {
	t.Parallel()
	clone := ruin{t, t.TempDir()}
	require.NoError(t, os.CopyFS(clone.dir, os.DirFS(r.dir)))
	node, err := launch.NewFirn(firnBinary, t.TempDir(), clone.settings()...)
	require.NoError(t, err)
	t.Cleanup(node.Kill)
	return clone, node
}

// last returns the greatest key that matches a pattern.
func (r ruin) last(pattern string) string {
	keys, err := fs.Glob(os.DirFS(r.dir), pattern)
	require.NoError(r.t, err)
	return slices.Max(keys)
}

// spoil replaces an object's bytes, or with nil removes it.
func (r ruin) spoil(key string, change func([]byte) []byte) {
	path := filepath.Join(r.dir, key)
	data, err := os.ReadFile(path)
	require.NoError(r.t, errors.Join(err, os.Remove(path)))
	if change != nil {
		require.NoError(r.t, os.WriteFile(path, change(data), 0o644))
	}
}

func halve(data []byte) []byte { return data[:len(data)/2] }

func flip(data []byte) []byte {
	data[len(data)-20] ^= 1
	return data
}

// requireRestored starts a node, which must have every record up to an offset and go on from there.
func requireRestored(t *testing.T, node *launch.Firn, end int64) {
	t.Helper()
	require.NoError(t, node.Restart(t.Context()))
	s := streamAt(t, node, "t", end)
	s.write(recordBytes)
	s.verify(0)
}

func TestARestoreMeetsBadInputAndDamage(t *testing.T) {
	t.Parallel()
	const points, tails, segments = "points/*/*", "tails/*/*", "segments/*/t/*/0/*/*"
	whole := newRuin(t)
	fails := func(t *testing.T, node *launch.Firn, command string, want ...string) {
		t.Helper()
		out, err := offline(t, node, strings.Fields(command)...)
		require.Error(t, err, out)
		for _, text := range want {
			require.Contains(t, out+err.Error(), text)
		}
	}

	t.Run("nothing changes until it is meant", func(t *testing.T) {
		r, node := whole.clone(t)
		before := filesIn(t, r.dir)
		fails(t, node, "serve", "firn restore")
		fails(t, node, "restore --point 9-9-9", "firn bucket points")
		fails(t, node, "restore --onto 7", "must include this node")
		fails(t, node, "cluster recover", "firn restore")
		plan := offlineJSON[restore.Plan](t, node, "restore", "--dry-run")
		require.False(t, plan.Done || plan.Time.IsZero())
		require.EqualValues(t, 120, plan.Topics[0].Offsets)
		require.Empty(t, offlineJSON[restore.Verdict](t, node, "bucket", "verify", "--deep").Orphans)
		usage := offlineJSON[restore.Usage](t, node, "bucket", "usage")
		require.Equal(t, []int64{int64(len(before)), 2, 0}, []int64{usage.Total.Objects, usage.Tails.Objects, usage.Foreign.Objects})
		require.Greater(t, usage.Topics["t"].Bytes, int64(100*recordBytes))
		require.Equal(t, before, filesIn(t, r.dir))

		offlineJSON[restore.Plan](t, node, "restore")
		fails(t, node, "restore", "restored already")
		requireRestored(t, node, 120)
		fails(t, node, "restore", "another process is using")
		require.NoError(t, node.Stop())
		fails(t, node, "restore", "will not overwrite")
		node.Set("bucket.url=file://"+t.TempDir(), "log.dirs="+t.TempDir())
		for _, command := range []string{"restore", "bucket verify", "bucket usage", "bucket points", "serve --set bucket.read.only=true"} {
			fails(t, node, command, "holds no cluster", "bucket.url")
		}
	})
	t.Run("a half-written point gives way to the one before", func(t *testing.T) {
		r, node := whole.clone(t)
		key := r.last(points)
		r.spoil(key, halve)
		fails(t, node, "bucket verify", key)
		require.Contains(t, offlineJSON[[]restore.PointInfo](t, node, "bucket", "points")[0].Damage, key)
		require.Contains(t, offlineJSON[restore.Plan](t, node, "restore").Notes[0], key)
		requireRestored(t, node, 110)
	})
	t.Run("a lost object is named with its offsets", func(t *testing.T) {
		for name, c := range map[string]struct {
			pattern, offsets string
			change           func([]byte) []byte
			verify           string
		}{
			"missing segment": {segments + ".log", "to 99 of t-0", nil, "bucket verify"},
			"short segment":   {segments + ".log", "to 99 of t-0", halve, "bucket verify"},
			"missing index":   {segments + ".index", "to 99 of t-0", nil, "bucket verify"},
			"damaged index":   {segments + ".index", "to 99 of t-0", flip, "bucket verify --deep"},
			"missing tail":    {tails, "offsets 110 to 119 of t-0", nil, "bucket verify"},
			"short tail":      {tails, "offsets 110 to 119 of t-0", halve, "bucket verify"},
			"damaged tail":    {tails, "offsets 110 to 119 of t-0", flip, "bucket verify --deep"},
		} {
			t.Run(name, func(t *testing.T) {
				r, node := whole.clone(t)
				key := r.last(c.pattern)
				r.spoil(key, c.change)
				before := filesIn(t, r.dir)
				fails(t, node, c.verify, key, c.offsets)
				fails(t, node, "restore", key, c.offsets, "--accept-loss")
				require.Equal(t, before, filesIn(t, r.dir), "the old cluster is not fenced")

				require.NotEmpty(t, offlineJSON[restore.Plan](t, node, "restore", "--accept-loss").Losses)
				require.NoError(t, node.Restart(t.Context()))
				s := streamAt(t, node, "t", 120)
				s.write(recordBytes)
				s.verify(120)
			})
		}
	})
	t.Run("a flipped bit in history is found and never served", func(t *testing.T) {
		r, node := whole.clone(t)
		key := r.last(segments + ".log")
		r.spoil(key, flip)
		require.NoError(t, os.WriteFile(filepath.Join(r.dir, key+".bak"), nil, 0o644))
		require.Equal(t, []string{key + ".bak"}, offlineJSON[restore.Verdict](t, node, "bucket", "verify").Orphans)
		fails(t, node, "bucket verify --deep", key, "to 99 of t-0", "100%", "1 fault")
		offlineJSON[restore.Plan](t, node, "restore")
		require.NoError(t, node.Restart(t.Context()))
		s := streamAt(t, node, "t", 0)
		until(t, "the fetch fails", func() bool { return s.fetchError(99) != nil })
		require.Contains(t, node.Log(), key)
	})
	t.Run("a newer format is refused", func(t *testing.T) {
		for _, pattern := range []string{points, "metadata/*/*.snapshot.*", "cluster/*"} {
			t.Run(pattern, func(t *testing.T) {
				r, node := whole.clone(t)
				key := r.last(pattern)
				r.spoil(key, func(data []byte) []byte { return withNextVersion(t, data, strings.HasSuffix(key, ".gz")) })
				for _, command := range []string{"restore --accept-loss", "bucket verify", "serve --set bucket.read.only=true"} {
					fails(t, node, command, key, "version 2")
				}
			})
		}
	})
	t.Run("what an earlier point loses during the fence is named", func(t *testing.T) {
		r, node := whole.clone(t)
		key, earlier := r.last(segments+".log"), offlineJSON[[]restore.PointInfo](t, node, "bucket", "points")[1].Name
		cfg, err := config.Load(config.Sources{Set: node.Settings()})
		require.NoError(t, err)
		_, err = broker.Offline(t.Context(), restore.Options{Config: cfg, Point: earlier, Report: func(step string) {
			if strings.HasPrefix(step, "Fenced") {
				r.spoil(key, nil)
			}
		}}, restore.Restore)
		require.ErrorContains(t, err, key+" is missing")
	})
	t.Run("an interrupted restore can be run again", func(t *testing.T) {
		_, node := whole.clone(t)
		for _, step := range []string{"Checking", "Fenced", "Writing"} {
			cmd, err := node.Command(deadline(t), "restore")
			require.NoError(t, err)
			stderr, err := cmd.StderrPipe()
			require.NoError(t, errors.Join(err, cmd.Start()))
			lines := bufio.NewScanner(stderr)
			for lines.Scan() && !strings.HasPrefix(lines.Text(), step) {
			}
			require.Contains(t, lines.Text(), step)
			_, _ = cmd.Process.Kill(), cmd.Wait() // it may have finished just now
		}
		if _, err := offline(t, node, "restore"); err != nil {
			require.ErrorContains(t, err, "restored already")
		}
		requireRestored(t, node, 120)
	})
}

func withNextVersion(t *testing.T, data []byte, zipped bool) []byte {
	if !zipped {
		return bytes.Replace(data, []byte(`"version":1`), []byte(`"version":2`), 1)
	}
	in, err := gzip.NewReader(bytes.NewReader(data))
	require.NoError(t, err)
	data, err = io.ReadAll(in)
	require.NoError(t, err)
	var next bytes.Buffer
	out := gzip.NewWriter(&next)
	_, err = out.Write(withNextVersion(t, data, false))
	require.NoError(t, errors.Join(err, out.Close()))
	return next.Bytes()
}
