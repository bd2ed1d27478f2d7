package restore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"firn/meta"
	"firn/meta/controller"
	"firn/tiering/point"
)

// Recover makes a stopped survivor the only voter of a new generation, with all its logs.
// After an error the plan says as much as is known.
func Recover(ctx context.Context, o Options) (Plan, error) {
	self := o.Config.NodeID
	own, err := readFolder(o.Config)
	if err != nil {
		return Plan{}, err
	} else if own.Cluster.ID == "" || own.Cluster.Replays != "" {
		return Plan{}, fmt.Errorf("%s holds no cluster to recover; if no node has survived, run firn restore", o.Config.LogDir)
	}
	claim, err := o.newestClaim(ctx)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Cluster: claim.Cluster, Generation: claim.Generation}
	later := claim.Generation > own.Cluster.Generation
	switch kept := slices.Contains(claim.Survivors, self); {
	case claim.Cluster != own.Cluster.ID || claim.Generation < own.Cluster.Generation:
		return Plan{}, fmt.Errorf("%s holds generation %d of cluster %s, and the data folder generation %d of cluster %s",
			o.Config.Bucket.URL, claim.Generation, claim.Cluster, own.Cluster.Generation, own.Cluster.ID)
	case later && (!kept || claim.Founder == nil):
		return Plan{}, fmt.Errorf("the cluster has been restored or recovered without this node; start it with an empty log.dirs")
	case later && *claim.Founder != self:
		if plan.Joins = claim.Founder; !o.DryRun {
			err = install(o.Config, nil) // it gets the founder's metadata, and keeps its logs
		}
		plan.Done = !o.DryRun
		return plan.unless(err)
	case own.Cluster.Generation > 1 && own.Brokers[self].Process == "":
		return Plan{}, fmt.Errorf("%s has been recovered or restored already; start the node", o.Config.LogDir)
	}
	if err := o.checkRole(); err != nil {
		return Plan{}, err
	}
	if node, up := o.Running(ctx, own.Cluster); up {
		return Plan{}, fmt.Errorf("node %d of the cluster is running; stop it and name it in --survivors, or start this node if most voters are up", node)
	}

	next := controller.Successor{Generation: claim.Generation + 1, Voters: o.voters()}
	next.Brokers = slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(o.Brokers), self))))
	_, p, plan, err := o.planRecovery(ctx, own, next)
	if err != nil || o.DryRun {
		return plan, err
	}
	if _, err := o.fence(ctx, claim, next.Brokers, time.Duration(p.LeaseMs)*time.Millisecond); err != nil {
		return plan, err
	}
	// The others may have been only cut off, and have gone on until now.
	image, _, plan, err := o.planRecovery(ctx, own, next)
	if err != nil {
		return plan, err
	}
	if image, err = image.With(next.Position(), controller.Regroup(image.View, next)); err == nil {
		image.Published = meta.Publication{}
		err = install(o.Config, image)
	}
	plan.Done = err == nil
	return plan, err
}

// planRecovery takes the newest metadata there is, since the survivor may have been behind.
func (o Options) planRecovery(ctx context.Context, own *meta.Image, next controller.Successor) (_ *meta.Image, p *point.Point, plan Plan, err error) {
	metadata := point.Metadata{Bucket: o.Bucket}
	if p, err = point.Latest(ctx, o.Bucket, own.Cluster); err != nil {
		return nil, nil, plan, err
	}
	published, err := metadata.Newest(ctx, own.Cluster.Generation)
	if err == nil && p.Pinned.Index > published.Index && p.Generation == own.Cluster.Generation {
		published, err = metadata.Of(ctx, p)
	}
	if err != nil {
		return nil, nil, plan, err
	}
	image := own
	if cmp.Or(cmp.Compare(published.Term, own.Term), cmp.Compare(published.Index, own.Index)) > 0 {
		image = published
	}
	for _, node := range next.Brokers {
		if _, known := image.Brokers[node]; !known {
			return nil, nil, plan, fmt.Errorf("the cluster has no broker %d", node)
		}
	}

	plan = planOf(image, p, next)
	plan.TailBytes, plan.Partial = 0, ""
	for id, state := range partitions(image) {
		if controller.Complete(state.Replication, next.Brokers) {
			continue
		}
		why := "has no surviving replica"
		if slices.ContainsFunc(state.Replicas, func(node int32) bool { return slices.Contains(next.Brokers, node) }) {
			why = "has no surviving replica that was in sync"
		}
		end := state.Covered()
		if mark := p.Mark(id); !mark.Untiered {
			end = max(end, mark.End)
		}
		plan.Losses = append(plan.Losses, fmt.Sprintf("%s-%d %s; the bucket has it up to offset %d, and later records may be lost",
			image.TopicByID(id.Topic).Name, id.Partition, why, end))
	}
	if len(plan.Losses) > 0 && !o.AcceptLoss {
		err = fmt.Errorf("%s. If no other node can be brought back, go on with --accept-loss", summary(plan.Losses))
	}
	return image, p, plan, err
}
