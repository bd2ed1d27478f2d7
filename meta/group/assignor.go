package group

import (
	"cmp"
	"slices"

	"github.com/google/uuid"
)

const (
	assignorUniform = "uniform"
	assignorRange   = "range"
)

// claim is a member as an assignor sees it.
type claim struct {
	Identity
	topics   []topic
	previous partitions
}

// assignor gives each partition of the claimed topics to one member that claims
// it. The targets are in the order of the claims.
type assignor func([]claim) []partitions

// assignorNamed returns nil for a name that no assignor has.
func assignorNamed(name string) assignor {
	switch name {
	case assignorUniform:
		return assignUniformly
	case assignorRange:
		return assignRanges
	}
	return nil
}

// demand is a topic with the members that claim it, by their index.
type demand struct {
	topic
	claimants []int
}

// demands returns the claimed topics, and the index of each.
func demands(claims []claim) (list []demand, index map[uuid.UUID]int) {
	index = map[uuid.UUID]int{}
	for member, c := range claims {
		for _, t := range c.topics {
			i, ok := index[t.id]
			if !ok {
				i, index[t.id], list = len(list), len(list), append(list, demand{topic: t})
			}
			list[i].claimants = append(list[i].claimants, member)
		}
	}
	return list, index
}

func emptyTargets(count int) []partitions {
	targets := make([]partitions, count)
	for i := range targets {
		targets[i] = partitions{}
	}
	return targets
}

// assignRanges cuts each topic into runs, so that topics of one size are split
// alike and can be joined. Static members keep their runs under new member ids.
func assignRanges(claims []claim) []partitions {
	targets := emptyTargets(len(claims))
	list, _ := demands(claims)
	for _, d := range list {
		slices.SortFunc(d.claimants, func(a, b int) int {
			x, y := claims[a], claims[b]
			return cmp.Or(cmp.Compare(text(x.InstanceID), text(y.InstanceID)), cmp.Compare(x.MemberID, y.MemberID))
		})
		members, next := int32(len(d.claimants)), int32(0)
		for rank, member := range d.claimants {
			share := d.partitions / members
			if int32(rank) < d.partitions%members {
				share++
			}
			for end := next + share; next < end; next++ {
				targets[member][partition{d.id, next}] = 0
			}
		}
	}
	return targets
}
