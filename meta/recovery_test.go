package meta_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/meta"
)

func TestBadgerIsRebuiltFromRaftWhateverHappensToIt(t *testing.T) {
	type damage struct {
		name, files string
		edit        func(data []byte) []byte // nil removes the file
	}
	flip := func(at func(size int) int) func([]byte) []byte {
		return func(data []byte) []byte { data[at(len(data))] ^= 0x40; return data }
	}
	halve := func(data []byte) []byte { return data[:len(data)/2] }
	damages := []damage{
		{"everything is deleted", "*", nil},
		{"a table is deleted", "*.sst", nil},
		{"a table is emptied", "*.sst", func([]byte) []byte { return nil }},
		{"a table is cut short", "*.sst", halve},
		{"a table is zeroed", "*.sst", func(data []byte) []byte { return make([]byte, len(data)) }},
		{"a table's first block rots", "*.sst", flip(func(int) int { return 10 })},
		{"a table's index rots", "*.sst", flip(func(size int) int { return size - 30 })},
		{"a table's footer rots", "*.sst", flip(func(size int) int { return size - 4 })},
		{"the manifest is deleted", "MANIFEST", nil},
		{"the manifest is cut short", "MANIFEST", halve},
		{"the manifest rots", "MANIFEST", flip(func(size int) int { return size - 2 })},
		{"the key registry rots", "KEYREGISTRY", flip(func(size int) int { return size - 1 })},
	}
	for _, snapshot := range []bool{false, true} {
		t.Run(fmt.Sprint("snapshot ", snapshot), func(t *testing.T) {
			s, rng := newStore(t), rand.New(rand.NewPCG(2, 2))
			s.churn(rng, 15)
			require.NoError(t, s.MarkPublished(t.Context(), meta.Publication{Position: s.View().Position, Snapshot: 3, Deltas: 2}))
			s.churn(rng, 5)
			if snapshot {
				require.NoError(t, s.SnapshotRaft())
			}
			for _, d := range damages {
				t.Log(d.name)
				s.churn(rng, 1)
				want, wantDelta, delta := s.contents(), replica{}, replica{}
				wantDelta.load(t, s, false)
				s.close()
				paths, err := filepath.Glob(filepath.Join(s.dir, "catalog", d.files))
				require.NoError(t, err)
				require.NotEmpty(t, paths)
				for _, path := range paths {
					rewrite(t, path, d.edit)
				}
				require.NoError(t, s.open())
				require.Equal(t, want, s.contents())
				delta.load(t, s, false)
				require.Equal(t, wantDelta, delta)
			}
		})
	}
}

func rewrite(t *testing.T, path string, edit func([]byte) []byte) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.Remove(path))
	if edit != nil {
		require.NoError(t, os.WriteFile(path, edit(data), 0o600))
	}
}

func TestAnOldCopyOfBadgerCatchesUpAcrossASnapshot(t *testing.T) {
	s, rng := newStore(t), rand.New(rand.NewPCG(3, 3))
	s.churn(rng, 10)
	putBack := s.keepCopy("catalog")
	s.churn(rng, 20)
	require.NoError(t, s.SnapshotRaft())
	s.churn(rng, 10)
	want := s.contents()
	s.restart()
	require.Equal(t, want, s.contents())
	putBack()
	require.NoError(t, s.open())
	require.Equal(t, want, s.contents())
}

func TestAnEmptyMemtableFileLeftByACrashIsNoObstacle(t *testing.T) {
	s := newStore(t)
	want := s.contents()
	s.close()
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, "catalog", "00009.mem"), nil, 0o600))
	require.NoError(t, s.open())
	require.Equal(t, want, s.contents())
}

func TestARaftLogThatIsOldEmptyOrMissingIsRefusedEveryTime(t *testing.T) {
	s := newStore(t)
	putBack := s.keepCopy("raft")
	s.createTopic("t", 1)
	log := filepath.Join(s.dir, "raft", "raft.db")
	for _, harm := range []func(){
		putBack,
		func() { require.NoError(t, os.Truncate(log, 0)) },
		func() { require.NoError(t, os.Remove(log)) },
	} {
		harm()
		for range 4 {
			require.ErrorContains(t, s.open(), "restore that folder")
		}
	}
}

// keepCopy returns a function that closes the store and makes one of its folders as it is now.
func (s *store) keepCopy(folder string) (putBack func()) {
	path, kept := filepath.Join(s.dir, folder), s.t.TempDir()
	s.close()
	require.NoError(s.t, os.CopyFS(kept, os.DirFS(path)))
	require.NoError(s.t, s.open())
	return func() {
		s.close()
		require.NoError(s.t, os.RemoveAll(path))
		require.NoError(s.t, os.CopyFS(path, os.DirFS(kept)))
	}
}

func TestAFolderInUseIsRefusedAndLeftAlone(t *testing.T) {
	s := newStore(t)
	mark := filepath.Join(s.dir, "catalog", "mark")
	require.NoError(t, os.WriteFile(mark, nil, 0o600))
	_, err := meta.Open(t.Context(), s.options())
	require.ErrorContains(t, err, "in use")
	require.FileExists(t, mark)
	s.createTopic("t", 1)
}

func TestAnotherNodesFolderIsRefused(t *testing.T) {
	s := newStore(t)
	s.close()
	o := s.options()
	o.NodeID = 2
	_, err := meta.Open(t.Context(), o)
	require.ErrorContains(t, err, "belongs to node 1")
	require.NoError(t, s.open())
}
