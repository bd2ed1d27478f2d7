package console

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/broker/auth"
)

func TestOnlyHealthChecksPassTheGuardUnasked(t *testing.T) {
	o := Options{Hosts: []string{"broker.example"}, Profiling: true, Metrics: http.NotFoundHandler(), Admit: func(_ context.Context, _ netip.Addr, user, password string) (auth.Caller, error) {
		return auth.Caller{}, map[string]error{"ann:guess": errors.New("wrong"), "bob:right": ErrForbidden}[user+":"+password]
	}}
	for _, c := range []struct {
		guarded                     bool
		url, origin, user, password string
		want                        int
	}{
		{url: "http://localhost:9080/debug/pprof/", want: http.StatusOK},
		{url: "http://[::1]:9080/debug/pprof/", origin: "http://[::1]:9080", want: http.StatusOK},
		{url: "http://Broker.example/debug/pprof/", want: http.StatusOK},
		{url: "http://rebound.example/debug/pprof/", want: http.StatusMisdirectedRequest},
		{url: "http://localhost/debug/pprof/", origin: "http://other.example", want: http.StatusForbidden},
		{url: "http://localhost/debug/pprof/", origin: "null", want: http.StatusForbidden},
		{guarded: true, url: "http://balancer.example/healthz", want: http.StatusOK},
		{guarded: true, url: "http://localhost/debug/pprof/", want: http.StatusUnauthorized},
		{guarded: true, url: "http://localhost/debug/pprof/", user: "ann", password: "guess", want: http.StatusUnauthorized},
		{guarded: true, url: "http://localhost/debug/pprof/", user: "bob", password: "right", want: http.StatusForbidden},
		{guarded: true, url: "http://localhost/debug/pprof/", user: "ann", password: "right", want: http.StatusOK},
	} {
		req, reply := httptest.NewRequest(http.MethodGet, c.url, nil), httptest.NewRecorder()
		if req.Header.Set("Origin", c.origin); c.user != "" {
			req.SetBasicAuth(c.user, c.password)
		}
		o.Guarded = c.guarded
		routes(o).ServeHTTP(reply, req)
		require.Equal(t, c.want, reply.Code, c)
	}
}
