// Package certs reads certificates from PEM files, and follows those files as they are renewed.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// reloadInterval is how old the files' contents may be at a handshake.
	reloadInterval = time.Second
	warnInterval   = time.Minute
)

// Source holds the last good contents of a key store and a trust store.
type Source struct {
	keyStore, trustStore string
	logger               *slog.Logger
	current              atomic.Pointer[Stores]
	reloads, warnings    rate.Sometimes
}

// Stores is what the files held at one time.
type Stores struct {
	Own tls.Certificate
	// Authorities is nil without a trust store.
	Authorities *x509.CertPool
}

// Open reads a key store, which has a key and its certificates, and a trust store unless that is empty.
func Open(keyStore, trustStore string, logger *slog.Logger) (*Source, error) {
	s := &Source{
		keyStore: keyStore, trustStore: trustStore, logger: logger,
		reloads: rate.Sometimes{Interval: reloadInterval}, warnings: rate.Sometimes{Interval: warnInterval},
	}
	return s, s.load()
}

// Current returns the stores for a handshake.
func (s *Source) Current() *Stores {
	s.reloads.Do(func() {
		if err := s.load(); err != nil {
			s.warnings.Do(func() { s.logger.Warn("keeping the certificates that were last good", "err", err) })
		}
	})
	return s.current.Load()
}

func (s *Source) load() (err error) {
	var stores Stores
	if stores.Own, err = KeyPair(s.keyStore); err != nil {
		return err
	}
	if s.trustStore != "" {
		if stores.Authorities, err = Authorities(s.trustStore); err != nil {
			return err
		}
	}
	if before := s.current.Swap(&stores); before != nil && !before.Own.Leaf.Equal(stores.Own.Leaf) {
		s.logger.Info("using a new certificate", "file", s.keyStore, "expires", stores.Own.Leaf.NotAfter)
	}
	return nil
}

// KeyPair reads a file with a key and its certificates, which must be valid now.
func KeyPair(path string) (tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(path, path)
	switch {
	case err != nil:
		return pair, fmt.Errorf("%s must be a PEM file with a certificate and its unencrypted key: %w", path, err)
	case time.Now().After(pair.Leaf.NotAfter):
		return pair, fmt.Errorf("the certificate in %s expired on %s", path, pair.Leaf.NotAfter.Format(time.DateOnly))
	case time.Now().Before(pair.Leaf.NotBefore):
		return pair, fmt.Errorf("the certificate in %s is not valid before %s", path, pair.Leaf.NotBefore.Format(time.RFC3339))
	}
	return pair, nil
}

// Authorities reads a file of certificates to trust.
func Authorities(path string) (*x509.CertPool, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}
