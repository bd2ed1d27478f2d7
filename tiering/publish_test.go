package tiering_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/meta"
)

// publishedCatalog reads the segments from the bucket alone, as docs/formats/bucket.md says.
func (n *node) publishedCatalog() (catalog []meta.Segment) {
	keys := n.keys("metadata/")
	var edits []meta.Edit
	for key := keys[len(keys)-1]; ; {
		unzipped, err := gzip.NewReader(bytes.NewReader(n.object(key)))
		require.NoError(n.t, err)
		lines := json.NewDecoder(unzipped)
		var header meta.ExportHeader
		require.NoError(n.t, lines.Decode(&header))
		for i := 0; lines.More(); i++ {
			edits = slices.Insert(edits, i, meta.Edit{})
			require.NoError(n.t, lines.Decode(&edits[i]))
		}
		if strings.Contains(key, ".snapshot.") {
			break
		}
		after, _ := slices.BinarySearch(keys, fmt.Sprintf("metadata/0000000001/%020d", header.Previous+1))
		key = keys[after-1]
		require.Contains(n.t, key, fmt.Sprintf("/%020d-", header.Previous))
	}
	values := map[string][]byte{}
	for _, e := range edits {
		if values[e.Key] = e.Value; e.Value == nil {
			maps.DeleteFunc(values, func(key string, _ []byte) bool {
				return strings.HasPrefix(key, e.Key) && (e.Through == "" || key <= e.Through)
			})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if strings.HasPrefix(key, "segment/") {
			catalog = append(catalog, meta.Segment{})
			require.NoError(n.t, json.Unmarshal(values[key], &catalog[len(catalog)-1]))
		}
	}
	return catalog
}

func (n *node) awaitPublished() {
	n.await("the metadata is published", func() bool { v := n.meta.View(); return v.Published.Index == v.Index })
}

func TestThePublishedMetadataStaysWholeWhenRepliesAreLost(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		var puts atomic.Int32
		n.bucket.SetAfter(func(op, _ string) error {
			if op == "put" && puts.Add(1)%4 == 0 {
				return errOutage
			}
			return nil
		})
		p := n.create("t", coldOnly)
		for i := range int64(6) {
			p.fill(2).awaitUploaded(20*i + 20)
			require.NoError(t, p.log().DeleteBefore(t.Context(), 7*i))
			if i%2 == 0 {
				n.restart()
			}
			n.awaitPublished()
			require.Equal(t, p.catalog(), n.publishedCatalog())
		}
		p.requireIntact(35)
	})
}

func TestANewSnapshotReplacesALongRunOfDeltas(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t").fill(1).awaitUploaded(10)
		n.awaitPublished()
		first := n.meta.View().Published.Snapshot
		for changes := 0; n.meta.View().Published.Snapshot == first; changes++ {
			require.Less(t, changes, 1000)
			p.configure()
			time.Sleep(time.Second / 4)
		}
		n.await("the old ones are deleted", func() bool { return len(n.keys("metadata/")) < 10 })
		require.Equal(t, p.catalog(), n.publishedCatalog())
	})
}

func TestPublishedMetadataThatIsIncompleteAtStartIsWrittenAgain(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t", coldOnly)
		for i, lost := range []int{0, 1, 2} { // the snapshot, a delta between, the last delta
			for j := range 2 {
				n.awaitPublished()
				p.fill(1).awaitReleased(int64(20*i + 10*j + 10))
			}
			n.awaitPublished()
			published := n.meta.View().Published
			keys := n.keys("metadata/")
			chain := keys[len(keys)-published.Deltas-1:]
			n.restart(func() {
				require.NoError(t, n.objects.Delete(t.Context(), []string{chain[0], chain[1], chain[len(chain)-1]}[lost]))
			})
			n.awaitPublished()
			require.Equal(t, p.catalog(), n.publishedCatalog())
		}
	}, "bucket.delete.delay.ms=3600000")
}
