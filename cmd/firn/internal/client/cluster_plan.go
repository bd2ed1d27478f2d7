package client

import (
	"fmt"
	"slices"

	"firn/cmd/firn/internal/layout"
)

// A Plan is what rebalancing or decommissioning does, or would do.
type Plan struct {
	// Moves includes those that are under way already and that the command waits for.
	Moves []layout.Move `json:"moves"`
	// Elections counts the partitions that get another leader.
	Elections int     `json:"elections"`
	Brokers   []Share `json:"brokers"`
	Executed  bool    `json:"executed"`
}

// A Share is what a broker has before and after a Plan.
type Share struct {
	ID            int32 `json:"id"`
	Replicas      int   `json:"replicas"`
	ReplicasAfter int   `json:"replicas_after"`
	Leaders       int   `json:"leaders"`
	LeadersAfter  int   `json:"leaders_after"`
}

// layout takes the moves under way as done, so that a second run carries on from the first.
func (s *survey) layout() (brokers []layout.Broker, partitions []layout.Partition) {
	for _, b := range s.brokers {
		brokers = append(brokers, layout.Broker{ID: b.ID, Rack: b.Rack, Down: b.State != brokerUp})
	}
	for _, p := range s.partitions {
		partitions = append(partitions, layout.Partition{Topic: p.Topic, Partition: p.Partition, Replicas: p.target()})
	}
	return brokers, partitions
}

func (s *survey) planRebalance() (Plan, error) {
	for _, b := range s.brokers {
		if b.State != brokerUp {
			return Plan{}, fmt.Errorf("broker %d is %s; bring it back, or remove it with `firn cluster decommission %[1]d`", b.ID, b.State)
		}
	}
	return s.plan(layout.Rebalance(s.layout()), func(Placement) bool { return true })
}

func (s *survey) planDecommission(id int32) (Plan, error) {
	if err := s.checkVotesWithout(id); err != nil {
		return Plan{}, err
	}
	brokers, partitions := s.layout()
	moves, err := layout.Drain(brokers, partitions, id)
	if err != nil {
		return Plan{}, fmt.Errorf("%w; start another broker first", err)
	}
	return s.plan(moves, func(p Placement) bool { return slices.Contains(p.Replicas, id) })
}

func (s *survey) checkVotesWithout(id int32) error {
	if b := s.broker(id); b == nil || !b.votes() {
		return nil
	}
	remaining, up := 0, 0
	for _, b := range s.brokers {
		if b.ID != id && b.votes() {
			if remaining++; b.State == brokerUp {
				up++
			}
		}
	}
	switch {
	case remaining == 0:
		return fmt.Errorf("too few voters would remain: broker %d is the only one; add another to controller.quorum.voters first", id)
	case up <= remaining/2:
		return fmt.Errorf("too few voters would remain: %d of the other %d are up, which is no majority; bring back or decommission those that are down first", up, remaining)
	}
	return nil
}

// plan completes a list of moves for the partitions that a command is concerned with.
func (s *survey) plan(moves []layout.Move, concerned func(Placement) bool) (Plan, error) {
	targets := map[string][]int32{}
	for _, m := range moves {
		targets[partitionName(m.Topic, m.Partition)] = m.To
	}
	plan := Plan{Moves: []layout.Move{}}
	replicas, leaders := map[int32]int{}, map[int32]int{}
	for _, p := range s.partitions {
		to, planned := targets[p.name()]
		if !planned {
			to = p.target()
		}
		if concerned(p) && p.Leader == nil {
			return Plan{}, fmt.Errorf("partition %s is offline, so there is nothing to copy it from; bring back one of brokers %v, elect an unclean leader or delete the topic", p.name(), p.Replicas)
		}
		if concerned(p) && (planned || p.moving()) {
			plan.Moves = append(plan.Moves, layout.Move{Topic: p.Topic, Partition: p.Partition, From: without(p.Replicas, p.Adding), To: to})
		}
		for _, id := range to {
			replicas[id]++
		}
		switch {
		case concerned(p) && !p.ledBy(to[0]):
			plan.Elections++
			leaders[to[0]]++
		case p.Leader != nil:
			leaders[*p.Leader]++
		}
	}
	for _, b := range s.brokers {
		plan.Brokers = append(plan.Brokers, Share{b.ID, b.Replicas, replicas[b.ID], b.Leaders, leaders[b.ID]})
	}
	return plan, nil
}
