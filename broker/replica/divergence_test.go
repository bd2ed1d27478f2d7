package replica

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/ingest/segment"
	"firn/internal/config"
	"firn/internal/vfs"
	"firn/meta"
)

const (
	// gap stands for a record that compaction removed before the replica copied it.
	gap = -1
	// present is the epoch of the leader in these tests.
	present = 1000
	// restarted is what a follower keeps of its log if it has to begin afresh.
	restarted = -1
)

// history is a log, as the epoch that wrote each offset.
type history []int32

// pair is a leader and a follower on one disk.
type pair struct {
	t     *testing.T
	store *ingest.Store
	state meta.Partition
}

func newPair(t *testing.T) *pair {
	store, err := ingest.OpenStore(ingest.Options{FS: vfs.NewMem(), Dir: "/data", JournalBytes: 1 << 20, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return &pair{t: t, store: store}
}

func (p *pair) replica(number int32, h history) (ingest.Label, *ingest.Partition) {
	label := ingest.Label{ID: ingest.ID{Partition: number}, TopicName: "t"}
	hot, err := p.store.Recreate(label, 0, nil)
	require.NoError(p.t, err)
	hot.Follow(present, config.Topic{SegmentBytes: 500})
	for offset, epoch := range h {
		if b := batch.Batch(batchtest.Of("a")); epoch != gap {
			b.Place(int64(offset), epoch)
			require.NoError(p.t, hot.Copy(present, b, 0))
		}
	}
	return label, hot
}

// converge returns how many records the follower has when the leader accepts it.
func (p *pair) converge(leading, following history) int {
	_, leader := p.replica(0, leading)
	leader.Lead(present, config.Topic{})
	label, follower := p.replica(1, following)
	for {
		req := request{Empty: follower.Empty()}
		req.Tail.Epoch, req.Tail.Offset = follower.Tail()
		objection, err := compare(p.state, leader, req)
		require.NoError(p.t, err)
		if objection == nil {
			return int(follower.End())
		} else if objection.kind == kindRestart {
			return restarted
		}
		cut := commonEnd(follower, int32(binary.BigEndian.Uint32(objection.payload)), objection.offset)
		require.Less(p.t, cut, follower.End(), "a round must make progress")
		if follower, err = p.store.Truncate(label, cut); errors.Is(err, segment.ErrCannotCut) {
			return restarted
		}
		require.NoError(p.t, err)
	}
}

func TestAFollowerKeepsWhatItSharesWithItsLeader(t *testing.T) {
	for _, c := range []struct {
		name             string
		leader, follower history
		kept             int
	}{
		{"KIP-101: a restarted follower keeps records above its watermark", history{0, 0}, history{0, 0}, 2},
		{"KIP-101: a record that the new leader lost in a crash", history{0, 1}, history{0, 0}, 1},
		{"KIP-279: the leader never saw the follower's last epoch", history{1, 1, 1, 3}, history{1, 1, 2, 2}, 2},
		{"KIP-279: unclean elections in turn", history{1, 3}, history{0, 2}, 0},
		{"the leader has written nothing yet", history{0}, history{0, 0, 0}, 1},
		{"the leader is empty", nil, history{0, 1}, 0},
		{"the follower is empty", history{0, 1}, nil, 0},
		{"the follower is behind", history{0, 0, 1, 2}, history{0, 0, 1}, 3},
		{"a gap inside an epoch", history{1, gap, gap, 1, 3}, history{1, 1}, 2},
		{"a gap that may hide an epoch", history{1, gap, gap, 3}, history{1, 1}, restarted},
		{"a gap at the start", history{gap, gap, 3}, history{1}, restarted},
		{"a gap before the follower's tail", history{1, gap, 3, 3}, history{1, 2, 3}, 3},
	} {
		t.Run(c.name, func(t *testing.T) { require.Equal(t, c.kept, newPair(t).converge(c.leader, c.follower)) })
	}
}

// histories returns logs as any elections, unclean ones too, can leave them.
func histories(rng *rand.Rand) []history {
	logs := make([]history, 3)
	for epoch := range int32(12) {
		leader := rng.IntN(len(logs))
		logs[leader] = append(slices.Clone(logs[leader]), slices.Repeat(history{epoch}, rng.IntN(4))...)
		for i := range logs {
			if rng.IntN(3) == 0 { // it copies a part, or loses its end in a crash
				logs[i] = logs[leader][:len(logs[leader])-rng.IntN(min(len(logs[leader]), 3)+1)]
			}
		}
	}
	return logs
}

func shared(a, b history) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func TestAnyTwoHistoriesConvergeToTheirCommonPrefix(t *testing.T) {
	p := newPair(t)
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		logs := histories(rng)
		leader, follower := logs[0], logs[1]
		about := fmt.Sprint("seed ", seed, ": ", follower, " follows ", leader)
		require.Equal(t, shared(leader, follower), p.converge(leader, follower), about)

		compacted := slices.Clone(leader)
		for i := range len(compacted) - 1 {
			if rng.IntN(2) == 0 {
				compacted[i] = gap
			}
		}
		require.LessOrEqual(t, p.converge(compacted, follower), shared(leader, follower), "%s, copied as %v", about, compacted)
	}
}

func TestAFollowerThatMayHaveMissedATombstoneStartsAgain(t *testing.T) {
	for _, c := range []struct {
		name  string
		state meta.Partition
		kept  int
	}{
		{"it has reached the horizon", meta.Partition{Horizon: 2}, 2},
		{"it has not", meta.Partition{Horizon: 3}, restarted},
		{"the compacted files were uploaded since", meta.Partition{Horizon: 3, TieredEnd: 4}, restarted},
		{"a rewrite in the bucket supersedes its copy", meta.Partition{Horizon: 3, TieredEnd: 4, Rewritten: 4}, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newPair(t)
			p.state = c.state
			require.Equal(t, c.kept, p.converge(history{0, 0, 0, 0}, history{0, 0}))
		})
	}
}
