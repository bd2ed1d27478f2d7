package meta_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/meta"
)

// replica reads exports as the format's description says, sharing no code with the store.
type replica map[string]string

func (r replica) load(t *testing.T, s *store, snapshot bool) (header meta.ExportHeader, edits int) {
	var object bytes.Buffer
	want, err := s.Export(&object, snapshot)
	require.NoError(t, err)
	unzipped, err := gzip.NewReader(&object)
	require.NoError(t, err)
	lines := json.NewDecoder(unzipped)
	require.NoError(t, lines.Decode(&header))
	require.Equal(t, want, header)
	for ; lines.More(); edits++ {
		var e meta.Edit
		require.NoError(t, lines.Decode(&e))
		if e.Value != nil {
			r[e.Key] = string(e.Value)
			continue
		}
		maps.DeleteFunc(r, func(key, _ string) bool {
			return strings.HasPrefix(key, e.Key) && (e.Through == "" || key <= e.Through)
		})
	}
	return header, edits
}

func TestASnapshotAndItsDeltasReproduceTheStore(t *testing.T) {
	s, rng := newStore(t), rand.New(rand.NewPCG(1, 1))
	s.churn(rng, 20)
	followed := replica{}
	last, _ := followed.load(t, s, true)
	require.Equal(t, meta.ExportHeader{Format: "firn-metadata", Version: 1, Cluster: "cluster", Generation: 1, Position: s.View().Position}, last)

	for round := range 12 {
		s.churn(rng, rng.IntN(3)) // while the last export is on its way
		require.NoError(t, s.MarkPublished(t.Context(), meta.Publication{Position: last.Position}))
		s.churn(rng, rng.IntN(10))
		if round%4 == 0 {
			s.restart()
		}
		header, _ := followed.load(t, s, false)
		require.Equal(t, last.Index, header.Previous)
		last = header

		whole := replica{}
		whole.load(t, s, true)
		require.Equal(t, whole, followed)
		records := 2 // the cluster and its broker
		for _, topic := range s.contents().Topics {
			records += 1 + len(topic.Partitions) + len(topic.Segments)
		}
		require.Len(t, whole, records+len(s.View().Defaults))
	}
}

func TestAChangeIsUnpublishedUntilItIsMarked(t *testing.T) {
	s := newStore(t)
	unpublished := func(at meta.Position) bool {
		is, err := s.Unpublished(at)
		require.NoError(t, err)
		return is
	}
	first := s.View().Position
	s.createTopic("t", 1)
	second := s.View().Position
	require.True(t, unpublished(first))
	require.False(t, unpublished(meta.Position{Term: first.Term + 1, Index: first.Index}), "another history")

	require.NoError(t, s.MarkPublished(t.Context(), meta.Publication{Position: first}))
	require.Equal(t, second, s.View().Position, "a publication is no change, or publishing would never end")
	require.False(t, unpublished(first))
	require.True(t, unpublished(second))
	_, edits := replica{}.load(t, s, false)
	require.Equal(t, 2, edits)
}
