package config

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestBucketSettingsThatCannotWorkTogetherAreRefused(t *testing.T) {
	for set, want := range map[string]string{
		uploadRateSetting + "=10737418":                                            "set at least 10737419",
		uploadRateSetting + "=1048576 log.segment.bytes=x":                         "invalid value",
		downloadRateSetting + "=4194303":                                           "4194304",
		"bucket.url=s3://b bucket.endpoint=http://minio:9000 bucket.ca.file=a.pem": "use https://",
	} {
		_, err := Load(Sources{Set: strings.Fields(set)})
		require.ErrorContains(t, err, want, set)
		require.Equal(t, 1, strings.Count(err.Error(), "\n"), err)
	}
	require.EqualValues(t, 10737419, load(t, uploadRateSetting+"=10737419").Bucket.UploadRate)
	require.EqualValues(t, 1<<20, load(t, uploadRateSetting+"=1048576", "log.segment.bytes=104857600").Bucket.UploadRate)
	require.EqualValues(t, 4<<20, load(t, downloadRateSetting+"=4194304").Bucket.DownloadRate)
}

func TestALagOrAReplayNodeThatCannotWorkIsRefusedOnce(t *testing.T) {
	const replay = "bucket.read.only=true bucket.url=s3://b "
	for set, want := range map[string]string{
		"bucket.max.lag.ms=0":                "100",
		"bucket.max.lag.ms=99":               "100",
		"bucket.max.lag.ms=-2":               "-1",
		"bucket.read.only=perhaps":           "true",
		"bucket.read.only=true":              "needs the bucket.url",
		"bucket.read.only=true bucket.url=b": "s3://name/prefix",
		replay + "bucket.max.lag.ms=-1":      "cannot be -1",
		replay + "bucket.max.lag.ms=soon":    "invalid value",
		strings.Join(nodeOfThree("bucket.read.only=true", "cluster.secret=a-secret-of-some-length"), " "): "joins no cluster",
	} {
		_, err := Load(Sources{Set: strings.Fields(set)})
		require.ErrorContains(t, err, want, set)
		require.Equal(t, 1, strings.Count(err.Error(), "\n"), err)
	}
	require.False(t, load(t, strings.Fields(replay+"auto.create.topics.enable=true")...).AutoCreateTopics)
}

func TestPointsComeOftenEnoughForTheLagAndForDeletion(t *testing.T) {
	for set, want := range map[string]time.Duration{
		"":                      20 * time.Second,
		"bucket.max.lag.ms=300": 100 * time.Millisecond,
		"bucket.max.lag.ms=-1":  0,
		"bucket.upload.timeout.ms=2000 bucket.delete.delay.ms=3000": 1500 * time.Millisecond,
	} {
		require.Equal(t, want, load(t, strings.Fields(set)...).Bucket.PointInterval(), set)
	}
}
