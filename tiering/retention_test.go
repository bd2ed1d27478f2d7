package tiering_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/ingest/batch"
	"firn/ingest/batch/batchtest"
	"firn/tiering"
)

// sizeOf is the size of some segments that fill has made.
func sizeOf(segments int) int { return segments * 10 * len(record(500)) }

func TestRetentionRemovesWholeSegmentsOldestFirstInWhicheverTier(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		const local = "remote.storage.enable=false"
		bytes := func(limit int) string { return fmt.Sprint("retention.bytes=", limit) }
		cases := []struct {
			settings          []string
			start, localStart int64
			*topic
		}{
			{settings: nil},
			{settings: []string{"retention.ms=9000000"}, start: 20, localStart: 20},
			{settings: []string{"retention.ms=9000000", local}, start: 20, localStart: 20},
			{settings: []string{"retention.ms=9000000", coldOnly}, start: 20, localStart: 40},
			{settings: []string{"retention.ms=1000"}, start: 40, localStart: 40},
			{settings: []string{"local.retention.ms=9000000"}, localStart: 20},
			{settings: []string{"local.retention.ms=9000000", local}},
			{settings: []string{bytes(sizeOf(2))}, start: 20, localStart: 20},
			{settings: []string{bytes(sizeOf(2) + 1)}, start: 10, localStart: 10},
			{settings: []string{bytes(sizeOf(2)), local}, start: 20, localStart: 20},
			{settings: []string{bytes(sizeOf(2)), coldOnly}, start: 20, localStart: 40},
			{settings: []string{"local." + bytes(sizeOf(1))}, localStart: 30},
			{settings: []string{"local." + bytes(sizeOf(1)), bytes(sizeOf(3))}, start: 10, localStart: 30},
		}
		for i := range cases {
			p := n.create(fmt.Sprint("t", i), cases[i].settings...)
			for _, age := range []time.Duration{4, 3, 2, 1} {
				old := batchtest.Record{Time: time.Now().Add(-age * time.Hour).UnixMilli(), Value: string(make([]byte, 500))}
				for range 10 {
					require.NoError(t, p.produce(batchtest.Spec{Records: []batchtest.Record{old}}.Build()))
				}
				require.NoError(t, p.hot().Roll())
			}
			cases[i].topic = p
		}
		n.idle()
		for _, c := range cases {
			require.Equal(t, c.localStart, c.hot().Segments()[0].Info().Base, c.settings)
			require.Equal(t, c.start, c.bounds().Start, c.settings)
			c.requireIntact(c.start)
		}
	})
}

func TestAQuietLogExpiresEntirelyAndGoesOnFromItsEnd(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t", "retention.ms=20000", coldOnly)
		untimed := batchtest.Spec{Records: []batchtest.Record{{Time: batch.NoTime}}}.Build()
		for _, seal := range []func() error{p.hot().Roll, func() error { return nil }} {
			require.NoError(t, p.produce(untimed))
			require.NoError(t, seal())
		}
		n.idle()
		p.requireIntact(0) // without timestamps, age counts from the append
		p.awaitReleased(2)
		n.restart()
		require.Equal(t, tiering.Bounds{Start: 2, LocalStart: 2, TieredEnd: 1, Stable: 2, HighWatermark: 2, End: 2}, p.bounds())
		p.fill(1).awaitReleased(12).requireIntact(2)
	})
}

func TestWhileUploadsFailExpiredDataGoesAndNothingElse(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		n.bucket.SetAfter(func(string, string) error { return errOutage }) // each attempt leaves an object
		bySize := n.create("size", coldOnly, fmt.Sprint("retention.bytes=", sizeOf(2))).fill(3)
		byTime := n.create("time", coldOnly, "retention.ms=25000").fill(1)
		n.idle()
		byTime.fill(1)
		n.idle()
		require.Greater(t, n.bucket.Count("put"), 10)
		for _, p := range []*topic{bySize, byTime} {
			require.Empty(t, p.catalog())
			p.awaitReleased(10).requireIntact(10)
		}
		n.bucket.SetAfter(nil)
		bySize.awaitReleased(30).requireIntact(10)
	})
}

func TestDeleteBeforeStaysWithinTheLog(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		p := n.create("t").fill(1)
		for offset, want := range map[int64]error{-1: tiering.ErrOutOfRange, 11: tiering.ErrOutOfRange, 0: nil, 4: nil} {
			require.ErrorIs(t, p.log().DeleteBefore(t.Context(), offset), want, offset)
		}
		p.requireIntact(4)
	})
}
