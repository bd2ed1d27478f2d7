// Package restore works on a bucket from outside any cluster: it starts a new
// generation from it, or from a survivor's data folder, and checks what it holds.
//
// It writes only metadata to a data folder. Each partition's first leader then
// takes the unsealed records from the bucket, so a cluster shares that work.
//
// Invariants:
//   - Whatever can refuse a restore is tried before the old cluster is fenced.
//   - A data folder is as it was until one rename gives it the new generation.
//   - Records that the bucket has lost are passed over only on the operator's word.
package restore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"firn/internal/config"
	"firn/meta"
	"firn/meta/controller"
	"firn/tiering/bucket"
	"firn/tiering/keys"
	"firn/tiering/point"
)

// Options configure a restore or a recovery.
type Options struct {
	Config *config.Broker
	Bucket bucket.Bucket
	// Running returns a configured voter that is up as a member of a generation, if there is one.
	Running func(context.Context, meta.Cluster) (node int32, found bool)
	// Report is told of each step that takes time.
	Report func(string)

	DryRun bool
	// AcceptLoss goes on although committed records will be, or may be, missing.
	AcceptLoss bool
	// Brokers are those to restore onto, by default the voters. For a recovery they are the other survivors.
	Brokers []int32
	// Point names the one to restore. Otherwise it is the newest complete one or, with Partial, the newest.
	Point   string
	Partial bool
}

// Restore prepares an empty data folder from the bucket. After an error the plan says as much as is known.
func Restore(ctx context.Context, o Options) (Plan, error) {
	next, err := o.restoredOnto()
	if err == nil {
		err = checkEmpty(o.Config)
	}
	if err != nil {
		return Plan{}, err
	}
	claim, err := o.newestClaim(ctx)
	if err != nil {
		return Plan{}, err
	}
	if plan, err := o.doneElsewhere(ctx, claim); err != nil || plan.Joins != nil {
		return plan, err
	}
	next.Generation = claim.Generation + 1
	r := restorer{Options: o, claim: claim, next: next, metadata: point.Metadata{Bucket: o.Bucket}}
	if err := r.choose(ctx); err != nil || o.DryRun {
		return r.plan, err
	}
	if winner, err := o.fence(ctx, claim, nil, time.Duration(r.leaseMs)*time.Millisecond); err != nil || winner != o.Config.NodeID {
		return Plan{Cluster: claim.Cluster, Generation: next.Generation, Joins: &winner}.unless(err)
	}
	// The old cluster may have made a newer point, or let go of this one, before it was fenced.
	if err := r.choose(ctx); err != nil {
		return r.plan, err
	}
	err = r.found(ctx)
	r.plan.Done = err == nil
	return r.plan, err
}

func (o Options) restoredOnto() (next controller.Successor, _ error) {
	next.Voters = o.voters()
	if next.Brokers = slices.Compact(slices.Sorted(slices.Values(o.Brokers))); len(o.Brokers) == 0 {
		next.Brokers = next.Voters
	}
	if !slices.Contains(next.Brokers, o.Config.NodeID) {
		return next, fmt.Errorf("the brokers to restore onto must include this node, %d", o.Config.NodeID)
	}
	return next, o.checkRole()
}

// doneElsewhere finds out whether another node has restored the cluster, so that
// this one only has to start. That lets one script run on every machine.
func (o Options) doneElsewhere(ctx context.Context, claim point.Claim) (Plan, error) {
	plan := Plan{Cluster: claim.Cluster, Generation: claim.Generation}
	if node, up := o.Running(ctx, claim.Of()); up && claim.Founder == nil {
		return plan, fmt.Errorf("node %d of the cluster is still running. To join it, start this node with its empty folder; "+
			"if most voters are lost, run firn cluster recover there; to restore all the same, stop it", node)
	} else if up {
		plan.Joins = &node
		return plan, nil
	}
	if claim.Founder == nil || *claim.Founder == o.Config.NodeID || !slices.Contains(o.voters(), *claim.Founder) {
		return plan, nil
	}
	names, err := point.List(ctx, o.Bucket)
	hasRun := slices.ContainsFunc(names, func(name keys.Point) bool { return name.Generation == claim.Generation && name.Term > 0 })
	if err == nil && !hasRun {
		plan.Joins = claim.Founder
	}
	return plan, err
}

type restorer struct {
	Options
	claim    point.Claim
	next     controller.Successor
	metadata point.Metadata

	point   *point.Point
	image   *meta.Image
	losses  []point.Loss
	plan    Plan
	leaseMs int64 // the longest that any point has told of
}

// choose settles on a point and checks it. It passes over one that cannot be read, but never over lost records.
func (r *restorer) choose(ctx context.Context) error {
	names, err := point.List(ctx, r.Bucket)
	if err != nil {
		return err
	}
	var passed []string
	for i, name := range names {
		wanted := r.Point == name.String() || r.Point == "" && (r.Partial || !name.Partial)
		switch {
		case !wanted && i > 0: // the newest is read for its lease
			continue
		case wanted && r.point != nil && r.point.Round == name.Round && i == 0:
			return nil // nothing that the newest point needs is ever deleted
		}
		p, image, err := readPoint(ctx, &r.metadata, r.claim.Cluster, name)
		if errors.Is(err, point.ErrDamaged) && r.Point != name.String() {
			passed = append(passed, fmt.Sprintf("Point %s is passed over: %v.", name, err))
			continue
		} else if err != nil {
			return err
		}
		r.leaseMs = max(r.leaseMs, p.LeaseMs)
		if wanted {
			return r.adopt(ctx, p, image, passed)
		} else if r.Point == "" {
			passed = append(passed, fmt.Sprintf("The newest point, of %s, is partial: %s. --partial restores that one.", p.Time.Format(time.RFC3339), p.Partial))
		}
	}
	switch {
	case r.Point != "":
		return fmt.Errorf("the bucket has no restore point %q; firn bucket points lists them", r.Point)
	case len(names) == 0:
		return errors.New("the bucket has no restore point; the cluster ran with bucket.max.lag.ms=-1, or never long enough")
	}
	return fmt.Errorf("the bucket has no complete restore point that can be read. %s", strings.Join(passed[:min(len(passed), 3)], " "))
}

func (r *restorer) adopt(ctx context.Context, p *point.Point, image *meta.Image, notes []string) (err error) {
	r.Report(fmt.Sprintf("Checking restore point %s", p.Round))
	if r.losses, err = r.check(ctx, p, image); err != nil {
		return err
	}
	r.point, r.plan = p, planOf(image, p, r.next)
	r.plan.Notes, r.plan.Losses = append(notes, r.plan.Notes...), describe(image, r.losses)
	if len(r.losses) > 0 && !r.AcceptLoss {
		return fmt.Errorf("the bucket has lost %s. Put the objects back, choose an earlier point with --point, or go on without those records with --accept-loss",
			summary(r.plan.Losses))
	}
	if r.image, err = image.With(image.Position, skipUntiered(image, p)); err == nil {
		r.image, err = r.image.With(r.next.Position(), controller.Restore(r.image.View, r.next))
	}
	return err
}

// check looks for every segment, and reads all that leaders will need.
func (r *restorer) check(ctx context.Context, p *point.Point, image *meta.Image) ([]point.Loss, error) {
	var found findings
	// Each check lists afresh, since the old cluster may have deleted until it was fenced.
	err := found.lookForSegments(ctx, &listing{bucket: r.Bucket}, image)
	if err == nil {
		err = found.readLastIndexes(ctx, r.Bucket, image)
	}
	if err == nil {
		err = found.readRest(ctx, r.Bucket, p, image, discard)
	}
	return found.sorted(), err
}

// skipUntiered starts a log of which the bucket has nothing where it ended.
func skipUntiered(image *meta.Image, p *point.Point) (change meta.Change) {
	for id, state := range partitions(image) {
		if mark := p.Mark(id); mark.Untiered && state.TieredEnd <= state.Start && mark.End > state.Start {
			state.Start = mark.End
			change.PutPartition(id.Topic, id.Partition, state)
		}
	}
	return change
}

// found gives the new generation its first point, so that its leaders go on from the chosen one and no other.
func (r *restorer) found(ctx context.Context) error {
	r.Report("Writing the metadata")
	at, image := r.next.Position(), r.image
	image.Published = meta.Publication{Position: at, Snapshot: at.Index}
	var snapshot bytes.Buffer
	if err := image.Export(&snapshot); err != nil {
		return err
	}
	if err := r.Bucket.Put(ctx, keys.Metadata(r.next.Generation, at, true), bucket.Bytes(snapshot.Bytes())); err != nil {
		return err
	}
	p := r.point
	p.Round = keys.Round{Generation: r.next.Generation, Number: p.Number + 1}
	p.Published, p.Edits, p.Pinned, p.LeaseMs = image.Published, nil, at, r.Config.Bucket.Lease().Milliseconds()
	for _, loss := range r.losses {
		if marks := p.Marks[loss.Topic]; int(loss.Partition) < len(marks) {
			marks[loss.Partition].Damaged, marks[loss.Partition].GivenUp = true, true
		}
	}
	if err := p.Write(ctx, r.Bucket); err != nil {
		return err
	}
	return install(r.Config, image)
}
