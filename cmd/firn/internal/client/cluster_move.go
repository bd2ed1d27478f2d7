package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/cmd/firn/internal/layout"
	"firn/internal/clock"
)

const (
	// movesAtOnce bounds the copying that competes with clients, as moves are not throttled.
	movesAtOnce = 32
	// troubleTimeout is how long a command bears with a step that fails, as during a change of controller.
	troubleTimeout = 30 * time.Second
	// drainRounds bounds how often decommissioning goes back for topics that were created meanwhile.
	drainRounds = 5
)

// Rebalance evens out replicas and leaders, and tells report how far it is.
func (c *Client) Rebalance(ctx context.Context, dryRun bool, report func(string)) (Plan, error) {
	s, err := c.surveyForChange(ctx)
	if err != nil {
		return Plan{}, err
	}
	plan, err := s.planRebalance()
	if err != nil || dryRun {
		return plan, err
	}
	if err = c.move(ctx, plan.Moves, report); err == nil {
		err = c.elect(ctx, func(Placement) bool { return true })
	}
	plan.Executed = err == nil
	return plan, resumable(ctx, err)
}

// A Decommission is a Plan that ends with a broker leaving.
type Decommission struct {
	Plan
	Broker int32 `json:"broker"`
	// Registered is false if the broker was gone already, or never there.
	Registered bool `json:"registered"`
	// Voters are those that remain.
	Voters []int32 `json:"voters"`
}

// Decommission moves every replica off a broker and takes it out of the cluster.
func (c *Client) Decommission(ctx context.Context, id int32, dryRun bool, report func(string)) (d Decommission, _ error) {
	s, err := c.surveyForChange(ctx)
	if err != nil {
		return d, err
	}
	d = Decommission{Broker: id, Registered: s.broker(id) != nil, Voters: without(s.voters, []int32{id})}
	slices.Sort(d.Voters)
	if d.Plan, err = s.planDecommission(id); err != nil || dryRun {
		return d, err
	}
	if err = c.drain(ctx, id, d.Moves, report); err == nil {
		err = c.unregister(ctx, id, report)
	}
	d.Executed = err == nil
	return d, resumable(ctx, err)
}

func resumable(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	return fmt.Errorf("%w\nMoves that have begun go on. Run the command again to finish", err)
}

func (c *Client) surveyForChange(ctx context.Context) (*survey, error) {
	s, err := c.survey(ctx)
	if err != nil {
		return nil, err
	}
	if s.controller == nil {
		return nil, errNoController
	}
	c.visit(ctx, s)
	return s, nil
}

// watch gives step one survey after another until it is done. It gives up once step,
// or the survey, has failed for troubleTimeout on end, or at once on a final refusal.
func (c *Client) watch(ctx context.Context, step func(*survey) (done bool, _ error)) error {
	for lastGood := time.Now(); ; {
		var done bool
		s, err := c.survey(ctx)
		if err == nil && s.controller == nil {
			err = errNoController
		} else if err == nil {
			done, err = step(s)
		}
		switch code, isCode := errors.AsType[*kerr.Error](err); {
		case err == nil && done:
			return nil
		case err == nil:
			lastGood = time.Now()
		case isCode && !code.Retriable, time.Since(lastGood) > troubleTimeout:
			return err
		}
		if !clock.Sleep(ctx, pollInterval) {
			return ctx.Err()
		}
	}
}

// move keeps a few moves going until all are over. Asking for one twice does no harm.
func (c *Client) move(ctx context.Context, moves []layout.Move, report func(string)) error {
	if len(moves) == 0 {
		return nil
	}
	begun := 0
	return c.watch(ctx, func(s *survey) (bool, error) {
		now := map[string]Placement{}
		for _, p := range s.partitions {
			now[p.name()] = p
		}
		var active []Placement
		for _, m := range moves[:begun] {
			switch p, exists := now[partitionName(m.Topic, m.Partition)]; {
			case p.moving():
				active = append(active, p)
			case exists && !slices.Equal(p.Replicas, m.To): // It may also be that the broker has yet to hear.
				return false, fmt.Errorf("partition %s is on brokers %v instead of %v; something else has moved it", p.name(), p.Replicas, m.To)
			}
		}
		report(fmt.Sprintf("Moved %d of %d partitions%s", begun-len(active), len(moves), s.holdUp(active)))
		next := moves[begun:min(len(moves), begun+movesAtOnce-len(active))]
		if err := c.begin(ctx, next); err != nil {
			return false, err
		}
		begun += len(next)
		return len(active)+len(next) == 0, nil
	})
}

// holdUp says why moves cannot end by themselves, if that is so.
func (s *survey) holdUp(active []Placement) string {
	for _, p := range active {
		if p.Leader == nil {
			return fmt.Sprintf("; %s is offline", p.name())
		}
		for _, id := range without(p.target(), p.InSync) {
			if b := s.broker(id); b != nil && b.State != brokerUp {
				return fmt.Sprintf("; %s needs broker %d, which is %s", p.name(), id, b.State)
			}
		}
	}
	return ""
}

func (c *Client) begin(ctx context.Context, moves []layout.Move) error {
	var req kadm.AlterPartitionAssignmentsReq
	for _, m := range moves {
		req.Assign(m.Topic, m.Partition, m.To)
	}
	// A plan that has gone out of date must not take a replica away.
	results, err := c.admin.AlterPartitionAssignments(kadm.ForbidAlterRf(ctx), req)
	if err != nil {
		return fmt.Errorf("begin to move partitions: %w", err)
	}
	for _, r := range results.Sorted() {
		if r.Err != nil && !errors.Is(r.Err, kerr.UnknownTopicOrPartition) { // which has been deleted since
			return fmt.Errorf("move partition %s: %w", partitionName(r.Topic, r.Partition), &kadm.ErrAndMessage{Err: r.Err, ErrMessage: r.ErrMessage})
		}
	}
	return nil
}

// elect returns once the chosen partitions are led by their first replicas.
func (c *Client) elect(ctx context.Context, chosen func(Placement) bool) error {
	return c.watch(ctx, func(s *survey) (bool, error) {
		var misled kadm.TopicsSet
		var pending error
		for _, p := range s.partitions {
			if chosen(p) && !p.ledBy(p.Replicas[0]) {
				misled.Add(p.Topic, p.Partition)
				pending = fmt.Errorf("broker %d does not take the lead of partition %s; see `firn cluster status`", p.Replicas[0], p.name())
			}
		}
		if pending == nil {
			return true, nil
		}
		_, err := c.admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, misled) // The next survey shows each outcome.
		return false, cmp.Or(err, pending)
	})
}

// drain carries out moves, and more if the broker has been given new replicas meanwhile.
func (c *Client) drain(ctx context.Context, id int32, moves []layout.Move, report func(string)) error {
	for round := 0; len(moves) > 0; round++ {
		if round == drainRounds {
			return fmt.Errorf("broker %d keeps getting new replicas; stop it, or pause the creation of topics", id)
		}
		moved := map[string]bool{}
		for _, m := range moves {
			moved[partitionName(m.Topic, m.Partition)] = true
		}
		if err := c.move(ctx, moves, report); err != nil {
			return err
		}
		// A first replica that is down or behind is no reason to keep this broker.
		if err := c.elect(ctx, func(p Placement) bool { return moved[p.name()] && slices.Contains(p.InSync, p.Replicas[0]) }); err != nil {
			return err
		}
		s, err := c.surveyForChange(ctx)
		if err != nil {
			return err
		}
		plan, err := s.planDecommission(id)
		if moves = plan.Moves; err != nil {
			return err
		}
	}
	return nil
}

// unregister returns once the broker has neither a registration nor a vote.
func (c *Client) unregister(ctx context.Context, id int32, report func(string)) error {
	return c.watch(ctx, func(s *survey) (bool, error) {
		if s.broker(id) == nil && !slices.Contains(s.voters, id) {
			return true, nil
		}
		if s.broker(id) == nil {
			return false, fmt.Errorf("broker %d is unregistered, but still has a vote", id)
		}
		report(fmt.Sprint("Unregistering broker ", id))
		resp, err := ask[*kmsg.UnregisterBrokerResponse](ctx, c.kafka, &kmsg.UnregisterBrokerRequest{BrokerID: id})
		if err == nil && resp.ErrorCode != kerr.BrokerIDNotRegistered.Code {
			err = refused(resp.ErrorCode, resp.ErrorMessage)
		}
		return false, fmt.Errorf("unregister broker %d: %w", id, cmp.Or(err, errors.New("it is still listed")))
	})
}
