package main

import (
	"compress/gzip"
	"encoding/xml"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/pprof"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestCheckerAcceptsOnlyTheRecordsProduced(t *testing.T) {
	w := newWorkload(shape{partitions: 2}, 1)
	record := func(partition int32, offset int64) *kgo.Record {
		r := &kgo.Record{Partition: partition, Offset: offset, Value: make([]byte, valueBytes)}
		w.fill(r.Value, partition, offset)
		return r
	}
	damaged := record(0, 0)
	damaged.Value[valueBytes-1]++

	c := newChecker(&w)
	require.ErrorContains(t, c.check(record(0, 1)), "offset 1 instead of 0")
	require.ErrorContains(t, c.check(damaged), "wrong value")
	require.ErrorContains(t, c.check(&kgo.Record{Value: record(1, 0).Value}), "wrong value")
	require.ErrorContains(t, c.check(&kgo.Record{}), "wrong value")
	for offset := range w.perPartition {
		require.NoError(t, c.check(record(0, offset)))
		require.NoError(t, c.check(record(1, offset)))
	}
	require.Zero(t, c.left)
	require.ErrorContains(t, c.check(record(0, w.perPartition)), "more than")
}

func TestReportJudgesOnlyWhatWasMeasured(t *testing.T) {
	var r results
	for _, rate := range []float64{900_000, 1_200_000, 3_000_000} {
		r.add(row{"1x1m-sync", produceRate}, firn, rate)
	}
	r.add(row{"1x1m-nosync", produceRate}, kafka, 600_000)
	r.add(row{"1x1m-sync", produceCPU}, firn, 2)
	r.add(row{floorScenario, produceCPU}, firn, 1)
	r.add(row{floorScenario, produceCPU}, firn, 4)
	r.add(row{"1x1m-sync", consumeRate}, firn, 700_000)
	r.add(row{"1x1m-nosync", consumeRate}, kafka, 600_000)
	r.add(row{"1x1m-sync", consumeCPU}, firn, 2)
	r.add(row{coldScenario, peakMemory}, firn, 301)
	r.add(row{readyScenario, peakMemory}, firn, 50)
	r.add(row{offsetsScenario, fetchAfterKill}, firn, 1.5)

	var out strings.Builder
	report(&out, options{}, &r)
	text := strings.Join(strings.Fields(out.String()), " ")
	require.Contains(t, text, "1x1m-defaults produce, records/s 1,200,000 (900,000 to 3,000,000) 600,000 2.00")
	require.Contains(t, text, "met 1x1m-sync consume, records/s 700,000 at least 600,000")
	require.Contains(t, text, "MISSED 1x1m-sync produce, CPU s/GiB 2.00 at most 1.25")
	require.Contains(t, text, "MISSED highest peak resident, MiB 301 under 256")
	require.Contains(t, text, "MISSED offsets first OffsetFetch after kill -9, s 1.50 under 1.00")
	require.Len(t, targets(&r, 10), 4)
}

func TestBadFlagsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"-scenarios tepid": "matches none of: 1x16k-sync",
		"-only other":      "use firn or kafka",
		"-runs 0":          "at least 1",
		"-size 5":          "between 1MiB",
		"-offsets 0":       "at least 1",
		"-duration 0s":     "at least 10ms",
		"cold":             "unexpected argument",
	} {
		_, err := parseOptions(strings.Fields(args), io.Discard)
		require.ErrorContains(t, err, want)
	}
}

func TestProfileEndsWithTheWork(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(pprof.Profile))
	defer server.Close()
	dir := t.TempDir()
	require.NoError(t, profile(t.Context(), server.Listener.Addr().String(), dir, "idle", func() error { return nil }))

	file, err := os.Open(filepath.Join(dir, "idle.pprof"))
	require.NoError(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	require.NoError(t, err)
	content, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	require.Contains(t, string(content), "nanoseconds")
}

func TestAPauseIsMeasuredByRecordsSentAfterItBegan(t *testing.T) {
	at := func(ms int64) time.Time { return time.UnixMilli(ms) }
	r := receipts{{at(0), at(5)}, {at(10), at(905)}, {at(910), at(925)}, {at(930), at(1325)}, {at(940), at(1326)}}

	resumed, ok := r.resumed(at(920))
	require.True(t, ok)
	require.Equal(t, at(1325), resumed, "the answer at 925 was on its way already")
	_, ok = r.resumed(at(941))
	require.False(t, ok)
	require.Equal(t, 900*time.Millisecond, r.stall(at(0)))
	require.Equal(t, 400*time.Millisecond, r.stall(at(920)))
}

func TestOneLongPauseMissesTheTarget(t *testing.T) {
	var r results
	for _, ms := range []float64{100, 600, 120} {
		r.add(row{rollingScenario, longestStall}, firn, ms)
	}
	require.Len(t, targets(&r, 10), 1)
	require.Equal(t, "MISSED", targets(&r, 10)[0].verdict())
}

func TestLatencyCountsFromWhenASlabWasDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorkload(shape{partitions: 2}, 20*slabRecords*valueBytes)
		w.schedule(slabRecords * valueBytes) // a slab a second
		time.Sleep(time.Until(w.start.Add(time.Minute)))
		var delays samples
		for _, slab := range []int64{0, 2, 9} {
			w.lateness(&delays)(1, slab*slabRecords)
		}
		require.Equal(t, samples{55_000, 41_000}, delays)
	})
}

func TestTheChartIsWellFormedAndHasWhatBothBrokersRan(t *testing.T) {
	var r results
	r.add(row{"128x16k-sync", produceRate}, firn, 2_000_000)
	r.add(row{"128x16k-nosync", produceRate}, kafka, 1_500_000)
	r.add(row{"1x16k-sync", produceRate}, firn, 900_000)
	var svg struct {
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal(chart(&r), &svg))
	require.Subset(t, svg.Texts, []string{"2.00", "1.50"})
	require.NotContains(t, svg.Texts, "0.90")
}
