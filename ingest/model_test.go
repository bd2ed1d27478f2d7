package ingest_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/internal/vfs"
)

// promise is what a partition owes after a restart.
type promise struct {
	label ingest.Label
	// exists is false while the partition is being created or removed.
	exists bool
	// batches is all that was handed to the log, as it is stored. A restart
	// keeps a prefix of it that reaches acked, less what lies before dropped.
	batches        []batch.Batch
	acked, dropped int64
}

// upTo returns the batches that end at or before offset.
func (m promise) upTo(offset int64) []batch.Batch {
	n := slices.IndexFunc(m.batches, func(b batch.Batch) bool { return b.EndOffset() > offset })
	if n < 0 {
		n = len(m.batches)
	}
	return m.batches[:n:n]
}

func endOf(batches []batch.Batch) int64 {
	if len(batches) == 0 {
		return 0
	}
	return batches[len(batches)-1].EndOffset()
}

// sessionOf returns a producer's batches in its latest epoch, newest first.
func sessionOf(batches []batch.Batch, producer int64) (session []batch.Batch) {
	for _, b := range slices.Backward(batches) {
		if b.ProducerID() == producer && (session == nil || b.ProducerEpoch() == session[0].ProducerEpoch()) {
			session = append(session, b)
		}
	}
	return session
}

func asSent(b batch.Batch) batch.Batch {
	b = slices.Clone(b)
	b.Place(0, -1)
	return b
}

// checkRestart starts a store on disk and holds it to the promises.
func checkRestart(t *testing.T, disk *vfs.Mem, promises []promise, when string) {
	store, err := ingest.OpenStore(options(disk))
	require.NoError(t, err, when)
	defer func() {
		require.NoError(t, store.Close(), when)
		require.Zero(t, disk.OpenFiles(), when)
	}()
	labels := store.Stored()
	for _, m := range promises {
		at := slices.Index(labels, m.label)
		if at < 0 {
			require.False(t, m.exists, "%s: %s is lost", when, m.label)
			continue
		}
		labels = slices.Delete(labels, at, at+1)
		p, err := store.Open(m.label)
		require.NoError(t, err, when)
		m.checkRecords(t, p, when+", "+m.label.String())
		m.checkProducers(t, p, when+", "+m.label.String())
	}
	require.Empty(t, labels, "%s: removed partitions are back", when)
}

func (m promise) checkRecords(t *testing.T, p *ingest.Partition, when string) {
	start, kept := p.Segments()[0].Info().Base, m.upTo(p.End())
	require.GreaterOrEqual(t, p.End(), m.acked, "%s: acknowledged records are lost", when)
	require.LessOrEqual(t, start, m.dropped, "%s: the first records are lost", when)
	require.Equal(t, endOf(kept), p.End(), when)
	require.Zero(t, p.HighWatermark(), "%s: nothing counts as committed before the partition has a role", when)

	var epochs ingest.Epochs
	data := stored(t, p)
	for _, b := range kept {
		if epochs.Current() != b.LeaderEpoch() {
			epochs = append(epochs, ingest.Epoch{Epoch: b.LeaderEpoch(), Start: b.BaseOffset()})
		}
		if b.BaseOffset() >= start {
			var same bool
			if data, same = bytes.CutPrefix(data, b); !same {
				t.Fatalf("%s: the batch at offset %d is not the one that was written", when, b.BaseOffset())
			}
			base, err := locate(p, b.EndOffset()-1)
			require.NoError(t, err, when)
			require.Equal(t, b.BaseOffset(), base, when)
		}
	}
	require.Empty(t, data, when)
	require.Equal(t, epochs, p.Epochs(), when)
}

// checkProducers sends again what clients would: batches that survived must be
// recognised, and the first that did not must be taken as new.
func (m promise) checkProducers(t *testing.T, p *ingest.Partition, when string) {
	p.Lead(1<<20, settings())
	end := p.End()
	kept := m.upTo(end)
	for producer := range int64(workloadProducers) {
		session := sessionOf(kept, producer)
		for age, b := range session[:min(len(session), 6)] {
			receipt, err := p.Append(asSent(b))
			if age == 5 {
				require.ErrorIs(t, err, ingest.ErrOutOfOrder, when)
			} else {
				require.NoError(t, err, when)
				require.Equal(t, b.BaseOffset(), receipt.Base, when)
			}
		}
	}
	require.Equal(t, end, p.End(), when)
	if lost := m.batches[len(kept):]; len(lost) > 0 {
		require.Equal(t, end, write(t, p, asSent(lost[0])).Base, when)
	}
}
