package tiering

import (
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/internal/config"
	"firn/internal/envelope"
	"firn/internal/vfs"
	"firn/meta"
	"firn/tiering/bucket"
	"firn/tiering/keys"
	"firn/tiering/point"
)

// FuzzBucketIndex proves that an index is either reported as damaged, or divides
// its object into chunks and blocks that a reader can follow.
func FuzzBucketIndex(f *testing.F) {
	for _, change := range []func(*index){
		func(*index) {},
		func(x *index) { x.blocks, x.chunks, x.aborts, x.State = x.blocks[:1], x.chunks[:1], nil, nil },
		func(x *index) { x.blocks = nil },
		func(x *index) { x.chunks[1].Block = 9 },
		func(x *index) { x.blocks[1].Pos = 900 },
		func(x *index) { x.blocks[2].Offset = 0 },
		func(x *index) { x.Size = math.MaxInt64 },
	} {
		x := &index{
			indexHeader: indexHeader{Topic: "t", Base: 10, End: 40, Size: 300, MaxTime: 9, State: json.RawMessage(`{"epochs":[]}`)},
			blocks:      []block{{10, 5, 0}, {20, 9, 100}, {30, batch.NoTime, 200}},
			chunks:      []chunk{{0, 1}, {2, 2}},
			aborts:      []batch.Abort{{Producer: 1, First: 12, Last: 50, Stable: 51}},
		}
		change(x)
		data, err := x.encode()
		require.NoError(f, err)
		payload, err := indexFormat().Unwrap(data)
		require.NoError(f, err)
		f.Add(payload, int64(25))
	}

	f.Fuzz(func(t *testing.T, payload []byte, offset int64) {
		if _, err := decodeIndex(payload); err != nil && !errors.Is(err, envelope.ErrTooNew) {
			require.ErrorIs(t, err, envelope.ErrDamaged)
		}
		x, err := decodeIndex(indexFormat().Wrap(payload))
		if err != nil {
			require.ErrorIs(t, err, envelope.ErrDamaged)
			return
		}
		var covered int64
		for n := range x.chunks {
			w := x.window(n)
			require.Equal(t, covered, w.pos)
			require.Positive(t, w.size)
			for _, pos := range []int64{w.BeforeOffset(offset), w.BeforePos(0), w.BeforePos(w.size)} {
				require.True(t, pos >= 0 && pos <= w.size)
			}
			covered += w.size
		}
		require.Equal(t, x.Size, covered)
		for n := range x.blocks {
			pos, first := x.bound(n)
			endPos, end := x.bound(n + 1)
			require.True(t, pos < endPos && endPos <= math.MaxUint32 && first <= end, "block %d", n)
		}
		if offset >= x.Base && offset < x.End {
			_, first := x.bound(x.blockAt(offset))
			require.LessOrEqual(t, first, offset)
			require.Greater(t, x.window(x.chunkAt(offset)).end, offset)
		}

		data, err := x.encode()
		require.NoError(t, err)
		again, err := decodeIndex(data)
		require.NoError(t, err)
		x.State, again.State = nil, nil // encoding changes its spaces
		require.Equal(t, x, again)
	})
}

// FuzzBucketKeysAndClaim proves that a key, by which Firn decides what to delete,
// is understood as it was meant, and that only a claim of a known version passes.
func FuzzBucketKeysAndClaim(f *testing.F) {
	self := meta.Cluster{ID: "q1Sh-9_ISia_zwGINzRvyQ", Generation: 1}
	label := ingest.Label{TopicName: "orders"}
	label.Topic, label.Partition = uuid.UUID{1}, 3
	view := &meta.View{}
	view.Cluster, view.Index = self, 9
	object := keys.NewSegment(view, label, 100)
	for _, key := range []string{
		keys.Claim(self), object + keys.ExtLog, object + keys.ExtIndex,
		strings.Replace(object, "/3/", "/4294967299/", 1) + keys.ExtLog,
		keys.Metadata(self.Generation, meta.Position{Index: 9, Term: 2}, true), keys.Metadata(self.Generation, meta.Position{Index: 9, Term: 2}, false),
	} {
		f.Add(key, []byte(`{"format":"firn-bucket","version":1,"cluster_id":"q1Sh-9_ISia_zwGINzRvyQ","generation":1}`))
	}
	f.Add("", []byte(`{"format":"firn-bucket","version":2}`))

	f.Fuzz(func(t *testing.T, key string, claim []byte) {
		folders := strings.Split(key, "/")
		if c, ok := keys.ParseClaim(key); ok {
			require.Equal(t, key, keys.Claim(c))
		}
		if at, ok := keys.ParseMetadata(key); ok {
			require.Equal(t, keys.Published, folders[0]+"/")
			index, rest, _ := strings.Cut(folders[2], "-")
			term, _, _ := strings.Cut(rest, ".")
			requireNumber(t, index, int64(at.Index))
			requireNumber(t, term, int64(at.Term))
		}
		if o, ok := keys.ParseSegment(key); ok {
			require.Equal(t, keys.Segments, folders[0]+"/")
			require.Contains(t, []string{o.Name + keys.ExtLog, o.Name + keys.ExtIndex}, key)
			require.Equal(t, folders[3], o.ID.Topic.String())
			requireNumber(t, folders[4], int64(o.ID.Partition))
			requireNumber(t, strings.Split(folders[5], "-")[1], int64(o.Began))
			requireNumber(t, folders[6][:20], o.Base)
		}

		b, err := bucket.Open(t.Context(), bucket.Options{URL: "file:///bucket", FS: vfs.NewMem()})
		require.NoError(t, err)
		require.NoError(t, b.Put(t.Context(), keys.Claim(self), bucket.Bytes(claim)))
		s := &Store{Options: Options{Config: &config.Broker{}, Bucket: b}}
		if err := s.checkVersion(t.Context(), self); err != nil {
			require.ErrorIs(t, err, errWrongBucket)
			return
		}
		var passed point.Claim
		require.NoError(t, json.Unmarshal(claim, &passed))
		require.True(t, passed.Format == "firn-bucket" && passed.Version <= 1)
	})
}

// requireNumber checks that digits were read as their value, or as the largest if they exceed it.
func requireNumber(t *testing.T, digits string, got int64) {
	t.Helper()
	want, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		want = math.MaxInt64
	}
	require.Equal(t, want, got, digits)
}
