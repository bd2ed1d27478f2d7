package peer

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"

	"firn/internal/certs"
)

// secretRounds slows down guessing: whoever connects sees the public key.
const secretRounds = 200_000

// FromSecret returns TLS in which both sides prove that they know a secret. All
// derive one key pair from it, and accept no other.
func FromSecret(secret string) (*tls.Config, error) {
	seed, err := pbkdf2.Key(sha256.New, secret, []byte("firn cluster.secret 1"), secretRounds, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		// There is no chain or name to check. The handshake proves that the peer holds the key below.
		ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !key.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the other side has a different cluster.secret")
			}
			return nil
		},
	}, nil
}

// FromFiles returns mutual TLS. The key store is a PEM file with this node's key and
// certificates, which may be renewed, and the trust store one with the authorities that sign nodes.
func FromFiles(keyStore, trustStore string, logger *slog.Logger) (*tls.Config, error) {
	source, err := certs.Open(keyStore, trustStore, logger)
	if err != nil {
		return nil, err
	}
	authorities := source.Current().Authorities
	return &tls.Config{
		MinVersion: tls.VersionTLS13, RootCAs: authorities, ClientCAs: authorities, ClientAuth: tls.RequireAndVerifyClientCert,
		GetCertificate:       func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &source.Current().Own, nil },
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &source.Current().Own, nil },
	}, nil
}
