package replica

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"firn/ingest"
	"firn/internal/clock"
	"firn/meta"
	"firn/meta/controller"
	"firn/tiering"
)

const (
	// A follower that is refused is usually a moment ahead of its leader, so it asks again soon.
	firstRetry, lastRetry = 5 * time.Millisecond, 500 * time.Millisecond
	// bucketPatience is how long an empty replica waits for the bucket before it copies from its leader.
	bucketPatience = 5 * time.Second
)

// assignment is a partition that this broker follows, under one leader.
type assignment struct {
	controller.Leader
	process string // the leader's
}

// followLeaders keeps a goroutine for each assignment, and a link for each leader.
func (m *Manager) followLeaders(ctx context.Context) {
	running, links := map[assignment]context.CancelFunc{}, map[string]*link{}
	for {
		v, outdated := m.Meta.Watch()
		m.Logs.Sync()
		wanted := m.assignments(v)
		for a, stop := range running {
			if _, ok := wanted[a]; !ok {
				stop()
				delete(running, a)
			}
		}
		for a, leader := range wanted {
			if links[a.process] == nil {
				links[a.process] = m.startLink(ctx, leader)
			}
			l := links[a.process]
			if running[a] == nil {
				following, stop := context.WithCancel(ctx)
				running[a] = stop
				m.workers.Go(func() { m.follow(following, l, a.Leader) })
			}
		}
		for process, l := range links {
			if b := v.Brokers[l.leader.ID]; b.Process != process {
				l.stop()
				delete(links, process)
			}
		}
		select {
		case <-outdated:
		case <-ctx.Done():
			return
		}
	}
}

func (m *Manager) assignments(v *meta.View) map[assignment]meta.Broker {
	wanted := map[assignment]meta.Broker{}
	for t := range v.Topics() {
		for i, p := range t.Partitions {
			if self := m.Config.NodeID; p.Leader != self && p.Leader != meta.NoLeader && slices.Contains(p.Replicas, self) {
				leader := v.Brokers[p.Leader]
				wanted[assignment{controller.Leader{Topic: t.ID, Partition: int32(i), Epoch: p.LeaderEpoch}, leader.Process}] = leader
			}
		}
	}
	return wanted
}

func (m *Manager) follow(ctx context.Context, l *link, of controller.Leader) {
	for pause := firstRetry; ctx.Err() == nil; {
		began := time.Now()
		log, err := m.Logs.Log(of.Topic, of.Partition)
		if err == nil {
			err = m.followOnce(ctx, l, log, of)
		}
		if time.Since(began) > lastRetry {
			pause = firstRetry
		}
		// A step that mended the log pauses too, so that no disagreement can spin.
		if clock.Sleep(ctx, pause) && pause == lastRetry && log != nil && !errors.Is(err, errLinkDown) {
			m.warn(err, "cannot follow a partition; trying again", "partition", log)
		}
		pause = min(2*pause, lastRetry)
	}
}

// followOnce subscribes, and when that ends does what the leader has asked for.
func (m *Manager) followOnce(ctx context.Context, l *link, log *tiering.Log, of controller.Leader) error {
	p, err := log.State()
	if err != nil {
		return err
	}
	hot, err := log.Hot()
	if err != nil {
		return err
	}
	if hot.Empty() && hot.End() < p.TieredEnd && p.TieredEnd > p.Start {
		patient, cancel := context.WithTimeout(ctx, bucketPatience)
		err := log.SkipUploaded(patient, of.Epoch)
		cancel()
		if err == nil {
			if hot, err = log.Hot(); err != nil {
				return err
			}
		}
		m.warn(err, "copying from the leader what the bucket has too", "partition", log)
	}
	req := request{Leader: of, Follower: m.Config.NodeID, Process: m.Process, Empty: hot.Empty()}
	req.Tail.Epoch, req.Tail.Offset = hot.Tail()
	switch verdict, err := l.follow(ctx, hot, req); {
	case err != nil:
		return err
	case verdict.kind == kindRestart:
		return log.Restart(of.Epoch, verdict.offset, verdict.payload)
	case verdict.kind == kindDiverged && len(verdict.payload) == 4:
		return log.Truncate(of.Epoch, commonEnd(hot, int32(binary.BigEndian.Uint32(verdict.payload)), verdict.offset))
	default:
		return fmt.Errorf("the leader refuses: %s", verdict.payload)
	}
}

// commonEnd returns an offset past which a log certainly differs from the
// leader's, given the leader's last epoch that is not too late, and its end.
func commonEnd(hot *ingest.Partition, epoch int32, end int64) int64 {
	_, own := hot.Epochs().End(epoch, 0, hot.End())
	return max(min(own, end), 0)
}
