package main

import (
	"context"
	"fmt"
	"time"
)

// offsetsPerGroup is also the number of partitions of the topic that all groups read.
const offsetsPerGroup = 100

func (b *bench) measureOffsets(ctx context.Context) error {
	return alternate(b.runs, []string{firn}, func(run int, _ string) error { return b.offsetsRun(ctx, run) })
}

// offsetsRun stores many offsets, and times the first answer after each kind of
// stop. The kill comes straight after the last commit, when most is left to recover.
func (b *bench) offsetsRun(ctx context.Context, run int) (err error) {
	br, err := b.startBroker(ctx, firn)
	if err != nil {
		return err
	}
	defer b.retire(br, offsetsScenario, &err)
	t, err := createTopic(ctx, br, offsetsScenario, workload{shape: shape{partitions: offsetsPerGroup}}, nil)
	if err != nil {
		return err
	}
	groups := (b.offsets + offsetsPerGroup - 1) / offsetsPerGroup
	if err := t.forGroups(ctx, 0, groups, offsetClient.commit); err != nil {
		return err
	}

	for _, stop := range []struct {
		do           func() error
		time, memory string
	}{
		{func() error { br.Kill(); return nil }, fetchAfterKill, memoryAfterKill},
		{br.Stop, fetchAfterStop, memoryAfterStop},
	} {
		if err := stop.do(); err != nil {
			return err
		}
		began := time.Now()
		if err := br.restart(ctx); err != nil {
			return err
		}
		if err := t.forGroups(ctx, groups-1, groups, offsetClient.check); err != nil {
			return fmt.Errorf("%s: %w", stop.time, err)
		}
		first := time.Since(began).Seconds()
		if err := t.forGroups(ctx, 0, groups, offsetClient.check); err != nil {
			return fmt.Errorf("%s: %w", stop.time, err)
		}
		b.results.add(row{offsetsScenario, stop.time}, firn, first)
		b.results.add(row{offsetsScenario, stop.memory}, firn, float64(br.PeakRSS())/(1<<20))
		progress("%s-run%d: %s: %.2f", offsetsScenario, run, stop.time, first)
	}
	return nil
}

// forGroups commits or checks the offsets of a range of numbered groups, several at a time.
func (t *topic) forGroups(ctx context.Context, from, to int, do func(offsetClient, context.Context, string, int32, int64) error) error {
	const atOnce = 16
	var firsts []int
	for n := from; n < min(to, from+atOnce); n++ {
		firsts = append(firsts, n)
	}
	return each(ctx, firsts, func(first int, ctx context.Context) error {
		client, err := newOffsetClient(ctx, t)
		if err != nil {
			return err
		}
		defer client.Close()
		for n := first; n < to && err == nil; n += atOnce {
			err = do(client, ctx, fmt.Sprint("group-", n), offsetsPerGroup, int64(n)*offsetsPerGroup)
		}
		return err
	})
}
