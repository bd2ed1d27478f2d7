package restore_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/internal/vfs"
	"firn/meta"
	"firn/tiering/bucket"
	"firn/tiering/bucket/buckettest"
	"firn/tiering/keys"
	"firn/tiering/point"
	"firn/tiering/restore"
)

var (
	cluster = meta.Cluster{ID: "ours", Generation: 1}
	at      = meta.Position{Term: 1, Index: 5}
	round   = keys.Round{Generation: 1, Term: 1, Number: 1}
	id      = ingest.ID{Topic: uuid.UUID{1}}
)

func newBucket(t testing.TB) bucket.Bucket {
	b, err := bucket.Open(t.Context(), bucket.Options{URL: "file:///bucket", FS: vfs.NewMem()})
	require.NoError(t, err)
	require.NoError(t, point.Claim{Cluster: cluster.ID, Generation: 1}.Write(t.Context(), b))
	return b
}

func oneTopic(t testing.TB) (change meta.Change, snapshot []byte) {
	change.PutCluster(cluster)
	change.PutBroker(meta.Broker{ID: 1})
	change.PutTopic(meta.Topic{ID: id.Topic, Name: "t"})
	change.PutPartition(id.Topic, 0, meta.Partition{Replication: meta.Replication{Replicas: []int32{1}, ISR: []int32{1}, Leader: 1}})
	image, err := meta.NewImage().With(at, change)
	require.NoError(t, err)
	var out bytes.Buffer
	require.NoError(t, image.Export(&out))
	return change, out.Bytes()
}

// The sweeper may delete what a point needs a pass before it deletes the point.
func TestWhatOnlyAnOvertakenPointLacksIsNoFault(t *testing.T) {
	for newerEnd, faults := range map[int64]int{0: 0, 5: 1} {
		ctx, b := t.Context(), newBucket(t)
		_, snapshot := oneTopic(t)
		require.NoError(t, b.Put(ctx, keys.Metadata(1, at, true), bucket.Bytes(snapshot)))
		write := func(number uint64, end int64) error {
			p := point.Point{Cluster: cluster.ID, Round: round, Published: meta.Publication{Position: at, Snapshot: at.Index}, Pinned: at}
			p.Number, p.Marks = number, map[uuid.UUID][]point.Mark{id.Topic: {{End: end}}}
			return p.Write(ctx, b)
		}
		require.NoError(t, write(1, 5))
		running := buckettest.NewFaulty(b)
		running.SetHook(func(_ context.Context, _, key string) error {
			if key == keys.Tails {
				return write(2, newerEnd)
			}
			return nil
		})
		verdict, err := restore.Verify(ctx, restore.Verification{Bucket: running})
		require.NoError(t, err)
		require.Len(t, verdict.Faults, faults)
	}
}
