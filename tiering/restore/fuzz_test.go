package restore_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/internal/config"
	"firn/internal/envelope"
	"firn/meta"
	"firn/tiering/bucket"
	"firn/tiering/keys"
	"firn/tiering/point"
	"firn/tiering/restore"
)

// FuzzPublishedState proves that whatever a snapshot, a point and a tail hold, it is
// restored or reported, and that a restore loses nothing of which a check keeps quiet.
func FuzzPublishedState(f *testing.F) {
	ctx := f.Context()
	unzip := func(data []byte) []byte {
		in, err := gzip.NewReader(bytes.NewReader(data))
		require.NoError(f, err)
		data, err = io.ReadAll(in)
		require.NoError(f, err)
		return data
	}

	change, snapshot := oneTopic(f)
	b, records := newBucket(f), batchtest.Spec{Records: []batchtest.Record{{Value: "v"}}}.Build()
	extent := point.Extent{ID: id, End: 1, Size: uint32(len(records)), CRC: batch.Checksum(0, records)}
	tail, err := point.WriteTail(ctx, b, round, []point.Extent{extent}, []io.ReaderAt{bytes.NewReader(records)})
	require.NoError(f, err)
	tailBytes, err := bucket.ReadAll(ctx, b, tail.Key, 0, -1)
	require.NoError(f, err)
	const tailKey = "tails/0000000001/0000000001-00000000000000000001-A.tail"
	tail.Key = tailKey
	p := &point.Point{Cluster: cluster.ID, Round: round, Published: meta.Publication{Position: at, Snapshot: at.Index}, Pinned: at, Tails: []point.Tail{tail}}
	segment := meta.Segment{End: 1, Size: 9, IndexSize: 9, Object: "segments/0000000001/t/x/0/a/b"}
	for _, mark := range []point.Mark{{End: 1}, {End: 5}, {End: 1, Untiered: true}, {End: 1, Stable: 1, Segments: []meta.Segment{segment}}} {
		p.Marks, p.Edits = map[uuid.UUID][]point.Mark{id.Topic: {mark}}, change[3:]
		require.NoError(f, p.Write(ctx, b))
		data, err := bucket.ReadAll(ctx, b, p.Name().Key(), 0, -1)
		require.NoError(f, err)
		f.Add(unzip(snapshot), unzip(data), tailBytes)
	}
	cfg, err := config.Load(config.Sources{Set: []string{"log.dirs=" + f.TempDir()}})
	require.NoError(f, err)

	f.Fuzz(func(t *testing.T, snapshot, pointText, tail []byte) {
		b := newBucket(t)
		require.NoError(t, b.Put(ctx, tailKey, bucket.Bytes(tail)))
		for key, text := range map[string][]byte{keys.Metadata(1, at, true): snapshot, p.Name().Key(): pointText} {
			var zipped bytes.Buffer
			out, err := gzip.NewWriterLevel(&zipped, gzip.NoCompression)
			require.NoError(t, err)
			_, err = out.Write(text)
			require.NoError(t, errors.Join(err, out.Close(), b.Put(ctx, key, bucket.Bytes(zipped.Bytes()))))
		}
		verdict, err := restore.Verify(ctx, restore.Verification{Bucket: b, Deep: true, Progress: func(int64, int64) {}})
		if errors.Is(err, envelope.ErrTooNew) {
			return
		}
		plan, failure := restore.Restore(ctx, restore.Options{
			Config: cfg, Bucket: b, DryRun: true, Report: func(string) {},
			Running: func(context.Context, meta.Cluster) (int32, bool) { return 0, false },
		})
		if err == nil && len(verdict.Faults) == 0 {
			require.NoError(t, failure)
		}
		require.True(t, err != nil || len(verdict.Faults) >= len(plan.Losses))
	})
}
