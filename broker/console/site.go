package console

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"log/slog"
	"net/http"

	"github.com/twmb/franz-go/pkg/kerr"

	"firn/broker/auth"
	"firn/broker/survey"
)

//go:embed pages static
var files embed.FS

const (
	contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	// maxRenders bounds the pages that are being made at once, since each asks every broker.
	maxRenders = 8
)

var errNoPage = errors.New("there is no such page")

// site is the console's pages.
type site struct {
	survey  func() *survey.Survey
	log     *slog.Logger
	renders chan struct{}
}

// visit is one request for a page, and what its template gets.
type visit struct {
	*http.Request
	survey *survey.Survey
	who    auth.Caller

	Section, Title string
	Cluster        survey.Cluster
	Findings       []survey.Finding
	// RefreshMs is how often the page's live parts are fetched again, or 0.
	RefreshMs int
	Content   any
	// Problem is why there is no content, or only a part.
	Problem string
}

func newSite(o Options) *site {
	return &site{survey: o.Survey, log: o.Log, renders: make(chan struct{}, maxRenders)}
}

func (s *site) route(mux *http.ServeMux) {
	mux.Handle("GET /static/", http.FileServerFS(files))
	for _, p := range []struct {
		pattern, section, template string
		fill                       func(*visit) error
	}{
		{"/{$}", "Overview", "overview", (*visit).overview},
		{"/topics", "Topics", "topics", (*visit).topics},
		{"/topics/{name}", "Topics", "topic", (*visit).topic},
		{"/topics/{name}/records", "Topics", "records", (*visit).records},
		{"/groups", "Groups", "groups", (*visit).groups},
		{"/group", "Groups", "group", (*visit).group}, // a group's name can be anything, such as ".."
		{"/brokers", "Brokers", "brokers", (*visit).brokers},
		{"/", "", "brokers", func(*visit) error { return errNoPage }},
	} {
		page := template.Must(template.New("layout.html").Funcs(formats()).ParseFS(files, "pages/layout.html", "pages/"+p.template+".html"))
		mux.HandleFunc("GET "+p.pattern, func(w http.ResponseWriter, r *http.Request) {
			s.render(w, &visit{Request: r, survey: s.survey(), who: callerOf(r), Section: p.section, Title: p.section, RefreshMs: 3000}, page, p.fill)
		})
	}
}

func (s *site) render(w http.ResponseWriter, v *visit, page *template.Template, fill func(*visit) error) {
	select {
	case s.renders <- struct{}{}:
	case <-v.Context().Done():
		return
	}
	err := ErrNotReady
	if v.survey != nil {
		v.Cluster = v.survey.Cluster(v.Context())
		v.Findings, err = v.Cluster.Findings(), fill(v)
	}
	if err != nil {
		v.Problem = err.Error()
	}
	var out bytes.Buffer
	failure := page.Execute(&out, v)
	<-s.renders
	if failure != nil {
		s.log.Warn("cannot render a page of the console", "path", v.URL.Path, "err", failure)
		http.Error(w, "the page cannot be rendered; the broker's log says why", http.StatusInternalServerError)
		return
	}
	for name, value := range map[string]string{
		"Content-Type": "text/html; charset=utf-8", "Content-Security-Policy": contentPolicy, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store",
	} {
		w.Header().Set(name, value)
	}
	w.WriteHeader(statusOf(err))
	_, _ = out.WriteTo(w) // the visitor may have left
}

func statusOf(err error) int {
	switch {
	case err == nil:
		return http.StatusOK
	case errors.Is(err, survey.ErrNotFound), errors.Is(err, errNoPage):
		return http.StatusNotFound
	case errors.Is(err, survey.ErrMayNotRead):
		return http.StatusForbidden
	case errors.Is(err, kerr.InvalidRequest):
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}

// Health is "ok", "warning" or "critical", or "unknown" while the node is not serving.
func (v *visit) Health() string {
	switch {
	case v.survey == nil:
		return "unknown"
	case len(v.Findings) == 0:
		return "ok"
	case v.Findings[0].Critical:
		return "critical"
	}
	return "warning"
}

// User is empty unless somebody has logged in.
func (v *visit) User() string {
	if v.who.Account == nil {
		return ""
	}
	return v.who.Name
}

// With returns this page's address with other values, given as names and values in turn. An empty one is dropped.
func (v *visit) With(pairs ...any) string {
	query := v.URL.Query()
	for ; len(pairs) > 0; pairs = pairs[2:] {
		if name, value := text(pairs[0]), text(pairs[1]); value == "" {
			query.Del(name)
		} else {
			query.Set(name, value)
		}
	}
	return "?" + query.Encode()
}
