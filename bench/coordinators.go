package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"golang.org/x/sync/errgroup"
)

// manyClients is enough for each sync to be shared.
const manyClients = 64

// rateScenario has each of its clients repeat an operation of a coordinator, waiting for every answer.
type rateScenario struct {
	kind    string
	metric  string
	clients int
	connect func(ctx context.Context, t *topic, id string, partition int32) (repeater, error)
}

// repeater is one client of a rateScenario.
type repeater interface {
	repeat(context.Context) error
	// verify requires the broker to hold the outcome of every repeat so far.
	verify(context.Context) error
	Close()
}

func rateScenarios() []rateScenario {
	return []rateScenario{
		{"commits", commitRate, 1, newCommitter}, {"commits", commitRate, manyClients, newCommitter},
		{"txns", transactionRate, 1, newTransactor}, {"txns", transactionRate, manyClients, newTransactor},
	}
}

func (s rateScenario) name() string { return fmt.Sprint(s.kind, "-", s.clients) }

// row is where a rate is reported. Firn's coordinators always sync, so sync tells only how Kafka ran.
func (s rateScenario) row(sync bool) row {
	if sync {
		return row{s.name() + "-sync", s.metric}
	}
	return row{s.name() + "-defaults", s.metric}
}

// side is a broker at one durability.
type side struct {
	*broker
	sync bool
}

func (b *bench) measureRates(ctx context.Context) (err error) {
	scenarios := slices.DeleteFunc(rateScenarios(), func(s rateScenario) bool { return !b.scenarios.MatchString(s.name()) })
	if len(scenarios) == 0 {
		return nil
	}
	var sides []side
	for _, name := range b.brokers {
		var br *broker
		if br, err = b.startBroker(ctx, name); err != nil {
			return err
		}
		defer b.retire(br, "all commits and txns", &err)
		sides = append(sides, side{br, true})
		if name == kafka {
			sides = append(sides, side{br, false})
		}
		if err := b.warmCoordinators(ctx, br, scenarios); err != nil {
			return fmt.Errorf("warm %s up: %w", name, err)
		}
	}
	for _, s := range scenarios {
		err := alternate(b.runs, sides, func(run int, at side) error {
			label := fmt.Sprint(s.row(at.sync).scenario, "-run", run)
			rate, err := b.rateRun(ctx, at, s, label, b.duration)
			if err != nil {
				return fmt.Errorf("%s on %s: %w", label, at.name, err)
			}
			progress("%s %s: %s %s", label, at.name, number(rate), s.metric)
			b.results.add(s.row(at.sync), at.name, rate)
			if at.name == firn {
				b.results.add(s.row(false), firn, rate)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// warmCoordinators has the internal topics created, and gives Kafka's compiler time.
func (b *bench) warmCoordinators(ctx context.Context, br *broker, scenarios []rateScenario) error {
	progress("warming %s's coordinators up", br.name)
	length := b.duration / 4
	if br.name == kafka {
		length = b.warmUp / 2 / time.Duration(len(scenarios))
	}
	for _, s := range scenarios {
		if _, err := b.rateRun(ctx, side{br, br.name == firn}, s, "warm-"+s.name(), length); err != nil {
			return err
		}
	}
	return nil
}

// rateRun returns the operations a second of all clients together.
func (b *bench) rateRun(ctx context.Context, at side, s rateScenario, label string, length time.Duration) (float64, error) {
	const maxPartitions = 8
	t, err := createTopic(ctx, at.broker, label, workload{shape: shape{partitions: min(s.clients, maxPartitions)}}, localSettings(at.name, at.sync))
	if err != nil {
		return 0, err
	}
	clients := make([]repeater, s.clients)
	for i := range clients {
		if clients[i], err = s.connect(ctx, t, fmt.Sprint(label, "-", i), int32(i%t.partitions)); err != nil {
			return 0, err
		}
		defer clients[i].Close()
	}
	// The first time pays for connections and for finding the coordinator.
	if err := each(ctx, clients, repeater.repeat); err != nil {
		return 0, err
	}
	if at.name == kafka {
		if err := syncKafkasCoordinators(ctx, t, at.sync); err != nil {
			return 0, err
		}
	}

	var count atomic.Int64
	c, err := b.timed(ctx, at.broker, label, func() error {
		end := time.Now().Add(length)
		return each(ctx, clients, func(client repeater, ctx context.Context) (err error) {
			for ; err == nil && time.Now().Before(end); count.Add(1) {
				err = client.repeat(ctx)
			}
			return err
		})
	})
	if err == nil {
		err = each(ctx, clients, repeater.verify)
	}
	return float64(count.Load()) / c.elapsed.Seconds(), err
}

// each calls do for all items at once.
func each[T any](ctx context.Context, items []T, do func(T, context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, item := range items {
		group.Go(func() error { return do(item, ctx) })
	}
	return group.Wait()
}

// syncKafkasCoordinators says whether the internal topics that exist are synced before an acknowledgement.
func syncKafkasCoordinators(ctx context.Context, t *topic, sync bool) error {
	flushEvery := fmt.Sprint(math.MaxInt64)
	if sync {
		flushEvery = "1"
	}
	return t.admin(func(admin *kadm.Client) error {
		all, err := admin.ListTopicsWithInternal(ctx)
		if err != nil {
			return err
		}
		for name, detail := range all {
			if !detail.IsInternal {
				continue
			}
			if err := setTopic(ctx, admin, name, "flush.messages", flushEvery); err != nil {
				return err
			}
		}
		return nil
	})
}
