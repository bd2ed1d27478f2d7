package bucket

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"firn/internal/vfs"
)

const mebibyte = 1 << 20

// pipes is a listener whose connections stay in memory, and so on a test's clock.
type pipes struct {
	net.Listener
	accepted chan net.Conn
}

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p.accepted; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error {
	close(p.accepted)
	return nil
}

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	p.accepted <- server
	return client, nil
}

// forgetfulStore takes any upload, and has a mebibyte of zeros under every key.
func forgetfulStore(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("ETag", `"e"`)
	switch {
	case r.Method == http.MethodGet:
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		w.Header().Set("Content-Length", strconv.Itoa(mebibyte))
		_, _ = w.Write(make([]byte, mebibyte))
	case r.Method == http.MethodDelete:
		w.WriteHeader(http.StatusNoContent)
	case r.URL.Query().Has("uploads"):
		fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>u</UploadId></InitiateMultipartUploadResult>")
	case r.Method == http.MethodPost:
		fmt.Fprint(w, "<CompleteMultipartUploadResult><Bucket>firn</Bucket></CompleteMultipartUploadResult>")
	}
}

// eachPaced runs a test on each driver, with a stall timeout shorter than any pause for the rate.
func eachPaced(t *testing.T, upload, download int64, test func(*testing.T, Bucket)) {
	t.Setenv("AWS_CONFIG_FILE", t.TempDir()+"/none")
	t.Setenv("AWS_PROFILE", "")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ACCESS_KEY_ID", "test")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test")
	for driver, url := range map[string]string{"aws": "s3://firn", "minio": "s3://firn", "folder": "file:///firn"} {
		t.Run(driver, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, err := Open(t.Context(), Options{
					URL: url, Endpoint: "http://127.0.0.1", Driver: driver, FS: vfs.NewMem(),
					UploadRate: upload, DownloadRate: download, StallTimeout: 10 * time.Millisecond,
				})
				require.NoError(t, err)
				defer Close(b)
				if s3, ok := b.(*s3Bucket); ok {
					listener, server := pipes{accepted: make(chan net.Conn)}, &http.Server{Handler: http.HandlerFunc(forgetfulStore)}
					s3.transport.base.DialContext = listener.dial
					go func() { _ = server.Serve(listener) }()
					defer time.Sleep(time.Second) // a server lingers on a broken connection
					defer server.Close()
				}
				test(t, b)
			})
		})
	}
}

func zeros(size int) Body { return Bytes(make([]byte, size)) }

func TestUploadsShareTheirRateAndASmallOneOvertakes(t *testing.T) {
	eachPaced(t, mebibyte, math.MaxInt64, func(t *testing.T, b Bucket) {
		start := time.Now()
		var uploads sync.WaitGroup
		defer uploads.Wait()
		for key, size := range map[string]int{"parts": 17 * mebibyte, "whole": 3 * mebibyte} {
			uploads.Go(func() { assert.NoError(t, b.Put(t.Context(), key, zeros(size))) })
		}
		time.Sleep(time.Second)
		require.NoError(t, b.Put(t.Context(), "metadata", zeros(1000)))
		require.Less(t, time.Since(start), 1200*time.Millisecond)
		uploads.Wait()
		require.InDelta(t, 20, time.Since(start).Seconds(), 0.2)
	})
}

func TestDownloadsShareTheirRate(t *testing.T) {
	eachPaced(t, math.MaxInt64, mebibyte, func(t *testing.T, b Bucket) {
		start := time.Now()
		require.NoError(t, b.Put(t.Context(), "k", zeros(mebibyte)))
		var downloads sync.WaitGroup
		for range 3 {
			downloads.Go(func() {
				data, err := ReadAll(t.Context(), b, "k", 0, -1)
				assert.NoError(t, err)
				assert.True(t, bytes.Equal(make([]byte, mebibyte), data))
			})
		}
		downloads.Wait()
		require.InDelta(t, 3, time.Since(start).Seconds(), 0.2)
	})
}

func TestAnUploadThatTheRateMakesLateNamesTheSetting(t *testing.T) {
	eachPaced(t, mebibyte, math.MaxInt64, func(t *testing.T, b Bucket) {
		for _, size := range []int{2 * mebibyte, 17 * mebibyte} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			err := b.Put(ctx, "k", zeros(size))
			cancel()
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.ErrorContains(t, err, "remote.log.manager.copy.max.bytes.per.second")
		}
	})
}

func TestALinkedFileCountsAgainstTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, body := vfs.NewMem(), zeros(2*mebibyte)
		b, err := Open(t.Context(), Options{URL: "file:///firn", FS: disk, UploadRate: mebibyte})
		require.NoError(t, err)
		body.Path = "/segment"
		require.NoError(t, vfs.WriteFile(disk, body.Path, make([]byte, body.Size)))
		start := time.Now()
		require.NoError(t, b.Put(t.Context(), "k", body))
		require.InDelta(t, 2, time.Since(start).Seconds(), 0.2)
	})
}
