package cluster_test

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"firn/internal/config"
	"firn/internal/peer"
	"firn/meta"
	"firn/meta/cluster"
)

func TestANodeThatCannotApplyTheMetadataLeavesItsCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logger, evicted := slog.New(slog.NewTextHandler(t.Output(), nil)), make(chan error, 1)
		peers := peer.New(peer.Options{Log: logger})
		store, err := meta.Open(t.Context(), meta.Options{Dir: t.TempDir(), NodeID: 1, Log: logger, Peers: peers})
		require.NoError(t, err)
		defer store.Close()
		m := cluster.Start(cluster.Options{
			Config: &config.Broker{NodeID: 1, Cluster: config.Cluster{Voter: true, SessionTimeout: time.Second}},
			Meta:   store, Peers: peers, Self: meta.Broker{ID: 1}, Log: logger, Evict: func(err error) { evicted <- err },
		})
		defer m.Close()
		require.NoError(t, m.Register(t.Context(), nil, nil))

		require.Error(t, store.Update(t.Context(), func(*meta.View) (meta.Change, error) {
			return meta.Change{{Key: "cluster", Value: []byte(`"not a record"`)}}, nil
		}))
		time.Sleep(time.Second)
		require.Len(t, evicted, 1)
		require.ErrorContains(t, <-evicted, "can no longer change")
	})
}
