package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// The values of GroupSummary.Protocol.
const (
	classicProtocol  = "classic"
	consumerProtocol = "consumer"
)

var errHasMembers = errors.New("has members; stop its consumers first, and see `firn group describe` for who they are")

// A GroupSummary gives a group's name and condition.
type GroupSummary struct {
	Name     string `json:"name"`
	Protocol string `json:"protocol"`
	State    string `json:"state"`
}

// A Group is a GroupSummary with the members.
type Group struct {
	GroupSummary
	Assignor string   `json:"assignor"`
	Members  []Member `json:"members"`
}

// A Member is one consumer of a Group.
type Member struct {
	ID string `json:"id"`
	// Instance is nil unless the member is static.
	Instance *string `json:"instance"`
	Client   string  `json:"client"`
	Host     string  `json:"host"`

	assigned kadm.TopicsSet
}

// owner returns the id of the member that holds a partition, if any does.
func (g Group) owner(topic string, partition int32) string {
	for _, m := range g.Members {
		if m.assigned.Lookup(topic, partition) {
			return m.ID
		}
	}
	return ""
}

// ListGroups lists the groups by name.
func (c *Client) ListGroups(ctx context.Context) ([]GroupSummary, error) {
	listed, err := c.admin.ListGroups(ctx)
	if err != nil {
		return nil, fmt.Errorf("list groups: %w", err)
	}
	groups := []GroupSummary{}
	for _, g := range listed.Sorted() {
		groups = append(groups, GroupSummary{g.Group, cmp.Or(strings.ToLower(g.GroupType), classicProtocol), g.State})
	}
	return groups, nil
}

// DeleteGroup deletes a group that has no members, and its offsets.
func (c *Client) DeleteGroup(ctx context.Context, name string) error {
	deleted, err := c.admin.DeleteGroup(ctx, name)
	return groupError(name, cmp.Or(err, deleted.Err))
}

// group describes a group of either protocol. Each protocol's request knows only its own groups.
func (c *Client) group(ctx context.Context, name string) (Group, error) {
	g, err := c.classicGroup(ctx, name)
	if errors.Is(err, kerr.GroupIDNotFound) {
		g, err = c.consumerGroup(ctx, name)
	}
	slices.SortFunc(g.Members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return g, groupError(name, err)
}

func (c *Client) classicGroup(ctx context.Context, name string) (Group, error) {
	all, err := c.admin.DescribeGroups(ctx, name)
	d, found := all[name]
	switch err = cmp.Or(err, d.Err); {
	case err != nil:
		return Group{}, err
	case !found:
		return Group{}, errNoAnswer
	case d.State == "Dead": // how brokers before Kafka 4 say it
		return Group{}, kerr.GroupIDNotFound
	}
	g := Group{GroupSummary{name, classicProtocol, d.State}, d.Protocol, []Member{}}
	for _, m := range d.Members {
		member := Member{ID: m.MemberID, Instance: m.InstanceID, Client: m.ClientID, Host: m.ClientHost}
		if assignment, ok := m.Assigned.AsConsumer(); ok {
			for _, t := range assignment.Topics {
				member.assigned.Add(t.Topic, t.Partitions...)
			}
		}
		g.Members = append(g.Members, member)
	}
	return g, nil
}

func (c *Client) consumerGroup(ctx context.Context, name string) (Group, error) {
	if known, err := c.knowsConsumerGroups(ctx); !known {
		return Group{}, cmp.Or[error](err, kerr.GroupIDNotFound)
	}
	all, err := c.admin.DescribeConsumerGroups(ctx, name)
	d, found := all[name]
	switch err = cmp.Or(err, d.Err); {
	case errors.Is(err, kerr.UnsupportedVersion): // the protocol is switched off
		return Group{}, kerr.GroupIDNotFound
	case err != nil:
		return Group{}, err
	case !found:
		return Group{}, errNoAnswer
	}
	g := Group{GroupSummary{name, consumerProtocol, d.State}, d.AssignorName, []Member{}}
	for _, m := range d.Members {
		g.Members = append(g.Members, Member{m.MemberID, m.InstanceID, m.ClientID, m.ClientHost, m.Assignment})
	}
	return g, nil
}

func (c *Client) knowsConsumerGroups(ctx context.Context) (bool, error) {
	resp, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, c.kafka)
	if err != nil {
		return false, err
	}
	return kversion.FromApiVersionsResponse(resp).HasKey(kmsg.ConsumerGroupDescribe.Int16()), nil
}

// groupError words the broker's refusal of something that concerns one group.
func groupError(group string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.GroupIDNotFound):
		return fmt.Errorf("group %q %w; see `firn group list`", group, ErrNotFound)
	case errors.Is(err, kerr.NonEmptyGroup):
		return fmt.Errorf("group %q %w", group, errHasMembers)
	}
	return fmt.Errorf("group %q: %w", group, err)
}

// GroupNames lists the groups by name.
func (c *Client) GroupNames(ctx context.Context) ([]string, error) {
	groups, err := c.admin.ListGroups(ctx)
	return groups.Groups(), err
}
