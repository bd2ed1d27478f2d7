package console

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// ErrForbidden is Admit's answer to a user who is known, and may not come in.
var ErrForbidden = errors.New("this user may not describe the cluster")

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
		if user, password, given := r.BasicAuth(); o.Guarded && !given {
			err = errors.New("log in as a user of the cluster")
		} else if o.Guarded {
			from, _ := netip.ParseAddrPort(r.RemoteAddr) // net/http wrote it
			err = o.Admit(r.Context(), from.Addr().Unmap(), user, password)
		}
		switch {
		case errors.Is(err, ErrForbidden):
			http.Error(w, err.Error(), http.StatusForbidden)
		case err != nil:
			w.Header().Set("WWW-Authenticate", `Basic realm="Firn", charset="UTF-8"`)
			http.Error(w, err.Error(), http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// answersTo passes any address, since only a name can be pointed here by a stranger's DNS.
func (o Options) answersTo(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || slices.ContainsFunc(append([]string{"localhost"}, o.Hosts...), func(known string) bool { return strings.EqualFold(known, host) })
}
