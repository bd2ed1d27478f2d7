package peer_test

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"firn/internal/certs/certtest"
	"firn/internal/peer"
)

const callDouble peer.Method[int, int] = "double"

type node struct {
	*peer.Network
	address string
}

func start(t *testing.T, id int32, security *tls.Config, others ...string) node {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	n := peer.New(peer.Options{Listener: listener, TLS: security, Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	callDouble.Handle(n, func(_ context.Context, x int) (int, error) {
		if x < 0 {
			return 0, peer.Refuse(kerr.InvalidRequest, "%d is negative", x)
		}
		return 2 * x, nil
	})
	n.Start(peer.ID{Node: id, Directory: "disk"}, func(peer.ID) []string { return others })
	t.Cleanup(n.Close)
	return node{n, listener.Addr().String()}
}

func (n node) double(t *testing.T, to node) error {
	got, err := callDouble.Call(t.Context(), n.Network, peer.Target{Address: to.address}, 21)
	if err == nil {
		require.Equal(t, 42, got)
	}
	return err
}

func TestACallCarriesItsAnswerOrItsError(t *testing.T) {
	b := start(t, 2, nil)
	a := start(t, 1, nil, b.address)
	for _, to := range []peer.ID{a.Self(), b.Self()} {
		_, err := callDouble.Call(t.Context(), a.Network, peer.Target{ID: to}, -1)
		require.ErrorIs(t, err, kerr.InvalidRequest)
		require.EqualError(t, err, "-1 is negative")
	}
	require.NoError(t, a.double(t, b))
}

func TestANodeWithAnotherDiskOrNoProcessIsGone(t *testing.T) {
	b, c := start(t, 2, nil), start(t, 3, nil)
	a := start(t, 1, nil, c.address, b.address)
	streams := b.Listen("echo")
	defer streams.Close()
	_, err := a.Dial(t.Context(), peer.Target{ID: peer.ID{Node: 2, Directory: "the old one"}}, "echo")
	require.ErrorIs(t, err, peer.ErrGone)

	out, err := a.Dial(t.Context(), peer.Target{ID: b.Self()}, "echo")
	require.NoError(t, err)
	_, err = io.WriteString(out, "hello")
	require.NoError(t, err)
	out.Close()
	in, err := streams.Accept()
	require.NoError(t, err)
	defer in.Close()
	got, _ := io.ReadAll(in)
	require.Equal(t, "hello", string(got))

	b.Close()
	require.ErrorIs(t, a.double(t, b), peer.ErrGone)
}

func TestOnlyTheSameSecretGetsIn(t *testing.T) {
	with := func(secret string) *tls.Config {
		config, err := peer.FromSecret(secret)
		require.NoError(t, err)
		return config
	}
	member, wrong := start(t, 1, with("the cluster's own secret")), with("somebody else's secret")
	require.NoError(t, start(t, 2, with("the cluster's own secret")).double(t, member))

	trusting := wrong.Clone()
	trusting.VerifyConnection = nil // so only the member's check stands in its way
	for _, security := range []*tls.Config{wrong, trusting, nil} {
		stranger := start(t, 2, security)
		require.Error(t, stranger.double(t, member))
		require.Error(t, member.double(t, stranger))
	}
}

// authority writes a new authority's certificate, and that of a node which it has signed, with its key.
func authority(t *testing.T, validFor time.Duration) (keyStore, trustStore string) {
	ca := certtest.NewAuthority(t)
	return ca.Issue("node", validFor), ca.File
}

func TestOnlyTheTrustedAuthoritysNodesGetIn(t *testing.T) {
	with := func(keyStore, trustStore string) node {
		config, err := peer.FromFiles(keyStore, trustStore, slog.Default())
		require.NoError(t, err)
		return start(t, 1, config)
	}
	ours, trusted := authority(t, time.Hour)
	theirs, _ := authority(t, time.Hour)
	member := with(ours, trusted)
	require.NoError(t, with(ours, trusted).double(t, member))
	require.Error(t, with(theirs, trusted).double(t, member))

	expired, _ := authority(t, -time.Hour)
	_, err := peer.FromFiles(expired, trusted, slog.Default())
	require.ErrorContains(t, err, expired+" expired")
	_, err = peer.FromFiles(trusted, trusted, slog.Default())
	require.ErrorContains(t, err, trusted+" must be a PEM file")
}
