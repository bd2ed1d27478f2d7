package launch_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/localstack/launch"
)

func startProxy(t *testing.T, link launch.Link, handler http.HandlerFunc) *launch.Proxy {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	proxy, err := launch.StartProxy(server.URL, link)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, proxy.Close()) })
	return proxy
}

func serveBytes(content []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
}

func call(t *testing.T, method, url string, body []byte) (status int, reply []byte, err error) {
	request, err := http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}

func TestProxyKeepsHostAndBodies(t *testing.T) {
	proxy := startProxy(t, launch.Link{}, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(append([]byte(r.Host), body...))
	})
	body := strings.Repeat("0123456789", 300_000)
	for _, method := range []string{http.MethodPut, http.MethodGet} {
		_, reply, err := call(t, method, proxy.Endpoint, []byte(body))
		require.NoError(t, err)
		require.True(t, strings.TrimPrefix(proxy.Endpoint, "http://")+body == string(reply), method)
	}
}

func TestProxySlowsAndCountsDownloads(t *testing.T) {
	content := bytes.Repeat([]byte("0123456789"), 100_000)
	proxy := startProxy(t, launch.Link{FirstByte: 50 * time.Millisecond, BytesPerSecond: 10_000_000}, serveBytes(content))

	began := time.Now()
	_, reply, err := call(t, http.MethodGet, proxy.Endpoint+"/bucket/segments/0.log", nil)
	require.NoError(t, err)
	require.GreaterOrEqual(t, time.Since(began), 150*time.Millisecond)
	require.True(t, bytes.Equal(content, reply))

	_, _, err = call(t, http.MethodHead, proxy.Endpoint, nil)
	require.NoError(t, err)
	require.EqualValues(t, 2, proxy.Requests())
	require.EqualValues(t, 1, proxy.SegmentGets())
	require.EqualValues(t, len(content), proxy.Downloaded())
}

func TestProxyRefusesUntilSwitchedBack(t *testing.T) {
	proxy := startProxy(t, launch.Link{}, serveBytes([]byte("object")))

	proxy.Refuse()
	status, _, err := call(t, http.MethodPut, proxy.Endpoint, make([]byte, 4<<20))
	require.NoError(t, err)
	require.Equal(t, http.StatusServiceUnavailable, status)

	proxy.Unthrottle()
	_, reply, err := call(t, http.MethodGet, proxy.Endpoint, nil)
	require.NoError(t, err)
	require.Equal(t, "object", string(reply))
}

func TestProxyDropsHangingRequestsWhenSwitched(t *testing.T) {
	proxy := startProxy(t, launch.Link{}, serveBytes(nil))
	proxy.Hang()
	result := make(chan error, 1)
	go func() {
		_, _, err := call(t, http.MethodGet, proxy.Endpoint, nil)
		result <- err
	}()
	require.Eventually(t, func() bool { return proxy.Requests() == 1 }, 10*time.Second, time.Millisecond)
	require.Empty(t, result)

	proxy.Unthrottle()
	require.Error(t, <-result)
}
