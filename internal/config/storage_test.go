package config

import (
	"strings"
	"testing"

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
