package group

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Identity is who a request claims to come from.
type Identity struct {
	MemberID string
	// InstanceID is set for a static member (KIP-345).
	InstanceID *string
}

// Client is where a member runs.
type Client struct{ ID, Host string }

// instances maps the instance ids of static members to their member ids.
type instances map[string]string

// check refuses a static member that is unknown or has been replaced.
func (in instances) check(who Identity) error {
	if who.InstanceID == nil {
		return nil
	}
	switch current, ok := in[*who.InstanceID]; {
	case !ok:
		return kerr.UnknownMemberID
	case current != who.MemberID:
		return kerr.FencedInstanceID
	}
	return nil
}

// holder returns the member id that an instance has, or nothing.
func (in instances) holder(instanceID *string) string {
	if instanceID == nil {
		return ""
	}
	return in[*instanceID]
}

// complete fills in the member id for an operator, who names a static member by its instance alone.
func (in instances) complete(who Identity) Identity {
	return Identity{cmp.Or(who.MemberID, in.holder(who.InstanceID)), who.InstanceID}
}

func (in instances) add(who Identity) {
	if who.InstanceID != nil {
		in[*who.InstanceID] = who.MemberID
	}
}

func (in instances) remove(who Identity) {
	if who.InstanceID != nil && in[*who.InstanceID] == who.MemberID {
		delete(in, *who.InstanceID)
	}
}

// inOrder returns a map's values by key, so that decisions can be replayed.
func inOrder[Member any](members map[string]Member) []Member {
	list := make([]Member, 0, len(members))
	for _, id := range slices.Sorted(maps.Keys(members)) {
		list = append(list, members[id])
	}
	return list
}
