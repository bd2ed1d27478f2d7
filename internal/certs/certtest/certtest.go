// Package certtest makes certificates for tests.
package certtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Authority signs certificates. File is a trust store that holds it.
type Authority struct {
	File string

	t           testing.TB
	key         *ecdsa.PrivateKey
	certificate *x509.Certificate
}

// NewAuthority returns an authority that nobody trusts yet.
func NewAuthority(t testing.TB) *Authority {
	a := &Authority{t: t, key: newKey(t), certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}}
	a.File = a.write(a.sign(a.certificate, a.key))
	return a
}

// Issue returns a key store for loopback, whose subject is CN=name,O=Firn. It serves a server or a client.
func (a *Authority) Issue(name string, life time.Duration) (keyStore string) {
	key := newKey(a.t)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(a.t, err)
	return a.write(&pem.Block{Type: "PRIVATE KEY", Bytes: der}, a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: name, Organization: []string{"Firn"}}, NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(life),
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}, key))
}

func newKey(t testing.TB) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return key
}

func (a *Authority) sign(template *x509.Certificate, key *ecdsa.PrivateKey) *pem.Block {
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	require.NoError(a.t, err)
	return &pem.Block{Type: "CERTIFICATE", Bytes: der}
}

func (a *Authority) write(blocks ...*pem.Block) string {
	var text []byte
	for _, block := range blocks {
		text = append(text, pem.EncodeToMemory(block)...)
	}
	path := filepath.Join(a.t.TempDir(), "store.pem")
	require.NoError(a.t, os.WriteFile(path, text, 0o600))
	return path
}
