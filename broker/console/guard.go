package console

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"firn/broker/auth"
)

var (
	// ErrForbidden is Admit's answer to a user who is known, and may not come in.
	ErrForbidden = errors.New("this user may not describe the cluster")
	// ErrNotReady is its answer while it cannot tell.
	ErrNotReady = errors.New("the broker is starting or stopping")
)

type callerKey struct{}

func callerOf(r *http.Request) auth.Caller { return r.Context().Value(callerKey{}).(auth.Caller) }

// guard keeps out strangers, and the pages of other sites that a user's browser has open.
func guard(o Options, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var err error
		if !o.answersTo((&url.URL{Host: r.Host}).Hostname()) {
			http.Error(w, "this broker does not answer to that name; add it to http.allowed.hosts", http.StatusMisdirectedRequest)
			return
		}
		if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host {
			http.Error(w, "requests from other sites are refused", http.StatusForbidden)
			return
		}
		from, _ := netip.ParseAddrPort(r.RemoteAddr) // net/http wrote it
		who := auth.Caller{Name: auth.Anonymous, Host: from.Addr().Unmap()}
		if user, password, given := r.BasicAuth(); o.Guarded && !given {
			err = errors.New("log in as a user of the cluster")
		} else if o.Guarded {
			who, err = o.Admit(r.Context(), who.Host, user, password)
		}
		switch {
		case errors.Is(err, ErrForbidden):
			http.Error(w, err.Error(), http.StatusForbidden)
		case errors.Is(err, ErrNotReady):
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case err != nil:
			w.Header().Set("WWW-Authenticate", `Basic realm="Firn", charset="UTF-8"`)
			http.Error(w, err.Error(), http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, who)))
		}
	})
}

// answersTo passes any address, since only a name can be pointed here by a stranger's DNS.
func (o Options) answersTo(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || slices.ContainsFunc(append([]string{"localhost"}, o.Hosts...), func(known string) bool { return strings.EqualFold(known, host) })
}
