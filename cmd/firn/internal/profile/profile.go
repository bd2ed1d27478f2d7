// Package profile says how the client commands reach a cluster and who they are
// there. None of its errors holds a password, or text that might be one.
package profile

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"firn/internal/certs"
)

// Profile is what the flags and a properties file ask for.
type Profile struct {
	Brokers []string

	TLS                  bool
	TrustStore, KeyStore string
	// MinVersion is the oldest TLS to accept, or 0 for Go's choice.
	MinVersion uint16
	// AnyHost accepts a trusted certificate whatever names it has.
	AnyHost bool

	Mechanism, User, Password string
}

// TLSConfig reads the stores. It returns nil if the profile has no TLS.
func (p Profile) TLSConfig() (config *tls.Config, err error) {
	if !p.TLS && p.TrustStore == "" && p.KeyStore == "" {
		return nil, nil
	}
	config = &tls.Config{MinVersion: p.MinVersion}
	if p.TrustStore != "" {
		if config.RootCAs, err = readStore(p.TrustStore, certs.Authorities); err != nil {
			return nil, fmt.Errorf("read the authorities to trust: %w", err)
		}
	}
	if p.KeyStore != "" {
		pair, err := readStore(p.KeyStore, certs.KeyPair)
		if err != nil {
			return nil, fmt.Errorf("read the key store: %w", err)
		}
		// Go would hold back a certificate whose authority the broker does not name, and the client might pass as anonymous.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	if p.AnyHost {
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, config.RootCAs) }
	}
	return config, nil
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

const convertAdvice = "only PEM is read; convert PKCS12 with `openssl pkcs12 -nodes -in store.p12 -out store.pem`, and JKS to PKCS12 first with `keytool -importkeystore`"

func readStore[T any](path string, read func(string) (T, error)) (T, error) {
	store, err := read(path)
	if err == nil {
		return store, nil
	}
	const jksMagic, derSequence = "\xfe\xed\xfe\xed", "\x30\x82"
	if start, _ := os.ReadFile(path); bytes.HasPrefix(start, []byte(jksMagic)) || bytes.HasPrefix(start, []byte(derSequence)) {
		err = fmt.Errorf("%s looks like JKS, PKCS12 or DER, and %s", path, convertAdvice)
	}
	return store, err
}

// SASL returns nil if the profile has no login.
func (p Profile) SASL() (sasl.Mechanism, error) {
	if p.User == "" {
		if p.Mechanism != "" || p.Password != "" {
			return nil, errors.New("a login needs a user; give --user, or sasl.jaas.config in the --command-config file")
		}
		return nil, nil
	}
	switch name := strings.ToUpper(cmp.Or(p.Mechanism, "SCRAM-SHA-512")); name {
	case "PLAIN":
		return plain.Auth{User: p.User, Pass: p.Password}.AsMechanism(), nil
	case "SCRAM-SHA-256":
		return scram.Auth{User: p.User, Pass: p.Password}.AsSha256Mechanism(), nil
	case "SCRAM-SHA-512":
		return scram.Auth{User: p.User, Pass: p.Password}.AsSha512Mechanism(), nil
	}
	return nil, errMechanism
}

var errMechanism = errors.New("the mechanism must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
