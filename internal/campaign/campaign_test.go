//go:build realparts

package campaign

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"firn/internal/campaign/history"
	"firn/localstack/launch"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 4, "how many seeds to run")
	atOnce    = flag.Int("at-once", 2, "how many of them run side by side")
	patience  = flag.Duration("patience", 2*time.Minute, "how long a healed cluster may take over any one thing")
	planted   = flag.String("plant", "", "build the brokers with a bug, which the campaign should find: "+strings.Join(slices.Sorted(maps.Keys(bugs)), ", "))
)

// shownAnomalies bounds what a failure prints of each kind.
const shownAnomalies = 3

// trial is one seed: a cluster, its clients, and what befalls them.
type trial struct {
	*cluster
	*history.History
	t    *testing.T
	plan plan
}

// tally is what the trials have done between them.
type tally struct {
	sync.Mutex
	faults                                 map[string]int
	seeds, writes, reads, replaced, mended int
}

func TestNoFaultLosesAnything(t *testing.T) {
	minio, total := startMinIO(t), tally{faults: map[string]int{}}
	binaries := map[bool]string{false: build(t, bugs[*planted]), true: build(t, slices.Concat(rigging(t), bugs[*planted]))}
	var trials errgroup.Group
	trials.SetLimit(*atOnce)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		trials.Go(func() error {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				tr := &trial{History: &history.History{}, t: t, plan: newPlan(seed)}
				tr.cluster = newCluster(t, binaries[tr.plan.rigged], minio, tr.History, tinySettings...)
				tr.run()
				total.add(tr)
			})
			return nil
		})
	}
	require.NoError(t, trials.Wait())
	faults := 0
	for _, name := range slices.Sorted(maps.Keys(total.faults)) {
		t.Logf("%5d × %s", total.faults[name], name)
		faults += total.faults[name]
	}
	t.Logf("%d seeds, %d faults, %d acknowledged writes, %d records read, %d replicas mended, %d damaged nodes replaced",
		total.seeds, faults, total.writes, total.reads, total.mended, total.replaced)
}

func (tr *trial) run() {
	load := startWorkload(tr)
	defer load.abandon()
	if tr.eventually("the work begins", load.progress()) {
		for _, round := range tr.plan.rounds {
			tr.inflict(round)
		}
	}
	if tr.eventually("the work goes on", load.progress()) && tr.eventually("the work ends", load.finish()) {
		tr.audit()
	}
	tr.judge("the clients", history.State{})
}

// judge fails the test, once, if the history could not have ended in a state.
func (tr *trial) judge(whose string, s history.State) {
	if tr.t.Failed() {
		return
	}
	counts, report := map[history.Kind]int{}, ""
	for _, a := range tr.Check(s) {
		if counts[a.Kind]++; counts[a.Kind] <= shownAnomalies {
			report += "\n  " + a.String()
		}
	}
	if report != "" {
		tr.t.Errorf("seed %d, by %s:%s\nin all: %v\nthe faults, logs and data are in %s\nto try again: go test -tags realparts ./internal/campaign -seed %[1]d -seeds 1",
			tr.plan.seed, whose, report, counts, tr.dir)
	}
}

func (s *tally) add(tr *trial) {
	s.Lock()
	defer s.Unlock()
	for _, name := range tr.inflicted {
		s.faults[name]++
	}
	for _, n := range tr.nodes {
		s.mended += strings.Count(n.Log(), "a damaged")
	}
	writes, reads := tr.Size()
	s.seeds, s.writes, s.reads, s.replaced = s.seeds+1, s.writes+writes, s.reads+reads, s.replaced+tr.replaced
}

// keptDir is a folder that outlasts a failed test.
func keptDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "firn-campaign-") //nolint:usetesting // it must stay
	require.NoError(t, err)
	t.Cleanup(func() {
		if !t.Failed() {
			require.NoError(t, os.RemoveAll(dir))
		}
	})
	return dir
}

func startMinIO(t *testing.T) *launch.MinIO {
	for name, value := range launch.BucketEnv() {
		t.Setenv(name, value)
	}
	minio, err := launch.StartMinIO(t.Context(), filepath.Join(keptDir(t), "minio"))
	require.NoError(t, err)
	t.Cleanup(minio.Kill)
	return minio
}
