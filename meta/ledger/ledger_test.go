package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"firn/meta/ledger"
	"firn/meta/ledger/ledgertest"
)

// role does nothing, and hands its shard to the test.
type role struct{ *ledger.Shard }

func (role) Run() {}

type rig struct {
	*ledgertest.Topic
	t      *testing.T
	dir    string
	db     *ledger.DB
	ledger *ledger.Ledger[role]
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{Topic: ledgertest.NewTopic(), t: t, dir: filepath.Join(t.TempDir(), "db")}
	r.start()
	t.Cleanup(r.stop)
	return r
}

func (r *rig) start() {
	var err error
	r.db, err = ledger.Open(r.dir, slog.New(slog.NewTextHandler(r.t.Output(), nil)))
	require.NoError(r.t, err)
	r.ledger = ledger.Start(r.db, r.Topic, func(s *ledger.Shard) role { return role{s} })
}

func (r *rig) stop() {
	r.ledger.Close()
	require.NoError(r.t, r.db.Close())
}

func (r *rig) restart(meanwhile func()) {
	r.stop()
	meanwhile()
	r.start()
}

func (r *rig) shard() *ledger.Shard {
	for {
		role, err := r.ledger.For(r.t.Context(), "any")
		if !errors.Is(err, kerr.CoordinatorLoadInProgress) {
			require.NoError(r.t, err)
			return role.Shard
		}
	}
}

// put writes a value, or a tombstone for an empty one, in the transaction of producer if there is one.
func (r *rig) put(producer int64, key, value string) {
	write, record := ledger.Appender(r.shard().Append), ledger.Record{Key: []byte(key)}
	if value != "" {
		record.Value = []byte(value)
	}
	var err error
	if producer != ledger.NoProducer {
		write, err = r.shard().Enlist(r.t.Context(), ledger.Transaction{Producer: producer})
		require.NoError(r.t, err)
	}
	_, err = write(record)
	require.NoError(r.t, err)
}

func (r *rig) contents() (values map[string]string, staged map[string]bool) {
	values, staged = map[string]string{}, map[string]bool{}
	require.NoError(r.t, r.shard().Read(r.t.Context(), func(s *ledger.Snapshot) error {
		for record, err := range s.Scan(nil) {
			require.NoError(r.t, err)
			values[string(record.Key)] = string(record.Value)
		}
		for key := range s.Staged(nil) {
			staged[string(key)] = s.IsStaged(key)
		}
		return nil
	}))
	return values, staged
}

func (r *rig) require(want map[string]string) {
	r.t.Helper()
	values, _ := r.contents()
	require.Equal(r.t, want, values)
}

// meaning is what a log says, worked out from its end: each key's last committed write counts.
func meaning(log []ledger.Entry) (values map[string]string, staged map[string]bool) {
	values, staged = map[string]string{}, map[string]bool{}
	outcomes, decided := map[int64]bool{ledger.NoProducer: true}, map[string]bool{}
	for _, e := range slices.Backward(log) {
		switch committed, ended := outcomes[e.Producer]; {
		case e.Marker:
			outcomes[e.Producer] = e.Commit
		case decided[string(e.Key)]:
		case !ended:
			staged[string(e.Key)] = true
		case committed:
			if decided[string(e.Key)] = true; e.Value != nil {
				values[string(e.Key)] = string(e.Value)
			}
		}
	}
	return values, staged
}

func TestAnyLogReadsAsItsLastCommittedWrites(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			r, rng := newRig(t), rand.New(rand.NewPCG(seed, 0))
			for step := range 600 {
				key, producer := fmt.Sprint("k", rng.IntN(6)), rng.Int64N(3)
				switch n := rng.IntN(100); {
				case n < 40:
					r.put(producer, key, fmt.Sprint(step))
				case n < 55:
					r.put(ledger.NoProducer, key, fmt.Sprint(step))
				case n < 60:
					r.put(ledger.NoProducer, key, "")
				case n < 80:
					r.End(producer, rng.IntN(3) > 0)
				case n < 81:
					r.restart(func() {})
				case n < 82:
					r.Elect(max(int64(len(r.Entries()))-rng.Int64N(10), 0))
				default:
					wantValues, wantStaged := meaning(r.Entries())
					values, staged := r.contents()
					require.Equal(t, wantValues, values, "step %d", step)
					require.Equal(t, wantStaged, staged, "step %d", step)
				}
			}
		})
	}
}

func TestALostOrDamagedDatabaseIsRebuilt(t *testing.T) {
	each := func(pattern string, damage func(string) error) func(string) error {
		return func(dir string) (err error) {
			paths, _ := filepath.Glob(filepath.Join(dir, pattern))
			for _, path := range paths {
				err = errors.Join(err, damage(path))
			}
			return err
		}
	}
	for name, damage := range map[string]func(dir string) error{
		"deleted":     os.RemoveAll,
		"no tables":   each("*.sst", os.Remove),
		"no manifest": each("MANIFEST", os.Remove),
		"cut short":   each("*.sst", func(path string) error { return os.Truncate(path, 20) }),
		"overwritten": each("*", func(path string) error { return os.WriteFile(path, []byte("garbage, all of it"), 0o644) }),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.put(ledger.NoProducer, "a", "1")
			r.put(7, "b", "2")
			r.require(map[string]string{"a": "1"})
			r.restart(func() { require.NoError(t, damage(r.dir)) })
			r.End(7, true)
			r.require(map[string]string{"a": "1", "b": "2"})
		})
	}
}

func TestADatabaseThatMissedARemovedTombstoneIsRebuilt(t *testing.T) {
	r := newRig(t)
	r.put(ledger.NoProducer, "gone", "1")
	r.require(map[string]string{"gone": "1"})
	r.restart(func() {
		_, err := r.Append(0, []ledger.Record{{Key: []byte("gone")}, {Key: []byte("kept"), Value: []byte("2")}})
		require.NoError(t, err)
		r.Compact(func(e ledger.Entry) bool { return string(e.Key) == "gone" })
	})
	r.require(map[string]string{"kept": "2"})
}

func TestNothingIsReadOrConfirmedBeforeItIsCommitted(t *testing.T) {
	r := newRig(t)
	old := r.shard()
	r.Hold(true)
	end, err := old.Append(ledger.Record{Key: []byte("doomed"), Value: []byte("1")})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, old.Await(ctx, end), kerr.CoordinatorNotAvailable)
	require.ErrorIs(t, old.Read(ctx, nil), kerr.CoordinatorNotAvailable)

	r.Elect(0)
	r.put(ledger.NoProducer, "other", "2") // at the same offset
	require.ErrorIs(t, old.Await(t.Context(), end), kerr.NotCoordinator)
	_, err = old.Append(ledger.Record{Key: []byte("late")})
	require.ErrorIs(t, err, kerr.NotCoordinator)
	r.require(map[string]string{"other": "2"})
}

func TestTheLargestRecordsAreStoredAndLargerOnesRefused(t *testing.T) {
	r := newRig(t)
	key, value := make([]byte, 60_000), make([]byte, 8<<20)
	for _, record := range []ledger.Record{{Key: append(key, 0)}, {Key: key, Value: append(value, 0)}} {
		_, err := r.shard().Append(record)
		require.ErrorIs(t, err, kerr.MessageTooLarge)
	}
	r.put(1, string(key), string(value))
	r.put(ledger.NoProducer, "just under the tables' limit", string(value[:1<<20-1]))
	r.End(1, true)
	values, _ := r.contents()
	require.Len(t, values[string(key)], len(value))
	require.Len(t, slices.Collect(maps.Keys(values)), 2)
}

func TestKeysGoToKafkasPartitions(t *testing.T) {
	// Java's hashes are 0, 99162322, -2147483648, -640608884 and, for a surrogate pair, 1772899.
	for key, want := range map[string]int32{"": 0, "hello": 22, "polygenelubricants": 0, "hello, world": 34, "😀": 49} {
		require.Equal(t, want, ledger.PartitionOf(key, 50), key)
	}
}
