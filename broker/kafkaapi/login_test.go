package kafkaapi_test

import (
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"firn/broker"
	"firn/internal/certs"
	"firn/internal/certs/certtest"
	"firn/internal/config"
)

// The name needs SCRAM's escapes.
const founder, founderPassword = "root=a,b", "pässword with spaces"

func startWithLogins(t *testing.T, settings ...string) *node {
	return startFirn(t, append([]string{
		"listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT", "bootstrap.user=" + founder, "bootstrap.password=" + founderPassword,
	}, settings...)...)
}

func mechanismsFor(user, password string) []sasl.Mechanism {
	credentials := scram.Auth{User: user, Pass: password}
	return []sasl.Mechanism{plain.Auth{User: user, Pass: password}.AsMechanism(), credentials.AsSha256Mechanism(), credentials.AsSha512Mechanism()}
}

// authenticate logs in with a version of the handshake, and returns the broker's refusal.
func (c *client) authenticate(version int16, mechanism sasl.Mechanism) error {
	handshake := ask[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: version, Mechanism: mechanism.Name()})
	if handshake.ErrorCode != 0 {
		return kerr.ErrorForCode(handshake.ErrorCode)
	}
	session, message, err := mechanism.Authenticate(c.t.Context(), "")
	require.NoError(c.t, err)
	for done := false; !done; {
		var reply []byte
		if version == 0 {
			_, err = c.Write(kbin.AppendBytes(nil, message))
			require.NoError(c.t, err)
			var size int32
			if err := binary.Read(c, binary.BigEndian, &size); err != nil {
				return err
			}
			reply = make([]byte, size)
			_, err = io.ReadFull(c, reply)
			require.NoError(c.t, err)
		} else {
			resp := ask[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: message})
			if reply = resp.SASLAuthBytes; resp.ErrorCode != 0 {
				return fmt.Errorf("%w %s", kerr.ErrorForCode(resp.ErrorCode), *resp.ErrorMessage)
			}
		}
		done, message, err = session.Challenge(reply)
		require.NoError(c.t, err)
	}
	return nil
}

func (c *client) mayCreate() bool { return c.create(newTopic(newName(), 1))[0].ErrorCode == 0 }

func TestEveryMechanismAdmitsOnlyTheRightPassword(t *testing.T) {
	t.Parallel()
	n := startWithLogins(t)
	for version := range int16(2) {
		for i, right := range mechanismsFor(founder, founderPassword) {
			c := n.dial()
			require.NoError(t, c.authenticate(version, right))
			require.True(t, c.mayCreate())
			require.ErrorIs(t, c.authenticate(1, right), kerr.IllegalSaslState)

			wrong, stranger := n.dial(), n.dial()
			refusal := wrong.authenticate(version, mechanismsFor(founder, "guess")[i])
			require.Error(t, refusal)
			require.Equal(t, refusal, stranger.authenticate(version, mechanismsFor("nobody", founderPassword)[i]), "it must not tell who exists")
			wrong.requireClosed()
			stranger.requireClosed()
		}
	}
}

func TestNothingIsServedBeforeALogin(t *testing.T) {
	t.Parallel()
	n := startWithLogins(t, "sasl.enabled.mechanisms=PLAIN")
	mechanisms := mechanismsFor(founder, founderPassword)
	for name, attempt := range map[string]func(*client){
		"a request":         func(c *client) { c.send(kmsg.NewPtrMetadataRequest()) },
		"no handshake":      func(c *client) { c.send(kmsg.NewPtrSASLAuthenticateRequest()) },
		"another mechanism": func(c *client) { require.ErrorIs(t, c.authenticate(1, mechanisms[1]), kerr.UnsupportedSaslMechanism) },
		"a large frame":     func(c *client) { _, _ = c.Write([]byte{0, 1, 0, 0}) },
		"an empty frame":    func(c *client) { _, _ = c.Write([]byte{0, 0, 0, 0}) },
		"a request midway": func(c *client) {
			is(t, nil, ask[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}).ErrorCode)
			c.send(kmsg.NewPtrMetadataRequest())
		},
		"another's behalf": func(c *client) {
			require.ErrorIs(t, c.authenticate(1, plain.Auth{Zid: "other", User: founder, Pass: founderPassword}.AsMechanism()), kerr.SaslAuthenticationFailed)
		},
	} {
		t.Log(name)
		c := n.dial()
		is(t, nil, ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{NodeID: -1}).ErrorCode)
		attempt(c)
		c.requireClosed()
	}
}

func TestTheFirstAdministratorLastsUntilDeleted(t *testing.T) {
	t.Parallel()
	n := startWithLogins(t)
	mechanism := mechanismsFor(founder, founderPassword)[2]
	n.settings = append(n.settings, "bootstrap.password=another password")
	require.NoError(t, n.restart().authenticate(1, mechanism))
	n.settings = append(n.settings, "bootstrap.user=", "bootstrap.password=")
	idle, c := n.restart(), n.dial()
	require.NoError(t, idle.authenticate(1, mechanism))
	require.NoError(t, c.authenticate(1, mechanism))
	require.True(t, c.mayCreate())

	c.send(&kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: founder, Mechanism: 1}, {Name: founder, Mechanism: 2}}})
	idle.requireClosed()
	require.ErrorIs(t, n.dial().authenticate(1, mechanism), kerr.SaslAuthenticationFailed)
}

// encrypted begins TLS, with the key store of a client unless that is empty.
func (c *client) encrypted(trusted *certtest.Authority, keyStore string) (*client, *tls.Conn) {
	authorities, err := certs.Authorities(trusted.File)
	require.NoError(c.t, err)
	settings := &tls.Config{RootCAs: authorities, ServerName: "localhost"}
	if keyStore != "" {
		own, err := tls.LoadX509KeyPair(keyStore, keyStore)
		require.NoError(c.t, err)
		settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own, nil }
	}
	conn := tls.Client(c.Conn, settings)
	require.NoError(c.t, conn.Handshake())
	return &client{Conn: conn, t: c.t}, conn
}

func TestACertificateNamesItsClient(t *testing.T) {
	t.Parallel()
	ca := certtest.NewAuthority(t)
	n := startFirn(t, "listener.security.protocol.map=PLAINTEXT:SSL", "ssl.keystore.location="+ca.Issue("broker", time.Hour),
		"ssl.truststore.location="+ca.File, "ssl.client.auth=required", "super.users=User:CN=ops,O=Firn")
	ops, _ := n.dial().encrypted(ca, ca.Issue("ops", time.Hour))
	require.True(t, ops.mayCreate())
	other, _ := n.dial().encrypted(ca, ca.Issue("other", time.Hour))
	require.False(t, other.mayCreate())

	fetch := fetchRequest(11, ops.topic(1), 0)
	fetch.SessionEpoch = 0
	fetch.SessionID = ask[*kmsg.FetchResponse](ops, fetch).SessionID
	ask[*kmsg.FetchResponse](other, fetch) // would end the session if it were this client's
	fetch.SessionEpoch = 1
	is(t, kerr.FetchSessionIDNotFound, ask[*kmsg.FetchResponse](other, fetch).ErrorCode)
	is(t, nil, ask[*kmsg.FetchResponse](ops, fetch).ErrorCode)

	for _, keyStore := range []string{"", ca.Issue("ops", -time.Hour), certtest.NewAuthority(t).Issue("ops", time.Hour)} {
		refused, _ := n.dial().encrypted(ca, keyStore)
		refused.requireClosed()
	}
}

func TestCertificatesAreRenewedWithoutARestart(t *testing.T) {
	t.Parallel()
	ca := certtest.NewAuthority(t)
	keyStore := ca.Issue("first", time.Hour)
	n := startFirn(t, "listener.security.protocol.map=PLAINTEXT:SSL", "ssl.keystore.location="+keyStore)
	shown := func() string {
		_, conn := n.dial().encrypted(ca, "")
		return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
	}
	early, _ := n.dial().encrypted(ca, "")
	require.NoError(t, os.Rename(ca.Issue("second", time.Hour), keyStore))
	until(t, "the new certificate is shown", func() bool { return shown() == "second" })
	require.True(t, early.mayCreate(), "encryption alone enforces no ACLs")

	require.NoError(t, os.Rename(ca.Issue("expired", -time.Hour), keyStore))
	time.Sleep(1100 * time.Millisecond) // the files are read once a second
	require.Equal(t, "second", shown())

	for _, bad := range []string{keyStore, ca.File, keyStore + ".missing"} {
		cfg, err := config.Load(config.Sources{Set: append(n.settings[1:], "log.dirs="+t.TempDir(), "ssl.keystore.location="+bad)})
		require.NoError(t, err)
		var log strings.Builder
		_, err = broker.Start(t.Context(), cfg, slog.New(slog.NewTextHandler(&log, nil)))
		require.ErrorContains(t, err, bad)
		require.NotContains(t, log.String(), "listening")
	}
}
