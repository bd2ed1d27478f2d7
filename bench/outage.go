package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// rollingRun stops and starts each node in turn, as an upgrade does.
func (b *bench) rollingRun(ctx context.Context, br *broker, run int) error {
	name := fmt.Sprint(rollingScenario, "-run", run)
	return underLoad(ctx, br, name, func(ctx context.Context, l *steadyLoad) error {
		began := time.Now()
		for _, n := range br.nodes {
			if err := l.bringBack(ctx, n); err != nil {
				return err
			}
		}
		stall := l.longestStall(began)
		b.results.add(row{rollingScenario, longestStall}, br.name, stall.Seconds()*1000)
		progress("%s %s: the longest stall was %d ms", name, br.name, stall.Milliseconds())
		return nil
	})
}

// failoverRun kills a node that leads partitions, and then one that is also the controller.
func (b *bench) failoverRun(ctx context.Context, br *broker, run int) error {
	name := fmt.Sprint(failoverScenario, "-run", run)
	return underLoad(ctx, br, name, func(ctx context.Context, l *steadyLoad) error {
		for _, metric := range []string{afterLeader, afterController} {
			victim, err := l.leader(ctx, metric == afterController)
			if err != nil {
				return err
			}
			killed := time.Now()
			victim.Kill()
			// Only what is sent once the process is gone cannot have been answered by it.
			gone := time.Now()
			took, err := l.awaitWrites(ctx, gone)
			if err != nil {
				return err
			}
			took += gone.Sub(killed)
			b.results.add(row{failoverScenario, metric}, br.name, took.Seconds())
			progress("%s %s: %s: %.2f", name, br.name, metric, took.Seconds())
			if err := l.bringBack(ctx, victim); err != nil {
				return err
			}
		}
		return nil
	})
}

// leader returns a node that leads some of the topic, and that is the controller or is not.
func (t *topic) leader(ctx context.Context, isController bool) (n *node, _ error) {
	controller, err := t.broker.controller(ctx)
	if err != nil {
		return nil, err
	}
	err = t.admin(func(admin *kadm.Client) error {
		described, err := t.describe(ctx, admin)
		if err != nil {
			return err
		}
		partitions := described.Sorted()
		i := slices.IndexFunc(partitions, func(p kadm.PartitionDetail) bool { return p.Leader > 0 && (p.Leader == controller) == isController })
		if i < 0 {
			return fmt.Errorf("the leaders of %s are not spread over the nodes", t.name)
		}
		n = t.broker.nodes[partitions[i].Leader-1]
		return nil
	})
	return n, err
}

// bringBack restarts a node, and returns once it leads its partitions and takes writes again.
func (l *steadyLoad) bringBack(ctx context.Context, n *node) error {
	if err := n.restart(ctx); err != nil {
		return err
	}
	if err := l.settle(ctx); err != nil {
		return err
	}
	_, err := l.awaitWrites(ctx, time.Now())
	return err
}
