//go:build realparts

package e2e

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"firn/localstack/launch"
	"firn/tiering/bucket"
)

var fullSize = flag.Bool("full", false, "replay 5 GiB in default segments, which needs 15 GiB of disk")

// policy is one of the Terraform module's, for any prefix of the tests' bucket.
func policy(t *testing.T, name string) string {
	return strings.NewReplacer("${bucket}", "arn:aws:s3:::"+launch.Bucket, "${prefix}", "*").Replace(readFile(t, "../../terraform/files/"+name+".json"))
}

// startMinIO lets brokers do only what they may on AWS, so each test with it also shows that this is enough.
func startMinIO(t *testing.T) *launch.MinIO {
	minio, err := launch.StartMinIOWithPolicy(t.Context(), t.TempDir(), policy(t, "broker-policy"))
	require.NoError(t, err)
	t.Cleanup(minio.Kill)
	return minio
}

func inBucket(endpoint, prefix string, more ...string) []string {
	return append(more, "bucket.url=s3://"+launch.Bucket+"/"+prefix, "bucket.endpoint="+endpoint)
}

func TestReplayFromMinIO(t *testing.T) {
	for _, driver := range []string{"minio", "aws"} {
		t.Run(driver, func(t *testing.T) {
			settings, bytes := inBucket(startMinIO(t).Endpoint, driver, "bucket.driver="+driver), int64(5<<30)
			if !*fullSize {
				settings, bytes = append(settings, "log.segment.bytes=40MiB"), 150<<20
			}
			replayAfterACrash(t, start(t, settings...), bytes)
		})
	}
}

func TestTheBrokerRidesOutABucketOutage(t *testing.T) {
	proxy, err := launch.StartProxy(startMinIO(t).Endpoint, launch.Link{})
	require.NoError(t, err)
	t.Cleanup(func() { proxy.Close() })
	firn := start(t, inBucket(proxy.Endpoint, "outage", "log.segment.bytes=1MiB")...)
	s := newStream(t, firn, "t", "local.retention.bytes=0")
	s.write(5 << 20)
	s.awaitRelease()
	local := s.offset(s.admin.ListLocalLogStartOffsets)

	proxy.Refuse()
	s.write(5<<20, func() { crash(t, firn) })
	s.verify(local)
	until(t, "a cold read fails", func() bool {
		err := s.fetchError(0)
		require.True(t, err == nil || kerr.IsRetriable(err), err)
		return err != nil
	})
	require.Equal(t, local, s.offset(s.admin.ListLocalLogStartOffsets))

	proxy.Unthrottle()
	s.awaitRelease()
	s.verify(0)
}

func TestADeletedTopicLeavesTheBucket(t *testing.T) {
	minio := startMinIO(t)
	firn := start(t, inBucket(minio.Endpoint, "sweep", "log.segment.bytes=1MiB", "bucket.upload.timeout.ms=2000", "bucket.delete.delay.ms=2001")...)
	kept, doomed := newStream(t, firn, "kept", "local.retention.bytes=0"), newStream(t, firn, "doomed", "local.retention.bytes=0")
	for _, s := range []*stream{kept, doomed} {
		s.write(3 << 20)
		s.awaitRelease()
	}
	for name, value := range launch.BucketEnv() {
		t.Setenv(name, value)
	}
	store, err := bucket.Open(t.Context(), bucket.Options{URL: "s3://" + launch.Bucket + "/sweep", Endpoint: minio.Endpoint})
	require.NoError(t, err)
	hasObjects := func() bool {
		var keys []string
		for object, err := range store.List(t.Context(), "segments/") {
			require.NoError(t, err)
			keys = append(keys, object.Key)
		}
		return slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(key, "/doomed/") })
	}
	require.True(t, hasObjects())
	_, err = doomed.admin.DeleteTopic(deadline(t), doomed.topic)
	require.NoError(t, err)
	until(t, "the topic's objects are gone", func() bool { return !hasObjects() })
	kept.verify(0)
}

func TestTheDoctorNamesEachPermissionThatIsMissing(t *testing.T) {
	t.Parallel()
	minio := startMinIO(t)
	reader, err := minio.AddUser(t.Context(), "reader", policy(t, "replay-policy"))
	require.NoError(t, err)
	for _, driver := range []string{"minio", "aws"} {
		firn, err := launch.NewFirn(firnBinary, t.TempDir(), inBucket(minio.Endpoint, "examined", "bucket.driver="+driver)...)
		require.NoError(t, err)
		out, err := offline(t, firn, "doctor")
		require.NoError(t, err, out)
		require.Equal(t, 8, strings.Count(out, "ok       bucket ")-1, out)

		firn.Env = reader
		out, err = offline(t, firn, "doctor")
		require.Error(t, err)
		require.Contains(t, out, "ok       bucket list ")
		for _, action := range []string{"PutObject", "ListBucketMultipartUploads", "AbortMultipartUpload", "DeleteObject"} {
			require.Regexp(t, `(?m)^failed .* needs s3:`+action+`: `, out)
		}
	}
}
