//go:build realparts

package bucket_test

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/require"

	"firn/internal/certs"
	"firn/internal/certs/certtest"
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

		t.Run("EncryptionThatItLacksIsRefused", func(t *testing.T) {
			encrypted := o
			encrypted.SSE = "s3"
			err := open(t, encrypted).Put(t.Context(), "k", bucket.Bytes(random(100)))
			require.ErrorIs(t, err, bucket.ErrRefused)
			require.ErrorContains(t, err, "bucket.sse")
		})

		accept(t, o)

		buckettest.SetCredentials(t, server.AccessKey, "mistyped")
		requireRefused(t, open(t, o), "AWS credentials")
	})
}

func TestRealMinIOEncryptsWhatItIsAskedTo(t *testing.T) {
	authority := certtest.NewAuthority(t)
	endpoint, client := startEncryptingMinIO(t, authority)
	eachDriver(t, func(t *testing.T, driver string) {
		buckettest.SetCredentials(t, rootUser, rootPassword)
		o := bucket.Options{URL: "s3://firn-" + driver, Endpoint: endpoint, Driver: driver}
		requireRefused(t, open(t, o), "bucket.ca.file")
		o.CAFile = authority.File
		require.NoError(t, bucket.Create(t.Context(), o))
		for settings, want := range map[[2]string]string{{"none", ""}: "", {"s3", ""}: "AES256", {"kms", "mine"}: "aws:kms"} {
			o.SSE, o.KMSKey = settings[0], settings[1]
			b := open(t, o)
			for _, data := range [][]byte{random(100), random(large)} {
				require.NoError(t, b.Put(t.Context(), "k", bucket.Bytes(data)))
				info, err := client.StatObject(t.Context(), "firn-"+driver, "k", minio.StatObjectOptions{})
				require.NoError(t, err)
				require.Equal(t, want, info.Metadata.Get(sseHeader))
				tail, err := bucket.ReadAll(t.Context(), b, "k", 10, -1)
				require.NoError(t, err)
				require.True(t, bytes.Equal(data[10:], tail))
			}
		}
		o.SSE, o.KMSKey = "kms", "unknown"
		err := open(t, o).Put(t.Context(), "k", bucket.Bytes(random(100)))
		require.ErrorIs(t, err, bucket.ErrRefused)
		require.ErrorContains(t, err, "bucket.sse.kms.key.id")
	})
}

const rootUser, rootPassword = "tester", "tester-secret"

// startEncryptingMinIO starts a MinIO that speaks TLS and has the KMS key "mine".
func startEncryptingMinIO(t *testing.T, authority *certtest.Authority) (endpoint string, _ *minio.Client) {
	certsDir := t.TempDir()
	both, err := os.ReadFile(authority.Issue("minio", time.Hour))
	require.NoError(t, err)
	key, certificate := pem.Decode(both)
	require.NoError(t, os.WriteFile(filepath.Join(certsDir, "private.key"), pem.EncodeToMemory(key), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(certsDir, "public.crt"), certificate, 0o600))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	addr := free.Addr().String()

	cmd, err := launch.Command(t.Context(), "minio", "server", t.TempDir(), "--address", addr, "--certs-dir", certsDir, "--quiet")
	require.NoError(t, err)
	cmd.Env = append(cmd.Env, "MINIO_ROOT_USER="+rootUser, "MINIO_ROOT_PASSWORD="+rootPassword,
		"MINIO_KMS_SECRET_KEY=mine:"+base64.StdEncoding.EncodeToString(random(32)))
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it

	roots, err := certs.Authorities(authority.File)
	require.NoError(t, err)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	client, err := minio.New(addr, &minio.Options{
		Creds: credentials.NewStaticV4(rootUser, rootPassword, ""), Secure: true, Region: "us-east-1", Transport: transport,
	})
	require.NoError(t, err)
	require.Eventually(t, func() bool { return client.MakeBucket(t.Context(), "ready", minio.MakeBucketOptions{}) == nil }, time.Minute, 50*time.Millisecond)
	return "https://" + addr, client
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
