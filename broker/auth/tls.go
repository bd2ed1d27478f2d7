package auth

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/asn1"
	"log/slog"

	"firn/internal/certs"
	"firn/internal/config"
)

// ServerTLS returns a listener's side of TLS, which follows its files as they change.
func ServerTLS(settings *config.TLS, logger *slog.Logger) (*tls.Config, error) {
	source, err := certs.Open(settings.KeyStore, settings.TrustStore, logger)
	if err != nil {
		return nil, err
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		stores := source.Current()
		return &tls.Config{
			MinVersion: settings.MinVersion, Certificates: []tls.Certificate{stores.Own},
			ClientAuth: settings.ClientAuth, ClientCAs: stores.Authorities,
			DynamicRecordSizingDisabled: true,
		}, nil
	}}, nil
}

// NameOf returns the name that a client's certificate gives it.
func NameOf(state tls.ConnectionState, rules config.PrincipalRules) (string, error) {
	if len(state.VerifiedChains) == 0 {
		return Anonymous, nil
	}
	// The parsed subject would put the parts in an order of its own, and Java keeps the certificate's.
	var subject pkix.RDNSequence
	if _, err := asn1.Unmarshal(state.PeerCertificates[0].RawSubject, &subject); err != nil {
		return "", err
	}
	return rules.Name(subject.String())
}
