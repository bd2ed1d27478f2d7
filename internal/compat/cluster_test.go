//go:build realparts

package compat

import (
	"testing"

	"github.com/stretchr/testify/require"

	"firn/localstack/launch"
)

// startCluster runs three Firns and a MinIO for this test alone. Segments are small, and leave
// the disk as soon as they are uploaded, so whatever is not quite new is read from the bucket.
func startCluster(t *testing.T, settings ...string) *broker {
	t.Helper()
	binary, err := firnBinary()
	require.NoError(t, err)
	minio := startMinIO(t)
	cluster, err := launch.NewCluster(binary, t.TempDir(), 3, false, append([]string{
		"bucket.url=" + bucketURL, "bucket.endpoint=" + minio.Endpoint, "log." + smallSegments, "log.local.retention.bytes=0",
		"offsets.topic.num.partitions=3", "transaction.state.log.num.partitions=3",
		"group.initial.rebalance.delay.ms=0", "group.consumer.heartbeat.interval.ms=200",
	}, settings...)...)
	require.NoError(t, err)
	t.Cleanup(func() {
		cluster.Close()
		for i, node := range cluster.Nodes {
			if t.Failed() {
				t.Logf("the log of node %d:\n%s", i+1, node.Log())
			}
		}
	})
	require.NoError(t, cluster.Start(t.Context()))
	b := newBroker(t, cluster.Nodes[0].Addr, minio.Endpoint)
	b.addrs = cluster.Addrs()
	return b
}
