package group

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"firn/meta/ledger"
)

// The protocols, by Kafka's names.
const (
	typeClassic  = "classic"
	typeConsumer = "consumer"
)

// Summary is a group in a listing.
type Summary struct{ ID, Type, ProtocolType, State string }

// List visits every group that this node coordinates.
func (c *Coordinator) List(ctx context.Context, visit func(Summary)) error {
	return c.scanShards(ctx, func(_ *ledger.Snapshot, g Summary) error {
		visit(g)
		return nil
	})
}

// Positions visits the wanted groups that this node coordinates, with their offsets in topics that exist.
func (c *Coordinator) Positions(ctx context.Context, wanted func(id string) bool, visit func(Summary, []Offset) error) error {
	return c.scanShards(ctx, func(snapshot *ledger.Snapshot, g Summary) error {
		if !wanted(g.ID) {
			return nil
		}
		fetched, err := fetch(snapshot, c.currentTopics(), g.ID, Fetch{All: true})
		offsets := make([]Offset, len(fetched))
		for i, f := range fetched {
			offsets[i] = f.Offset
		}
		return cmp.Or(err, visit(g, offsets), ctx.Err())
	})
}

func (c *Coordinator) scanShards(ctx context.Context, visit func(*ledger.Snapshot, Summary) error) error {
	shards, err := c.ledger.All(ctx)
	for _, s := range shards {
		if err != nil {
			break
		}
		err = s.log.Read(ctx, func(snapshot *ledger.Snapshot) error {
			return scanGroups(snapshot, func(g Summary) error { return visit(snapshot, g) })
		})
	}
	return err
}

// scanGroups needs no group to be in memory, because every change of state is recorded.
func scanGroups(snapshot *ledger.Snapshot, visit func(Summary) error) error {
	err := scan(snapshot, kindPrefix(kindClassic), func(r ledger.Record) error {
		g, err := decodeClassic(r)
		if err != nil {
			return err
		}
		return visit(g.summary())
	})
	if err != nil {
		return err
	}
	return scan(snapshot, kindPrefix(kindEpoch), func(r ledger.Record) error {
		id, _ := splitKey(r.Key)
		g, err := readConsumer(id, snapshot)
		if err != nil {
			return err
		}
		return visit(g.summary())
	})
}

// Classic describes a classic group. The protocol and the members' data are set only while it is stable.
type Classic struct {
	Summary
	Protocol string
	Members  []Member
}

// DescribeClassic returns GROUP_ID_NOT_FOUND for a group of the other protocol too.
func (c *Coordinator) DescribeClassic(ctx context.Context, id string) (described Classic, err error) {
	s, err := c.shardOf(ctx, id)
	if err != nil {
		return described, err
	}
	err = s.change(ctx, id, func(st *step) error {
		g, ok := st.group.(*classic)
		if !ok {
			return notFound(st, typeClassic)
		}
		if described = (Classic{Summary: g.summary(), Members: g.describeMembers(g.state == stateStable)}); g.state == stateStable {
			described.Protocol = g.protocol
		}
		return nil
	})
	if err != nil {
		return Classic{}, err
	}
	return described, nil
}

func notFound(st *step, wanted string) error {
	if st.group != nil {
		return fmt.Errorf("%w: group %s is not a %s group", kerr.GroupIDNotFound, st.id, wanted)
	}
	return fmt.Errorf("%w: there is no group %s", kerr.GroupIDNotFound, st.id)
}

// Delete removes a group that has no members, with its offsets and those that open transactions have staged.
func (c *Coordinator) Delete(ctx context.Context, id string) error {
	s, err := c.shardOf(ctx, id)
	if err != nil {
		return err
	}
	return s.work(ctx, id, func(t *turn) error {
		if t.group == nil {
			return kerr.GroupIDNotFound
		} else if t.group.summary().State != stateEmpty {
			return kerr.NonEmptyGroup
		}
		// The group is held across the read, so that no commit slips in behind it.
		err := s.log.Read(ctx, func(snapshot *ledger.Snapshot) error {
			prefix := groupKey(kindOffset, id)
			for key := range snapshot.Staged(prefix) {
				t.write(key, nil)
			}
			return scan(snapshot, prefix, func(r ledger.Record) error { return t.remove(bytes.Clone(r.Key)) })
		})
		if err == nil { // last, so that a crash leaves a group that can be deleted again
			t.found(nil)
		}
		return err
	})
}
