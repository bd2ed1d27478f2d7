package client

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
)

// A Target is a cluster and the way into it. TLS and SASL are nil if they are not wanted.
type Target struct {
	Brokers []string
	TLS     *tls.Config
	SASL    sasl.Mechanism
	// User is the name that SASL logs in with.
	User string
}

func (t Target) options() []kgo.Opt {
	opts := []kgo.Opt{kgo.SeedBrokers(t.Brokers...)}
	if t.TLS != nil {
		opts = append(opts, kgo.DialTLSConfig(t.TLS))
	}
	if t.SASL != nil {
		opts = append(opts, kgo.SASL(t.SASL))
	}
	return opts
}

// ErrNoEntry marks a failure that trying again would not cure.
var ErrNoEntry = errors.New("cannot connect")

// diagnose says why the broker at an address did not let the client in, or
// returns nil if it is just not there. A broker that expects something else
// only hangs up, so this asks it again, in ways that carry no password.
func (t Target) diagnose(ctx context.Context, address string, failure error) error {
	because := func(format string, args ...any) error {
		return fmt.Errorf("%w to %s: %w", ErrNoEntry, address, fmt.Errorf(format, args...))
	}
	if errors.Is(failure, kerr.SaslAuthenticationFailed) {
		return because("wrong user name or password for %q, or that user has none for %s", t.User, t.SASL.Name())
	}
	if errors.Is(failure, errTimedOut) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	mechanisms, err := askMechanisms(ctx, address, t.TLS)
	offered := strings.Join(mechanisms, ", ")
	switch {
	case isUntrusted(err):
		return because("its certificate is not trusted (%w); give its authority with --tls-ca, and an address that the certificate names", err)
	case isAlert(err) && t.TLS.GetClientCertificate == nil:
		return because("it refuses the TLS handshake (%w); if it wants a client certificate, give --tls-keystore", err)
	case isAlert(err):
		return because("it refuses the client certificate (%w)", err)
	case err != nil && t.TLS != nil:
		if _, err := askMechanisms(ctx, address, nil); err == nil {
			return because("it does not expect TLS; leave out the TLS options, or use the port of a listener that has TLS")
		}
	case err != nil:
		if _, err := askMechanisms(ctx, address, &tls.Config{}); err == nil || isUntrusted(err) || isAlert(err) {
			return because("it expects TLS; give --tls, or --tls-ca if its authority is private")
		}
	case t.SASL == nil && offered != "":
		return because("it expects a SASL login (%s); give --user or --command-config", offered)
	case t.SASL != nil && offered == "":
		return because("it does not expect a SASL login; leave out the user, or use the port of a listener that has SASL")
	case t.SASL != nil && !slices.Contains(mechanisms, t.SASL.Name()):
		return because("it does not offer %s; give --mechanism with one of %s", t.SASL.Name(), offered)
	}
	return nil
}

func isUntrusted(err error) bool {
	_, is := errors.AsType[*tls.CertificateVerificationError](err)
	return is
}

// isAlert reports whether the other side ended TLS and said why.
func isAlert(err error) bool {
	op, is := errors.AsType[*net.OpError](err)
	return is && op.Op == "remote error"
}

// askMechanisms returns a listener's SASL mechanisms, which it tells when it refuses one.
func askMechanisms(ctx context.Context, address string, config *tls.Config) ([]string, error) {
	const defaultPort, maxReplyBytes = "9092", 4 << 10
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(strings.Trim(address, "[]"), defaultPort)
	}
	dial := new(net.Dialer).DialContext
	if config != nil {
		dial = (&tls.Dialer{Config: config}).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	// If this fails, the read finds the reason that the broker gave.
	_, _ = conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "NONE"}, 1))
	var header struct{ Size, CorrelationID int32 }
	if err := binary.Read(conn, binary.BigEndian, &header); err != nil {
		return nil, err
	}
	if header.Size < 4 || header.Size > maxReplyBytes || header.CorrelationID != 1 {
		return nil, errors.New("the reply is not Kafka's")
	}
	body := make([]byte, header.Size-4)
	if _, err := io.ReadFull(conn, body); err != nil {
		return nil, err
	}
	resp := kmsg.SASLHandshakeResponse{Version: 1}
	if err := resp.ReadFrom(body); err != nil || resp.ErrorCode != kerr.UnsupportedSaslMechanism.Code {
		return nil, err
	}
	return resp.SupportedMechanisms, nil
}
