package meta

import "cmp"

// NoLeader is the leader of a partition that has none.
const NoLeader = -1

// Replication is who holds a partition, and who may lead it. Every member of ISR
// and of Eligible has every committed record.
type Replication struct {
	// Replicas starts with the preferred leader. During a move it has both the old and the new.
	Replicas    []int32 `json:"replicas"`
	ISR         []int32 `json:"isr"`
	Leader      int32   `json:"leader"`
	LeaderEpoch int32   `json:"leader_epoch"`
	// MinISR is min.insync.replicas, or 0 for a majority.
	MinISR int `json:"min_isr,omitempty"`
	// Eligible have left the ISR since it fell below the minimum, which stops the
	// high watermark. The last to leave comes first.
	Eligible []int32 `json:"eligible,omitempty"`
	// Doubtful would be eligible, but may have lost records.
	Doubtful []int32 `json:"doubtful,omitempty"`
	Adding   []int32 `json:"adding,omitempty"`
	Removing []int32 `json:"removing,omitempty"`
	// Refill means that the leader may lack committed records. It takes what the
	// bucket has of them before it serves.
	Refill bool `json:"refill,omitempty"`
}

// Factor is the number of replicas, as it was before any move in progress.
func (r Replication) Factor() int { return len(r.Replicas) - len(r.Adding) }

// Quorum is the size of ISR below which nothing is committed.
func (r Replication) Quorum() int { return min(cmp.Or(r.MinISR, r.Factor()/2+1), r.Factor()) }

// Spares reports whether another replica than this leads, and has every committed record.
func (r Replication) Spares(id int32) bool {
	return r.Leader != id && r.Leader != NoLeader && !r.Refill
}

// Moving reports whether a reassignment is in progress.
func (r Replication) Moving() bool { return len(r.Adding)+len(r.Removing) > 0 }
