package meta_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/meta"
)

// contentsOf leaves out the publication, which an image does not track.
func contentsOf(m *meta.Image) contents {
	c := contents{Position: m.Position, Cluster: m.Cluster, Brokers: m.Brokers, Defaults: m.Defaults, Topics: map[string]topicContents{}}
	for t := range m.Topics() {
		topic := topicContents{Topic: *t}
		for p := range t.Partitions {
			topic.Segments = append(topic.Segments, m.Catalog(t.ID, int32(p))...)
		}
		c.Topics[t.Name] = topic
	}
	return c
}

func (s *store) unpublishedContents() contents {
	c := s.contents()
	c.Published = meta.Publication{}
	return c
}

func imageOf(t *testing.T, export func(io.Writer) error) *meta.Image {
	var object bytes.Buffer
	require.NoError(t, export(&object))
	header, edits, err := meta.ReadExport(&object)
	require.NoError(t, err)
	m, err := meta.ImageOf(header.Position, edits)
	require.NoError(t, err)
	return m
}

func (s *store) image() *meta.Image {
	return imageOf(s.t, func(w io.Writer) error { _, err := s.Export(w, true); return err })
}

func TestAnImageFollowsAStoreAndLeavesEarlierImagesAlone(t *testing.T) {
	s, rng := newStore(t), rand.New(rand.NewPCG(2, 2))
	image := s.image()
	for range 30 {
		require.NoError(t, s.MarkPublished(t.Context(), meta.Publication{Position: image.Position}))
		earlier, was := image, s.unpublishedContents()
		s.churn(rng, rng.IntN(15))
		v, edits, err := s.Pin()
		require.NoError(t, err)
		image, err = image.With(v.Position, edits)
		require.NoError(t, err)

		want := s.unpublishedContents()
		require.Equal(t, want, contentsOf(image))
		require.Equal(t, want, contentsOf(s.image()))
		require.Equal(t, want, contentsOf(imageOf(t, image.Export)))
		require.Equal(t, was, contentsOf(earlier))
	}
}

func TestAStoppedFolderReadsAsItsStoreAndAnImageFoundsAnother(t *testing.T) {
	s := newStore(t)
	s.churn(rand.New(rand.NewPCG(3, 3)), 60)
	want := s.unpublishedContents()
	s.close()
	image, err := meta.ReadFolder(s.dir, 1)
	require.NoError(t, err)
	require.Equal(t, want, contentsOf(image))

	s.dir = t.TempDir()
	require.NoError(t, meta.Found(s.dir, 1, image))
	require.NoError(t, s.open())
	require.Equal(t, want, s.unpublishedContents())
}
