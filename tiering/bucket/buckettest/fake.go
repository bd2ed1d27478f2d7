// Package buckettest gives tests an S3 store on loopback and a bucket that fails
// on demand.
package buckettest

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// Name is the bucket that a fake store starts with.
const Name = "firn"

// Fake serves an S3 store from memory until the test ends. It takes any
// credentials, but the drivers need some: see SetCredentials.
func Fake(t testing.TB) (endpoint string) {
	server := httptest.NewServer(Handler(t))
	t.Cleanup(server.Close)
	return server.URL
}

// Handler is the store behind Fake, for tests that put something in its way.
func Handler(t testing.TB) http.Handler {
	backend := s3mem.New()
	if err := backend.CreateBucket(Name); err != nil {
		t.Fatal(err)
	}
	return gofakes3.New(backend).Server()
}

// SetCredentials makes these the only AWS settings until the test ends, so that
// nothing looks for others on the network. The test cannot be parallel.
func SetCredentials(t testing.TB, accessKey, secretKey string) {
	for _, name := range []string{
		"AWS_SESSION_TOKEN", "AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION",
		"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_CA_BUNDLE", "AWS_WEB_IDENTITY_TOKEN_FILE",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
	} {
		t.Setenv(name, "")
	}
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ACCESS_KEY_ID", accessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", secretKey)
}
