package restore

import (
	"fmt"
	"strings"
	"time"

	"firn/ingest"
	"firn/meta"
	"firn/meta/controller"
	"firn/tiering/point"
)

// Plan is what a restore or a recovery does, or would do.
type Plan struct {
	Cluster string `json:"cluster_id"`
	// Generation is the one that begins.
	Generation int64 `json:"generation"`
	// Joins is set if another node has done the work, so that this one only has to start.
	Joins *int32 `json:"joins,omitempty"`
	// Done says that the data folder has been prepared.
	Done bool `json:"done"`

	// Point and Time are those of the restore point, if there is one. Partial is why it is not complete.
	Point   string    `json:"point,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	Partial string    `json:"partial,omitempty"`

	Brokers []int32     `json:"brokers,omitempty"`
	Topics  []TopicPlan `json:"topics,omitempty"`
	Users   int         `json:"users"`
	ACLs    int         `json:"acls"`
	// TailBytes is about how much the brokers download when they start.
	TailBytes int64 `json:"tail_bytes"`

	// Notes are sentences. Losses name the records that are, or may be, missing.
	Notes  []string `json:"notes,omitempty"`
	Losses []string `json:"losses,omitempty"`
}

// TopicPlan is a topic as it comes back.
type TopicPlan struct {
	Name       string `json:"name"`
	Partitions int    `json:"partitions"`
	Replicas   int    `json:"replicas"`
	// Offsets counts those from the start to the end of every partition.
	Offsets int64 `json:"offsets"`
	// SealedBytes stay in the bucket.
	SealedBytes int64 `json:"sealed_bytes"`
}

func (p Plan) unless(err error) (Plan, error) {
	if err != nil {
		return Plan{}, err
	}
	return p, nil
}

func planOf(image *meta.Image, p *point.Point, next controller.Successor) Plan {
	plan := Plan{
		Cluster: image.Cluster.ID, Generation: next.Generation, Time: p.Time, Partial: p.Partial,
		Brokers: next.Brokers, Users: len(image.Access.Users), ACLs: len(image.Access.ACLs),
	}
	if p.Generation > 0 {
		plan.Point = p.String()
	}
	for _, t := range p.Tails {
		plan.TailBytes += t.Size
	}
	var untiered []string
	fewer := false
	for _, t := range topics(image) {
		topic, skipped := TopicPlan{Name: t.Name, Partitions: len(t.Partitions)}, false
		for i, state := range t.Partitions {
			mark := p.Mark(ingest.ID{Topic: t.ID, Partition: int32(i)})
			if topic.Offsets += state.Covered() - state.Start; !mark.Untiered {
				topic.Offsets += max(mark.End-state.Covered(), 0)
			}
			topic.Replicas, topic.SealedBytes = max(topic.Replicas, min(state.Factor(), len(next.Brokers))), topic.SealedBytes+state.TieredBytes
			skipped, fewer = skipped || mark.Untiered, fewer || state.Factor() > len(next.Brokers)
		}
		if plan.Topics = append(plan.Topics, topic); skipped {
			untiered = append(untiered, t.Name)
		}
	}
	if untiered != nil {
		plan.Notes = append(plan.Notes, fmt.Sprintf("The bucket lacks the records of topics that have uploads turned off: %s.", strings.Join(untiered, ", ")))
	}
	if fewer {
		plan.Notes = append(plan.Notes, "Some topics have fewer replicas than before. They get the others back as brokers join.")
	}
	return plan
}

// summary names the first of some losses, and counts the rest.
func summary(losses []string) string {
	if len(losses) == 1 {
		return losses[0]
	}
	return fmt.Sprintf("%s, and %d more", losses[0], len(losses)-1)
}
