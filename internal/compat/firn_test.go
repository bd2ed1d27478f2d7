//go:build realparts

package compat

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"firn/localstack/launch"
	"firn/tiering/bucket"
)

const (
	bucketURL = "s3://" + launch.Bucket + "/compat"
	// smallSegments makes the sample text span several segments.
	smallSegments = "segment.bytes=65536"
)

func startMinIO(t *testing.T) *launch.MinIO {
	minio, err := launch.StartMinIO(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(minio.Kill)
	return minio
}

// startBroker runs a Firn and a MinIO for this test alone. Each setting is "key=value".
func startBroker(t *testing.T, settings ...string) *broker {
	t.Helper()
	binary, err := firnBinary()
	require.NoError(t, err)
	minio := startMinIO(t)
	settings = append([]string{"bucket.url=" + bucketURL, "bucket.endpoint=" + minio.Endpoint}, settings...)
	firn, err := launch.StartFirn(t.Context(), binary, t.TempDir(), settings...)
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("Firn's log:\n" + firn.Log())
		}
		require.NoError(t, firn.Stop())
	})
	b := newBroker(t, firn.Addr, minio.Endpoint)
	b.crash = func() {
		firn.Kill()
		require.NoError(t, firn.Restart(t.Context()))
	}
	return b
}

// moveToBucket returns once all records so far have left local disk. Later
// ones stay there, so that a reader has to cross from one tier to the other.
func (b *broker) moveToBucket(t *testing.T, topics ...string) {
	t.Helper()
	if b.bucketEndpoint == "" {
		return // Kafka
	}
	ends, err := b.admin.ListEndOffsets(t.Context(), topics...)
	require.NoError(t, err)
	require.NoError(t, ends.Error())

	b.alter(t, topics, kadm.SetConfig, "local.retention.bytes=0", "segment.ms=500")
	for _, topic := range topics {
		b.awaitOffsets(t, b.admin.ListLocalLogStartOffsets, topic, func(p int32) int64 { return ends[topic][p].Offset })
	}
	b.alter(t, topics, kadm.DeleteConfig, "local.retention.bytes", "segment.ms")
}

// downloadSegments saves every segment object under its own name, and returns
// the files in offset order.
func (b *broker) downloadSegments(t *testing.T) []string {
	t.Helper()
	t.Setenv("AWS_SESSION_TOKEN", "")
	for name, value := range launch.BucketEnv() {
		t.Setenv(name, value)
	}
	store, err := bucket.Open(t.Context(), bucket.Options{URL: bucketURL, Endpoint: b.bucketEndpoint})
	require.NoError(t, err)
	defer bucket.Close(store)

	segmentKey := regexp.MustCompile(`(^|/)segments/(.+/)?\d{20}\.log$`)
	dir := t.TempDir()
	var files []string
	for object, err := range store.List(t.Context(), "") {
		require.NoError(t, err)
		if !segmentKey.MatchString(object.Key) {
			continue
		}
		content, err := bucket.ReadAll(t.Context(), store, object.Key, 0, object.Size)
		require.NoError(t, err)
		file := filepath.Join(dir, path.Base(object.Key))
		require.NoError(t, os.WriteFile(file, content, 0o644))
		files = append(files, file)
	}
	slices.Sort(files)
	return files
}
