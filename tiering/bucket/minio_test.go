//go:build realparts

package bucket_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/localstack/launch"
	"firn/tiering/bucket"
	"firn/tiering/bucket/buckettest"
)

func TestS3DriversOnRealMinIO(t *testing.T) {
	server, err := launch.StartMinIO(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Stop()) })

	eachDriver(t, func(t *testing.T, driver string) {
		buckettest.SetCredentials(t, server.AccessKey, server.SecretKey)
		o := bucket.Options{URL: "s3://firn-" + driver, Endpoint: server.Endpoint, Driver: driver}
		requireRefused(t, open(t, o), "create the bucket")
		for range 2 {
			require.NoError(t, bucket.Create(t.Context(), o))
		}

		t.Run("APayloadDamagedOnTheWayIsRefused", func(t *testing.T) {
			damaged := o
			damaged.Endpoint = damagingProxy(t, server.Endpoint)
			b := open(t, damaged)
			for _, size := range []int{100, large} {
				require.ErrorContains(t, b.Put(t.Context(), "k", bucket.Bytes(random(size))), "ChecksumMismatch")
			}
			require.Empty(t, keys(t, b, ""))
			require.Empty(t, collect(t, b.Unfinished(t.Context())))
		})

		accept(t, o)

		buckettest.SetCredentials(t, server.AccessKey, "mistyped")
		requireRefused(t, open(t, o), "AWS credentials")
	})
}

// damagingProxy flips a bit in each small object and in each second part.
func damagingProxy(t *testing.T, endpoint string) string {
	target, err := url.Parse(endpoint)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(target) // keeps the Host header, which is signed
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && r.URL.Query().Get("partNumber") != "1" {
			body, _ := io.ReadAll(r.Body)
			body[len(body)/2] ^= 1
			r.Body = io.NopCloser(bytes.NewReader(body))
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}
