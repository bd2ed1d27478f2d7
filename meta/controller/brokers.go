package controller

import (
	"slices"

	"firn/meta"
)

// Register records a broker that has started, founding the cluster under
// clusterID if there is none. The broker leaves every ISR, since it may have lost
// the end of what it wrote, and leads again only under a new epoch. Intact says
// whether a replica has all that it ever confirmed; nil means that all do.
func Register(v *meta.View, broker meta.Broker, clusterID string, intact func(t *meta.Topic, partition int32) bool) (change meta.Change) {
	if v.Cluster.ID == "" {
		change.PutCluster(meta.Cluster{ID: clusterID, Generation: 1})
	}
	change.PutBroker(broker)
	sameDisk := v.Brokers[broker.ID].Directory == broker.Directory
	return revise(v, roster(v.Brokers).with(broker), change, func(t *meta.Topic, partition int32, r meta.Replication) meta.Replication {
		if !slices.Contains(r.Replicas, broker.ID) {
			return r
		}
		// An epoch also dates what replicas report while there is no leader.
		if r.Leader == broker.ID || r.Leader == meta.NoLeader {
			r.Leader = meta.NoLeader
			if len(r.Replicas) > 1 {
				r.LeaderEpoch++
			}
		}
		if sameDisk && (intact == nil || intact(t, partition)) {
			return leave(r, broker.ID)
		}
		return distrust(r, broker.ID)
	})
}

// SetFenced takes a broker's process out of service, or puts it back. It does
// nothing if another process has registered since.
func SetFenced(v *meta.View, id int32, process string, fenced bool) (change meta.Change) {
	broker, ok := v.Brokers[id]
	if !ok || broker.Process != process || broker.Fenced == fenced {
		return nil
	}
	broker.Fenced = fenced
	change.PutBroker(broker)
	return revise(v, roster(v.Brokers).with(broker), change, func(_ *meta.Topic, _ int32, r meta.Replication) meta.Replication { return r })
}

// Unregister forgets a broker that holds no replica.
func Unregister(v *meta.View, id int32) (change meta.Change, _ error) {
	if _, ok := v.Brokers[id]; !ok {
		return nil, refuse(ErrUnknownBroker, "Broker %d is not registered.", id)
	}
	held, voters, up := 0, 0, 0
	for t := range v.Topics() {
		for _, p := range t.Partitions {
			if slices.Contains(p.Replicas, id) {
				held++
			}
		}
	}
	for _, b := range v.Brokers {
		if b.ID != id && b.Voter {
			if voters++; !b.Fenced {
				up++
			}
		}
	}
	switch {
	case held > 0:
		return nil, refuse(ErrBrokerInUse, "Broker %d still holds %d replicas; move them first, as firn cluster decommission does.", id, held)
	case up == 0:
		return nil, refuse(ErrBrokerInUse, "Broker %d is the last voter that is up.", id)
	case v.Brokers[id].Voter && up <= voters/2:
		return nil, refuse(ErrBrokerInUse, "Without broker %d only %d of %d voters would be up, which is no majority.", id, up, voters)
	}
	change.DropBroker(id)
	return change, nil
}
