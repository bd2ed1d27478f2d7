package bucket_test

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/internal/certs"
	"firn/internal/certs/certtest"
	"firn/tiering/bucket"
	"firn/tiering/bucket/buckettest"
)

const (
	sseHeader    = "X-Amz-Server-Side-Encryption"
	kmsKeyHeader = "X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"
)

func TestOnlyATrustedEndpointGetsRequests(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		authority, store := certtest.NewAuthority(t), buckettest.Handler(t)
		pair, err := certs.KeyPair(authority.Issue("store", time.Hour))
		require.NoError(t, err)
		var requests atomic.Int64
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			store.ServeHTTP(w, r)
		}))
		server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, log.New(io.Discard, "", 0)
		server.StartTLS()
		t.Cleanup(server.Close)

		o := bucket.Options{URL: "s3://firn/p", Endpoint: server.URL, Driver: driver}
		requireRefused(t, open(t, o), "bucket.ca.file")
		t.Setenv("AWS_CA_BUNDLE", authority.File) // the setting takes its place
		o.CAFile = certtest.NewAuthority(t).File
		requireRefused(t, open(t, o), "bucket.ca.file")
		require.Zero(t, requests.Load())

		t.Setenv("AWS_CA_BUNDLE", "")
		o.CAFile = authority.File
		b := open(t, o)
		put(t, b, "k")
		require.Equal(t, "k", string(read(t, b, "k")))
	})
}

func TestAnUnusableCAFileIsNamed(t *testing.T) {
	buckettest.SetCredentials(t, "test", "test")
	text := filepath.Join(t.TempDir(), "text.pem")
	require.NoError(t, os.WriteFile(text, []byte("no certificate"), 0o600))
	for _, file := range []string{text, text + ".missing"} {
		_, err := bucket.Open(t.Context(), bucket.Options{URL: "s3://firn", Endpoint: buckettest.Fake(t), CAFile: file})
		require.ErrorContains(t, err, "bucket.ca.file")
		require.ErrorContains(t, err, file)
	}
}

func TestEveryUploadAsksForEncryption(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		for settings, want := range map[[2]string][2]string{
			{"none", ""}: {}, {"s3", ""}: {"AES256", ""}, {"kms", ""}: {"aws:kms", ""}, {"kms", "mine"}: {"aws:kms", "mine"},
		} {
			m := newMeddler(t, driver)
			var mu sync.Mutex
			asked := map[string][2]string{}
			m.set(func(w http.ResponseWriter, r *http.Request) {
				kind := r.Method
				if r.URL.Query().Has("uploadId") {
					kind += " in an upload"
				}
				mu.Lock()
				asked[kind] = [2]string{r.Header.Get(sseHeader), r.Header.Get(kmsKeyHeader)}
				mu.Unlock()
				m.store.ServeHTTP(w, r)
			})
			m.options.SSE, m.options.KMSKey = settings[0], settings[1]
			b := open(t, m.options)
			require.NoError(t, b.Put(t.Context(), "large", bucket.Bytes(make([]byte, large))))
			put(t, b, "small")
			read(t, b, "small")
			// S3 refuses these headers on any request that does not begin an object.
			require.Equal(t, map[string][2]string{"PUT": want, "POST": want, "PUT in an upload": {}, "POST in an upload": {}, "GET": {}}, asked)
		}
	})
}
