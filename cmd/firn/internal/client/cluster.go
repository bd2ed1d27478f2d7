package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The states of a Broker.
const (
	brokerUp = "up"
	// brokerFenced is one that the controller has taken out of service.
	brokerFenced = "fenced"
	// brokerUnreachable is one that is in service but does not answer this client.
	brokerUnreachable = "unreachable"
)

// A Broker is a registered member of the cluster.
type Broker struct {
	ID      int32  `json:"id"`
	Address string `json:"address"`
	Rack    string `json:"rack"`
	State   string `json:"state"`
	// Voter is nil while no controller answers.
	Voter    *bool `json:"voter"`
	Replicas int   `json:"replicas"`
	Leaders  int   `json:"leaders"`
	// LocalBytes is the size of its replicas on disk, or nil if it has not said.
	LocalBytes *int64 `json:"local_bytes"`
}

func (b Broker) votes() bool { return b.Voter != nil && *b.Voter }

// A Placement says which brokers hold a partition.
type Placement struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Leader is nil if the partition is offline.
	Leader *int32 `json:"leader"`
	// During a move, Replicas includes both Adding and Removing.
	Replicas []int32 `json:"replicas"`
	InSync   []int32 `json:"in_sync"`
	Adding   []int32 `json:"adding,omitempty"`
	Removing []int32 `json:"removing,omitempty"`
}

func (p Placement) name() string { return partitionName(p.Topic, p.Partition) }
func (p Placement) moving() bool { return len(p.Adding)+len(p.Removing) > 0 }

// target is the replicas that the partition has once its move, if any, is over.
func (p Placement) target() []int32 { return without(p.Replicas, p.Removing) }

func (p Placement) ledBy(id int32) bool { return p.Leader != nil && *p.Leader == id }

func partitionName(topic string, partition int32) string { return fmt.Sprint(topic, "-", partition) }

func without(ids, others []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return slices.Contains(others, id) })
}

// survey is the cluster as one broker sees it.
type survey struct {
	id string
	// controller is nil if none answers. The rest may then be out of date, and shows no moves.
	controller *int32
	voters     []int32
	brokers    []Broker
	partitions []Placement
}

var errNoController = errors.New("no controller answers; most voters must be up")

// survey prefers the view of a broker that is in touch with the controller.
func (c *Client) survey(ctx context.Context) (*survey, error) {
	listed, err := ask[*kmsg.MetadataResponse](ctx, c.kafka, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
	if err != nil {
		return nil, fmt.Errorf("list the brokers: %w", err)
	}
	var best *survey
	err = errors.New("no broker is in service")
	for _, b := range listed.Brokers {
		var s *survey
		if s, err = surveyAt(ctx, persistent{c.kafka.Broker(int(b.NodeID))}); err != nil {
			continue
		}
		if best = s; s.controller != nil {
			break
		}
	}
	if best == nil {
		return nil, fmt.Errorf("describe the cluster: %w", err)
	}
	return best, nil
}

// persistent is one broker, asked once more in case the connection to it had gone stale.
type persistent struct{ *kgo.Broker }

func (b persistent) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	resp, err := b.Broker.Request(ctx, req)
	if err != nil && ctx.Err() == nil {
		return b.Broker.Request(ctx, req)
	}
	return resp, err
}

// ask is for requests that a working broker answers at once.
func ask[Response kmsg.Response](ctx context.Context, at kmsg.Requestor, req kmsg.Request) (none Response, _ error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	resp, err := at.Request(ctx, req)
	if err != nil {
		return none, err
	}
	return resp.(Response), nil
}

// refused words an error code, or returns nil.
func refused(code int16, message *string) error {
	if code != 0 && message != nil && *message != "" {
		return &kadm.ErrAndMessage{Err: kerr.ErrorForCode(code), ErrMessage: *message}
	}
	return kerr.ErrorForCode(code)
}

func surveyAt(ctx context.Context, at kmsg.Requestor) (*survey, error) {
	s := &survey{}
	if err := s.readQuorum(ctx, at); err != nil {
		return nil, err
	}
	// Listing the moves makes the broker catch up with the controller. Listing them
	// again finds those that began meanwhile, whose replicas would pass for settled.
	moves := map[string]kmsg.ListPartitionReassignmentsResponseTopicPartition{}
	for _, read := range []func() error{
		func() error { return s.readMoves(ctx, at, moves) },
		func() error { return s.readPartitions(ctx, at) },
		func() error { return s.readMoves(ctx, at, moves) },
		func() error { return s.readBrokers(ctx, at) },
	} {
		if err := read(); err != nil {
			return nil, err
		}
	}
	for i, p := range s.partitions {
		if m, ok := moves[p.name()]; ok {
			p.Replicas, p.Adding, p.Removing = m.Replicas, m.AddingReplicas, m.RemovingReplicas
			s.partitions[i] = p
		}
		for _, id := range p.Replicas {
			if b := s.broker(id); b != nil {
				if b.Replicas++; p.ledBy(id) {
					b.Leaders++
				}
			}
		}
	}
	return s, nil
}

func (s *survey) broker(id int32) *Broker {
	if i := slices.IndexFunc(s.brokers, func(b Broker) bool { return b.ID == id }); i >= 0 {
		return &s.brokers[i]
	}
	return nil
}

func (s *survey) readQuorum(ctx context.Context, at kmsg.Requestor) error {
	resp, err := ask[*kmsg.DescribeQuorumResponse](ctx, at, &kmsg.DescribeQuorumRequest{
		Topics: []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}},
	})
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode == 0 && p.LeaderID >= 0 {
				s.controller = &p.LeaderID
			}
			for _, voter := range p.CurrentVoters {
				s.voters = append(s.voters, voter.ReplicaID)
			}
		}
	}
	return nil
}

func (s *survey) readMoves(ctx context.Context, at kmsg.Requestor, moves map[string]kmsg.ListPartitionReassignmentsResponseTopicPartition) error {
	if s.controller == nil {
		return nil
	}
	resp, err := ask[*kmsg.ListPartitionReassignmentsResponse](ctx, at, &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: int32(answerTimeout.Milliseconds() * 2 / 3)})
	if err != nil {
		return err
	}
	if resp.ErrorCode == kerr.RequestTimedOut.Code || resp.ErrorCode == kerr.NotController.Code {
		s.controller = nil
		return nil
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			moves[partitionName(t.Topic, p.Partition)] = p
		}
	}
	return refused(resp.ErrorCode, resp.ErrorMessage)
}

func (s *survey) readPartitions(ctx context.Context, at kmsg.Requestor) error {
	resp, err := ask[*kmsg.MetadataResponse](ctx, at, kmsg.NewPtrMetadataRequest())
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil || t.Topic == nil {
			return cmp.Or(err, errNoAnswer)
		}
		for _, p := range t.Partitions {
			placed := Placement{Topic: *t.Topic, Partition: p.Partition, Replicas: p.Replicas, InSync: append([]int32{}, p.ISR...)}
			if p.Leader >= 0 {
				placed.Leader = &p.Leader
			}
			s.partitions = append(s.partitions, placed)
		}
	}
	slices.SortFunc(s.partitions, func(a, b Placement) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return nil
}

func (s *survey) readBrokers(ctx context.Context, at kmsg.Requestor) error {
	req := kmsg.NewPtrDescribeClusterRequest()
	req.IncludeFencedBrokers = true
	resp, err := ask[*kmsg.DescribeClusterResponse](ctx, at, req)
	if err != nil {
		return err
	}
	s.id = resp.ClusterID
	for _, b := range resp.Brokers {
		broker := Broker{ID: b.NodeID, Address: net.JoinHostPort(b.Host, fmt.Sprint(b.Port)), State: brokerUp}
		if b.IsFenced {
			broker.State = brokerFenced
		}
		if b.Rack != nil {
			broker.Rack = *b.Rack
		}
		if s.controller != nil {
			broker.Voter = new(slices.Contains(s.voters, b.NodeID))
		}
		s.brokers = append(s.brokers, broker)
	}
	slices.SortFunc(s.brokers, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
	return refused(resp.ErrorCode, resp.ErrorMessage)
}
