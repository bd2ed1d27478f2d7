package launch

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"time"
)

// Link is the speed of one connection to a bucket. The zero Link adds no delay.
type Link struct {
	FirstByte      time.Duration // added to each request
	BytesPerSecond int64         // in either direction; 0 is unlimited
}

// Proxy stands in front of a bucket and makes it slow, unavailable or silent.
// Its methods may be called at any time, and apply to requests from then on.
type Proxy struct {
	Endpoint string // http://127.0.0.1:PORT, for bucket.endpoint

	upstream string
	server   *http.Server
	served   chan struct{}
	mode     atomic.Pointer[proxyMode]

	requests, gets, downloaded, puts, uploaded atomic.Int64
}

type proxyMode struct {
	link         Link
	refuse, hang bool
	cut, deny    bool
	replaced     chan struct{}
}

// StartProxy forwards to endpoint, such as MinIO's, at the speed of link.
func StartProxy(endpoint string, link Link) (*Proxy, error) {
	target, err := url.Parse(endpoint)
	if err != nil || target.Scheme != "http" || target.Port() == "" {
		return nil, fmt.Errorf("start a bucket proxy: endpoint %q is not like http://127.0.0.1:9000", endpoint)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start a bucket proxy: %w", err)
	}
	p := &Proxy{Endpoint: "http://" + listener.Addr().String(), upstream: target.Host, served: make(chan struct{})}
	p.server = &http.Server{Handler: http.HandlerFunc(p.handle)}
	p.Throttle(link)
	go func() {
		defer close(p.served)
		_ = p.server.Serve(listener) // Returns when Close is called.
	}()
	return p, nil
}

// Throttle forwards requests at the speed of link.
func (p *Proxy) Throttle(link Link) { p.switchTo(proxyMode{link: link}) }

// Unthrottle forwards requests at full speed.
func (p *Proxy) Unthrottle() { p.switchTo(proxyMode{}) }

// Refuse answers every request with S3's 503.
func (p *Proxy) Refuse() { p.switchTo(proxyMode{refuse: true}) }

// Hang takes requests and never answers. The next switch drops their connections.
func (p *Proxy) Hang() { p.switchTo(proxyMode{hang: true}) }

// CutShort ends each download halfway, by dropping its connection.
func (p *Proxy) CutShort() { p.switchTo(proxyMode{cut: true}) }

// Deny carries each write and deletion out, and then answers that it has failed.
func (p *Proxy) Deny() { p.switchTo(proxyMode{deny: true}) }

// Requests counts the requests received, including those refused or left hanging.
func (p *Proxy) Requests() int64 { return p.requests.Load() }

// SegmentGets counts the GET requests forwarded for segments and their indexes.
func (p *Proxy) SegmentGets() int64 { return p.gets.Load() }

// Downloaded counts the body bytes sent in answer to GET requests.
func (p *Proxy) Downloaded() int64 { return p.downloaded.Load() }

// Puts counts the PUT and POST requests forwarded, which S3 bills alike. Deletions are free, and not counted.
func (p *Proxy) Puts() int64 { return p.puts.Load() }

// Uploaded counts the body bytes of those requests.
func (p *Proxy) Uploaded() int64 { return p.uploaded.Load() }

// Close drops every connection and stops listening.
func (p *Proxy) Close() error {
	err := p.server.Close()
	<-p.served
	return err
}

func (p *Proxy) switchTo(mode proxyMode) {
	mode.replaced = make(chan struct{})
	if old := p.mode.Swap(&mode); old != nil {
		close(old.replaced)
	}
}

func (p *Proxy) handle(w http.ResponseWriter, r *http.Request) {
	mode := p.mode.Load()
	p.requests.Add(1)
	switch {
	case mode.refuse:
		refuse(w, r)
	case mode.hang:
		hang(r, mode.replaced)
		panic(http.ErrAbortHandler)
	case mode.cut && r.Method == http.MethodGet:
		whole := httptest.NewRecorder()
		if err := p.forward(whole, r, Link{}); err == nil {
			maps.Copy(w.Header(), whole.Header())
			w.WriteHeader(whole.Code)
			_, _ = w.Write(whole.Body.Next(whole.Body.Len() / 2))
			_ = http.NewResponseController(w).Flush()
		}
		panic(http.ErrAbortHandler)
	case mode.deny && r.Method != http.MethodGet && r.Method != http.MethodHead:
		_ = p.forward(httptest.NewRecorder(), r, Link{}) // the answer is the same either way
		refuse(w, r)
	default:
		if err := p.forward(w, r, mode.link); err != nil {
			// The client sees a broken connection, as it would without a proxy.
			panic(http.ErrAbortHandler)
		}
	}
}

func refuse(w http.ResponseWriter, r *http.Request) {
	// A client that is cut off while sending would never see the status.
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(http.StatusServiceUnavailable)
	_, _ = io.WriteString(w, "<Error><Code>SlowDown</Code><Message>The proxy is refusing requests.</Message></Error>")
}

func hang(r *http.Request, until <-chan struct{}) {
	// The server notices that a client has left only once its body is read.
	_, _ = io.Copy(io.Discard, r.Body)
	select {
	case <-until:
	case <-r.Context().Done():
	}
}
