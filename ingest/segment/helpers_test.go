package segment_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/ingest/segment"
	"firn/internal/vfs"
)

const (
	dir       = "/p"
	unlimited = 1 << 30
)

func path(base int64, ext string) string { return fmt.Sprintf("%s/%020d%s", dir, base, ext) }

// tally is a state that counts batches.
type tally struct {
	Batches  int
	replayed int // those that were applied rather than loaded
}

func (c *tally) Apply(batch.Batch, int64) *batch.Abort {
	c.Batches, c.replayed = c.Batches+1, c.replayed+1
	return nil
}

func (c *tally) Save() json.RawMessage { return fmt.Append(nil, c.Batches) }

func (c *tally) Load(saved json.RawMessage) error {
	if c.Batches = 0; saved == nil {
		return nil
	}
	return json.Unmarshal(saved, &c.Batches)
}

// fixture is a log on a test disk. It is closed with the test, and must leave no file open.
type fixture struct {
	*segment.Log
	t     *testing.T
	disk  *vfs.Mem
	state *tally
}

func create(t *testing.T) *fixture {
	disk := vfs.NewMem()
	require.NoError(t, vfs.MkdirAll(disk, dir))
	require.NoError(t, segment.Create(disk, dir, 0, nil))
	return open(t, disk)
}

func tryOpen(disk vfs.FS, state *tally) (*segment.Log, error) {
	return segment.Open(disk, dir, state, slog.New(slog.DiscardHandler))
}

func open(t *testing.T, disk *vfs.Mem) *fixture {
	t.Helper()
	state := &tally{}
	log, err := tryOpen(disk, state)
	require.NoError(t, err)
	t.Cleanup(func() {
		log.Close()
		require.Zero(t, disk.OpenFiles())
	})
	return &fixture{log, t, disk, state}
}

func (f *fixture) end() int64 { return f.Active().Info().End }

func (f *fixture) tryAppend(b batch.Batch) error {
	b.Place(f.end(), 0)
	return f.Append(b, unlimited, 1)
}

// wide is a batch of one record that earns the next an index entry.
func wide() []byte { return batchtest.Of(strings.Repeat("x", 32<<10)) }

func (f *fixture) add(batches int) {
	f.t.Helper()
	for range batches {
		require.NoError(f.t, f.tryAppend(wide()))
	}
}

// edit changes a file behind the log's back.
func edit(t *testing.T, disk vfs.FS, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := vfs.ReadFile(disk, path)
	require.NoError(t, err)
	require.NoError(t, vfs.WriteFile(disk, path, change(data)))
}

func flipMiddle(data []byte) []byte {
	data[len(data)/2] ^= 1
	return data
}

func dropLastByte(data []byte) []byte { return data[:len(data)-1] }

func list(t *testing.T, disk vfs.FS) map[string]int64 {
	t.Helper()
	files, err := disk.List(dir)
	require.NoError(t, err)
	sizes := map[string]int64{}
	for _, file := range files {
		sizes[dir+"/"+file.Name] = file.Size
	}
	return sizes
}
