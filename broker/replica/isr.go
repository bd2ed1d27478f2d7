package replica

import (
	"context"
	"errors"
	"slices"
	"time"

	"firn/ingest"
	"firn/internal/clock"
	"firn/meta"
	"firn/meta/controller"
)

// reviewPause, once stretched, bounds how long a lagging follower or a failed disk goes unnoticed.
const reviewPause = 500 * time.Millisecond

// keepISRs proposes followers that have caught up or fallen behind, for all
// partitions in one change, and gives up the replicas whose storage has failed.
func (m *Manager) keepISRs(ctx context.Context) {
	for clock.Sleep(ctx, firstRetry) {
		select {
		case <-time.After(min(m.Logs.Stretch(reviewPause), m.Config.Cluster.ReplicaLag/2)):
		case <-m.Logs.CaughtUp():
		case <-ctx.Done():
			return
		}
		amendments, amended := m.reviewISRs(time.Now())
		if len(amendments) == 0 {
			continue
		}
		err := m.Meta.Update(ctx, func(v *meta.View) (meta.Change, error) { return controller.AmendISRs(v, amendments), nil })
		if err != nil {
			m.warn(err, "cannot change the in-sync replicas")
			continue // the change may yet take effect, so its followers stay awaited
		}
		m.Logs.Sync()
		for _, hot := range amended {
			hot.Amended()
		}
	}
}

func (m *Manager) reviewISRs(now time.Time) (amendments []controller.Amendment, amended []*ingest.Partition) {
	self, v := m.Config.NodeID, m.Meta.View()
	if len(v.Brokers) == 1 && m.Config.Cluster.Lone {
		return nil, nil
	}
	inService := func(id int32, process string) bool { return v.Brokers[id].Process == process && !v.Brokers[id].Fenced }
	for _, log := range m.Logs.All() {
		p, err := log.State()
		if err != nil || len(p.Replicas) == 1 {
			continue
		}
		a := controller.Amendment{Leader: controller.Leader{Topic: log.ID().Topic, Partition: log.ID().Partition, Epoch: p.LeaderEpoch}}
		hot, err := log.Hot()
		if errors.Is(err, ingest.ErrStorage) && slices.Contains(slices.Concat(p.ISR, p.Eligible), self) {
			a.Failed = &self
			amendments = append(amendments, a)
		} else if err == nil {
			if a.Add, a.Drop = hot.ReviewISR(p.LeaderEpoch, now, m.Config.Cluster.ReplicaLag, inService); len(a.Add)+len(a.Drop) > 0 {
				amendments, amended = append(amendments, a), append(amended, hot)
			}
			if len(a.Drop) > 0 {
				m.warn(errors.New("they have not caught up within replica.lag.time.max.ms"), "dropping followers from the ISR", "partition", log, "followers", a.Drop)
			}
		}
	}
	return amendments, amended
}
