package bucket

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

const (
	defaultStallTimeout = 20 * time.Second
	connectTimeout      = 5 * time.Second
	// maxIdleConnections lets a replay and the uploads beside it reuse theirs.
	maxIdleConnections = 64
	idleTimeout        = 30 * time.Second
)

// transport fails a request that makes no progress while it is sent, while it
// waits for its reply or while the reply is read. A slow request may take as
// long as it needs.
type transport struct {
	base  *http.Transport
	stall time.Duration
	// uploads applies here, where a repeated request counts again and a checksum's pass does not.
	uploads *pace
}

// newTransport speaks only HTTP/1.1: stores limit the speed of a connection, so
// parallel requests must not share one.
func newTransport(roots *x509.CertPool, stall time.Duration, uploads *pace) *transport {
	return &transport{stall: stall, uploads: uploads, base: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: maxIdleConnections,
		IdleConnTimeout:     idleTimeout,
		// Lets a store refuse a part before it is sent, where the SDK asks.
		ExpectContinueTimeout: time.Second,
		DisableCompression:    true,
	}}
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	dog := newWatchdog(req.Context(), t.stall)
	req = req.WithContext(dog.ctx)
	if req.Body != nil && req.Body != http.NoBody {
		if req.Method == http.MethodPut {
			req.Body = t.uploads.slow(dog.ctx, req.Body, dog.extend)
		}
		req.Body = &sentBody{req.Body, dog}
	}
	resp, err := t.base.RoundTrip(req)
	if err != nil {
		err = dog.explain(err)
		dog.close()
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			err = fmt.Errorf("%w: %w (check bucket.endpoint, or put the store's authority in bucket.ca.file)", ErrRefused, err)
		}
		return nil, err
	}
	dog.pause()
	resp.Body = &receivedBody{resp.Body, dog}
	return resp, nil
}

// sentBody counts each read as progress: what was read before has been sent.
type sentBody struct {
	io.ReadCloser
	dog *watchdog
}

func (b *sentBody) Read(p []byte) (int, error) {
	b.dog.extend(0)
	return b.ReadCloser.Read(p)
}

// receivedBody times only the waits for the store, not the pauses of its reader.
type receivedBody struct {
	io.ReadCloser
	dog *watchdog
}

func (b *receivedBody) Read(p []byte) (int, error) {
	b.dog.resume()
	n, err := b.ReadCloser.Read(p)
	b.dog.pause()
	if err != nil && !isEnd(err) {
		err = b.dog.explain(err)
	}
	return n, err
}

func (b *receivedBody) Close() error {
	defer b.dog.close()
	return b.ReadCloser.Close()
}
