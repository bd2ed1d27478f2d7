package survey

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/broker/auth"
	"firn/internal/peer"
	"firn/meta/group"
)

const (
	callGroups peer.Method[GroupFilter, groupList]        = "survey.groups"
	callEnds   peer.Method[[]string, map[string][]extent] = "survey.ends"

	// A coordinator reports at most this many groups, and offsets.
	maxGroups, maxPositions = 5_000, 100_000

	// A group's pace is taken over at least minTrend, and at most twice trendLife.
	minTrend, trendLife = time.Second, 30 * time.Second
)

var errEnough = errors.New("the list is long enough")

// GroupFilter narrows a listing to a group, or to the offsets in a topic.
type GroupFilter struct {
	Name  []byte // not a string, which JSON would change if it is not UTF-8
	Topic string
}

// Position is a group's offset in a partition. End and Lag are -1 if its leader is silent.
type Position struct {
	Topic            string
	Partition        int32
	Offset, End, Lag int64
}

// Group is a consumer group.
type Group struct {
	ID          []byte
	Type, State string
	Positions   []Position
	// Lag is over the partitions whose leaders have answered.
	Lag int64
	// Gain is the records a second by which the lag shrinks, or nil until it has been seen twice.
	Gain *float64
}

// Name is the group's id.
func (g Group) Name() string { return string(g.ID) }

type groupList struct {
	Groups []Group
	Cut    bool
}

// extent is where a partition's readable records are.
type extent struct {
	Partition  int32
	Start, End int64
}

// Groups lists those that the caller may describe, the furthest behind first, and reports whether those are all.
func (s *Survey) Groups(ctx context.Context, who auth.Caller, filter GroupFilter) (groups []Group, whole bool) {
	requests := toAll(s.o.Meta.View(), filter)
	lists := askEach(ctx, s, callGroups, requests)
	whole = len(lists) == len(requests)
	for _, list := range lists {
		whole = whole && !list.Cut
		for _, g := range list.Groups {
			if s.o.Authorizer.Allows(who, kmsg.ACLOperationDescribe, auth.Resource{Type: kmsg.ACLResourceTypeGroup, Name: g.Name()}) {
				g.Positions = slices.DeleteFunc(g.Positions, func(p Position) bool { return !s.onTopic(who, kmsg.ACLOperationDescribe, p.Topic) })
				groups = append(groups, g)
			}
		}
	}
	s.measureLag(ctx, groups)
	s.trends.follow(groups, who.Name, filter.Topic, time.Now())
	return groups, whole
}

func (s *Survey) ownGroups(ctx context.Context, filter GroupFilter) (list groupList, _ error) {
	var positions int
	wanted := func(id string) bool { return filter.Name == nil || id == string(filter.Name) }
	err := s.o.Groups.Positions(ctx, wanted, func(summary group.Summary, offsets []group.Offset) error {
		if len(list.Groups) == maxGroups || positions >= maxPositions {
			return errEnough
		}
		g := Group{ID: []byte(summary.ID), Type: summary.Type, State: summary.State}
		for _, o := range offsets {
			if o.Offset >= 0 && (filter.Topic == "" || o.Topic == filter.Topic) {
				g.Positions = append(g.Positions, Position{o.Topic, o.Number, o.Offset, -1, -1})
			}
		}
		if positions += len(offsets); filter.Topic == "" || len(g.Positions) > 0 {
			list.Groups = append(list.Groups, g)
		}
		return nil
	})
	if list.Cut = errors.Is(err, errEnough); list.Cut {
		err = nil
	}
	return list, err
}

func (s *Survey) ownEnds(_ context.Context, topics []string) (map[string][]extent, error) {
	v, ends := s.o.Meta.View(), map[string][]extent{}
	for _, name := range topics {
		t := v.Topic(name)
		for i := 0; t != nil && i < len(t.Partitions); i++ {
			if p := t.Partitions[i]; p.Leader == s.o.Config.NodeID {
				if log, err := s.o.Logs.Log(t.ID, int32(i)); err == nil {
					if hot, err := log.Hot(); err == nil {
						ends[name] = append(ends[name], extent{int32(i), p.Start, hot.HighWatermark()})
					}
				}
			}
		}
	}
	return ends, nil
}

// measureLag fills in the lags, and sorts by them.
func (s *Survey) measureLag(ctx context.Context, groups []Group) {
	extents := map[string]map[int32]extent{}
	for _, g := range groups {
		for _, p := range g.Positions {
			if extents[p.Topic] == nil {
				extents[p.Topic] = map[int32]extent{}
			}
		}
	}
	if len(extents) > 0 {
		for _, answer := range askEach(ctx, s, callEnds, toAll(s.o.Meta.View(), slices.Collect(maps.Keys(extents)))) {
			for topic, partitions := range answer {
				for _, e := range partitions {
					extents[topic][e.Partition] = e
				}
			}
		}
	}
	for i, g := range groups {
		for j, p := range g.Positions {
			if e, known := extents[p.Topic][p.Partition]; known {
				g.Positions[j].End, g.Positions[j].Lag = e.End, max(e.End-max(p.Offset, e.Start), 0)
				groups[i].Lag += g.Positions[j].Lag
			}
		}
	}
	slices.SortFunc(groups, func(a, b Group) int { return cmp.Or(cmp.Compare(b.Lag, a.Lag), slices.Compare(a.ID, b.ID)) })
}

// trends remembers lags from earlier listings, in two generations so that old ones fall away.
type trends struct {
	mu           sync.Mutex
	older, newer map[trendKey]lagAt
	turned       time.Time
}

// A lag depends on which topics are counted, and so on who asks.
type trendKey struct{ group, user, topic string }

type lagAt struct {
	lag int64
	at  time.Time
}

func (t *trends) follow(groups []Group, user, topic string, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now.Sub(t.turned) > trendLife {
		t.older, t.newer, t.turned = t.newer, map[trendKey]lagAt{}, now
	}
	for i, g := range groups {
		key := trendKey{g.Name(), user, topic}
		if _, noted := t.newer[key]; !noted && len(t.newer) < maxPositions {
			t.newer[key] = lagAt{g.Lag, now}
		}
		for _, before := range []lagAt{t.newer[key], t.older[key]} {
			if age := now.Sub(before.at); age >= minTrend && age <= 2*trendLife {
				groups[i].Gain = new(float64(before.lag-g.Lag) / age.Seconds())
			}
		}
	}
}
