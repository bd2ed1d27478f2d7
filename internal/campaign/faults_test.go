//go:build realparts

package campaign

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"firn/internal/campaign/rig"
	"firn/internal/clock"
	"firn/localstack/launch"
)

// A fault begins, and returns what ends it.
type fault struct {
	name string
	// A round has one fault of the network, one of the bucket, and one for each node at most.
	takes  resource
	rigged bool // it needs package rig in the binary
	begin  func(b blow) (heal func())
}

type resource int

const (
	aNode resource = iota
	// frailNode is the same throughout a trial, so that only a minority ever loses what it has synced.
	frailNode
	lastNode
	allNodes
	theNetwork
	theBucket
	theClocks
	thePlacement
)

// blow is a fault as a plan has it. The seed decides all but what depends on timing, such as which files there are.
type blow struct {
	*trial
	*rand.Rand
	fault
	victim int
	after  time.Duration
}

type plan struct {
	seed   uint64
	rigged bool
	rounds [][]blow
}

const faultsPerSeed = 10

// newPlan gives two seeds in three a rigged binary, and the third the one that is released.
func newPlan(seed uint64) plan {
	r := rand.New(rand.NewPCG(seed, 0))
	p, frail := plan{seed: seed, rigged: seed%3 != 0}, r.IntN(nodes)
	for count := 0; count < faultsPerSeed; count += len(p.rounds[len(p.rounds)-1]) {
		var round []blow
		for size, taken := 2+r.IntN(3), map[any]bool{}; len(round) < size; {
			b := blow{Rand: rand.New(rand.NewPCG(r.Uint64(), 0)), fault: faults[r.IntN(len(faults))], victim: r.IntN(nodes)}
			b.after = b.between(0, 600*time.Millisecond)
			needs := []any{b.takes}
			switch b.takes {
			case aNode, frailNode, lastNode:
				b.victim = []int{b.victim, frail, nodes - 1}[b.takes]
				needs = []any{b.victim}
			case allNodes:
				needs = []any{0, 1, 2, 3}
			default:
			}
			if (p.rigged || !b.rigged) && !slices.ContainsFunc(needs, func(need any) bool { return taken[need] }) {
				for _, need := range needs {
					taken[need] = true
				}
				round = append(round, b)
			}
		}
		p.rounds = append(p.rounds, round)
	}
	return p
}

func (b blow) between(least, most time.Duration) time.Duration {
	return least + time.Duration(b.Int64N(int64(most-least)))
}

func (b blow) node() *node { return b.nodes[b.victim] }

// inflict lets a round's faults overlap and heals them. The next round does not wait for the cluster to recover.
func (tr *trial) inflict(round []blow) {
	var heals []func()
	for _, b := range round {
		time.Sleep(b.after)
		b.trial, tr.inflicted = tr, append(tr.inflicted, b.name)
		tr.diary.Printf("%s (node %d)", b.name, b.node().id)
		heals = append(heals, b.begin(b))
	}
	dice := round[0]
	time.Sleep(dice.between(500*time.Millisecond, 2*time.Second))
	for _, i := range dice.Perm(len(heals)) {
		tr.diary.Print("healing: ", round[i].name)
		heals[i]()
		time.Sleep(dice.between(0, 300*time.Millisecond))
	}
	for range 2 + dice.IntN(12) {
		time.Sleep(100 * time.Millisecond)
		tr.tend()
	}
}

var faults = []fault{
	{"kill", aNode, false, func(b blow) func() { return b.whileDown(func() {}) }},
	{"kill all", allNodes, false, func(b blow) func() {
		for _, i := range b.Perm(nodes) {
			b.nodes[i].down()
		}
		return b.upInTurn
	}},
	{"pause", aNode, false, func(b blow) func() {
		_ = b.node().Pause() // it may be between two processes
		return func() { _ = b.node().Resume() }
	}},
	{"two-way partition", theNetwork, false, func(b blow) func() {
		b.Cut([]int{b.node().id, 1 + b.IntN(nodes)}[:1+b.IntN(2)]...)
		return func() { b.Cut() }
	}},
	{"one-way partition", theNetwork, false, func(b blow) func() { return b.hinder(launch.UntilHealed) }},
	{"slow links", theNetwork, false, func(b blow) func() { return b.hinder(b.between(20*time.Millisecond, 500*time.Millisecond)) }},
	{"clock jump", theClocks, true, func(b blow) func() {
		span := []time.Duration{10 * time.Second, 10 * time.Minute, 10 * time.Hour}[b.IntN(3)]
		b.order(b.node(), func(o *rig.Orders) { o.Skew = b.between(-span, span) })
		return func() { b.order(b.node(), func(o *rig.Orders) { o.Skew = 0 }) }
	}},

	{"wiped disk", frailNode, false, func(b blow) func() { return b.whileDown(func() { require.NoError(b.t, b.node().Wipe()) }) }},
	{"flipped bits", frailNode, false, func(b blow) func() {
		return b.damage(func(f *os.File, size int64) error {
			var cell [1]byte
			at := b.Int64N([]int64{size, min(size, 16)}[b.IntN(2)]) // no checksum covers the start of a batch
			_, _ = f.ReadAt(cell[:], at)
			_, err := f.WriteAt([]byte{cell[0] ^ 1<<b.IntN(8)}, at)
			return err
		})
	}},
	{"truncated files", frailNode, false, func(b blow) func() {
		return b.damage(func(f *os.File, size int64) error { return f.Truncate(b.Int64N(size) * min(b.Int64N(4), 1)) })
	}},
	{"full disk", aNode, true, func(b blow) func() {
		b.order(b.node(), func(o *rig.Orders) { o.Full, b.node().mayExit = true, true }) // if it is starting
		return func() { b.order(b.node(), func(o *rig.Orders) { o.Full = false }) }
	}},
	{"failing syncs", frailNode, true, func(b blow) func() {
		b.order(b.node(), func(o *rig.Orders) { o.FailSyncs = true })
		return func() {
			b.cutPower(b.node())
			b.node().up()
		}
	}},
	{"power cut", aNode, true, func(b blow) func() {
		b.cutPower(b.node())
		return b.node().up
	}},
	{"power cut of all", allNodes, true, func(b blow) func() {
		b.cutPower(b.nodes...)
		return b.upInTurn
	}},

	{"reassignment", thePlacement, false, func(b blow) func() {
		var moves kadm.AlterPartitionAssignmentsReq
		for _, p := range allPartitions() {
			if order := b.Perm(nodes); b.IntN(2) == 0 {
				moves.Assign(p.Topic, p.Number, []int32{int32(order[0] + 1), int32(order[1] + 1), int32(order[2] + 1)})
			}
		}
		return b.meanwhile(func(ctx context.Context) error {
			_, err := b.admin.AlterPartitionAssignments(ctx, moves)
			return err
		})
	}},
	{"handover in mid-upload", thePlacement, false, func(b blow) func() {
		b.node().proxy.Throttle(launch.Link{FirstByte: time.Second}) // so that an upload ends late, but within its time
		stop := b.meanwhile(func(ctx context.Context) error {
			clock.Sleep(ctx, 1500*time.Millisecond)
			return b.depose(ctx, int32(b.node().id))
		})
		time.Sleep(2 * time.Second)
		return func() {
			stop()
			b.node().proxy.Unthrottle()
		}
	}},
	{"decommission", lastNode, false, func(b blow) func() {
		b.node().mayExit = true
		return b.meanwhile(func(ctx context.Context) error { return b.firn(ctx, "cluster", "decommission", fmt.Sprint(nodes)) })
	}},

	{"slow bucket", theBucket, false, func(b blow) func() {
		link := launch.Link{FirstByte: b.between(100*time.Millisecond, 1200*time.Millisecond)}
		return b.spoil(func(p *launch.Proxy) { p.Throttle(link) })
	}},
	{"hanging bucket", theBucket, false, func(b blow) func() { return b.spoil((*launch.Proxy).Hang) }},
	{"bucket answers 503", theBucket, false, func(b blow) func() { return b.spoil((*launch.Proxy).Refuse) }},
	{"bucket cuts bodies short", theBucket, false, func(b blow) func() { return b.spoil((*launch.Proxy).CutShort) }},
	{"bucket writes and reports failure", theBucket, false, func(b blow) func() { return b.spoil((*launch.Proxy).Deny) }},
}

func (b blow) whileDown(harm func()) (heal func()) {
	b.node().down()
	harm()
	return b.node().up
}

func (b blow) upInTurn() {
	for _, i := range b.Perm(nodes) {
		b.nodes[i].up()
		time.Sleep(b.between(0, 200*time.Millisecond))
	}
}

// hinder takes the victim's links in one direction, and each other link by chance.
func (b blow) hinder(delay time.Duration) (heal func()) {
	end := b.IntN(2)
	for from := range nodes {
		for to := range nodes {
			if from != to && ([]int{from, to}[end] == b.victim || b.IntN(8) == 0) {
				b.Hinder(from+1, to+1, delay)
			}
		}
	}
	return func() { b.Cut() }
}

// spoil takes the victim's way to the bucket, and each other node's by chance.
func (b blow) spoil(how func(*launch.Proxy)) (heal func()) {
	for _, n := range b.nodes {
		if b.IntN(2) == 0 || n == b.node() {
			how(n.proxy)
		}
	}
	return func() {
		for _, n := range b.nodes {
			n.proxy.Unthrottle()
		}
	}
}

// depose has other replicas lead what a node leads.
func (b blow) depose(ctx context.Context, node int32) error {
	details, err := b.admin.ListTopicsWithInternal(ctx)
	if err != nil {
		return err
	}
	var moves kadm.AlterPartitionAssignmentsReq
	details.EachPartition(func(p kadm.PartitionDetail) {
		if p.Leader == node && len(p.Replicas) == voters {
			moves.Assign(p.Topic, p.Partition, append(slices.DeleteFunc(p.Replicas, func(id int32) bool { return id == node }), node))
		}
	})
	if _, err = b.admin.AlterPartitionAssignments(ctx, moves); err == nil {
		_, err = b.admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, nil)
	}
	return err
}

// meanwhile runs an operator's command, which other faults may well keep from succeeding.
func (b blow) meanwhile(command func(context.Context) error) (heal func()) {
	ctx, cancel := context.WithCancel(b.t.Context())
	result := make(chan error)
	go func() { result <- command(ctx) }()
	return func() {
		cancel()
		b.diary.Printf("%s: %v", b.name, <-result)
	}
}

func (b blow) order(n *node, change func(*rig.Orders)) {
	change(&n.orders)
	require.NoError(b.t, n.orders.Give(n.DataDir))
}

// cutPower also takes Badger back to a moment before, when it was copied from the frozen process.
func (b blow) cutPower(victims ...*node) {
	older := map[string]string{}
	for _, n := range victims {
		if b.IntN(2) == 0 && n.Pause() == nil {
			for _, db := range []string{"meta/catalog", "coordinators"} {
				path, copied := filepath.Join(n.DataDir, db), fmt.Sprint(n.DataDir, ".older.", b.Uint32())
				if _, err := output(launch.Command(b.t.Context(), "cp", "-a", path, copied)); err == nil { // which keeps holes
					older[path] = copied
				}
			}
			_ = n.Resume() // it may have exited
		}
	}
	at := time.Now().Add(b.between(100*time.Millisecond, 700*time.Millisecond))
	for _, n := range victims {
		b.order(n, func(o *rig.Orders) { o.PowerCut, o.Seed = at, b.Uint64() })
	}
	time.Sleep(time.Until(at))
	for _, n := range victims {
		if _, err := os.Stat(rig.Armed(n.DataDir, n.PID())); err == nil { // or it has not come as far as its disk
			<-n.Exited()
		}
		n.down()
		b.order(n, func(o *rig.Orders) { o.PowerCut, o.FailSyncs = time.Time{}, false })
	}
	for path, copied := range older {
		require.NoError(b.t, os.RemoveAll(path))
		require.NoError(b.t, os.Rename(copied, path))
	}
}

// damage harms a few of a dead node's segments, and a few of all its files.
func (b blow) damage(harm func(f *os.File, size int64) error) (heal func()) {
	return b.whileDown(func() {
		var files [2][]string
		_ = filepath.WalkDir(b.node().DataDir, func(path string, e fs.DirEntry, err error) error { // a wiped node has none
			if err == nil && !e.IsDir() {
				if files[0] = append(files[0], path); strings.HasSuffix(path, ".log") {
					files[1] = append(files[1], path)
				}
			}
			return err
		})
		for _, among := range [][]string{files[0], files[0], files[1], files[1], files[1]} {
			if len(among) == 0 {
				continue
			}
			f, err := os.OpenFile(among[b.IntN(len(among))], os.O_RDWR, 0)
			require.NoError(b.t, err)
			if info, _ := f.Stat(); info.Size() > 0 {
				b.diary.Print("damaging ", f.Name())
				require.NoError(b.t, harm(f, info.Size()))
			}
			f.Close()
		}
		b.node().damaged = true
	})
}
