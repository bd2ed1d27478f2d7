package restore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"firn/internal/clock"
	"firn/tiering/point"
)

// leastWait is the wait where the lease is shorter, or unknown because there is no point.
const leastWait = time.Second

func (o Options) voters() []int32 {
	if o.Config.Cluster.Lone {
		return []int32{o.Config.NodeID}
	}
	return slices.Sorted(maps.Keys(o.Config.Cluster.Voters))
}

func (o Options) checkRole() error {
	switch {
	case o.Config.Bucket.ReadOnly:
		return errors.New("bucket.read.only is set, and a replay node needs nothing but an empty folder")
	case !o.Config.Cluster.Voter:
		return fmt.Errorf("node %d is not in controller.quorum.voters; run this on a voter", o.Config.NodeID)
	}
	return nil
}

func (o Options) newestClaim(ctx context.Context) (point.Claim, error) {
	claim, err := point.NewestClaim(ctx, o.Bucket)
	if errors.Is(err, point.ErrNoCluster) {
		return claim, fmt.Errorf("%s %w; check bucket.url", o.Config.Bucket.URL, err)
	}
	return claim, err
}

// fence claims the generation after one, waits until the old cluster can delete
// nothing more, and returns the node that the generation falls to. Of several
// runs that race, all write well within the wait, and so agree on the last.
func (o Options) fence(ctx context.Context, old point.Claim, survivors []int32, lease time.Duration) (founder int32, _ error) {
	wait := max(lease, leastWait)
	ours := point.Claim{Cluster: old.Cluster, Generation: old.Generation + 1, Founder: &o.Config.NodeID, Attempt: rand.Text(), Survivors: survivors}
	quick, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	claim, err := o.newestClaim(quick)
	if err == nil && claim.Generation == old.Generation {
		if err = ours.Write(quick, o.Bucket); err == nil {
			o.Report(fmt.Sprintf("Fenced the old cluster; waiting %s for its lease to end", wait))
			clock.Sleep(ctx, wait)
			claim, err = o.newestClaim(ctx)
		}
	}
	switch {
	case err != nil || ctx.Err() != nil:
		return 0, errors.Join(err, ctx.Err())
	case claim.Attempt == ours.Attempt:
		return o.Config.NodeID, nil
	case survivors != nil || claim.Founder == nil || *claim.Founder == o.Config.NodeID || !slices.Contains(o.voters(), *claim.Founder):
		return 0, fmt.Errorf("another restore or recovery has begun generation %d meanwhile; make sure that only one is wanted", claim.Generation)
	}
	return *claim.Founder, nil
}
