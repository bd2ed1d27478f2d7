package group

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"firn/internal/pattern"
)

const (
	unchangedTimeout = -1
	// maxMemberID leaves room for the longest group id in a key.
	maxMemberID = 16 << 10
)

// Beat is a heartbeat under the consumer protocol. A field that is nil, or a timeout of -1, has not changed.
type Beat struct {
	Identity
	Client Client
	Epoch  int32
	// OwnID means that the client makes up its member id (KIP-1082).
	OwnID                 bool
	Rack, Regex, Assignor *string
	RebalanceMs           int32
	Topics                []string
	Owned                 []TopicPartitions
	// MaySee, if set, keeps a regular expression from matching the topics that the member is not to know of.
	MaySee func(topic string) bool
}

// Pulse is the reply to a Beat.
type Pulse struct {
	MemberID string
	Epoch    int32
	Interval time.Duration
	// Assignment is nil if the member has it already.
	Assignment []TopicPartitions
}

func (b *Beat) complete() bool {
	return b.RebalanceMs != unchangedTimeout && (b.Topics != nil || b.Regex != nil) && b.Owned != nil
}

func (b *Beat) check(group string) error {
	blank := func(s *string) bool { return s != nil && strings.TrimSpace(*s) == "" }
	var fault string
	switch {
	case blank(&group), blank(b.InstanceID), blank(b.Rack):
		fault = "the group id, instance id and rack cannot be empty"
	case blank(&b.MemberID) && (b.OwnID || b.Epoch != epochJoin):
		fault = "the member id cannot be empty"
	case len(b.MemberID) > maxMemberID:
		fault = fmt.Sprintf("a member id may have %d bytes", maxMemberID)
	case b.Epoch < epochAway:
		fault = "the member epoch cannot be below -2"
	case b.Epoch == epochAway && b.InstanceID == nil:
		fault = "only a static member can leave with epoch -2"
	case b.Epoch == epochJoin && (!b.complete() || len(b.Owned) > 0):
		fault = "a join needs a rebalance timeout, a subscription and an empty list of partitions"
	case b.Assignor != nil && assignorNamed(*b.Assignor) == nil:
		return fmt.Errorf("%w: the assignors are %s and %s", kerr.UnsupportedAssignor, assignorUniform, assignorRange)
	}
	if fault != "" {
		return fmt.Errorf("%w: %s", kerr.InvalidRequest, fault)
	}
	texts := []*string{b.InstanceID, b.Rack, b.Regex, &b.Client.ID}
	for i := range b.Topics {
		texts = append(texts, &b.Topics[i])
	}
	if err := checkTexts(texts...); err != nil || b.Regex == nil {
		return err
	}
	if _, err := pattern.Compile(*b.Regex); err != nil {
		return fmt.Errorf("%w: %w", kerr.InvalidRegularExpression, err)
	}
	return nil
}

// Beat joins a group, stays in it or leaves it, and moves the member towards its target.
func (c *Coordinator) Beat(ctx context.Context, id string, req Beat) (pulse Pulse, err error) {
	if err := req.check(id); err != nil {
		return Pulse{}, err
	}
	var newID string
	if req.MemberID == "" {
		newID = uuid.NewString()
	}
	err = c.change(ctx, id, func(st *step) (err error) {
		pulse, err = heartbeat(st, &req, newID)
		return err
	})
	if err != nil {
		return Pulse{}, err
	}
	return pulse, nil
}

// Consumer describes a group of the consumer protocol.
type Consumer struct {
	State, Assignor    string
	Epoch, TargetEpoch int32
	Members            []ConsumerMember
}

// ConsumerMember describes one of its members.
type ConsumerMember struct {
	Identity
	Client           Client
	Epoch            int32
	Rack             *string
	Topics           []string
	Regex            string
	Assigned, Target []TopicPartitions
}

// DescribeConsumer returns GROUP_ID_NOT_FOUND for a classic group too.
func (c *Coordinator) DescribeConsumer(ctx context.Context, id string) (described Consumer, err error) {
	err = c.change(ctx, id, func(st *step) error {
		g, ok := st.group.(*consumer)
		if !ok {
			return notFound(st, typeConsumer)
		}
		described = g.describe()
		return nil
	})
	if err != nil {
		return Consumer{}, err
	}
	return described, nil
}

func (g *consumer) describe() Consumer {
	described := Consumer{State: g.summary().State, Assignor: g.assignor(), Epoch: g.epoch, TargetEpoch: g.targetEpoch}
	for _, m := range inOrder(g.members) {
		described.Members = append(described.Members, ConsumerMember{
			Identity: m.Identity, Client: m.client, Epoch: m.epoch, Rack: m.rack, Topics: m.names, Regex: m.regex,
			Assigned: m.assigned.byTopic(), Target: m.target.byTopic(),
		})
	}
	return described
}
