package cluster

import (
	"context"
	"strconv"
	"sync"

	"firn/internal/config"
	"firn/internal/peer"
	"firn/meta"
	"firn/meta/controller"
)

type logEndsRequest struct {
	// Index is that of the view which the question comes from.
	Index      uint64              `json:"index"`
	Partitions []controller.Leader `json:"partitions"`
}

// A replica that cannot answer yet has no end.
const callLogEnds peer.Method[logEndsRequest, []*controller.LogEnd] = "cluster.logends"

func (m *Member) logEnds(ctx context.Context, req logEndsRequest) ([]*controller.LogEnd, error) {
	if err := m.Meta.Await(ctx, req.Index); err != nil {
		return nil, err
	}
	ends := make([]*controller.LogEnd, len(req.Partitions))
	for i, p := range req.Partitions {
		if end, err := m.LogEnd(p); err == nil {
			ends[i] = &end
		}
	}
	return ends, nil
}

// Recover asks the replicas of partitions without a leader how far their logs
// reach, and elects the best. It returns why for each partition that gets none.
func (m *Member) Recover(ctx context.Context, partitions []controller.Leader, unclean bool) (refusals []error, err error) {
	v := m.Meta.View()
	ends := make([]map[int32]controller.LogEnd, len(partitions))
	for i := range ends {
		ends[i] = map[int32]controller.LogEnd{}
	}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for id, b := range v.Brokers {
		if b.Fenced {
			continue
		}
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			answers, _ := callLogEnds.Call(ctx, m.Peers, b.Peer(), logEndsRequest{v.Index, partitions}) // silence is no answer
			mu.Lock()
			defer mu.Unlock()
			for i, end := range answers {
				if end != nil && i < len(ends) {
					ends[i][id] = *end
				}
			}
		})
	}
	calls.Wait()

	refusals = make([]error, len(partitions))
	decide := func(v *meta.View) (all meta.Change, _ error) {
		for i, p := range partitions {
			var change meta.Change
			change, refusals[i] = controller.Recover(v, p, ends[i], unclean)
			all = append(all, change...)
		}
		return all, nil
	}
	if change, _ := decide(v); len(change) == 0 {
		return refusals, nil
	}
	err = m.Meta.Update(ctx, decide)
	doubtful := 0
	for i, l := range partitions {
		if p, _ := m.Meta.View().Partition(l.Topic, l.Partition); err == nil && refusals[i] == nil && p.Refill {
			doubtful++
		}
	}
	if doubtful > 0 {
		m.Log.Warn("elected the replicas with the longest logs, as none was known to be complete", "partitions", doubtful, "unclean", unclean)
	}
	return refusals, err
}

func (t *term) recoverAll(ctx context.Context) error {
	v, due := t.Meta.View(), map[bool][]controller.Leader{}
	for topic := range v.Topics() {
		for i, p := range topic.Partitions {
			if p.Leader != meta.NoLeader {
				continue
			}
			if unclean := t.settings(v, topic, p.Factor()).UncleanElection; controller.NeedsRecovery(v, p.Replication, unclean) {
				due[unclean] = append(due[unclean], controller.Leader{Topic: topic.ID, Partition: int32(i), Epoch: p.LeaderEpoch})
			}
		}
	}
	for unclean, partitions := range due {
		refusals, err := t.Recover(ctx, partitions, unclean)
		if err != nil {
			return err
		}
		t.warn("a partition waits for a leader", refusals[0])
	}
	return nil
}

func (m *Member) settings(v *meta.View, t *meta.Topic, replicas int) config.Topic {
	return m.Config.Topic(config.Dynamic{Cluster: v.Defaults[""], Broker: v.Defaults[strconv.Itoa(int(m.Self.ID))]}, t.Configs, replicas)
}
