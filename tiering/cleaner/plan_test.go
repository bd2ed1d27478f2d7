package cleaner

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/ingest/segment"
	"firn/internal/config"
)

func job() *Job {
	return &Job{Situation: Situation{Limits: Limits{CheapBytes: 10}, Topic: config.Topic{
		Compact: true, SegmentBytes: 1000, RetentionMs: -1, MinDirtyRatio: 0.5, DeleteRetentionMs: 800, MaxCompactionLagMs: math.MaxInt64,
	}}}
}

func TestNeighboursAreMergedUnlessThatCopiesMuchForLittle(t *testing.T) {
	type piece struct{ size, removed int64 }
	for want, pieces := range map[string][]piece{
		"[3 true]":                  {{5, 0}, {10, 0}, {1, 0}},
		"[1 false 2 true]":          {{900, 50}, {5, 0}, {5, 0}},
		"[2 true]":                  {{900, 90}, {5, 0}},
		"[4 true]":                  {{400, 0}, {150, 0}, {50, 0}, {50, 0}},
		"[1 true 1 true]":           {{1000, 400}, {1000, 400}},
		"[1 false 1 false 1 false]": {{600, 0}, {600, 0}, {5, 0}},
	} {
		var findings []finding
		for _, p := range pieces {
			findings = append(findings, finding{pieces: []Piece{{}}, size: p.size, tally: tally{removed: p.removed}})
		}
		var got []any
		for _, g := range job().plan(findings) {
			got = append(got, len(g.pieces), g.rewrite)
		}
		require.Equal(t, want, fmt.Sprint(got))
	}
}

func TestFrequentPassesKeepFewWaitingTimesAndNoTombstoneGoesEarlyOrStaysForEver(t *testing.T) {
	s := job().Situation
	for now := int64(1); now < 3000; now++ { // a pass and an offset a millisecond
		s.Now, s.Pieces = now, []Piece{{Info: segment.Info{End: now, Size: 1}}}
		j, _ := s.Due()
		s.Progress = j.advance([]finding{{tally: tally{lingering: 1}, rewrite: true}}, now, now)
		require.LessOrEqual(t, len(s.Progress.Waiting), maxWaiting)
		require.LessOrEqual(t, s.Progress.Expired, max(now-s.DeleteRetentionMs, 0))
		require.GreaterOrEqual(t, s.Progress.Expired, now-s.DeleteRetentionMs*3/2)
	}
}

func TestAFullKeyMapRefusesOnlyNewKeysAndOffsetsOutOfItsReach(t *testing.T) {
	m := newKeyMap(100, math.MaxInt64, 1000*slotBytes)
	key := func(i int64) []byte { return fmt.Append(nil, i) }
	for i := range int64(800) {
		require.True(t, m.put(key(i), 100+i))
	}
	require.False(t, m.put(key(800), 900))
	require.True(t, m.put(key(0), 901))
	require.False(t, m.put(key(1), 100+math.MaxUint32))
	require.Equal(t, []int64{901, 101, -1}, []int64{m.latest(key(0)), m.latest(key(1)), m.latest(key(800))})
	require.Len(t, m.slots, 1000)
}
