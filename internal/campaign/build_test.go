//go:build realparts

package campaign

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/localstack/launch"
)

// An edit changes a file as the compiler sees it, and not in the checkout.
type edit struct{ file, old, new string }

const checkout = "../.."

// bugs are of kinds that other brokers have had.
var bugs = map[string][]edit{
	"ack-before-sync": {{"ingest/partition.go", "mustSync := p.config.SyncBeforeAck ||", "mustSync :="}},
	"truncate-to-watermark": {{"tiering/open.go", "	if err == nil && p.Leader == l.store.Config.NodeID {", `
		if err == nil && p.Leader != l.store.Config.NodeID && hot.HighWatermark() < hot.End() {
			hot, err = l.store.hot.Truncate(l.label, max(hot.HighWatermark(), hot.Segments()[len(hot.Segments())-1].Info().Base))
		}
		if err == nil && p.Leader == l.store.Config.NodeID {`}},
	"release-before-commit": {
		{"tiering/plan.go", "!s.Tiered || info.End > s.TieredEnd ||", "!s.Tiered || info.End > s.stable || s.now-info.LastAppend < 500 ||"},
		{"tiering/maintain.go", "hot.DropBefore(safe)", "hot.DropBefore(max(safe, end))"},
	},
	"no-cold-aborts": {{"tiering/read.go", "want, index.abortsIn)", "want, func(_, _ int64) []batch.Abort { return nil })"}},
	"stale-upload": {{"meta/controller/catalog.go", "	// With nothing in the catalog,", "	stale := l.Epoch != p.LeaderEpoch\n	//"},
		{"meta/controller/catalog.go", "err error) {\n	p, err := l.check(v)\n	if err != nil {", "err error) {\n	p, err := l.check(v)\n	if err != nil && p.Replicas == nil {"},
		{"meta/controller/catalog.go", "case !fits ||", "case !fits && !stale ||"},
	},
}

// rigging gives a broker the disk and the clock of package rig. The time of day
// reaches a decision only as Unix milliseconds, so that is where it is moved.
func rigging(t *testing.T) []edit {
	const imports = "import (\n"
	edits := []edit{{"broker/broker.go", "FS: vfs.OS{}", "FS: vfs.FS(rig.Disk(b.cfg.LogDir))"}}
	rigged := map[string]bool{"broker/broker.go": true}
	require.NoError(t, fs.WalkDir(os.DirFS(checkout), ".", func(path string, _ fs.DirEntry, err error) error {
		top, _, _ := strings.Cut(path, "/")
		if err != nil || !strings.Contains(" broker tiering ingest cache meta ", " "+top+" ") || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(filepath.Join(checkout, path))
		for _, e := range []edit{{path, ".UnixMilli()", ".Add(rig.Skew()).UnixMilli()"}, {path, "time.UnixMilli(", "(func(int64) time.Time)(rig.Time)("}} {
			if strings.Contains(string(source), e.old) {
				edits, rigged[path] = append(edits, e), true
			}
		}
		return err
	}))
	for path := range rigged {
		edits = append(edits, edit{path, imports, imports + "\"firn/internal/campaign/rig\";"})
	}
	return edits
}

func build(t *testing.T, edits []edit) (binary string) {
	require.True(t, *planted == "" || bugs[*planted] != nil, "there is no such bug to plant")
	dir, overlay := t.TempDir(), map[string]string{}
	for i, e := range edits {
		path, err := filepath.Abs(filepath.Join(checkout, e.file))
		require.NoError(t, err)
		from, edited := overlay[path]
		if !edited {
			from = path
		}
		source, err := os.ReadFile(from)
		require.NoError(t, err)
		require.Contains(t, string(source), e.old, e.file)
		overlay[path] = filepath.Join(dir, fmt.Sprint(i, ".go"))
		require.NoError(t, os.WriteFile(overlay[path], []byte(strings.ReplaceAll(string(source), e.old, e.new)), 0o644))
	}
	list, err := json.Marshal(map[string]any{"Replace": overlay})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "overlay.json"), list, 0o644))
	binary, err = launch.BuildFirn(t.Context(), dir, "-overlay", filepath.Join(dir, "overlay.json"))
	require.NoError(t, err)
	return binary
}
