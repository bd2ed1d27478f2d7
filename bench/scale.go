package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"firn/ingest/segment"
	"firn/localstack/launch"
	"firn/meta"
)

const (
	segmentsEach = 100
	// idleTime spans a round of restore points.
	idleTime = 20 * time.Second
	// settleTime lets the sweep of the bucket pass, which follows a start and then comes twice an hour.
	settleTime = 5 * time.Second
)

func scaleName(partitions int) string { return fmt.Sprint(scaleScenario, "-", partitions) }

// measureScale takes one topic through its life at a tenth of the size, and at the whole. Each is one run.
func (b *bench) measureScale(ctx context.Context) error {
	return errors.Join(b.scaleRun(ctx, b.partitions/10), b.scaleRun(ctx, b.partitions))
}

func (b *bench) scaleRun(ctx context.Context, partitions int) (err error) {
	name := scaleName(partitions)
	br, err := b.startBroker(ctx, firn)
	if err != nil {
		return err
	}
	defer b.retire(br, name, &err)
	var t *topic
	// charge makes a step whose CPU time is reported, in units of a given length.
	charge := func(label, metric string, unit time.Duration, work func(context.Context) error) func(context.Context) error {
		return func(ctx context.Context) error {
			c, err := b.timed(ctx, br, name+"-"+label, func() error { return work(ctx) })
			b.results.add(row{name, metric}, firn, float64(c.brokerCPU)/float64(unit))
			progress("%s: %s took %.1f s, and %.2f s of CPU", name, label, c.elapsed.Seconds(), c.brokerCPU.Seconds())
			return err
		}
	}
	err = charge("create", scaleCreate, time.Second, func(ctx context.Context) (err error) {
		w := newWorkload(shape{partitions: partitions, batchBytes: narrowShape().batchBytes}, 1)
		t, err = createTopic(ctx, br, name, w, map[string]string{"local.retention.bytes": "0"})
		return err
	})(ctx)
	if err != nil {
		return err
	}
	restart := func(ctx context.Context) error {
		took, err := t.killAndRestart(ctx)
		b.results.add(row{name, readyAfterKill}, firn, took.Seconds())
		progress("%s: ready %.2f s after kill -9", name, took.Seconds())
		return err
	}
	rest := func(length time.Duration) func(context.Context) error {
		return func(context.Context) error {
			time.Sleep(length)
			return nil
		}
	}
	return steps(ctx,
		charge("produce", scaleProduce, time.Second, t.produce), restart,
		charge("upload", scaleUpload, time.Second, t.moveQuietly),
		t.multiplyCatalog, br.restart, func(ctx context.Context) error { return b.flush(ctx, br) }, restart,
		rest(settleTime), charge("idle", idleCPU, idleTime/100, rest(idleTime)),
		charge("replay", scaleConsume, time.Second, t.consume),
		charge("expire", scaleExpire, time.Second, t.expireOldest))
}

// expireOldest has retention drop the first segment of each partition. It asks seldom, for the same reason as moveQuietly.
func (t *topic) expireOldest(ctx context.Context) error {
	return t.admin(func(admin *kadm.Client) error {
		if err := setTopic(ctx, admin, t.name, "retention.bytes", fmt.Sprint((segmentsEach-1)<<30)); err != nil {
			return err
		}
		return await(ctx, "retention in "+t.name, func() (bool, error) {
			time.Sleep(2 * time.Second)
			starts, err := admin.ListStartOffsets(ctx, t.name)
			moved := 0
			starts.Each(func(o kadm.ListedOffset) {
				if o.Offset > 0 {
					moved++
				}
			})
			return moved == t.partitions, err
		})
	})
}

// moveQuietly is moveToBucket without asking for every partition's offsets all the while, which would be most of the work.
func (t *topic) moveQuietly(ctx context.Context) error {
	if err := t.seal(ctx); err != nil {
		return err
	}
	for partition := range t.partitions {
		first := segment.LogPath(filepath.Join(t.broker.dataDir, fmt.Sprint(t.name, "-", partition)), 0)
		if err := await(ctx, first+" to go", func() (bool, error) {
			_, err := os.Stat(first)
			return errors.Is(err, os.ErrNotExist), nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// multiplyCatalog stops the broker, and cuts the catalog's entry for each partition into many of
// 1 GiB. They all name the one object, so every offset can still be read.
func (t *topic) multiplyCatalog(ctx context.Context) error {
	if err := t.broker.Stop(); err != nil {
		return err
	}
	store, err := meta.Open(ctx, meta.Options{Dir: filepath.Join(t.broker.dataDir, "meta"), NodeID: 1, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	const partitionsAtOnce = 50
	for first := 0; first < t.partitions && err == nil; first += partitionsAtOnce {
		err = store.Update(ctx, func(v *meta.View) (change meta.Change, _ error) {
			stored := v.Topic(t.name)
			for i := first; i < min(first+partitionsAtOnce, t.partitions); i++ {
				for s, err := range store.Segments(stored.ID, int32(i), 0) {
					if err != nil {
						return nil, err
					}
					for n, records := int64(0), s.End; n < segmentsEach; n++ {
						s.Base, s.End, s.Size = n*records/segmentsEach, (n+1)*records/segmentsEach, 1<<30
						change.PutSegment(stored.ID, int32(i), s)
					}
				}
				p := stored.Partitions[i]
				p.TieredBytes = segmentsEach << 30
				change.PutPartition(stored.ID, int32(i), p)
			}
			return change, nil
		})
		// The broker finds that the bucket lacks this publication, and writes a snapshot.
		if v := store.View(); err == nil {
			err = store.MarkPublished(ctx, meta.Publication{Position: v.Position, Snapshot: v.Index})
		}
	}
	return errors.Join(err, store.Quorum().Snapshot(), store.Close())
}

// flush returns once the bucket has all that a broker has.
func (b *bench) flush(ctx context.Context, br *broker) error {
	return await(ctx, "a restore point", func() (bool, error) {
		cmd, err := launch.Command(ctx, b.firnBinary, "cluster", "flush", "--brokers", br.addr)
		if err == nil {
			err = cmd.Run()
		}
		return err == nil, err
	})
}
