package bucket_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/tiering/bucket"
	"firn/tiering/bucket/buckettest"
)

// meddler is a fake store with something in front that a test can swap.
type meddler struct {
	store       http.Handler
	front       atomic.Pointer[http.HandlerFunc]
	connections atomic.Int64
	options     bucket.Options
}

func newMeddler(t *testing.T, driver string) *meddler {
	m := &meddler{store: buckettest.Handler(t)}
	m.set(m.store.ServeHTTP)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*m.front.Load())(w, r) }))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			m.connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	m.options = bucket.Options{URL: "s3://firn/p", Endpoint: server.URL, Driver: driver}
	return m
}

func (m *meddler) set(front http.HandlerFunc) { m.front.Store(&front) }

func answer(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		if code != "" {
			fmt.Fprintf(w, "<Error><Code>%s</Code><Message>no</Message></Error>", code)
		}
	}
}

// everyCall returns the error of each kind of call, made side by side.
func everyCall(ctx context.Context, b bucket.Bucket) []error {
	calls := []func() error{
		func() error { return b.Put(ctx, "k", bucket.Bytes([]byte("data"))) },
		func() error { _, err := bucket.ReadAll(ctx, b, "k", 0, 1); return err },
		func() error { return failure(b.List(ctx, "")) },
		func() error { return b.Delete(ctx, "k") },
		func() error { return failure(b.Unfinished(ctx)) },
	}
	errs := make([]error, len(calls))
	var wg sync.WaitGroup
	for i, call := range calls {
		wg.Go(func() { errs[i] = call() })
	}
	wg.Wait()
	return errs
}

func TestOpenMakesNoRequestAndExplainsBadSettings(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		m := newMeddler(t, driver)
		open(t, m.options)
		for want, change := range map[string]func(*bucket.Options){
			"s3://name/prefix": func(o *bucket.Options) { o.URL = "firn/p" },
			"file:///path":     func(o *bucket.Options) { o.URL = "file://relative/path" },
			"no credentials":   func(o *bucket.Options) { o.URL = "s3://user:hunter2@firn" },
			"invalid":          func(o *bucket.Options) { o.URL = "s3://firn/a/../b" },
			"http://host:port": func(o *bucket.Options) { o.Endpoint = "127.0.0.1:9000" },
			"aws or minio":     func(o *bucket.Options) { o.Driver = "gcs" },
			"bucket.region":    func(o *bucket.Options) { o.Endpoint = "" },
		} {
			o := m.options
			change(&o)
			_, err := bucket.Open(t.Context(), o)
			require.ErrorContains(t, err, want)
			require.NotContains(t, err.Error(), "hunter2")
		}
		require.Zero(t, m.connections.Load())
	})
}

func TestCreateMakesAMissingBucket(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		o := bucket.Options{URL: "s3://other/p", Endpoint: buckettest.Fake(t), Driver: driver}
		b := open(t, o)
		requireRefused(t, b, "create the bucket")
		require.NoError(t, bucket.Create(t.Context(), o))
		put(t, b, "k")
	})
}

func requireRefused(t *testing.T, b bucket.Bucket, advice string) {
	t.Helper()
	for i, err := range everyCall(t.Context(), b) {
		require.ErrorIs(t, err, bucket.ErrRefused, "call %d", i)
		require.NotErrorIs(t, err, bucket.ErrNotFound)
		require.ErrorContains(t, err, advice)
	}
}

func TestWhatOnlyTheOperatorCanMendIsRefused(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		m := newMeddler(t, driver)
		b := open(t, m.options)
		for advice, front := range map[string]http.HandlerFunc{
			"must be allowed":     answer(http.StatusForbidden, "AccessDenied"),
			"AWS credentials":     answer(http.StatusForbidden, "InvalidAccessKeyId"),
			"bucket.region":       answer(http.StatusMovedPermanently, "PermanentRedirect"),
			"the bucket's region": answer(http.StatusBadRequest, "AuthorizationHeaderMalformed"),
		} {
			m.set(front)
			requireRefused(t, b, advice)
		}
		buckettest.SetCredentials(t, "", "")
		requireRefused(t, open(t, m.options), "AWS_ACCESS_KEY_ID")
	})
}

func TestCredentialsComeFromTheSharedFile(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		m, file := newMeddler(t, driver), t.TempDir()+"/credentials"
		require.NoError(t, os.WriteFile(file, []byte("[firn]\naws_access_key_id=FROMFILE\naws_secret_access_key=s\n"), 0o600))
		buckettest.SetCredentials(t, "", "")
		t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
		t.Setenv("AWS_PROFILE", "firn")
		signed := make(chan string, 1)
		m.set(func(_ http.ResponseWriter, r *http.Request) { signed <- r.Header.Get("Authorization") })
		put(t, open(t, m.options), "k")
		require.Regexp(t, `Credential=FROMFILE/\d+/us-east-1/s3/`, <-signed)
	})
}

func TestAnOutageIsNeitherAbsenceNorRefusal(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		m := newMeddler(t, driver)
		b := open(t, m.options)
		m.set(answer(http.StatusServiceUnavailable, "SlowDown"))
		for _, err := range everyCall(t.Context(), b) {
			require.ErrorContains(t, err, "SlowDown")
			require.ErrorContains(t, err, "s3://firn/p/")
			require.NotErrorIs(t, err, bucket.ErrRefused)
			require.NotErrorIs(t, err, bucket.ErrNotFound)
		}
		m.set(answer(http.StatusNotFound, "")) // from a proxy that has lost its route
		for _, err := range everyCall(t.Context(), b) {
			require.Error(t, err)
			require.NotErrorIs(t, err, bucket.ErrNotFound)
		}
	})
}

func TestARequestThatHangsFailsByItself(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		m, over := newMeddler(t, driver), make(chan struct{})
		defer close(over)
		m.options.StallTimeout = 50 * time.Millisecond
		b := open(t, m.options)
		m.set(func(http.ResponseWriter, *http.Request) { <-over })
		for _, err := range append(everyCall(t.Context(), b), b.Put(t.Context(), "k", bucket.Bytes(make([]byte, 16<<20)))) {
			timeout := interface{ Timeout() bool }(nil)
			require.ErrorAs(t, err, &timeout)
			require.NotErrorIs(t, err, context.Canceled)
		}

		m.set(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			for r.Context().Err() == nil && (r.URL.Path != "/firn/p/k" || w.Header().Get("Sent") == "") {
				w.Header().Set("Sent", "some")
				_, _ = io.WriteString(w, " ")
				w.(http.Flusher).Flush()
				time.Sleep(5 * time.Millisecond)
			}
			<-over
		})
		_, err := bucket.ReadAll(t.Context(), b, "k", 0, -1)
		require.ErrorIs(t, err, os.ErrDeadlineExceeded, "the body stopped halfway")
		require.Error(t, failure(b.List(t.Context(), "")), "the page trickles for ever")
		require.Error(t, b.Delete(t.Context(), "k"), "the page trickles for ever")
	})
}

func TestASlowTransferOrASlowReaderIsNotAStall(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		const stall = 400 * time.Millisecond
		m, data := newMeddler(t, driver), random(1<<20)
		m.options.StallTimeout = stall
		b := open(t, m.options)
		require.NoError(t, b.Put(t.Context(), "k", hooked(data, func() { time.Sleep(stall / 20) })))
		r, err := b.Get(t.Context(), "k", 0, -1)
		require.NoError(t, err)
		defer r.Close()
		time.Sleep(stall + stall/4)
		got, err := io.ReadAll(r)
		require.NoError(t, err)
		require.True(t, bytes.Equal(data, got))
	})
}

func TestTheWrongBytesAreNeverPassedOff(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		m := newMeddler(t, driver)
		b := open(t, m.options)
		put(t, b, "0123456789")
		for name, front := range map[string]http.HandlerFunc{
			"range ignored": func(w http.ResponseWriter, r *http.Request) {
				r.Header.Del("Range")
				m.store.ServeHTTP(w, r)
			},
			"other range": func(w http.ResponseWriter, r *http.Request) {
				r.Header.Set("Range", "bytes=3-9")
				m.store.ServeHTTP(w, r)
			},
			"smaller range": func(w http.ResponseWriter, r *http.Request) {
				r.Header.Set("Range", "bytes=2-3")
				m.store.ServeHTTP(w, r)
			},
			"body cut": func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
				w.Header().Set("Content-Range", "bytes 2-9/10")
				w.WriteHeader(http.StatusPartialContent)
			},
		} {
			m.set(front)
			for _, n := range []int64{8, -1} {
				_, err := bucket.ReadAll(t.Context(), b, "0123456789", 2, n)
				require.ErrorIs(t, err, io.ErrUnexpectedEOF, name)
			}
		}
	})
}

func TestListsFollowShortAndEmptyPages(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		m := newMeddler(t, driver)
		b := open(t, m.options)
		const more = "<IsTruncated>true</IsTruncated>"
		pages := map[string]string{
			"":  more + "<NextContinuationToken>1</NextContinuationToken><Contents><Key>p/</Key></Contents><Contents><Key>p/a</Key></Contents>",
			"1": more + "<NextContinuationToken>2</NextContinuationToken>",
			"2": "<Contents><Key>p/b</Key></Contents>",
		}
		m.set(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, "<ListBucketResult>%s</ListBucketResult>", pages[r.URL.Query().Get("continuation-token")])
		})
		require.Equal(t, []string{"a", "b"}, keys(t, b, ""))
		m.set(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "<ListBucketResult>%s</ListBucketResult>", more)
		})
		require.ErrorContains(t, failure(b.List(t.Context(), "")), "token")

		m.set(func(w http.ResponseWriter, r *http.Request) {
			page := "<Upload><Key>p/k</Key><UploadId>2</UploadId></Upload>"
			if r.URL.Query().Get("upload-id-marker") == "" {
				page = more + "<NextKeyMarker>o/k</NextKeyMarker><NextUploadIdMarker>1</NextUploadIdMarker><Upload><Key>o/k</Key></Upload>"
			}
			fmt.Fprintf(w, "<ListMultipartUploadsResult>%s</ListMultipartUploadsResult>", page)
		})
		require.Equal(t, []bucket.Upload{{Key: "k", ID: "2"}}, collect(t, b.Unfinished(t.Context())))
	})
}

func TestDeleteReportsTheKeysThatRemainAndGoesOn(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		m := newMeddler(t, driver)
		var requests atomic.Int64
		m.set(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			fmt.Fprintf(w, "<DeleteResult><Error><Key>p/locked%d</Key><Code>AccessDenied</Code></Error>"+
				"<Error><Key>p/gone</Key><Code>NoSuchKey</Code></Error></DeleteResult>", requests.Add(1))
		})
		var all []string
		for i := range 1001 {
			all = append(all, fmt.Sprint(i))
		}
		err := open(t, m.options).Delete(t.Context(), all...)
		require.ErrorIs(t, err, bucket.ErrRefused)
		require.NotErrorIs(t, err, bucket.ErrNotFound)
		require.Regexp(t, `(?s)2 of the objects.*locked1.*locked2`, err.Error())
	})
}

func TestEachPayloadCarriesACRCAndNoCostlyHash(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		m := newMeddler(t, driver)
		b := open(t, m.options)
		var payloads atomic.Int64
		m.set(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPut {
				body, _ := io.ReadAll(r.Body)
				r.Body = io.NopCloser(bytes.NewReader(body))
				crc := crc32.New(crc32.MakeTable(crc32.Castagnoli))
				crc.Write(body)
				if r.Header.Get("X-Amz-Checksum-Crc32c") != base64.StdEncoding.EncodeToString(crc.Sum(nil)) ||
					r.Header.Get("X-Amz-Content-Sha256") != "UNSIGNED-PAYLOAD" || r.Header.Get("Content-Md5") != "" {
					t.Errorf("headers: %v", r.Header)
				}
				if payloads.Add(1)%3 == 1 { // a second attempt must send the same bytes
					answer(http.StatusInternalServerError, "InternalError")(w, r)
					return
				}
			}
			m.store.ServeHTTP(w, r)
		})
		for _, data := range [][]byte{random(100), random(large)} {
			require.NoError(t, b.Put(t.Context(), "k", bucket.Bytes(data)))
			require.True(t, bytes.Equal(data, read(t, b, "k")))
		}
		require.EqualValues(t, 5, payloads.Load())
	})
}

func TestAnErrorInsideASuccessfulCompletionFailsThePut(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		m := newMeddler(t, driver)
		b := open(t, m.options)
		m.set(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost && r.URL.Query().Has("uploadId") {
				answer(http.StatusOK, "InvalidPart")(w, r)
			} else {
				m.store.ServeHTTP(w, r)
			}
		})
		require.ErrorContains(t, b.Put(t.Context(), "k", bucket.Bytes(random(large))), "InvalidPart")
		require.Empty(t, collect(t, b.Unfinished(t.Context())))
	})
}

func TestParallelGetsReuseTheirConnections(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		const width = 32
		m := newMeddler(t, driver)
		b := open(t, m.options)
		require.NoError(t, b.Put(t.Context(), "k", bucket.Bytes(random(100_000))))
		for range 3 {
			var arrived, done sync.WaitGroup
			arrived.Add(width)
			m.set(func(w http.ResponseWriter, r *http.Request) {
				arrived.Done()
				arrived.Wait()
				m.store.ServeHTTP(w, r)
			})
			for range width {
				done.Go(func() {
					if _, err := bucket.ReadAll(t.Context(), b, "k", 1, 90_000); err != nil {
						t.Error(err)
					}
				})
			}
			done.Wait()
		}
		require.Less(t, m.connections.Load(), int64(width+width/4))
	})
}
